"""Training, evaluating and using a tagger."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from askdx import load
from askdx.io import serialization
from tests.helpers import ROOT, askdx, contents, read_lines, refusal, write_cases
from tests.tagged import SMALL, write_sentences

TEXT = "I took  Aspirin.\r\nSore throat, and 🤒 fever"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    data = tmp_path_factory.mktemp("tagged")
    for seed, (split, count) in enumerate({"train": 90, "dev": 10, "test": 20}.items()):
        write_sentences(data / f"{split}.jsonl", count, seed)
    return data


@pytest.fixture(scope="module")
def train(data):
    return "train", "tagger", "--data", data, *SMALL, "--out"


@pytest.fixture(scope="module")
def tagger(tmp_path_factory, train):
    out = tmp_path_factory.mktemp("tagger")
    askdx(*train, out, "--learning-rate=0.03", "--weight-average=5", "--dropout=0.1", "--epochs=25")
    return out


def test_it_learns_and_predicts_a_line_for_each_sentence(tmp_path, data, tagger):
    printed = askdx("evaluate", tagger, "--json", "--predictions", tmp_path / "tags.jsonl").stdout
    report, truth = json.loads(printed), read_lines(data / "test.jsonl")
    assert report["f1"] == report["overlap_f1"] == report["types"]["drug"]["f1"] == 1
    expected = [{"id": str(n), "tags": line["tags"]} for n, line in enumerate(truth, 1)]
    assert read_lines(tmp_path / "tags.jsonl") == expected


def test_a_type_that_it_never_learnt_is_missed_and_named(tmp_path, tagger):
    lines = [{"id": 7, "tokens": ["fever"], "tags": ["B-[red]x"]}, {"tokens": [], "tags": []}]
    options = "--data", write_cases(tmp_path / "new.jsonl", lines), "--predictions", tmp_path / "p"
    assert "misses: [red]x" in askdx("evaluate", tagger, *options).stdout
    assert read_lines(tmp_path / "p") == [{"id": 7, "tags": ["B-symptom"]}, {"id": "2", "tags": []}]


def test_spans_are_offsets_into_the_raw_text(tagger):
    spans = json.loads(askdx("tag", tagger, TEXT, "--json").stdout)["spans"]
    found = [(s["type"], s["text"], TEXT[s["start"] : s["end"]]) for s in spans]
    terms = ("drug", "Aspirin"), ("symptom", "Sore throat"), ("symptom", "fever")
    assert found == [(kind, term, term) for kind, term in terms]
    model = load(tagger)
    assert model.tag_all(["", TEXT, " \n", TEXT]) == [[], spans, [], spans]
    assert len(model.tag_all(["i have fever. " * 1000])[0]) == 1000
    assert "No terms" in askdx("tag", tagger, "").stdout
    assert "over 10,000 characters" in refusal("tag", tagger, "a" * 10_001)


def test_a_term_cannot_act_on_the_terminal(tagger, monkeypatch):
    span = {"start": 0, "end": 9, "type": "[b]x", "text": "[red]\x1b[2J"}
    monkeypatch.setattr("askdx.tasks.tagger.model.Tagger.tag_all", lambda *_: [[span]])
    assert askdx("tag", tagger, "text").stdout.split()[-2:] == ["[b]x", r"[red]\x1b[2J"]


def test_one_text_does_not_load_numba(tagger):
    script = "import askdx, sys; askdx.load(sys.argv[1]).tag('a ' * 5000); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, tagger], cwd=ROOT, text=True)
    assert "askdx.tasks.tagger.model" in output.split() and "numba" not in output.split()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, train, preset):
    for name, steps in ("whole", 8), ("parts", 4), ("parts", 8):
        askdx(*train, tmp_path / name, "--preset", preset, "--resume", "--max-steps", steps)
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")
    other = write_sentences(tmp_path / "other.jsonl", 30)
    assert "is not the data" in refusal(*train, tmp_path / "parts", "--resume", "--data", other)


def test_frozen_vectors_come_from_a_file_with_words_that_training_lacks(tmp_path, train):
    (tmp_path / "v.txt").write_text("3 2\nfever 1 2\nmigraine 3 4\nRash 5 6\n")
    askdx(*train, tmp_path, "--preset=paper", "--vectors", tmp_path / "v.txt", "--max-steps=5")
    model = load(tmp_path)
    ids = [*map(model.lexicon.get_word_id, ["fever", "migraine", "rash"])]
    assert sorted(ids) == [*range(len(model.lexicon.words))]
    assert model.weights["words"][ids].tolist() == [[1, 2], [3, 4], [5, 6]]
    assert [name for name in model.weights if name.startswith(("W_h", "A"))] == [
        "W_h.1.forwards",
        "W_h.2.forwards",
    ]


def test_supplied_vectors_reach_words_that_only_the_parent_has(tmp_path, train, tagger):
    data = write_sentences(tmp_path / "new.jsonl", 30, terms={"ache": ["knee"]})
    (tmp_path / "v.txt").write_text("aspirin 1 2 3 4 5 6\nknee 6 5 4 3 2 1\nunseen 1 1 1 1 1 1\n")
    options = "--data", data, "--init-from", tagger, "--vectors", tmp_path / "v.txt"
    askdx(*train, tmp_path / "new", *options, "--learning-rate=1e-9", "--max-steps=1")
    model = load(tmp_path / "new")
    *ids, unseen_id = map(model.lexicon.get_word_id, ["aspirin", "knee", "unseen"])
    np.testing.assert_allclose(model.weights["words"][ids], [range(1, 7), range(6, 0, -1)], 1e-5)
    assert unseen_id == -1


def test_fine_tuning_keeps_what_was_learnt_beside_new_words_and_types(tmp_path, train, tagger):
    data = write_sentences(tmp_path / "new.jsonl", 30, terms={"ache": ["knee"], "drug": ["zinc"]})
    options = "--data", data, "--init-from", tagger, "--learning-rate=1e-9", "--max-steps=1"
    askdx(*train, tmp_path / "new", *options)
    old, new = load(tagger), load(tmp_path / "new")
    assert new.types == ["ache", "drug"]
    assert min(map(new.lexicon.get_word_id, ["knee", "aspirin"])) >= 0
    assert new.tag("took aspirin.") == old.tag("took aspirin.") != {"spans": []}
    kept = new.weights["A"].reshape(5, 5)[3:, 3:]
    np.testing.assert_allclose(kept, old.weights["A"].reshape(5, 5)[1:3, 1:3], atol=1e-6)
    assert "no test split" in refusal("evaluate", tmp_path / "new")


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_it_carries_the_language_model_whose_top_layer_it_reads(tmp_path, train, tagger, preset):
    (text := tmp_path / "text.txt").write_text("i have a fever , and took some aspirin .\n" * 40)
    sizes = "--batch-size=2", "--unroll=8", "--max-steps=2"
    askdx("train", "lm", "--data", text, *SMALL, *sizes, "--out", lm := tmp_path / "lm")
    options = "--preset", preset, "--features", lm, "--resume", "--max-steps"
    askdx(*train, tmp_path / "whole", *options, 4)
    askdx(*train, tmp_path / "parts", *options, 2)
    assert "--features" in refusal(*train, tmp_path / "x", "--init-from", tagger, "--features", lm)
    shutil.rmtree(lm)
    askdx(*train, tmp_path / "parts", *options, 4)
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")
    model = load(tmp_path / "parts")
    assert model.weights["W_x.1.forwards"].shape[1] == 8 + (preset == "default") * (6 + 64)
    contexts = model.encode([["i", "have"], [], ["i", "had"]], "numpy").contexts
    assert np.allclose(contexts[0], contexts[2]) and not np.allclose(contexts[1], contexts[3])
    assert model.tag_all(["", " "]) == [[], []]


def test_only_the_chosen_types_are_learnt_and_scored(tmp_path, train):
    assert "has no 'drugs'. It has: drug, symptom" in refusal(*train, tmp_path, "--types=drugs")
    askdx(*train, tmp_path, "--types= Drug,", "--max-steps=1")
    assert list(load(tmp_path).evaluate()["types"]) == ["drug"]


@pytest.mark.parametrize("text, cause", [("\n", "no sentences"), ("a O\n", "no tagged term")])
def test_data_with_nothing_to_learn_is_refused(tmp_path, text, cause):
    (tmp_path / "a.conll").write_text(text)
    assert cause in refusal("train", "tagger", "--data", tmp_path / "a.conll", "--out", tmp_path)
    assert not (tmp_path / serialization.MODEL).exists()
