"""Cases as arrays of entity ids. Diseases have the lowest ids, the rarest symptoms the highest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from askdx.engine.sparse import concatenate_ranges, lengths_to_offsets
from askdx.engine.types import Array

YES, NO, UNKNOWN = range(3)
VOLUNTEERED = 3  # not an answer, but a mark on a symptom that came up without being asked
UNRECORDED = -1


class Mentions(NamedTuple):
    """For each case a list of symptoms with their answers, all laid end to end."""

    starts: Array
    ids: Array
    answers: Array

    @property
    def lengths(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Array:
        """The case of each mention."""
        return np.repeat(np.arange(len(self.starts) - 1), self.lengths)

    def take(self, cases: Array) -> "Mentions":
        lengths = self.starts[cases + 1] - self.starts[cases]
        chosen = concatenate_ranges(self.starts[cases], lengths)
        return Mentions(lengths_to_offsets(lengths), self.ids[chosen], self.answers[chosen])

    def where(self, kept: Array) -> "Mentions":
        return Mentions(lengths_to_offsets(kept)[self.starts], self.ids[kept], self.answers[kept])

    @classmethod
    def none(cls, cases: int) -> "Mentions":
        return cls(np.zeros(cases + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int8))

    @classmethod
    def of(cls, cases: Sequence[Mapping[int, int]]) -> "Mentions":
        """From each case's answers by symptom."""
        return cls(
            np.array([0, *accumulate(map(len, cases))]),
            np.array([symptom for case in cases for symptom in case], np.int32),
            np.array([answer for case in cases for answer in case.values()], np.int8),
        )

    def answers_to(self, questions: "Mentions", otherwise: Array | int) -> Array:
        """The answer here to each of the same cases' questions."""
        keys, wanted = (m.owners << 32 | m.ids for m in (self, questions))
        order = np.argsort(keys)
        places = np.append(order, -1)[np.searchsorted(keys[order], wanted)]
        found = np.append(keys, -1)[places] == wanted
        return np.where(found, np.append(self.answers, 0)[places], otherwise).astype(np.int8)

    def merged(self) -> "Mentions":
        """Each symptom once, where it first came. Of two answers, the later yes or no stands."""
        keys = self.owners << 32 | self.ids
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        deciding, sure = firsts.copy(), np.flatnonzero(self.answers != UNKNOWN)
        np.maximum.at(deciding, groups[sure], sure)
        decided = self._replace(answers=self.answers[deciding[groups]])
        return decided.where(firsts[groups] == np.arange(len(keys)))

    def without(self, others: "Mentions") -> "Mentions":
        return self.where(others.answers_to(self, UNRECORDED) == UNRECORDED)

    def then(self, more: "Mentions") -> "Mentions":
        """Each case's mentions here, followed by its mentions in `more`."""
        order = np.argsort(np.concatenate([self.owners, more.owners]), kind="stable")
        ids, answers = np.append(self.ids, more.ids), np.append(self.answers, more.answers)
        return Mentions(self.starts + more.starts, ids[order], answers[order])


@dataclass(frozen=True)
class Cases:
    diseases: Array  # H_0
    given: Mentions  # S
    asked: Mentions
    repeats: Array  # for each asked symptom, whether the patient had already given it
    texts: Array | None = None  # the patients' own words, as Python strings

    @classmethod
    def of(
        cls,
        diseases: Array,
        given: Mentions,
        asked: Mentions | None = None,
        texts: Array | None = None,
    ) -> "Cases":
        """Cases in which nothing given was asked again."""
        asked = asked or Mentions.none(len(diseases))
        return cls(diseases, given, asked, np.zeros(len(asked.ids), bool), texts)

    def __len__(self) -> int:
        return len(self.diseases)

    @cached_property
    def response(self) -> Mentions:
        """R: what the doctor asked, less what the patient had given."""
        return self.asked.where(~self.repeats) if self.repeats.any() else self.asked

    @cached_property
    def said(self) -> Mentions:
        """Every symptom that has come up, once."""
        return self.given.then(self.response)

    @cached_property
    def heard(self) -> Mentions:
        """What was said, then each given symptom again with its mark."""
        return self.said.then(self.given._replace(answers=0 * self.given.answers + VOLUNTEERED))

    def take(self, cases: Array) -> "Cases":
        repeats = self.asked._replace(answers=self.repeats).take(cases).answers
        mentions = self.given.take(cases), self.asked.take(cases)
        texts = None if self.texts is None else self.texts[cases]
        return Cases(self.diseases[cases], *mentions, repeats, texts)

    def with_mentions(self, given: Mentions, asked: Mentions) -> "Cases":
        repeats = given.answers_to(asked, UNRECORDED) != UNRECORDED
        return replace(self, given=given, asked=asked, repeats=repeats)

    def with_echoes(self) -> "Cases":
        """With the paper's R, which keeps what the patient had given."""
        return Cases.of(self.diseases, self.given, self.asked, self.texts)

    def within(self, entities: int) -> "Cases":
        """Without the symptoms that a vocabulary of this size lacks."""
        given, asked = self.given.ids < entities, self.asked.ids < entities
        if given.all() and asked.all():
            return self
        given_known, asked_known = self.given.where(given), self.asked.where(asked)
        return replace(self, given=given_known, asked=asked_known, repeats=self.repeats[asked])
