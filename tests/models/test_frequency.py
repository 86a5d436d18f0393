import numpy as np
import pytest

import askdx
from tests import helpers

# Fever is mostly volunteered. Where it is not, the doctor always asks about it.
CASES = [
    *[{"disease": "flu", "given": ["fever"], "asked": ["cough"]}] * 3,
    {"disease": "flu", "given": ["fever"], "asked": ["rash"]},
    *[{"disease": "flu", "given": [], "asked": ["fever"]}] * 2,
    {"disease": "gout", "given": [], "asked": ["toe pain"]},
]


def counted(tmp_path, *options):
    data = helpers.write_cases(tmp_path / "cases.jsonl", CASES)
    out = tmp_path / "model"
    helpers.askdx("train", "--model", "frequency", "--data", data, "--out", out, *options)
    return askdx.load(out)


def test_the_fair_baseline_ranks_by_rate_where_not_given_and_skips_the_given(tmp_path):
    model = counted(tmp_path)
    assert model.ask("flu") == ["fever", "cough", "rash", "toe pain"]
    assert model.ask("flu", ["fever"], absent=["rash"]) == ["cough", "toe pain"]


def test_the_papers_baseline_ranks_by_count_whatever_was_said(tmp_path):
    model = counted(tmp_path, "--preset", "paper")
    assert model.ask("flu", ["cough"], top=3) == ["cough", "fever", "rash"]


def test_the_fair_baselines_probabilities_sum_to_one(tmp_path):
    """Over every ordered response; what is missing is going on when nothing is left to ask."""
    from itertools import permutations

    from askdx.data.cases.reader import Source, read_cases

    model, left = counted(tmp_path), ["cough", "rash", "toe pain"]
    responses = [list(p) for size in range(4) for p in permutations(left, size)]
    records = [{"disease": "flu", "given": ["fever"], "asked": asked} for asked in responses]
    cases = model.vocabulary.encode(read_cases(Source("", lambda: enumerate(records))))
    costs = model.inquiry("numpy").costs(cases)
    total = np.exp(-costs * (cases.response.lengths + 1)).sum()
    assert total == pytest.approx(1 - (1 - np.exp(-costs[0])) ** 4)
