"""Scores the questions of a model and of both frequency baselines."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from askdx.data.cases.vocabulary import UNKNOWN_DISEASE
from askdx.devices import select_map, split_into_chunks
from askdx.engine.types import Array
from askdx.models.common.cases import Cases
from askdx.models.inquiry.decoding import Inquiry
from askdx.models.inquiry.frequency import Frequency
from askdx.models.inquiry.ranking import NOTHING
from askdx.tasks.cases.evaluate import evaluate_cases
from askdx.tasks.evaluation import Evaluation, EvaluationRequest
from askdx.tasks.inquiry.metrics import MAX_K, sum_scores, summarise
from askdx.tasks.inquiry.model import Inquirer


def score(
    model: Inquiry,
    cases: Cases,
    entities: int,
    run: Callable[..., Any] = map,
    backend: str = "numpy",
) -> tuple[dict[str, Any] | None, Array]:
    """The metrics, if any case has a response, and the questions. Unknown diseases are misses."""
    questions = np.full((len(cases), MAX_K), NOTHING, np.int32)

    def score_part(places: Array) -> tuple[Array, Array]:
        part = cases.take(places)
        asked = questions[places] = model.questions(part, MAX_K)
        return sum_scores(asked, part.response), model.costs(part)[part.response.lengths > 0]

    # By disease, so that a part needs few rows of the counts.
    known = np.argsort(cases.diseases, kind="stable")[(cases.diseases == UNKNOWN_DISEASE).sum() :]
    parts = list(select_map(backend, run)(score_part, split_into_chunks(known, entities, backend)))
    if not (scored := np.count_nonzero(cases.response.lengths)):
        return None, questions
    sums = sum((part[0] for part in parts), np.zeros((4, MAX_K)))
    costs = np.concatenate([np.zeros(0), *(part[1] for part in parts)])
    return summarise(sums, int(scored), costs), questions


def score_inquiry(
    model: Inquirer, cases: Cases, run: Callable[..., Any]
) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    entities, work = len(model.vocabulary.names), model.estimate_inquiry_work(len(cases))
    backend = model.resolve_device(work).backend_for(work)
    metrics, questions = score(model.inquiry(backend), cases, entities, run, backend)
    report = {
        "scored": int(np.count_nonzero(cases.response.lengths)),
        **(metrics or dict.fromkeys(("perplexity", "precision", "recall", "ordinal_distance"))),
        "baselines": {
            name: score(Frequency(model.counts, fair), cases, entities, run)[0]
            for name, fair in (("fair_frequency", True), ("paper_frequency", False))
        },
    }
    return report, ({"questions": model.names_of(row)} for row in questions)


def evaluate_model(model: Inquirer, request: EvaluationRequest) -> Evaluation:
    """Compare the model's questions with those that each test case was asked."""
    score_cases = partial(score_inquiry, model, run=request.parallel_map)
    report, predictions, _ = evaluation = evaluate_cases(model, request, score_cases)
    if report["scored"]:
        return evaluation
    error = f'{report["data"]}: no case has an "asked" symptom that was not "given"'
    return Evaluation(report, predictions, metrics_error=error)
