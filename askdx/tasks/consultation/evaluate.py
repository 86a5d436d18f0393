"""Plays test patients through whole consultations.

A patient starts with `given` and any text, and answers each question from `asked`. A symptom that
the record lacks gets "unknown" in one run and "no" in another, and the model is not told which.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from askdx.devices import select_map, split_into_chunks
from askdx.engine.types import Array
from askdx.errors import InputError
from askdx.models.common.cases import NO, UNKNOWN, Cases, Mentions
from askdx.models.consultation.augmentation import answered
from askdx.models.consultation.policies import (
    MOST_HYPOTHESES,
    Policy,
    most_asked,
    one_hypothesis,
    should_stop,
)
from askdx.models.inquiry.frequency import Frequency
from askdx.models.inquiry.ranking import NOTHING
from askdx.tasks.cases.evaluate import evaluate_cases
from askdx.tasks.consultation.model import Consultant
from askdx.tasks.diagnosis.evaluate import Rankings, ranking_metrics
from askdx.tasks.evaluation import Evaluation, EvaluationRequest

MANNERS = {"unknown": UNKNOWN, "no": NO}


class Played(NamedTuple):
    questions: Array  # (cases, turns)
    right: Array  # (cases, turns + 1): whether the first diagnosis was, before each and at the end
    stops: Array  # likewise, whether stopping was advised
    rankings: Rankings  # at the end

    @classmethod
    def joined(cls, parts: list["Played"]) -> "Played":
        questions, right, stops, rankings = map(list, zip(*parts, strict=True))
        arrays = (np.concatenate(questions), np.concatenate(right), np.concatenate(stops))
        return cls(*arrays, Rankings.joined(rankings))


def play(
    model: Consultant,
    classify: Callable[[Cases], Array],
    policy: Policy,
    patients: Cases,
    turns: int,
    unrecorded: int,
) -> Played:
    count, asked = len(patients), Mentions.none(len(patients))
    questions, right, stops = [], [], []
    for _ in range(turns + 1):
        so_far = Cases.of(np.zeros(count, np.int64), patients.given, asked, patients.texts)
        so_far = model.as_heard(so_far)
        choice = policy(so_far, p := classify(so_far))
        right.append((p.argmax(axis=1) == patients.diseases) & model.recognises(so_far))
        stops.append(should_stop(so_far, p, choice))
        questions.append(choice.questions)
        latest = Mentions(np.arange(count + 1), choice.questions, choice.questions)
        asked = asked.then(answered(patients, latest.where(latest.ids != NOTHING), unrecorded))
    arrays = np.transpose(questions)[:, :turns], np.transpose(right), np.transpose(stops)
    return Played(*arrays, Rankings.of(model, so_far, p))


def _metrics(played: Played, response: Mentions) -> dict[str, Any]:
    hits = (played.questions[response.owners] == response.ids[:, None]).sum(axis=0)
    recall = np.append(0, hits.cumsum()) / max(len(response.ids), 1)
    accuracy, asked = played.right.mean(axis=0), (played.questions != NOTHING).sum(axis=1)
    advised = np.where(played.stops.any(axis=1), played.stops.argmax(axis=1), asked)
    return {
        "accuracy": float(accuracy[-1]),
        "symptom_recall": float(recall[-1]) if len(response.ids) else None,
        "turns": float(asked.mean()),
        "accuracy_by_questions": accuracy.tolist(),
        "symptom_recall_by_questions": recall.tolist(),
        "stopping_when_advised": {
            "accuracy": float(played.right[np.arange(len(advised)), advised].mean()),
            "turns": float(advised.mean()),
        },
    }


def score_consult(
    model: Consultant,
    cases: Cases,
    run: Callable[..., Any],
    questions: int = 10,
    unrecorded: str | None = None,
) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    """The first manner gives the predictions, and the figures at the top of the report."""
    if questions < 0 or unrecorded not in (None, *MANNERS):
        raise InputError("questions cannot be negative, and unrecorded is 'unknown' or 'no'")
    patients, names = model.listener.opening(cases), model.vocabulary.diseases
    model = model.resolve_device(model.estimate_text_work(cases) * questions)
    backend = model.backend_for(model.estimate_diagnosis_work(cases) * questions)
    classify, ours = model.classifier(backend), model.policy(backend)
    rivals: dict[str, Policy] = {
        "fair_frequency": partial(one_hypothesis, Frequency(model.counts, fair=True)),
        "most_asked": partial(most_asked, model.counts),
    }
    scores_per_case, run = len(model.vocabulary.names) * MOST_HYPOTHESES, select_map(backend, run)
    places = split_into_chunks(np.arange(len(cases)), scores_per_case, backend)

    def play_all(policy: Policy, manner: str) -> Played:
        def play_part(part: Array) -> Played:
            return play(model, classify, policy, patients.take(part), questions, MANNERS[manner])

        return Played.joined(list(run(play_part, places)))

    played = {
        manner: play_all(ours, manner) for manner in ([unrecorded] if unrecorded else MANNERS)
    }
    reports = {
        manner: _metrics(result, cases.response)
        | ranking_metrics(result.rankings, cases.diseases, names)
        | {
            "baselines": {
                n: _metrics(play_all(p, manner), cases.response) for n, p in rivals.items()
            }
        }
        for manner, result in played.items()
    }
    manner, first = next(iter(played.items()))
    pairs = zip(first.rankings.lines(names), first.questions, strict=True)
    lines = (line | {"questions": model.names_of(row)} for line, row in pairs)
    return {"questions": questions, **reports[manner], "unrecorded": reports}, lines


def evaluate_model(model: Consultant, request: EvaluationRequest) -> Evaluation:
    """Simulate a dialogue for each test case, with the model's policy and with the baselines."""
    score_cases = partial(score_consult, model, run=request.parallel_map, **request.task_options)
    return evaluate_cases(model, request, score_cases)
