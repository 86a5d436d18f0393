import json

import numpy as np
import pytest

from askdx import load
from askdx.models.common.cases import Mentions
from askdx.tasks.inquiry.metrics import sum_scores, summarise
from tests.helpers import askdx, read_lines, refusal, write_cases


def test_metrics_by_hand():
    response = Mentions(np.array([0, 3, 4, 4]), np.array([5, 6, 7, 9]), np.zeros(4))
    questions = np.array([[1, 7, 5], [1, 2, 3], [1, 2, 3]])
    metrics = summarise(sum_scores(questions, response), 2, np.log([2.0, 4.0]))
    assert metrics["precision"] == pytest.approx([0, 1 / 4, 1 / 3])
    assert metrics["recall"] == pytest.approx([0, 1 / 6, 1 / 3])
    assert metrics["ordinal_distance"] == [None, 1, 1.5]
    assert metrics["matched"] == [0, 0.5, 0.5]
    assert metrics["perplexity"] == pytest.approx(3)


def evaluated(model_folder, tmp_path, cases):
    data, predictions = write_cases(tmp_path / "test.jsonl", cases), tmp_path / "predictions.jsonl"
    output = askdx("evaluate", model_folder, "--data", data, "--json", "--predictions", predictions)
    return json.loads(output.stdout), read_lines(predictions)


def test_cases_that_training_had_are_counted_in_any_order_and_letter_case(
    model_folder, cases_file, tmp_path
):
    case = next(case for case in read_lines(cases_file) if len(case["asked"]) > 3)
    respelled = {name.upper(): answer for name, answer in reversed(case["asked"].items())}
    name, answer = next(iter(case["asked"].items()))
    others = [
        case | {"asked": case["asked"] | {name: "no" if answer == "yes" else "yes"}},
        case | {"disease": "dragon pox"},
    ]
    swapped = case | {"given": case["asked"], "asked": case["given"]}
    repeats = case, case | {"asked": respelled}, swapped
    report, _ = evaluated(model_folder, tmp_path, [*repeats, *others])
    assert report["cases_seen_in_training"] == 3
    assert "training data: 3\n" in askdx("evaluate", model_folder, "--data", report["data"]).stdout


@pytest.mark.parametrize("model", ["cnn", "lm", "cooccurrence"])
def test_a_complaint_that_training_had_is_counted_whatever_its_label(tmp_path, model):
    cases = [{"text": f"pain {n}, cough {n % 2}", "disease": "ab"[n % 2]} for n in range(30)]
    options = ["--model", model, "--out", tmp_path / "model"]
    options += ["--max-steps=1"] * (model != "cooccurrence")
    askdx("train", "diagnosis", "--data", write_cases(tmp_path / "cases.jsonl", cases), *options)
    tests = [{"text": text, "disease": "a"} for text in ("Pain  1, cough 1", "pain 1, cough 0")]
    assert evaluated(tmp_path / "model", tmp_path, tests)[0]["cases_seen_in_training"] == 1


def test_overlap_is_counted_from_the_train_and_dev_splits_while_they_are_unchanged(tmp_path):
    (data := tmp_path / "data").mkdir()
    cases = [{"disease": "ab"[n % 2], "given": ["x"], "asked": [f"s{n}"]} for n in range(30)]
    write_cases(data / "train.jsonl", cases[:20])
    write_cases(data / "dev.jsonl", cases[20:25])
    test_file = write_cases(tmp_path / "test.jsonl", cases[18:])
    askdx("train", "--model=frequency", "--data", data, "--out", tmp_path / "model")

    def evaluate_overlap():
        result = askdx("evaluate", tmp_path / "model", "--data", test_file, "--json")
        return json.loads(result.stdout)["cases_seen_in_training"], result.stderr

    assert evaluate_overlap()[0] == 7
    write_cases(data / "train.jsonl", cases)
    count, messages = evaluate_overlap()
    assert count is None and "has changed since training" in messages
    data.rename(tmp_path / "moved")
    count, messages = evaluate_overlap()
    assert count is None and "no such file" in messages


def test_unknown_names_are_reported_and_count_as_misses(model_folder, tmp_path):
    first = load(model_folder).ask("common cold", ["fever"])[0]
    cases = [
        {
            "id": 7,
            "disease": "common cold",
            "given": ["fever", "x"],
            "asked": ["fever", first, "y"],
        },
        {"disease": "dragon pox", "given": [], "asked": [first]},
        {"id": "unscored", "disease": "common cold", "given": ["fever"], "asked": ["fever"]},
    ]
    report, lines = evaluated(model_folder, tmp_path, cases)
    assert (report["scored"], report["precision"][0], report["recall"][0]) == (2, 0.5, 0.25)
    assert (report["unknown_diseases"], report["unknown_symptoms"]) == (["dragon pox"], ["x", "y"])
    assert report["cases_of_unknown_diseases"] == report["cases_with_unknown_symptoms"] == 1
    assert [(line["id"], len(line["questions"])) for line in lines] == [
        (7, 25),
        ("2", 0),
        ("unscored", 25),
    ]


def test_predictions_do_not_depend_on_the_right_answers(model_folder, cases_file, tmp_path):
    cases = read_lines(cases_file)
    _, blind = evaluated(model_folder, tmp_path, [case | {"asked": []} for case in cases])
    assert evaluated(model_folder, tmp_path, cases)[1] == blind
    assert blind[0]["questions"] == load(model_folder).ask(
        cases[0]["disease"], cases[0]["given"], top=25
    )


def test_large_data_gives_the_same_figures_in_parts_on_numba(model_folder, cases_file, monkeypatch):
    whole = load(model_folder).evaluate(cases_file)
    monkeypatch.setattr("askdx.devices.NUMBA_MIN_WORK", 0)
    monkeypatch.setattr("askdx.devices.CHUNK_SCORES", 20_000)
    split = load(model_folder).evaluate(cases_file)
    assert split["perplexity"] == pytest.approx(whole["perplexity"], rel=1e-5)
    assert split["precision"] == pytest.approx(whole["precision"], abs=1e-3)


def test_the_table_says_simulated_and_the_figures_are_drawn(model_folder, cases_file, tmp_path):
    output = askdx("evaluate", model_folder, "--data", cases_file, "--plots", tmp_path).stdout
    assert all(word in output for word in ("simulated", "fair frequency", "Ordinal", "perplexity"))
    assert [path.read_bytes()[1:4] for path in tmp_path.iterdir()] == [b"PNG"] * 2


def test_training_cases_are_not_taken_for_a_test_split(model_folder):
    assert "no test split" in refusal("evaluate", model_folder)


def test_predictions_cannot_replace_the_data(model_folder, cases_file):
    both = "--data", cases_file, "--predictions", cases_file
    assert "something other" in refusal("evaluate", model_folder, *both)


def test_the_default_learns_what_counting_cannot(tmp_path):
    """What is asked follows from what was given, and not from the disease."""
    cases = [{"disease": "d", "given": [f"g{n % 8}"], "asked": [f"a{n % 8}"]} for n in range(640)]
    data = write_cases(tmp_path / "cases.jsonl", cases)
    askdx("train", "--data", data, "--out", tmp_path / "model", "--epochs", 20)
    report = load(tmp_path / "model").evaluate(data)
    assert report["precision"][0] == 1
    assert report["baselines"]["fair_frequency"]["precision"][0] == 1 / 8


@pytest.mark.parametrize(
    ("name", "fair", "paper"),
    [("mz10", 0.436, 0.371), ("gmd", 0.307, 0.264), ("dxy", 0.245, 0.213)],
)
def test_the_baselines_on_the_public_data(datasets, tmp_path, name, fair, paper):
    askdx("train", "--data", name, "--model", "frequency", "--out", tmp_path)
    baselines = load(tmp_path).evaluate()["baselines"]
    assert baselines["fair_frequency"]["precision"][4] == pytest.approx(fair, abs=0.001)
    assert baselines["paper_frequency"]["precision"][4] == pytest.approx(paper, abs=0.001)
