"""Scores models and baselines under either R, keeping each case's scores for the intervals."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from askdx.data.cases.reader import CaseTable
from askdx.engine.types import Array
from askdx.models.common.cases import Cases
from askdx.models.common.counts import Counts
from askdx.models.inquiry.decoding import Inquiry
from askdx.models.inquiry.frequency import TIE_BREAK, Frequency
from askdx.models.inquiry.ranking import best_first
from askdx.models.inquiry.settings import InquirySettings
from askdx.tasks.cases.splits import Splits, read_splits
from askdx.tasks.inquiry.evaluate import score
from askdx.tasks.inquiry.metrics import sum_scores
from askdx.tasks.inquiry.model import Inquirer
from askdx.tasks.loading import load_as
from askdx.tasks.training import TrainOptions

K = 5  # the number of questions that tables compare at
PAPER_FREQUENCY, FAIR_FREQUENCY = "paper's frequency", "fair frequency"


@dataclass(frozen=True)
class EchoingFrequency(Frequency):
    """Fair counting under the paper's R: a given symptom ranks by how often it is asked again."""

    unechoed: Counts

    def questions(self, cases: Cases, k: int) -> Array:
        counts, diseases = self.unechoed, cases.diseases
        scores = counts.rates(diseases, TIE_BREAK) * (counts.mentions > 0)
        echoes = counts.table(self.counts.response, diseases)
        echoes -= counts.table(counts.response, diseases)
        # One more case at the rate over all symptoms settles those that were seldom given.
        echoed = self.counts.response[1].sum() - counts.response[1].sum()
        echoes += echoed / max(counts.given[1].sum(), 1)
        rates = echoes / (counts.table(counts.given, diseases) + 1)
        given = cases.within(len(counts.mentions)).given
        scores[given.owners, given.ids] = rates[given.owners, given.ids]
        return best_first(scores, k)


def _splits(model: Inquirer) -> Splits:
    return read_splits(TrainOptions(Path(), {}), model.settings, model.case_usage)


def _scores(model: Inquirer, inquiry: Inquiry, cases: Cases) -> dict[str, Any]:
    cases = cases.with_echoes() if model.settings[InquirySettings].echo else cases
    metrics, questions = score(inquiry, cases, len(model.vocabulary.names))
    scored = np.flatnonzero(cases.response.lengths)[:, None]
    by_case = [sum_scores(questions[n], cases.response.take(n))[:, K - 1] for n in scored]
    precision, _, distance, matched = np.round(by_case, 4).T.tolist()
    curves = {key: value for key, value in (metrics or {}).items() if key != "perplexity"}
    return curves | {"cases": {"precision": precision, "distance": distance, "matched": matched}}


def validation_perplexity(folder: Path) -> float:
    """Under the paper's R, on the cases that the run held out."""
    model = load_as(folder, Inquirer, "ask")
    cases = _splits(model).validation.with_echoes()
    metrics, _ = score(model.inquiry("numpy"), cases, len(model.vocabulary.names))
    return (metrics or {})["perplexity"]


def model_scores(folder: Path, test: CaseTable) -> dict[str, Any]:
    """On the test split, under the R that the model was trained for."""
    model = load_as(folder, Inquirer, "ask")
    return _scores(model, model.inquiry("numpy"), model.vocabulary.encode(test))


def baseline_scores(folder: Path, test: CaseTable) -> dict[str, dict[str, Any]]:
    """Of counting the cases that the model was trained and validated on."""
    model = load_as(folder, Inquirer, "ask")
    counts = model.counts
    paper, fair = Frequency(counts, fair=False), Frequency(counts, fair=True)
    if model.settings[InquirySettings].echo:
        splits, sizes = _splits(model), (len(counts.cases), len(counts.mentions))
        echoed = Counts.of(splits.fit.with_echoes(), *sizes, splits.validation.with_echoes())
        echoed = echoed._replace(mentions=counts.mentions)
        paper, fair = Frequency(echoed, fair=False), EchoingFrequency(echoed, False, counts)
    cases = model.vocabulary.encode(test)
    return {
        PAPER_FREQUENCY: _scores(model, paper, cases),
        FAIR_FREQUENCY: _scores(model, fair, cases),
    }
