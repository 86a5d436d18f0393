"""The validation data of a dataset that has no dev split."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askdx import load
from askdx.data.cases.simulator import EMPTY, demo_table
from askdx.data.memmap_corpus import Corpus
from askdx.models.char_lm.alphabet import Alphabet
from askdx.runner.resume import resolve_run
from askdx.tasks.char_lm.holdout import hold_out_text
from askdx.tasks.cooccurrence import train as cooccurrence
from askdx.tasks.holdout import hold_out
from askdx.tasks.settings import SPLIT_VERSION, Settings
from askdx.tasks.tagger import train as tagging
from askdx.tasks.training import TrainOptions
from tests.helpers import ROOT, askdx, read_lines, write_cases
from tests.tagged import write_sentences

FIXTURES = ROOT / "tests" / "fixtures"
SETTINGS = Settings.from_dict({"split_version": SPLIT_VERSION})


def repeat_file(source, destination):
    destination.parent.mkdir(exist_ok=True)
    destination.write_bytes(source.read_bytes() * 4)
    return destination


def plan_training(data, inputs=None, **options):
    run = TrainOptions(data.parent / "unused", {"data": str(data), **options}, inputs or {})
    return resolve_run(run, ("float32",)).setup


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 8)), min_size=1, max_size=200))
def test_duplicates_stay_together_and_every_class_is_trained_on(examples):
    keys, labels = np.array(examples).T
    train, validation, weight = hold_out(keys, SETTINGS, labels)
    assert set(labels[train]) == set(labels) and len(validation)
    if weight:
        assert sorted([*train, *validation]) == list(range(len(keys)))
        assert set(keys[train]).isdisjoint(keys[validation])
        assert weight * len(validation) == pytest.approx(len(set(keys[validation])))
    else:
        assert len(train) == len(validation) == len(keys)


def test_distinct_examples_split_as_in_the_first_release():
    keys = np.random.default_rng(1).permutation(500)
    actual, expected = hold_out(keys, SETTINGS, keys % 5), hold_out(keys, Settings.from_dict({}))
    assert len(actual.validation_indices) == 50
    assert np.array_equal(actual.validation_indices, expected.validation_indices)


@pytest.mark.parametrize("seed", range(30))
def test_a_dominant_duplicate_is_never_held_out(seed):
    keys = np.append(np.zeros(100, int), np.arange(1, 41))
    settings = Settings.from_dict(SETTINGS.to_dict() | {"seed": seed})
    assert 0 not in keys[hold_out(keys, settings).validation_indices]


@pytest.mark.parametrize("task", ["inquiry", "diagnosis", "consult"])
def test_repeated_cases_stay_on_one_side(tmp_path, cases_file, task):
    """A plain list is divided at random into given and asked, differently in each copy."""
    rows = [
        {"disease": case["disease"], "symptoms": [*case["given"], *case["asked"]]}
        for case in read_lines(cases_file)
    ]
    splits = plan_training(write_cases(tmp_path / "cases.jsonl", rows * 4), task=task).splits

    def get_rows(cases):
        symptoms = np.split(cases.said.ids, cases.said.starts[1:-1])
        return set(zip(cases.diseases, map(frozenset, symptoms), strict=True))

    assert 160 <= len(splits.validation) < 180
    assert get_rows(splits.fit).isdisjoint(get_rows(splits.validation))
    assert splits.validation_weight <= 0.25


def test_train_reports_the_distinct_rows(tmp_path):
    cases = [{"disease": "flu", "given": ["fever"], "asked": [f"sign {n}"]} for n in range(30)]
    data = write_cases(tmp_path / "cases.jsonl", cases * 4)
    result = askdx("train", "--data", data, "--out", tmp_path / "model", "--max-steps=1")
    assert "30 of the 120 cases are distinct" in result.stderr
    assert "on 108 cases, and validating on 12" in result.stderr


def test_repeated_sentences_stay_on_one_side(tmp_path):
    data = repeat_file(write_sentences(tmp_path / "once.jsonl", 100), tmp_path / "train.jsonl")
    settings = plan_training(data, task="tagger").model.settings
    train, validation = tagging._read(settings)
    assert len(validation) >= 40
    assert {tuple(s.tokens) for s in train}.isdisjoint(tuple(s.tokens) for s in validation)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("separator", ["\n", "\n\nNotes\n"])
def test_copies_of_validation_lines_leave_the_training_text(seed, separator, monkeypatch, caplog):
    caplog.set_level("INFO", "askdx")
    monkeypatch.setattr("askdx.data.memmap_corpus.PIECES_AT_ONCE", 100)  # lines span chunks
    lines = [f"line {n:03} of a text with no dev split" for n in range(200)]
    shuffled = np.random.default_rng(seed).permutation(lines * 4)
    corpus = Corpus("text", lambda: [separator.join(shuffled) + "\n"], None)
    alphabet = Alphabet.of(corpus.counts)
    settings = Settings.from_dict(SETTINGS.to_dict() | {"seed": seed})
    holdout = hold_out_text(corpus, settings, 10_000)

    def count_lines(text):
        codes = alphabet.codes[text.ids_at(text.first + np.arange(text.length))]
        return Counter(line for line in "".join(map(chr, codes)).split("\n") if line in lines)

    train, validation = map(count_lines, holdout.split_text(corpus.text(alphabet)))
    assert caplog.messages == ["200 of the 800 lines are distinct."]
    assert len(validation) >= 8 and train.keys().isdisjoint(validation)
    assert list(train.values()).count(4) >= 188


def test_repeated_posts_stay_on_one_side(tmp_path):
    posts = [f"post {n} says that it was {name}" for n in range(50) for name in ("flu", "gout")]
    (data := tmp_path / "posts.txt").write_text("\n".join(posts * 4))
    (candidates := tmp_path / "candidates.list").write_text("flu\ngout\n")
    course = plan_training(data, {"candidates": candidates}, task="diagnosis", model="lm")
    assert len(course.held) == 40 and course.validation_weight == 0.25
    assert course.dev.train_lengths.sum() < 0.96 * course.train.length


def test_a_candidate_keeps_its_only_post(tmp_path):
    names = [f"ailment{letter}" for letter in "abcdefghijklmnopqrst"]
    (data := tmp_path / "posts.txt").write_text("".join(f"It was {name}.\n" for name in names))
    (candidates := tmp_path / "candidates.list").write_text("\n".join(names))
    course = plan_training(data, {"candidates": candidates}, task="diagnosis", model="lm")
    assert course.model.counts.cases.tolist() == [1] * 20


def test_a_cooccurrence_table_of_posts_holds_out_whole_groups(tmp_path):
    words = [f"sign{letter}" for letter in "abcdefghijklmnopqrst"]
    posts = [cooccurrence.Phrases([word], ["flu"]) for word in words] * 4
    word_ids = cooccurrence.index_hashes(cooccurrence.hash_texts(words).tolist())
    corpus = cooccurrence.Corpus(None, [], posts, [])
    settings = Settings.from_dict(
        SETTINGS.to_dict() | {"task": "diagnosis", "model": "cooccurrence", "stemming": False}
    )
    train, validation, weight = cooccurrence._counted(settings, corpus, ["flu"], word_ids)
    assert (len(validation), weight) == (8, 0.25)
    assert not any(text in train for text in validation)


@pytest.mark.parametrize(
    "recipe, copies",
    [(["consult"], 1), (["consult"], 4), (["diagnosis", "--model=cooccurrence"], 1)],
)
def test_one_row_per_disease_is_learned(tmp_path, recipe, copies):
    table = demo_table()
    rows = [
        {"disease": name, "symptoms": [table.symptoms[n] for n in slots[slots != EMPTY]]}
        for name, slots in zip(table.diseases[:40], table.slots, strict=False)
    ]
    data = write_cases(tmp_path / "table.jsonl", rows * copies)
    options = ["--epochs=10"] if recipe == ["consult"] else []
    result = askdx("train", *recipe, "--data", data, "--out", tmp_path / "model", *options)
    model = load(tmp_path / "model")
    assert "cannot calibrate" in result.stderr and "not calibrated" in model.notice
    assert model.counts.cases.tolist() == [copies] * len(rows)
    rankings = [model.diagnose(", ".join(row["symptoms"]))["diagnoses"] for row in rows]
    hits = [top["disease"] == row["disease"] for (top, *_), row in zip(rankings, rows, strict=True)]
    assert np.mean(hits) >= 0.95


def test_one_description_per_disease_still_recognises_a_paraphrase(tmp_path):
    descriptions = {
        "flu": "my whole body is aching and I have been shivering since yesterday",
        "gout": "my big toe has been throbbing and swollen since yesterday evening",
        "hay fever": "my eyes are streaming and I have been sneezing in the garden",
        "migraine": "my head has been throbbing and bright light is hurting my eyes",
    }
    rows = [{"disease": name, "text": text} for name, text in descriptions.items()]
    data = write_cases(tmp_path / "table.jsonl", rows)
    askdx("train", "diagnosis", "--data", data, "--out", tmp_path / "model", "--epochs=20")
    diagnoses = load(tmp_path / "model").diagnose("woke up with a swollen big toe")["diagnoses"]
    assert diagnoses[0]["disease"] == "gout"


@pytest.mark.parametrize("name", ["consult", "lm", "posts", "tagger"])
def test_a_first_release_checkpoint_resumes_on_duplicated_data(tmp_path, monkeypatch, name):
    for path in (FIXTURES / "format_v1" / "data").glob("*/train.*"):
        repeat_file(path, tmp_path / path.parent.name / path.name)
    monkeypatch.setenv("ASKDX_DATA", str(tmp_path))
    stored, directory = FIXTURES / "format_v1_duplicates" / name, tmp_path / "run"
    directory.mkdir()
    shutil.copy(stored.with_suffix(".safetensors"), directory / "checkpoint.safetensors")
    for epochs in (2, 3):  # the second run reads a checkpoint that this version wrote
        askdx("train", "--out", directory, "--resume", "--epochs", epochs, "--backend=numpy")
    actual = read_lines(directory / "history.jsonl")[1]
    expected = json.loads(stored.with_suffix(".json").read_text())
    for key in ("step", "train_loss", "validation_loss"):
        assert actual[key] == pytest.approx(expected[key], rel=1e-4)


@pytest.mark.parametrize("copy_count", [1, 4])
@pytest.mark.parametrize(
    ("class_count", "extra_count", "is_held_out"),
    [(40, 8, False), (40, 30, True), (2000, 400, True)],
)
def test_small_data_of_mostly_single_examples_is_not_held_out(
    class_count, extra_count, is_held_out, copy_count
):
    labels = np.append(np.arange(class_count), np.arange(extra_count))
    keys = np.tile(np.arange(len(labels)), copy_count)
    holdout = hold_out(keys, SETTINGS, labels[keys])
    assert (len(holdout.train_indices) < len(keys)) == is_held_out
