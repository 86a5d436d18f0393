"""The same as `askdx evaluate`."""

from askdx.cli.evaluate import evaluate

if __name__ == "__main__":
    evaluate()
