"""Growable arrays that hold the cases read so far."""

from array import array
from typing import Any, TypeAlias

import numpy as np

from askdx.data.names import Names
from askdx.engine.types import Array
from askdx.models.common.cases import Cases, Mentions

Answers: TypeAlias = dict[int, int]


class _MentionsBuilder:
    def __init__(self) -> None:
        self.starts, self.ids, self.answers = array("q", [0]), array("i"), bytearray()

    def append(self, answers: Answers) -> None:
        self.ids.fromlist([*answers])
        self.answers.extend(answers.values())
        self.starts.append(len(self.ids))

    def extend(self, other: "_MentionsBuilder", id_map: Array) -> None:
        self.starts.frombytes((np.asarray(other.starts)[1:] + len(self.ids)).tobytes())
        self.ids.frombytes(id_map.take(other.ids).tobytes())
        self.answers += other.answers

    def build(self) -> Mentions:
        answers = np.frombuffer(self.answers, np.int8)
        return Mentions(np.asarray(self.starts), np.asarray(self.ids), answers)


class CaseArrays:
    """Disease and symptom ids are indices into `names.spellings`."""

    def __init__(self) -> None:
        self.names = Names()
        self.diseases, self.repeats = array("i"), bytearray()
        self.given, self.asked = _MentionsBuilder(), _MentionsBuilder()
        self.texts: list[str] = []
        self.case_ids: list[Any] = []  # None or "" where a row has none
        self.simulated = False
        self.empty_lines = array("q")  # of the cases with no text and no symptom
        self.last_line = 0
        self.last_row: dict[str, Any] = {}

    def append(self, disease: int, given: Answers, asked: Answers) -> None:
        self.diseases.append(disease)
        self.given.append(given)
        self.asked.append(asked)
        self.repeats.extend(map(given.__contains__, asked))

    def extend(self, other: "CaseArrays", line_offset: int) -> None:
        """Append the cases of a partition that follows `line_offset` lines of the same file."""
        id_map = np.array(self.names.merge(other.names), np.intc)
        self.diseases.frombytes(id_map.take(other.diseases).tobytes())
        self.given.extend(other.given, id_map)
        self.asked.extend(other.asked, id_map)
        self.repeats += other.repeats
        self.texts += other.texts
        self.case_ids += other.case_ids
        self.simulated |= other.simulated
        self.empty_lines.extend(line + line_offset for line in other.empty_lines)
        if other.diseases:
            self.last_line, self.last_row = other.last_line + line_offset, other.last_row

    def build(self) -> Cases:
        texts = np.array(self.texts, object) if any(self.texts) else None
        mentions = self.given.build(), self.asked.build()
        return Cases(np.asarray(self.diseases), *mentions, np.frombuffer(self.repeats, bool), texts)
