"""Finds the phrases that the co-occurrence base counts: clauses, or a tagger's terms."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from askdx.data.names import key_of
from askdx.errors import plain
from askdx.language.parser import Parser
from askdx.language.tokenizer import JOINERS, NEGATORS, STOP, split
from askdx.models.common.cases import YES, Cases
from askdx.models.common.evidence import worded
from askdx.models.cooccurrence.settings import CooccurrenceSettings
from askdx.tasks.tagger.model import Tagger

CLAUSE_END = re.compile(r"[,;!?\n，。、；！？]|(?<!\d)\.|\.(?!\d)")
# Words that may lie between a term and its body part, as in "pain in my left knee".
SYMPTOM_REACH, DIAGNOSIS_REACH = 3, 0
LONGEST_GAP = 100  # characters
PARTING = JOINERS | NEGATORS | {STOP}

Span = tuple[int, int]


class Phrases(NamedTuple):
    symptoms: list[str]
    diagnoses: list[str]


def words_of(text: str, stemmed: bool) -> list[str]:
    """Without numbers and punctuation."""
    spans, stems, _ = split(text)
    words = stems if stemmed else [key_of(text[start:end]) for start, end in spans]
    return [word for word in words if any(map(str.isalpha, word))]


def types_in(listed: str) -> set[str]:
    return {key_of(name) for name in listed.split(",")} - {""}


def printable(text: str) -> str:
    return " ".join(plain(text).split())


def _with_part(text: str, term: Span, parts: list[Span], reach: int) -> Span:
    """A term, extended over the nearest body part in its clause. `parts` are in order."""
    nearest, least, place = term, reach + 1, bisect(parts, term)
    for part in parts[max(place - 1, 0) : place + 1]:
        first, second = sorted([term, part])
        if second[0] - first[1] > LONGEST_GAP:
            continue
        between = split(text[first[1] : second[0]]).terms
        if len(between) < least and PARTING.isdisjoint(between):
            nearest, least = (first[0], second[1]), len(between)
    return nearest


def _affirmed(text: str, terms: list[Span]) -> list[Span]:
    findings = Parser({text[start:end]: [] for start, end in terms}).find(text)
    denied = {n for found in findings if not found.present for n in range(found.start, found.end)}
    return [term for term in terms if denied.isdisjoint(range(*term))]


@dataclass(frozen=True)
class PhraseFinder:
    settings: CooccurrenceSettings
    tagger: Tagger | None

    def _terms(self, text: str, tagged: list[dict[str, Any]]) -> Phrases:
        def spans(listed: str) -> list[Span]:
            types = types_in(listed)
            return [(t["start"], t["end"]) for t in tagged if key_of(t["type"]) in types]

        settings, parts = self.settings, spans(self.settings.part_types)

        def phrases(listed: str, reach: int) -> list[str]:
            terms = [_with_part(text, term, parts, reach) for term in spans(listed)]
            terms = _affirmed(text, terms) if settings.negation and terms else terms
            return [printable(text[start:end]) for start, end in terms]

        return Phrases(
            phrases(settings.symptom_types, SYMPTOM_REACH),
            phrases(settings.diagnosis_types, DIAGNOSIS_REACH),
        )

    def in_texts(self, texts: Sequence[str]) -> list[Phrases]:
        if self.tagger is None:
            return [Phrases([*map(printable, CLAUSE_END.split(text))], []) for text in texts]
        return list(map(self._terms, texts, self.tagger.tag_all(texts)))

    def in_cases(self, cases: Cases, names: list[str]) -> list[Phrases]:
        """A case's confirmed symptoms count too, under their `names`."""
        said = cases.said.where(cases.said.answers == YES)
        ids, starts = said.ids.tolist(), said.starts.tolist()
        return [
            Phrases([*symptoms, *(names[n] for n in ids[start:end])], diagnoses)
            for (symptoms, diagnoses), start, end in zip(
                self.in_texts(worded(cases, None)), starts, starts[1:], strict=False
            )
        ]
