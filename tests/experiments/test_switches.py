"""The two settings that only the ablations use."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from askdx import check_gradients, load
from askdx.engine.backends import get_backend
from askdx.engine.layer_checks import Draw
from askdx.models.common.cases import Mentions
from askdx.models.gradient_cases import PAPER_SETTINGS, inquiry_problem
from askdx.models.inquiry.settings import InquirySettings
from tests.helpers import askdx, refusal, write_cases
from tests.models.test_augmented import setup

OPS = get_backend("numpy", "float64")


@pytest.mark.parametrize("switch", [{"augment": False}, {"echo": True}])
def test_the_gradients_hold(switch):
    check_gradients(*inquiry_problem(InquirySettings(**switch), OPS, Draw()))


@pytest.mark.parametrize("augment", [True, False])
def test_only_the_augmented_layer_sees_the_patient(augment):
    inquiry, _, cases = setup(OPS, replace(PAPER_SETTINGS, augment=augment))
    silent = replace(cases, given=Mentions.none(len(cases)))
    assert np.allclose(inquiry.costs(cases), inquiry.costs(silent)) != augment


@pytest.mark.parametrize("fair", ["--fair", "--no-fair"])
def test_echo_learns_to_repeat_the_patient(tmp_path, fair):
    cases = [
        {"disease": "flu", "given": [given], "asked": [given, other]}
        for given, other in [*permutations(["fever", "cough", "chills"], 2)] * 10
    ]
    data, out = write_cases(tmp_path / "cases.jsonl", cases), tmp_path / "model"
    options = "--no-order-free", "--reveal", 0, "--weight-average", 1, "--max-steps", 40
    askdx("train", "--data", data, "--out", out, "--echo", fair, "--backend", "numpy", *options)
    for given in ("fever", "cough", "chills"):
        assert load(out).ask("flu", [given], top=1) == [given]


@pytest.mark.parametrize("what", [["consult"], ["inquiry", "--model", "frequency"]])
def test_echo_is_refused_where_it_has_no_meaning(tmp_path, what):
    assert "--echo applies only" in refusal("train", *what, "--echo", "--out", tmp_path / "model")
