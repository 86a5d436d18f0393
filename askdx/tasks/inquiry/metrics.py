"""Precision, recall and mean ordinal distance for every k, and mean perplexity (§V.C)."""

from typing import Any

import numpy as np

from askdx.engine.types import Array
from askdx.models.common.cases import Mentions

MAX_K = 25


def sum_scores(questions: Array, response: Mentions) -> Array:
    """Over some cases, for each k: the sums of precision, recall, distance, and cases with a hit.

    A case with an empty response adds nothing.
    """
    owners = response.owners
    hit, place = (questions[owners] == response.ids[:, None]).nonzero()
    hits, distances = np.zeros((2, *questions.shape))
    hits[owners[hit], place] = 1
    distances[owners[hit], place] = abs(place - (hit - response.starts[owners[hit]]))
    hits, distances = hits.cumsum(axis=1), distances.cumsum(axis=1)
    precision = hits / np.arange(1, questions.shape[1] + 1)
    recall = hits / np.maximum(response.lengths, 1)[:, None]
    return np.sum([precision, recall, distances / np.maximum(hits, 1), hits > 0], axis=1)


def summarise(sums: Array, scored: int, costs: Array) -> dict[str, Any]:
    """Ordinal distance is the mean over the cases with a hit, whose share is `matched`."""
    precision, recall, distance, matched = sums
    return {
        "perplexity": float(np.exp(costs).mean()) if len(costs) else None,
        "precision": (precision / scored).tolist(),
        "recall": (recall / scored).tolist(),
        "ordinal_distance": [d / n if n else None for d, n in np.c_[distance, matched].tolist()],
        "matched": (matched / scored).tolist(),
    }
