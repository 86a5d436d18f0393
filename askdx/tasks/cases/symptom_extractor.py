"""From a patient's own words to the symptoms that a model knows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from askdx.data.cases.vocabulary import Vocabulary
from askdx.models.common.cases import NO, UNKNOWN, YES, Cases, Mentions

if TYPE_CHECKING:
    from askdx.language.parser import Parser


@dataclass(frozen=True)
class Listener:
    vocabulary: Vocabulary

    @cached_property
    def _parser(self) -> "Parser":
        from askdx.language.parser import Parser

        synonyms = self.vocabulary.synonyms
        return Parser({name: synonyms.get(name, []) for name in self.vocabulary.symptoms})

    def hear(self, text: str, given: dict[int, int]) -> tuple[str, dict[int, int]]:
        """The text, and the answers in it and in `given`.

        `given` corrects the text, and its "unknown" withdraws a finding. The text loses the words
        that were corrected or denied, since a network would take them for symptoms.
        """
        answers, kept, end = {}, "", 0
        for finding in self._parser.find(text) if text and self.vocabulary.symptoms else ():
            symptom = self.vocabulary.symptom_id(finding.name)
            assert symptom is not None
            answers[symptom] = YES if finding.present else NO
            if not finding.present or given.get(symptom, YES) != YES:
                kept, end = kept + text[end : finding.start], max(end, finding.end)
        withdrawn = {symptom for symptom in answers if given.get(symptom) == UNKNOWN}
        standing = {n: answer for n, answer in (answers | given).items() if n not in withdrawn}
        return kept + text[end:], standing

    def opening(self, cases: Cases, texts_alone: bool = False) -> Cases:
        """The cases as they are first heard. With `texts_alone`, a text stands in for `given`."""
        cases = cases.within(len(self.vocabulary.names))
        asked = Mentions.none(len(cases)) if texts_alone else cases.asked
        if cases.texts is None:
            return cases.with_mentions(cases.given, asked) if texts_alone else cases
        starts, ids, answers = (array.tolist() for array in cases.given)
        heard = []
        for text, start, end in zip(cases.texts, starts, starts[1:], strict=False):
            listed = dict(zip(ids[start:end], answers[start:end], strict=True))
            heard.append(self.hear(text, {} if texts_alone and text else listed))
        texts = np.array([text for text, _ in heard], object)
        given = Mentions.of([answers for _, answers in heard])
        return replace(cases, texts=texts).with_mentions(given, asked)
