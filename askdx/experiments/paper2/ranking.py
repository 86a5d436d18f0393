"""Every candidate's score for every vignette, and what those scores say about the right one."""

from typing import NamedTuple

import numpy as np

from askdx.engine.types import Array
from askdx.models.char_lm.settings import LanguageSettings
from askdx.models.common.calibration import log_probabilities
from askdx.models.common.cases import Cases, Mentions
from askdx.tasks.cooccurrence.icd_mapping import term_key
from askdx.tasks.diagnosis.model import Diagnoser

UNRANKED = -1e9
SHUFFLES = 10_000


def scores_of(model: Diagnoser, texts: list[str], candidates: list[str]) -> Array:
    """(texts, candidates). A language model ranks every text: as in the paper, it never abstains.

    A base may lack a candidate, or find no symptom in a text. What it cannot rank is tied last.
    """
    count = len(texts)
    cases = Cases.of(np.zeros(count, int), Mentions.none(count), texts=np.array(texts, object))
    log_p = log_probabilities(np.array(model.calibration["pooling"]), model.logits("numpy")(cases))
    if LanguageSettings not in model.settings.groups:
        log_p[~model.recognises(cases)] = UNRANKED
    places = {term_key(name): place for place, name in enumerate(model.vocabulary.diseases)}
    columns = [places.get(term_key(name), -1) for name in candidates]
    return np.c_[log_p, np.full(count, UNRANKED)][:, columns]


class Ranks(NamedTuple):
    """For each text and candidate. Ties are broken at random, and the expectation is taken."""

    above: Array  # how many candidates score more
    tied: Array  # how many score the same, itself included
    truth: Array  # each text's right candidate

    @classmethod
    def of(cls, scores: Array, truth: Array) -> "Ranks":
        others, own = scores[:, None, :], scores[:, :, None]
        return cls((others > own).sum(axis=2), (others == own).sum(axis=2), truth)

    def _of_truth(self, values: Array) -> Array:
        return values[np.arange(len(self.truth)), self.truth]

    @property
    def _places(self) -> Array:
        return self.above + (self.tied + 1) / 2

    def places(self) -> Array:
        return self._of_truth(self._places)

    def hits(self, top: int) -> Array:
        return self._of_truth(np.clip((top - self.above) / self.tied, 0, 1))

    def p_value(self) -> float:
        """How often the mean place is as good when the texts are dealt to diagnoses at random."""
        truths = np.random.default_rng(0).permuted(np.tile(self.truth, (SHUFFLES, 1)), axis=1)
        shuffled = self._places[np.arange(len(self.truth)), truths].sum(axis=1)
        return float(((shuffled <= self.places().sum()).sum() + 1) / (SHUFFLES + 1))
