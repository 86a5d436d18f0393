"""A model that ranks diseases."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from askdx.data.cases.reader import CaseUsage, checked_text
from askdx.devices import split_into_chunks
from askdx.engine.types import Array
from askdx.errors import map_items
from askdx.language.urgent import urgent_signs
from askdx.models.common.abstention import recognised
from askdx.models.common.calibration import log_probabilities, tempered
from askdx.models.common.cases import YES, Cases, Mentions
from askdx.models.diagnosis.naive_bayes import Bayes
from askdx.tasks.cases.model import CaseModel
from askdx.tasks.cases.symptom_extractor import Listener
from askdx.tasks.diagnosis import advice
from askdx.tasks.diagnosis.triage import find_likely_emergencies

LISTED = 10
SCORES_PER_CHARACTER = 50  # the work of reading a character without a language model
MEAN_TEXT_LENGTH = 50  # of the text that is built from symptom names


class Diagnoser(CaseModel):
    """Ranks diseases with `diagnose`. A subclass may replace `logits`."""

    case_usage = CaseUsage(reads_text=True, asks_questions=False)

    @cached_property
    def listener(self) -> Listener:
        return Listener(self.vocabulary)

    @cached_property
    def bayes(self) -> Bayes:
        return Bayes(self.counts)

    @property
    def notice(self) -> str:
        is_calibrated = self.counts.cases.any() and not self.calibration.get("too_few_cases")
        disease_count = len(self.vocabulary.diseases)
        return advice.notice(disease_count, self.settings.simulated, bool(is_calibrated))

    def _build_ensemble(self, backend: str) -> list[Callable[[Cases], Array]]:
        """Return functions that map cases to logits of shape (paths, cases, diseases)."""
        if not (network := self.diagnosis_network):
            return []
        ops = self.backend(backend)
        compute_logits = partial(network.logits, ops, self.weights_on(ops), self.bayes)
        if self.settings.own_words:
            return [compute_logits]
        # A network that was trained only on the names of symptoms is given no text.
        return [lambda cases: compute_logits(replace(cases, texts=None))]

    def logits(self, backend: str) -> Callable[[Cases], Array]:
        """From what has been said so far, to (paths, cases, diseases)."""
        members = self._build_ensemble(backend)
        return lambda cases: np.concatenate([member(cases) for member in members])

    def classifier(self, backend: str) -> Callable[[Cases], Array]:
        """From what has been said so far, to each disease's probability."""
        logits = self.logits(backend)
        pooling, tempering = (np.array(self.calibration[key]) for key in ("pooling", "tempering"))
        return lambda cases: tempered(tempering, log_probabilities(pooling, logits(cases)))

    @cached_property
    def _get_classifier(self) -> Callable[[str], Callable[[Cases], Array]]:
        return cache(self.classifier)

    def estimate_text_work(self, cases: Cases) -> int:
        """Return the work of reading these cases' texts once: the part that a GPU speeds up."""
        if not (self.lexicon or self.parts or self.language_work):
            return 0
        texts = cases.texts
        characters = MEAN_TEXT_LENGTH * len(cases) if texts is None else sum(map(len, texts))
        return characters * max(SCORES_PER_CHARACTER, self.language_work)

    def estimate_diagnosis_work(self, cases: Cases) -> int:
        """Return the work of ranking diseases for each of these cases once."""
        return len(cases) * len(self.vocabulary.names) + self.estimate_text_work(cases)

    def recognises(self, cases: Cases) -> Array:
        """Whether there is anything to go on. Where there is not, no diagnosis is given."""
        understood, least = cases.said.lengths > 0, self.calibration.get("recognition")
        if not (least and self.lexicon) or cases.texts is None:
            return understood
        return understood | recognised(self.lexicon, least, cases.texts)

    def names_of_codes(self) -> dict[str, str]:
        """For the diseases that `--codes` listed."""
        return {}

    def ranking(self, p: Array) -> list[dict[str, Any]]:
        best, names = np.argsort(-p, kind="stable")[:LISTED].tolist(), self.vocabulary.diseases
        return [{"disease": names[n], "probability": float(p[n])} for n in best]

    def _build_cases(
        self, heard: Sequence[tuple[str, dict[int, int]]], asked: Mentions | None = None
    ) -> Cases:
        """`heard` has a result of `Listener.hear` for each case."""
        texts, given = np.array([text for text, _ in heard], object), [said for _, said in heard]
        diseases = np.zeros(len(heard), np.int64)
        return self.as_heard(Cases.of(diseases, Mentions.of(given), asked, texts))

    def _build_responses(
        self, cases: Cases, p: Array, texts: Sequence[str], more: Sequence[str] = ()
    ) -> list[dict[str, Any]]:
        """`more` are confirmed symptoms that the model does not know."""
        names, codes = self.vocabulary.names, self.names_of_codes()
        starts, ids, _ = cases.said.where(cases.said.answers == YES)
        responses = []
        for index, is_recognised in enumerate(self.recognises(cases)):
            confirmed = [names[n] for n in ids[starts[index] : starts[index + 1]].tolist()]
            signs = urgent_signs(texts[index], [*confirmed, *more])
            diagnoses = self.ranking(p[index]) if is_recognised else []
            has_complaint = bool(confirmed or (texts[index] and self.settings.own_words))
            emergencies = find_likely_emergencies(diagnoses, codes, has_complaint)
            urgent = list(dict.fromkeys(signs + emergencies))
            response: dict[str, Any] = {"diagnoses": diagnoses}
            if codes:
                listed = [entry["disease"] for entry in diagnoses]
                response["names"] = {code: codes[code] for code in listed if code in codes}
            notice = f"{advice.URGENT_ADVICE} {self.notice}" if urgent else self.notice
            responses.append(response | {"urgent": urgent, "notice": notice})
        return responses

    def diagnose(self, text: str) -> dict[str, Any]:
        """The likeliest `diagnoses`, none if nothing is recognised, with `urgent` and `notice`."""
        case = self._build_cases([self.listener.hear(text := checked_text(text), {})])
        p = self._get_classifier(self.backend_for(0))(case)
        return self._build_responses(case, p, [text])[0]

    def diagnose_all(self, texts: Iterable[str]) -> list[dict[str, Any]]:
        """Return `diagnose`'s result for each text."""
        checked, responses = map_items("texts", checked_text, texts), []
        cases = self._build_cases([self.listener.hear(text, {}) for text in checked])
        work, gpu_work = self.estimate_diagnosis_work(cases), self.estimate_text_work(cases)
        backend, disease_count = self.backend_for(work, gpu_work), len(self.vocabulary.diseases)
        for indices in split_into_chunks(np.arange(len(cases)), disease_count, backend):
            chunk = cases.take(indices)
            p = self._get_classifier(backend)(chunk)
            responses += self._build_responses(chunk, p, [checked[index] for index in indices])
        return responses


MODEL_CLASS = Diagnoser
