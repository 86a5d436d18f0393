"""A model's diseases and symptoms, and their ids."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from askdx.data.cases.reader import CaseTable
from askdx.data.names import key_of
from askdx.engine.types import Array
from askdx.models.common.cases import Cases

UNKNOWN_DISEASE = -1


@dataclass(frozen=True)
class Vocabulary:
    """Symptoms are listed commonest first. A name in both lists has one id, as in the paper."""

    diseases: list[str]
    symptoms: list[str]
    synonyms: dict[str, list[str]] = field(default_factory=dict)  # of the symptoms that have any

    @classmethod
    def of(cls, table: CaseTable) -> "Vocabulary":
        cases, keys = table.cases, list(map(key_of, table.names))

        def commonest_first(*ids: Array) -> list[str]:
            counts = sum(np.bincount(some, minlength=len(keys)) for some in ids)
            ranked = sorted(np.flatnonzero(counts), key=lambda n: (-counts[n], keys[n]))  # type: ignore[index]
            return [table.names[n] for n in ranked]

        return cls(
            commonest_first(cases.diseases), commonest_first(cases.given.ids, cases.asked.ids)
        )

    @cached_property
    def names(self) -> list[str]:
        """By id."""
        return list(dict.fromkeys(self.diseases + self.symptoms))

    @cached_property
    def disease_ids(self) -> dict[str, int]:
        return {key_of(name): number for number, name in enumerate(self.diseases)}

    @cached_property
    def symptom_ids(self) -> dict[str, int]:
        ids = {name: number for number, name in enumerate(self.names)}
        return {key_of(name): ids[name] for name in self.symptoms}

    @cached_property
    def _synonym_ids(self) -> dict[str, int]:
        named = self.synonyms.items()
        return {
            key_of(text): self.symptom_ids[key_of(name)] for name, texts in named for text in texts
        }

    def symptom_id(self, name: str) -> int | None:
        """By a symptom's name, or else by one of its synonyms."""
        key = key_of(name)
        return self.symptom_ids[key] if key in self.symptom_ids else self._synonym_ids.get(key)

    def encode(self, table: CaseTable) -> Cases:
        """The cases under these ids. Unknown symptom n of the table gets `len(names) + n`."""
        keys, cases, size = list(map(key_of, table.names)), table.cases, len(self.names)
        diseases = np.array([self.disease_ids.get(key, UNKNOWN_DISEASE) for key in keys], np.int32)
        found = enumerate(map(self.symptom_id, table.names))
        symptoms = np.array([size + n if known is None else known for n, known in found], np.int32)
        given, asked = (m._replace(ids=symptoms[m.ids]) for m in (cases.given, cases.asked))
        cases = replace(cases, diseases=diseases[cases.diseases], given=given, asked=asked)
        if len(np.unique(symptoms)) == len(symptoms):
            return cases
        return cases.with_mentions(given.merged(), asked.merged())  # two names were one symptom
