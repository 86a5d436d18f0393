"""What happened to the rows. Its size does not grow with their number."""

import random
from collections import Counter
from contextlib import suppress
from typing import Any

from askdx.prepare.case_builder import Case
from askdx.prepare.dialogue import Dropped, Reason, talk_in
from askdx.prepare.entities import Entities
from askdx.prepare.reader import Row
from askdx.prepare.unknown_phrases import lacking

EXAMPLES, EXAMPLE_LENGTH = 3, 60
COMMONEST = 15
SAMPLE, SAMPLE_LENGTH = 5_000, 2_000  # texts that are searched for phrases, and characters of each


def _words(row: Row) -> str:
    with suppress(Dropped):
        return talk_in(row.cells).opening
    return ""


class Account:
    def __init__(self, splits: list[str]) -> None:
        self.read = self.cut = self.inferred = 0
        self.kept = Counter(dict.fromkeys(splits, 0))
        self.dropped: Counter[Reason] = Counter()
        self._examples: dict[Reason, list[dict[str, Any]]] = {reason: [] for reason in Reason}
        self._diseases: Counter[str] = Counter()
        self._symptoms: Counter[str] = Counter()
        self._sample: list[str] = []
        self._random = random.Random(0)

    def _see(self, row: Row) -> None:
        """Every row is as likely as any other to be in the sample, since dumps are often sorted."""
        self.read += 1
        if self.read <= SAMPLE:
            self._sample.append(_words(row)[:SAMPLE_LENGTH])
        elif (place := int(self._random.random() * self.read)) < SAMPLE:
            self._sample[place] = _words(row)[:SAMPLE_LENGTH]

    def keep(self, row: Row, case: Case, split: str) -> None:
        self._see(row)
        self.kept[split] += 1
        self.cut += case.was_cut
        self.inferred += not case.was_labelled
        self._diseases[case.disease] += 1
        self._symptoms.update([*{**case.given, **case.asked}])

    def drop(self, row: Row, reason: Reason) -> None:
        self._see(row)
        self.dropped[reason] += 1
        if len(examples := self._examples[reason]) < EXAMPLES:
            words = _words(row) or str(next(filter(None, row.cells.values()), ""))
            text = " ".join(words[:EXAMPLE_LENGTH].split()) + "..." * (len(words) > EXAMPLE_LENGTH)
            examples.append({"file": row.file, "line": row.line, "text": text})

    def summary(self, entities: Entities) -> dict[str, Any]:
        bodily, others = lacking(self._sample, entities)
        return {
            "read": self.read,
            "kept": self.kept.total(),
            "splits": {split: count for split, count in self.kept.items() if split},
            "dropped": [
                {"reason": str(reason), "rows": count, "examples": self._examples[reason]}
                for reason, count in self.dropped.most_common()
            ],
            "diseases_from_answers": self.inferred,
            "texts_cut": self.cut,
            "different_diseases": len(self._diseases),
            "different_symptoms": len(self._symptoms),
            "diseases": dict(self._diseases.most_common(COMMONEST)),
            "symptoms": dict(self._symptoms.most_common(COMMONEST)),
            "lacking": {"texts": len(self._sample), "bodily": dict(bodily), "others": dict(others)},
        }
