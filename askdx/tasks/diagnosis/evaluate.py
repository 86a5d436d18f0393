"""Scores rankings of diseases: top 1, 3 and 10, calibration, and the commonest confusions."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from askdx.devices import select_map, split_into_chunks
from askdx.engine.types import Array
from askdx.models.common.cases import Cases
from askdx.tasks.cases.evaluate import evaluate_cases
from askdx.tasks.diagnosis.model import LISTED, Diagnoser
from askdx.tasks.evaluation import Evaluation, EvaluationRequest

TOPS = 1, 3, 10
BINS, CONFUSIONS = 10, 10


class Rankings(NamedTuple):
    """Each case's likeliest diseases and their probabilities. Where it abstained, they are 0."""

    diseases: Array
    p: Array

    @classmethod
    def of(cls, model: Diagnoser, cases: Cases, p: Array) -> "Rankings":
        best = np.argsort(-p, axis=1, kind="stable")[:, :LISTED]
        return cls(best, np.take_along_axis(p, best, axis=1) * model.recognises(cases)[:, None])

    @classmethod
    def joined(cls, parts: list["Rankings"]) -> "Rankings":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def hits(self, truth: Array) -> Array:
        """An abstention is a miss."""
        return (self.diseases == truth[:, None]) & (self.p[:, :1] > 0)

    def lines(self, names: list[str]) -> Iterator[dict[str, Any]]:
        for diseases, ps in zip(self.diseases.tolist(), self.p.tolist(), strict=True):
            pairs = zip(diseases, ps, strict=True) if ps[0] else ()
            yield {"diagnoses": [{"disease": names[n], "probability": p} for n, p in pairs]}


def _tops(hits: Array) -> dict[str, float]:
    return {f"top{k}": float(hits[:, :k].any(axis=1).mean()) for k in TOPS}


def calibration(confidence: Array, right: Array) -> dict[str, Any]:
    """The mean gap between the first diagnosis's probability and its accuracy, over ten bins."""
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    sums = [np.bincount(bins, weights, BINS) for weights in (None, confidence, right)]
    return {
        "calibration_error": float(abs(sums[1] - sums[2]).sum() / len(bins)) if len(bins) else None,
        "reliability": [
            {"cases": int(count), "probability": claimed / count, "accuracy": hits / count}
            for count, claimed, hits in np.transpose(sums).tolist()
            if count
        ],
    }


def ranking_metrics(rankings: Rankings, truth: Array, names: list[str]) -> dict[str, Any]:
    hits, answered, first = rankings.hits(truth), rankings.p[:, 0] > 0, rankings.diseases[:, 0]
    wrong = answered & ~hits[:, 0] & (truth >= 0)
    confusions = Counter(zip(truth[wrong].tolist(), first[wrong].tolist(), strict=True))
    return {
        **_tops(hits),
        "abstained": float(1 - answered.mean()),
        **calibration(rankings.p[answered, 0], hits[answered, 0]),
        "confusions": [
            {"disease": names[true], "taken_for": names[taken], "cases": count}
            for (true, taken), count in confusions.most_common(CONFUSIONS)
        ],
    }


def by_length(hits: Array, texts: Array) -> list[dict[str, Any]]:
    """For each quarter of the complaints, from the shortest."""
    lengths = np.array([*map(len, texts)])
    quarters = filter(len, np.array_split(np.argsort(lengths, kind="stable"), 4))
    return [
        {"from": int(lengths[some[0]]), "to": int(lengths[some[-1]]), "cases": len(some)}
        | _tops(hits[some])
        for some in quarters
    ]


def score_diagnosis(
    model: Diagnoser, cases: Cases, run: Callable[..., Any]
) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    cases, names = model.listener.opening(cases, texts_alone=True), model.vocabulary.diseases
    model = model.resolve_device(model.estimate_text_work(cases))
    backend = model.backend_for(model.estimate_diagnosis_work(cases))
    classify = model.classifier(backend)

    def rank(places: Array) -> Rankings:
        part = cases.take(places)
        return Rankings.of(model, part, classify(part))

    chunks = split_into_chunks(np.arange(len(cases)), len(names), backend)
    rankings = Rankings.joined(list(select_map(backend, run)(rank, chunks)))
    commonest = np.argsort(-model.counts.cases, kind="stable")[:LISTED]
    baselines = {"most_frequent": _tops(commonest == cases.diseases[:, None])}
    report = ranking_metrics(rankings, cases.diseases, names) | {"baselines": baselines}
    report["by_length"] = (
        [] if cases.texts is None else by_length(rankings.hits(cases.diseases), cases.texts)
    )
    return report, rankings.lines(names)


def evaluate_model(model: Diagnoser, request: EvaluationRequest) -> Evaluation:
    """Rank the diseases for each test case, and compute accuracy and calibration."""
    return evaluate_cases(model, request, partial(score_diagnosis, model, run=request.parallel_map))
