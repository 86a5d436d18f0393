"""Model directories written by the first release still load, predict and resume."""

import json
import shutil

import pytest

from askdx import load
from askdx.tasks.registry import TASKS
from tests.fixtures.format_v1.predictions import compute_predictions
from tests.helpers import ROOT, askdx, read_lines

FIXTURES = ROOT / "tests" / "fixtures" / "format_v1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
RESUMABLE = [name for name, entry in EXPECTED.items() if "resumed" in entry]


def assert_close(actual, expected):
    """Compare nested JSON values. Key order matters, since it is the ranking."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_close(actual_item, expected_item)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-4, abs=1e-6)
    else:
        assert actual == expected


def test_fixtures_cover_every_recipe():
    names = {load(FIXTURES / "models" / name).settings.spec.name for name in EXPECTED}
    assert names == {spec.name for spec in TASKS}


@pytest.mark.parametrize("name", EXPECTED)
def test_predictions_match_first_release(name):
    model = load(FIXTURES / "models" / name)
    assert_close(compute_predictions(model), EXPECTED[name]["predictions"])


@pytest.mark.parametrize("name", RESUMABLE)
def test_resumed_epoch_matches_first_release(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKDX_DATA", str(FIXTURES / "data"))
    directory = shutil.copytree(FIXTURES / "models" / name, tmp_path / name)
    askdx("train", "--out", directory, "--resume", "--epochs=4", "--backend=numpy", "--threads=1")
    history, expected = read_lines(directory / "history.jsonl"), EXPECTED[name]["resumed"]
    assert history[:-1] == read_lines(FIXTURES / "models" / name / "history.jsonl")
    assert {key: history[-1][key] for key in expected} == pytest.approx(expected, rel=1e-3)
    assert compute_predictions(load(directory)).keys() == EXPECTED[name]["predictions"].keys()


@pytest.mark.parametrize(
    "name", [name for name in EXPECTED if not name.startswith(("lm", "tagger"))]
)
def test_overlap_with_training_data_is_still_counted(name, monkeypatch):
    monkeypatch.setenv("ASKDX_DATA", str(FIXTURES / "data"))
    report = load(FIXTURES / "models" / name).evaluate(FIXTURES / "data/cases/train.jsonl")
    assert report["cases_seen_in_training"] == report["cases"] == 120


def test_cooccurrence_table_keeps_all_its_entries():
    model = load(FIXTURES / "models" / "cooccurrence")
    assert len(list(model.export())) == len(model.table.counts)


def test_tagger_keeps_its_tokenization():
    assert load(FIXTURES / "models" / "tagger").lexicon.hyphenated
