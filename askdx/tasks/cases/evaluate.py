"""Scores a model on test cases, and says which of their names it does not know."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from askdx.data.cases.reader import CaseTable, read_cases_for
from askdx.data.cases.vocabulary import UNKNOWN_DISEASE
from askdx.data.splits import WHOLE, find_splits
from askdx.errors import InputError
from askdx.models.common.cases import Cases
from askdx.tasks.cases.model import CaseModel
from askdx.tasks.cases.overlap import count_cases_seen_in_training
from askdx.tasks.evaluation import Evaluation, EvaluationRequest


def _test_table(model: CaseModel, request: EvaluationRequest) -> CaseTable:
    splits = find_splits(request.data, ("test",), request.encoding, request.columns)
    if WHOLE in splits:
        request.check_not_training_data()
    table = read_cases_for(
        model.case_usage,
        splits["test"],
        model.settings.own_words,
        keep_ids=True,
        process_count=request.process_count,
    )
    if not len(table.cases):
        raise InputError(f"{table.source} has no cases")
    return table


def evaluate_cases(
    model: CaseModel,
    request: EvaluationRequest,
    score: Callable[[Cases], tuple[dict[str, Any], Iterator[dict[str, Any]]]],
) -> Evaluation:
    """Read the test cases, and add their statistics to the metrics and predictions of `score`."""
    settings, table = model.settings, _test_table(model, request)
    cases, entities = model.vocabulary.encode(table), len(model.vocabulary.names)
    metrics, predictions = score(cases)

    said = cases.given.then(cases.asked)
    is_unknown = (said.ids >= entities) & bool(model.vocabulary.symptoms)
    unknown = np.unique(said.ids[is_unknown])
    strangers = cases.diseases == UNKNOWN_DISEASE
    report = {
        "data": table.source,
        "simulated": table.simulated or settings.simulated,
        "cases": len(cases),
        "cases_seen_in_training": count_cases_seen_in_training(
            model, table, cases, request.process_count
        ),
        "cases_of_unknown_diseases": int(strangers.sum()),
        "unknown_diseases": [table.names[n] for n in np.unique(table.cases.diseases[strangers])],
        "cases_with_unknown_symptoms": len(np.unique(said.owners[is_unknown])),
        "unknown_symptoms": [table.names[n - entities] for n in unknown],
        **metrics,
    }
    lines = ({"id": case, **line} for case, line in zip(table.ids, predictions, strict=True))
    return Evaluation(report, lines)
