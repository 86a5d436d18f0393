"""`python -m benchmarks.checker`, at one seed."""

import numpy as np
import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from benchmarks import checker
from benchmarks.correct_functions import FAMILIES, pointwise
from benchmarks.mistakes import MISTAKES, Mistake

SMALL = [
    (family, name) for family in FAMILIES if family != checker.LARGE for name in FAMILIES[family]
]


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda m: f"{m.problem}: {m.what}")
def test_every_seeded_mistake_is_caught(mistake):
    assert checker.is_caught(mistake, seed=0)


def test_there_are_at_least_thirty_different_mistakes():
    assert len({(m.function, m.right, m.wrong) for m in MISTAKES}) >= 30


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [("no such text", "", "0 times"), ("h * h", "h * h * 1", "no longer changes")],
)
def test_a_mistake_that_does_not_apply_is_an_error(right, wrong, words):
    with pytest.raises(LookupError, match=words):
        checker.is_caught(Mistake("rnn", "layers.rnn:backward", right, wrong, ""), seed=0)


@pytest.mark.parametrize(("family", "name"), SMALL)
def test_an_awkward_function_passes_but_not_when_one_percent_off(family, name):
    outcome = checker.outcome_of(FAMILIES[family][name](np.random.default_rng(0)), seed=0)
    assert not outcome.alarm
    assert outcome.noticed or name == "saturated tanh"  # where 1% is less than the rounding


@pytest.mark.parametrize("build", FAMILIES[checker.LARGE].values(), ids=FAMILIES[checker.LARGE])
def test_a_large_function_passes(build):
    with threadpool_limits(1):
        assert checker.passes(build(np.random.default_rng(0)), seed=0)


@pytest.mark.parametrize("name", checker.LAYER_TEST_CASES)
def test_our_layers_pass_in_float32(name):
    assert checker.passes(checker.our_problem(name, "float32", np.random.default_rng(0)), seed=0)


def test_the_command_counts_a_false_alarm_and_fails(monkeypatch):
    slopes = {"right": np.cos, "wrong": np.sin}
    builders = {
        k: lambda rng, f=f: pointwise(np.sin, f, rng.normal(size=3)) for k, f in slopes.items()
    }
    monkeypatch.setattr(checker, "CORRECT", {"Sines": builders})
    monkeypatch.setattr(checker, "MISTAKES", [m for m in MISTAKES if m.problem == "dropout"])
    result = CliRunner().invoke(checker.main, ["--seeds", "2"])
    assert "| Sines (2) | 4 | 2 | 0 | 4 | 2 |" in result.stdout
    assert "Caught 2 of 2" in result.stdout
    assert result.exit_code == 1
