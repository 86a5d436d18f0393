"""`python -m docs.refresh` rewrites the code, numbers and pictures that the derivations show."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
DERIVATIONS = ROOT / "docs" / "derivations"
SEED = 0  # that of `askdx gradcheck`, so that a reader can compare
