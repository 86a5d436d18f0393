"""Whether a text is a complaint that a model can judge, where no dictionary says so."""

import numpy as np

from askdx.engine.types import Array
from askdx.models.common.text_features import Lexicon

# The upper bound is for validation texts so like the training texts that no new one would pass.
MARGIN, SHARE_BOUNDS = 0.9, (0.05, 0.8)
TELLING_MARGIN = 0.8


def thresholds(lexicon: Lexicon, texts: Array) -> dict[str, float]:
    """From the validation complaints."""
    shares, telling = lexicon.acquaintance(texts)
    rare_share, rare_telling = np.quantile([shares, telling], 0.01, axis=1, method="lower")
    return {
        "share": float(np.clip(MARGIN * rare_share, *SHARE_BOUNDS)),
        "telling": float(TELLING_MARGIN * min(rare_telling, np.median(telling) / 2)),
        "very_telling": float(MARGIN * np.median(telling)),
    }


def recognised(lexicon: Lexicon, least: dict[str, float], texts: Array) -> Array:
    """A familiar text with something telling in it, or a half familiar one with much."""
    shares, telling = lexicon.acquaintance(texts)
    familiar = (shares >= least["share"]) & (telling >= least["telling"])
    return familiar | (shares >= least["share"] / 2) & (telling > least["very_telling"])
