"""A model that ranks diseases by a table of the symptoms that they were mentioned with (§3.4)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from askdx import stored_keys
from askdx.engine.types import Array
from askdx.io import serialization
from askdx.models.common.cases import Cases
from askdx.models.common.hashing import hash_text, index_hashes
from askdx.models.cooccurrence.settings import CooccurrenceSettings
from askdx.models.cooccurrence.table import Bag, Table
from askdx.models.cooccurrence.voting import Votes, Voting
from askdx.stored_keys import decode_fields, encode_fields
from askdx.tasks.cooccurrence.phrases import PhraseFinder, words_of
from askdx.tasks.diagnosis.model import Diagnoser
from askdx.tasks.tagger.model import Tagger

ENTRIES_SHOWN = 3
COLUMNS = "symptom", "diagnosis", "name", "count"


def bags_of(symptoms: Iterable[str], ids: dict[int, int], stemmed: bool) -> dict[Bag, str]:
    """The different symptoms that have a known word, each with its first wording.

    `ids` maps a word's hash to its id.
    """
    bags: dict[Bag, str] = {}
    for symptom in symptoms:
        hashes = map(hash_text, words_of(symptom, stemmed))
        if known := [ids[key] for key in hashes if key in ids]:
            bags.setdefault(tuple(sorted(known)), symptom)
    return bags


@dataclass(frozen=True)
class CooccurrenceDiagnoser(Diagnoser):
    word_hashes: Array  # for each row of `vectors`
    vectors: Array
    table: Table
    # Each one's symptom, as training texts word it. None if it is too rare to store as text.
    entries: list[str | None]
    code_names: dict[str, str]  # of the diseases that are codes

    def contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        vocabulary, arrays = super().contents()
        vocabulary |= {"code_names": self.code_names, "entries": self.entries}
        arrays |= encode_fields(stored_keys.TABLE, self.table)
        return vocabulary, arrays | {"word_hashes": self.word_hashes, "vectors": self.vectors}

    @classmethod
    def fields_from(cls, saved: serialization.Saved) -> dict[str, Any]:
        vocabulary, arrays = saved.header["vocabulary"], saved.arrays
        return super().fields_from(saved) | {
            "word_hashes": arrays["word_hashes"],
            "vectors": arrays["vectors"],
            "table": Table(**decode_fields(stored_keys.TABLE, arrays)),
            "entries": vocabulary["entries"],
            "code_names": vocabulary["code_names"],
        }

    def to_part(self) -> "CooccurrenceDiagnoser":
        """A part only scores. Its entries are never shown, and format 1's include rare text."""
        return replace(self, entries=[None] * len(self.entries))

    @cached_property
    def voting(self) -> Voting:
        return Voting(
            self.settings[CooccurrenceSettings], self.vectors, self.table, self.counts.cases
        )

    @cached_property
    def _word_ids(self) -> dict[int, int]:
        return index_hashes(self.word_hashes.tolist())

    @cached_property
    def _has_text(self) -> Array:
        """For each entry, whether it can be shown."""
        return np.array([entry is not None for entry in self.entries])

    def _symptoms(self, cases: Cases) -> list[dict[Bag, str]]:
        if not self.settings.own_words:  # it has counted only the names of symptoms
            cases = replace(cases, texts=None)
        settings = self.settings[CooccurrenceSettings]
        finder = PhraseFinder(settings, self.get_part("tagger", Tagger))
        found = finder.in_cases(cases, self.vocabulary.names)
        return [bags_of(each.symptoms, self._word_ids, settings.stemming) for each in found]

    def logits(self, backend: str) -> Callable[[Cases], Array]:
        return lambda cases: self.voting.logits([*map(list, self._symptoms(cases))])

    def recognises(self, cases: Cases) -> Array:
        """Any text has clauses, so only a tagger's finding a symptom is enough by itself."""
        known = np.array([*map(bool, self._symptoms(cases))], bool)
        return known if "tagger" in self.parts else known & super().recognises(cases)

    def _evidence(
        self, symptoms: dict[Bag, str], diseases: list[str]
    ) -> dict[str, list[dict[str, Any]]]:
        votes = Votes(*map(np.concatenate, zip(*self.voting.votes([*symptoms]), strict=True)))
        wordings, ids = [*symptoms.values()], self.vocabulary.diseases

        def behind(disease: str) -> Iterator[dict[str, Any]]:
            own = np.flatnonzero(
                (votes.diseases == ids.index(disease)) & self._has_text[votes.entries]
            )
            for n in own[np.lexsort((votes.entries[own], -votes.weights[own]))[:ENTRIES_SHOWN]]:
                yield {
                    "symptom": wordings[votes.symptoms[n]],
                    "entry": self.entries[votes.entries[n]],
                    "similarity": float(votes.cosines[n]),
                    "count": int(votes.counts[n]),
                }

        return {disease: list(behind(disease)) for disease in diseases}

    def _build_responses(
        self, cases: Cases, p: Array, texts: Sequence[str], more: Sequence[str] = ()
    ) -> list[dict[str, Any]]:
        """With each diagnosis's strongest `entries`, of those that have text."""
        responses = super()._build_responses(cases, p, texts, more)
        for response, symptoms in zip(responses, self._symptoms(cases), strict=True):
            listed = [diagnosis["disease"] for diagnosis in response["diagnoses"]]
            response["entries"] = self._evidence(symptoms, listed) if listed else {}
        return responses

    def names_of_codes(self) -> dict[str, str]:
        return self.code_names

    def export(self) -> Iterator[tuple[str, str, str, int]]:
        """The base as rows of `COLUMNS`, the commonest symptoms first, without rare entries."""
        entries = np.repeat(np.arange(len(self.entries)), np.diff(self.table.starts))
        for entry, n, count in zip(entries, self.table.diseases, self.table.counts, strict=True):
            if (symptom := self.entries[entry]) is not None:
                disease = self.vocabulary.diseases[n]
                yield symptom, disease, self.code_names.get(disease, ""), int(count)


MODEL_CLASS = CooccurrenceDiagnoser
