import json
from itertools import product

import numpy as np
import pytest

from askdx import load
from askdx.tasks.diagnosis.evaluate import calibration
from tests.helpers import askdx, read_lines, refusal, write_cases

SMALL = "--filters=16", "--second-filters=16", "--batch-size=16", "--learning-rate=0.02"
COMPLAINTS = {
    "J06": ["кашель и насморк", "болит горло", "заложен нос"],
    "M54": ["болит спина", "боль в пояснице"],
    "007": ["изжога после еды", "тошнота и отрыжка"],
}
CASES = [
    {"text": f"{complaint} {since}", "disease": disease}
    for disease, complaints in COMPLAINTS.items()
    for complaint, since in product(
        complaints, ["", "два дня", "с утра", "уже неделю", "ночью"] * 2
    )
]


def trained(folder, *options, cases=CASES):
    data = write_cases(folder.with_suffix(".jsonl"), cases)
    askdx("train", "diagnosis", "--data", data, "--out", folder, *SMALL, "--max-steps=60", *options)
    return folder


@pytest.fixture(scope="module", params=["default", "paper"])
def folder(request, tmp_path_factory):
    return trained(tmp_path_factory.mktemp("diagnosis") / "model", "--preset", request.param)


def test_it_learns_and_the_command_agrees_with_python(folder):
    line = json.loads(askdx("diagnose", folder, "ИЗЖОГА  с утра", "--json").stdout)
    assert line == {"id": None, **load(folder).diagnose("изжога с утра")}
    assert line["diagnoses"][0]["disease"] == "007"
    assert sum(entry["probability"] for entry in line["diagnoses"]) == pytest.approx(1)
    assert "not medical advice" in askdx("diagnose", folder, "болит спина").stdout


@pytest.mark.parametrize("text", ["", "  ", "и", "12345 !!!", "ъъъ щщщ фыва", "I have a sore knee"])
def test_an_unfamiliar_text_gets_no_diagnosis(folder, text):
    assert load(folder).diagnose(text)["diagnoses"] == []
    assert "no diagnosis" in askdx("diagnose", folder, text).stdout


def test_an_emergency_is_flagged_even_with_no_diagnosis(folder):
    result = load(folder).diagnose("I can't breathe")
    assert result["urgent"] and not result["diagnoses"]


def test_abstentions_and_unknown_diseases_are_misses(folder, tmp_path):
    cases = [
        {"id": "right", "text": "болит спина", "disease": "M54"},
        {"text": "болит спина", "disease": "J06"},
        {"text": "qwerty", "disease": "J06"},
        {"text": "болит спина", "disease": "Z99"},
    ]
    data, out = write_cases(tmp_path / "test.jsonl", cases), tmp_path / "predictions.jsonl"
    evaluate = "evaluate", folder, "--data", data, "--predictions", out
    report = json.loads(askdx(*evaluate, "--json").stdout)
    assert [report[key] for key in ("top1", "top3", "top10", "abstained")] == [0.25, 0.5, 0.5, 0.25]
    assert report["confusions"] == [{"disease": "J06", "taken_for": "M54", "cases": 1}]
    lines = read_lines(out)
    assert [len(line["diagnoses"]) for line in lines] == [3, 3, 0, 3] and lines[0]["id"] == "right"
    assert "Commonest confusions" in askdx(*evaluate, "--plots", tmp_path).stdout
    assert (tmp_path / "reliability.png").stat().st_size


def test_calibration_error_by_hand():
    found = calibration(np.array([1.0, 0.9, 0.35, 0.35]), np.array([True, False, True, False]))
    assert found["calibration_error"] == pytest.approx((0.9 + 0.3) / 4)


@pytest.mark.parametrize("text", ["уже неделю", "два дня с утра"])
def test_familiar_words_that_tell_nothing_get_no_diagnosis(folder, text):
    assert load(folder).diagnose(text)["diagnoses"] == []


def test_a_small_dictionary_adds_to_what_is_recognised_and_is_inherited(tmp_path):
    (words := tmp_path / "words.txt").write_text("изжога\tжжёт под ложечкой\n", encoding="utf-8")
    parent = trained(tmp_path / "parent", "--dictionary", words)
    for model in map(load, (parent, trained(tmp_path / "child", "--init-from", parent))):
        assert model.diagnose("жжёт под ложечкой")["diagnoses"][0]["disease"] == "007"
        assert model.diagnose("болит спина")["diagnoses"][0]["disease"] == "M54"
        assert model.diagnose("уже неделю")["diagnoses"] == []


def test_cases_without_text_are_read_by_their_symptoms(tmp_path):
    cases = [{"disease": "flu", "given": ["fever"]}, {"disease": "bug", "given": ["vomiting"]}] * 10
    model = load(trained(tmp_path / "model", cases=cases))
    assert model.diagnose("no fever but I keep throwing up")["diagnoses"][0]["disease"] == "bug"


def test_init_from_carries_what_was_learned_to_new_texts_and_diseases(folder, tmp_path):
    cases = [*CASES[::-1], *[{"text": "αβγ δεζ", "disease": "A00"}] * 50]
    options = "--init-from", folder, "--learning-rate=1e-9", "--weight-decay=0", "--max-steps=1"
    child, parent = load(trained(tmp_path / "child", *options, cases=cases)), load(folder)
    ours, theirs = (m.vocabulary.diseases.index("M54") for m in (child, parent))
    assert ours != theirs
    np.testing.assert_allclose(
        child.weights["cnn.W_yd"][ours], parent.weights["cnn.W_yd"][theirs], atol=1e-6
    )
    assert child.diagnose("боль в пояснице")["diagnoses"][0]["disease"] == "M54"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["diagnosis", "--recurrent-size=5"], "--recurrent-size does not apply to diagnosis"),
        (["diagnosis", "--model=rnn"], "cooccurrence, not rnn"),
        (["consult"], "train diagnosis"),
    ],
)
def test_a_wrong_task_or_option_is_named(tmp_path, arguments, cause):
    data = write_cases(tmp_path / "cases.jsonl", CASES)
    assert cause in refusal("train", *arguments, "--data", data, "--out", tmp_path / "m")


@pytest.mark.parametrize("name, count, diseases", [("rumedtop3", 4690, 105), ("dxy-text", 423, 5)])
def test_the_public_texts_load_by_name(datasets, tmp_path, name, count, diseases):
    options = "--data", name, "--out", tmp_path, "--max-steps=1", "--ngram-size=2", *SMALL
    assert f"{count:,} cases of {diseases} diseases" in askdx("train", "diagnosis", *options).stderr
    assert load(tmp_path).settings.own_words
