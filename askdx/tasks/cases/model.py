"""A model that knows diseases, and perhaps symptoms."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from askdx import stored_keys
from askdx.data.cases.reader import CaseUsage
from askdx.data.cases.vocabulary import Vocabulary
from askdx.data.names import key_of
from askdx.engine.types import Array
from askdx.io import serialization
from askdx.models.common.cases import NO, YES, Cases
from askdx.models.common.counts import Counts
from askdx.models.common.text_features import Lexicon
from askdx.models.diagnosis.network import DiagnosisNetwork
from askdx.models.diagnosis.settings import DiagnosisSettings
from askdx.models.inquiry.network import AugmentedNetwork
from askdx.models.inquiry.settings import InquirySettings
from askdx.stored_keys import decode_fields, encode_fields, has_fields
from askdx.tasks.base import Model

LEAST_DENIALS = 10


@dataclass(frozen=True)
class CaseModel(Model):
    """The base class of the models that are trained on cases."""

    case_usage: ClassVar[CaseUsage]
    vocabulary: Vocabulary
    counts: Counts  # over the training and validation cases
    lexicon: Lexicon | None  # if it reads text
    # One number for all its training and validation cases. None if it learned from posts.
    dataset_checksum: Array | None = field(default=None, kw_only=True)

    def contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = encode_fields(stored_keys.COUNTS, self.counts)
        arrays |= encode_fields(stored_keys.LEXICON, self.lexicon)
        if self.dataset_checksum is not None:
            arrays["dataset_checksum"] = self.dataset_checksum
        return encode_fields(stored_keys.VOCABULARY, self.vocabulary), arrays

    @classmethod
    def fields_from(cls, saved: serialization.Saved) -> dict[str, Any]:
        vocabulary, arrays, lexicon = saved.header["vocabulary"], saved.arrays, None
        if has_fields(stored_keys.LEXICON, arrays):
            lexicon = Lexicon(**decode_fields(stored_keys.LEXICON, arrays))
        return {
            "vocabulary": Vocabulary(**decode_fields(stored_keys.VOCABULARY, vocabulary)),
            "counts": Counts(**decode_fields(stored_keys.COUNTS, arrays)),
            "lexicon": lexicon,
            "dataset_checksum": arrays.get("dataset_checksum"),
        }

    @cached_property
    def _learned_denials(self) -> Array:
        return self.counts.volunteered(NO) >= LEAST_DENIALS

    def as_heard(self, cases: Cases) -> Cases:
        """With each volunteered no or unknown taken as the answer to a question.

        Otherwise the mere mention of a symptom would favour its diseases. The exception is a denial
        that the training cases often volunteer too, since the model knows what that one means.
        """
        given = cases.given
        kept = (given.answers == YES) | (given.answers == NO) & self._learned_denials[given.ids]
        if kept.all():
            return cases
        answers = given.where(~kept).then(cases.response)
        return Cases.of(cases.diseases, given.where(kept), answers, cases.texts)

    @cached_property
    def inquiry_network(self) -> AugmentedNetwork | None:
        if InquirySettings not in self.settings.groups or self.settings.model == "frequency":
            return None
        diseases, settings = len(self.vocabulary.diseases), self.settings[InquirySettings]
        common = int((self.counts.mentions[diseases:] >= settings.min_count).sum())
        return AugmentedNetwork(settings, diseases, diseases + common)

    @cached_property
    def diagnosis_network(self) -> DiagnosisNetwork | None:
        if not (
            DiagnosisSettings in self.settings.groups
            and (self.lexicon or self.settings[DiagnosisSettings].answer_size)
        ):
            return None
        diseases, names = len(self.vocabulary.diseases), self.vocabulary.names
        return DiagnosisNetwork(self.settings[DiagnosisSettings], diseases, names, self.lexicon)

    @property
    def networks(self) -> list[Any]:
        return [network for network in (self.inquiry_network, self.diagnosis_network) if network]

    def row_labels(self) -> dict[str, list[Any]]:
        keys = list(map(key_of, self.vocabulary.names))
        return {name: rows for net in self.networks for name, rows in net.row_labels(keys).items()}
