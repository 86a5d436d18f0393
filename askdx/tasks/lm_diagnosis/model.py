"""A model that ranks diseases by the likelihood of a complaint together with each (§3.5)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from askdx import stored_keys
from askdx.data.formats.text import composed
from askdx.data.names import key_of
from askdx.engine.types import Array
from askdx.io import serialization
from askdx.models.char_lm.adaptation import Adaptation
from askdx.models.char_lm.scoring import Level, Reader, prefix_tree
from askdx.models.char_lm.settings import LikelihoodSettings
from askdx.models.common.cases import Cases
from askdx.models.common.evidence import worded
from askdx.stored_keys import decode_fields, encode_fields, has_fields
from askdx.tasks.cases.model import CaseModel
from askdx.tasks.char_lm.model import LanguageModel
from askdx.tasks.diagnosis.model import Diagnoser


@dataclass(frozen=True)
class LikelihoodDiagnoser(LanguageModel, Diagnoser):
    code_names: dict[str, str]  # of the diseases that are codes
    endings: list[str]  # for each disease, the text that follows a complaint
    adaptation: Adaptation | None

    def contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        vocabulary, arrays = CaseModel.contents(self)
        vocabulary |= super().contents()[0] | {
            "code_names": self.code_names,
            "endings": self.endings,
        }
        return vocabulary, arrays | encode_fields(stored_keys.ADAPTATION, self.adaptation)

    @classmethod
    def fields_from(cls, saved: serialization.Saved) -> dict[str, Any]:
        vocabulary, adaptation = saved.header["vocabulary"], None
        if has_fields(stored_keys.ADAPTATION, saved.arrays):
            adaptation = Adaptation(**decode_fields(stored_keys.ADAPTATION, saved.arrays))
        fields = {
            "code_names": vocabulary["code_names"],
            "endings": vocabulary["endings"],
            "adaptation": adaptation,
        }
        return CaseModel.fields_from(saved) | super().fields_from(saved) | fields

    @cached_property
    def tree(self) -> list[Level]:
        return prefix_tree([*map(self.alphabet.encode, self.endings)])

    def complaints(self, cases: Cases) -> list[str]:
        """Each on one line, since a line break ends a document."""
        named = Cases.of(cases.diseases, cases.given), self.vocabulary.names
        texts = worded(cases, None) if self.settings.own_words else worded(*named)
        folded = (
            map(key_of, texts) if self.settings[LikelihoodSettings].adapt else map(composed, texts)
        )
        return [" ".join(text.split()) for text in folded]

    def logits_by(self, reader: Reader, cases: Cases) -> Array:
        texts = [*map(self.alphabet.encode, self.complaints(cases))]
        log_q, states = reader.read(texts)
        if not self.adaptation:  # the complaint's own probability is the same for all diseases
            return reader.endings(states, self.tree)[None]
        likelihoods = self.adaptation.log_likelihoods(
            texts, log_q, len(self.endings), self.alphabet
        )
        # Characters are far from independent, so their evidence grows only as the length's root.
        likelihoods /= np.sqrt([[max(len(text), 1)] for text in texts])
        return np.stack(np.broadcast_arrays(np.log(self.counts.cases + 0.5), likelihoods))

    def logits(self, backend: str) -> Callable[[Cases], Array]:
        return partial(self.logits_by, self.reader(backend))

    def names_of_codes(self) -> dict[str, str]:
        return self.code_names


MODEL_CLASS = LikelihoodDiagnoser
