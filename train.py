"""The same as `askdx train`."""

from askdx.cli.train import train

if __name__ == "__main__":
    train()
