"""A model that lists the symptoms to ask about."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from askdx.data.cases.reader import CaseUsage
from askdx.data.names import key_of, not_known
from askdx.devices import split_into_chunks
from askdx.engine.types import Array
from askdx.errors import InputError, map_items, quoted
from askdx.models.common.cases import NO, YES, Cases, Mentions
from askdx.models.inquiry.decoding import Inquiry, NetworkInquiry
from askdx.models.inquiry.frequency import Frequency
from askdx.models.inquiry.ranking import NOTHING
from askdx.models.inquiry.settings import InquirySettings
from askdx.tasks.cases.model import CaseModel

GREEDY_WORK_FACTOR = 4  # an evaluation with 25 greedy steps, over one with a ranked step
QUERY_KEYS = {"disease", "symptoms", "absent"}


def _check_top(top: int) -> None:
    if top < 1:
        raise InputError(f"top must be at least 1, not {top}")


def _unpack_query(query: Any) -> Any:
    """Return a query of `ask_all` as positional arguments."""
    if isinstance(query, str):
        query = (query,)
    elif isinstance(query, Mapping) and query.keys() <= QUERY_KEYS:
        query = query.get("disease"), query.get("symptoms", ()), query.get("absent", ())
    if isinstance(query, tuple | list) and 0 < len(query) <= 3 and isinstance(query[0], str):
        return query
    raise InputError(
        "expected a disease's name, a tuple (disease, symptoms, absent), "
        "or a dict with only those keys"
    )


class Inquirer(CaseModel):
    """Ranks the symptoms to ask about with `ask`."""

    case_usage = CaseUsage(reads_text=False, asks_questions=True)

    def inquiry(self, backend: str) -> Inquiry:
        if not (network := self.inquiry_network):
            return Frequency(self.counts, self.settings[InquirySettings].fair)
        weights = {name: self.weights[name] for name in network.shapes()}
        return NetworkInquiry(self.backend(backend), network, weights, self.counts)

    @cached_property
    def _get_inquiry(self) -> Callable[[str], Inquiry]:
        return cache(self.inquiry)

    def estimate_inquiry_work(self, case_count: int) -> int:
        factor = GREEDY_WORK_FACTOR if self.settings[InquirySettings].decoding == "greedy" else 1
        return factor * case_count * len(self.vocabulary.names)

    def names_of(self, questions: Array) -> list[str]:
        return [self.vocabulary.names[n] for n in questions.tolist() if n != NOTHING]

    def _encode_query(
        self, disease: str, symptoms: Iterable[str] = (), absent: Iterable[str] = ()
    ) -> tuple[int, dict[int, int]]:
        """Return the disease's id, and the answers by symptom id."""
        vocabulary = self.vocabulary
        if (hypothesis := vocabulary.disease_ids.get(key_of(disease))) is None:
            raise not_known("disease", disease, vocabulary.diseases)
        said: dict[int, int] = {}
        for names, answer in ((symptoms, YES), (absent, NO)):
            for name in [names] if isinstance(names, str) else names:
                if (symptom := vocabulary.symptom_id(name)) is None:
                    raise not_known("symptom", name, vocabulary.symptoms)
                if said.setdefault(symptom, answer) != answer:
                    raise InputError(f"{quoted(name)} is given as both present and absent")
        return hypothesis, said

    def _encode_answers(self, cases: Cases) -> Cases:
        """Return queries in the form that the inquiry network was trained on."""
        return cases

    def _ask_chunk(
        self, queries: list[tuple[int, dict[int, int]]], top: int, backend: str
    ) -> list[list[str]]:
        diseases, answers = zip(*queries, strict=True)
        cases = self._encode_answers(Cases.of(np.array(diseases), Mentions.of(answers)))
        k = min(top, len(self.vocabulary.symptoms))
        return [*map(self.names_of, self._get_inquiry(backend).questions(cases, k))]

    def ask(
        self, disease: str, symptoms: Iterable[str] = (), absent: Iterable[str] = (), top: int = 10
    ) -> list[str]:
        """The symptoms to ask about, best first, given a hypothesis and what the patient said."""
        _check_top(top)
        query = self._encode_query(disease, symptoms, absent)
        return self._ask_chunk([query], top, self.backend_for(0))[0]

    def ask_all(self, queries: Iterable[Any], top: int = 10) -> list[list[str]]:
        """Return `ask`'s result for each query.

        A query is a disease's name, or `ask`'s `disease`, `symptoms` and `absent` as a tuple or
        a dict.
        """
        _check_top(top)
        encoded = map_items("queries", lambda q: self._encode_query(*_unpack_query(q)), queries)
        backend = self.backend_for(self.estimate_inquiry_work(len(encoded)))
        # Sorted by disease, so that a chunk needs few rows of the counts.
        order = np.argsort([disease for disease, _ in encoded], kind="stable")
        results: dict[int, list[str]] = {}
        for chunk in split_into_chunks(order, len(self.vocabulary.names), backend):
            questions = self._ask_chunk([encoded[index] for index in chunk], top, backend)
            results.update(zip(chunk.tolist(), questions, strict=True))
        return [results[index] for index in range(len(encoded))]


MODEL_CLASS = Inquirer
