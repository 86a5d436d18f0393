"""Fits the thresholds below which a diagnosis model abstains on a text."""

import numpy as np

from askdx.engine.types import Array
from askdx.models.common.abstention import thresholds
from askdx.models.common.cases import Cases
from askdx.models.common.text_features import Lexicon

WELL_UNDERSTOOD = 0.95


def fit_thresholds(lexicon: Lexicon, texts: Array, weight: float) -> dict[str, float]:
    """A `weight` of 0 means that `texts` are not held out: `lexicon` was built from them."""
    if not weight and len(texts := np.unique(texts)) > 1:
        # The lexicon knows these texts fully, and thresholds from them would reject any other.
        return thresholds(Lexicon.of(texts[::2].tolist()), texts[1::2])
    return thresholds(lexicon, texts)


def recognition(lexicon: Lexicon | None, cases: Cases, weight: float) -> dict[str, float] | None:
    """Thresholds on known n-grams, unless a dictionary understands nearly all these cases."""
    if not lexicon or cases.texts is None or (cases.said.lengths > 0).mean() >= WELL_UNDERSTOOD:
        return None
    return fit_thresholds(lexicon, cases.texts, weight)
