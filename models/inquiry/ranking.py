"""From a score for each symptom to a list of questions."""

from askdx.engine.layers.softmax import MASKED_LOGIT
from askdx.engine.top_k import NO_INDEX, find_top_k
from askdx.engine.types import Array
from askdx.models.common.cases import Mentions

NOTHING = NO_INDEX
MIN_SCORE = MASKED_LOGIT / 2  # a masked score stays below it, whatever logit is added


def rule_out(scores: Array, mentions: Mentions) -> None:
    scores[mentions.owners, mentions.ids] = MASKED_LOGIT


def best_first(scores: Array, k: int) -> Array:
    """`find_top_k` among the columns that are not masked."""
    return find_top_k(scores, k, MIN_SCORE)
