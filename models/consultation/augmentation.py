"""Consultations cut off part-way, for the networks to learn from.

A record lists only what one doctor asked. A real consultation also asks about other things, and
hears "no" or "unsure". So each case is asked the questions of other cases that share a confirmed
symptom with it. That choice never looks at the disease, so being asked something is no evidence.
"""

from dataclasses import replace

import numpy as np

from askdx.engine.random import fold_in, to_uniform
from askdx.engine.sparse import concatenate_ranges, lengths_to_offsets
from askdx.engine.types import Array
from askdx.models.common.cases import NO, UNKNOWN, YES, Cases, Mentions

ROUNDS = 4
MOST_QUESTIONS = 14
MIXED_SHARE = 0.15


def _pick(keys: Array, starts: Array, lengths: Array) -> Array:
    return starts + (to_uniform(keys) * lengths).astype(np.int64)


def answered(cases: Cases, questions: Mentions, unrecorded: Array | int) -> Mentions:
    """The simulated patient: the record's answer, if it has one."""
    return questions._replace(answers=cases.asked.answers_to(questions, unrecorded))


class Rehearsal:
    def __init__(self, donors: Cases, entities: int, most_questions: int = MOST_QUESTIONS) -> None:
        self.most_questions = most_questions
        self.scripts = said = donors.said
        confirmed = said.where(said.answers == YES)
        # The donors that confirmed each symptom, and after them all donors, for a case with none.
        by_symptom = confirmed.owners[np.argsort(confirmed.ids, kind="stable")]
        self.donors = np.append(by_symptom, np.arange(len(donors))).astype(np.int32)
        self.counts = np.append(np.bincount(confirmed.ids, minlength=entities), len(donors))
        self.starts = lengths_to_offsets(self.counts)

    def _script(self, said: Mentions, keys: Array) -> Mentions:
        confirmed = said.where((said.answers == YES) & (self.counts[said.ids] > 0))
        places = _pick(fold_in(keys, 0), confirmed.starts[:-1], confirmed.lengths)
        shared = np.append(confirmed.ids, -1)[np.where(confirmed.lengths, places, -1)]
        donors = _pick(fold_in(keys, 1), self.starts[:-1][shared], self.counts[shared])
        return self.scripts.take(self.donors[donors])

    def __call__(self, cases: Cases, keys: Array) -> Cases:
        """The cases with, as `asked`, some questions and their answers."""
        draws = fold_in(keys, -10 - np.arange(ROUNDS + 2)[:, None])
        limits = to_uniform(draws[-1]) * (self.most_questions + 1) - 1
        # Most patients either deny all that the record lacks, or are unsure of it. A few do both.
        denying = 0.5 + (to_uniform(draws[-2]) - 0.5) / MIXED_SHARE
        asked = Mentions.none(len(cases))
        for round_keys in draws[:ROUNDS]:
            said = cases.given.then(asked)
            questions = self._script(said, round_keys).without(said)
            owners = questions.owners
            denied = to_uniform(fold_in(round_keys[owners], questions.ids + 2)) < denying[owners]
            asked = asked.then(answered(cases, questions, np.where(denied, NO, UNKNOWN)))
        asked = asked.where(
            concatenate_ranges(0 * asked.lengths, asked.lengths) < limits[asked.owners]
        )
        return replace(cases, asked=asked, repeats=np.zeros(len(asked.ids), bool))
