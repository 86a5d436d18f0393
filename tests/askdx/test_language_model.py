import bz2
import json
import math
import pickle

import numpy as np
import pytest

from askdx import load
from askdx.data.documents import find_documents
from askdx.data.memmap_corpus import Corpus
from askdx.engine.backends import get_backend
from askdx.runner.hardware import require_agreement
from askdx.runner.resume import resolve_run
from askdx.runner.train import make_trainer
from askdx.tasks.training import TrainOptions
from tests.askdx.test_consulting import chinese_cases
from tests.helpers import askdx, contents, refusal, weights_in, write_cases

SMALL = "--recurrent-size=24", "--vector-size=8", "--unroll=8", "--batch-size=8"
QUICK = *SMALL, "--learning-rate=0.03", "--weight-average=1"
TEXT = "мама мыла раму\n" * 200


def train(task, data, out, *options):
    return askdx("train", task, "--data", data, "--out", out, *QUICK, *options)


@pytest.fixture(scope="module")
def text_file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("text") / "text.txt").write_text(TEXT, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def folder(text_file):
    train("lm", text_file, text_file.parent / "model", "--max-steps=80")
    return text_file.parent / "model"


def test_it_learns_scores_and_samples(folder):
    sampled = askdx("sample", folder, "--prompt", "мама м", "--length=8", "--temperature=0")
    assert sampled.stdout == "мама мыла раму\n"
    model, score = load(folder), json.loads(askdx("score", folder, "мама мыла", "--json").stdout)
    assert score == model.score("мама мыла")
    assert score["bits_per_character"] < 1 < model.score("мыла мама")["bits_per_character"]
    assert (
        model.sample(temperature=3, seed=1)
        == model.sample(temperature=3, seed=1)
        != model.sample(temperature=3)
    )
    assert "does not know 2 of its 3" in askdx("score", folder, "мx☃").stdout
    assert "no text" in refusal("score", folder, "")


def test_evaluation_agrees_with_score_and_has_a_baseline(folder, tmp_path):
    (test := tmp_path / "other.txt").write_text(text := "раму мыла x\n", encoding="utf-8")
    report = json.loads(askdx("evaluate", folder, "--data", test, "--json").stdout)
    assert report["bits_per_character"] == pytest.approx(
        load(folder).score(text)["bits_per_character"], 1e-4
    )
    assert 1 < report["baselines"]["5-gram"]["bits_per_character"] < math.inf
    assert "5-gram" in askdx("evaluate", folder, "--data", test).stdout
    assert "no test split" in refusal("evaluate", folder)


def test_the_carried_state_survives_resuming_and_any_number_of_shares(text_file, tmp_path):
    def run(name, steps, *options):
        exact = "--layers=2", "--precision=float64", "--backend=numpy", "--epoch-steps=4"
        train("lm", text_file, tmp_path / name, "--resume", "--max-steps", steps, *exact, *options)
        return tmp_path / name

    run("parts", 6)
    assert contents(run("parts", 10)) == contents(run("whole", 10))
    shared = weights_in(run("shared", 10, "--shares=3"))
    np.testing.assert_allclose(shared, weights_in(tmp_path / "whole"), atol=1e-7)


def test_fine_tuning_learns_new_characters_and_keeps_the_old(folder, tmp_path):
    (data := tmp_path / "greek.txt").write_text("αβγ abc\n" * 200, encoding="utf-8")
    train(
        "lm",
        data,
        tmp_path / "still",
        "--init-from",
        folder,
        "--max-steps=1",
        "--learning-rate=1e-9",
    )
    assert load(tmp_path / "still").sample("мама м", 8, 0) == "ыла раму"
    train("lm", data, tmp_path / "tuned", "--init-from", folder, "--max-steps=80")
    assert load(tmp_path / "tuned").sample("αβ", 5, 0) == "γ abc"


DUMP = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.10/">
<page><title>A</title><ns>0</ns><id>1</id><revision><text>'''Боль''' в [[спина|спине]]{{cite}}
== Что делать? ==</text></revision></page>
<page><title>B</title><ns>0</ns><id>2</id><revision><text>#REDIRECT [[A]]</text></revision></page>
</mediawiki>"""
CLEAN = "Боль в спине\nЧто делать?\n"


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.txt", CLEAN.strip().replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.txt", CLEAN.replace(" ", "\xa0").encode()),
        ("a.TXT", CLEAN.encode("utf-16")),
        ("a.txt", CLEAN.encode("cp1251")),
        ("a.jsonl", '\n{"Answer": "Что делать?", "question": "Боль в спине"}'.encode()),
        ("a.xml.bz2", bz2.compress(DUMP.encode())),
    ],
)
def test_every_form_gives_the_same_text(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    for data in (tmp_path, tmp_path / name):
        assert "".join(find_documents(str(data), None)["train"].pieces()) == CLEAN


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a.txt", b"", "no text"),
        ("a.csv", b"words,disease\na,b", "--column FIELD=HEADER"),
        ("a.zip", b"PK", "Unpack it first"),
        ("a.jsonl", b'{"text": "a"}\n{"words": "b"}', "line 2"),
        ("a.xml.bz2", bz2.compress(DUMP.encode())[:-20], "not a whole MediaWiki dump"),
    ],
)
def test_bad_text_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal("train", "lm", "--data", tmp_path / name, "--out", tmp_path / "m")


@pytest.mark.parametrize(
    "fit, test",
    [
        ("train.txt", "test.txt"),
        ("notes.txt", "my_notes_test.txt"),
        ("en/train/a.txt", "en/test/a.txt"),
    ],
)
def test_training_leaves_a_test_split_unread_and_no_copy_of_the_text(tmp_path, fit, test):
    for name, text in ((fit, "abc abc"), (test, "xy"), ("README.md", "z")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for steps in (1, 2):  # the second finds a model among the data
        train("lm", tmp_path, tmp_path / "model", "--max-steps", steps, "--resume")
    assert load(tmp_path / "model").score("xyz")["unknown_characters"] == 3
    assert len(list((tmp_path / "model").iterdir())) == len(contents(tmp_path / "model")) + 1 == 6


def test_a_text_file_has_a_post_a_line_beside_other_files(tmp_path, monkeypatch):
    monkeypatch.setattr("askdx.data.formats.text.PIECE_LENGTH", 5)
    (tmp_path / "a.txt").write_text("one\ntwo\n\nsix")
    write_cases(tmp_path / "b.jsonl", [{"text": "a\nb"}])
    assert [*find_documents(str(tmp_path), None)["train"].posts()] == ["one", "two", "six", "a\nb"]


def test_a_corpus_is_sent_to_other_ranks_without_its_text(text_file):
    corpus = Corpus("", find_documents(str(text_file), None)["train"].pieces, None)
    assert len(sent := pickle.dumps(corpus)) < len(TEXT) / 2
    assert pickle.loads(sent).checksum == corpus.checksum


def test_a_model_too_large_for_the_machine_is_refused_beforehand(text_file, tmp_path):
    sizes = "--preset=paper", "--unroll=4096", "--batch-size=100000"
    message = refusal("train", "lm", "--data", text_file, "--out", tmp_path, *sizes)
    assert "GiB of memory" in message and "more memory than" in message


def best(model, text):
    return model.diagnose(text)["diagnoses"][0]["disease"]


@pytest.mark.parametrize("adapt", ["--adapt", "--no-adapt"])
def test_labelled_complaints_are_diagnosed_by_likelihood(folder, tmp_path, adapt):
    cases = [
        {"text": "болит спина", "disease": "M54"},
        {"text": "изжога после еды", "disease": "007"},
    ] * 30
    data, out = write_cases(tmp_path / "cases.jsonl", cases), tmp_path / "model"
    (codes := tmp_path / "codes.csv").write_text("M54;дорсалгия\nJ06;простуда\n", encoding="utf-8")
    steps = 5 if adapt == "--adapt" else 100
    options = "--init-from", folder, "--codes", codes, "--max-steps", steps
    train("diagnosis", data, out, adapt, *options)
    model = load(out)
    assert [best(model, text) for text in ("болит спина", "изжога после еды")] == ["M54", "007"]
    assert " дорсалгия\n" in model.endings
    assert "M54 дорсалгия" in askdx("diagnose", out, "болит спина").stdout
    assert model.diagnose("qwerty")["diagnoses"] == []
    assert sum(part["cases"] for part in model.evaluate(data)["by_length"]) == 60


def test_posts_and_candidates_are_enough(tmp_path):
    posts = ["runny nose: cold", "sore knee: sprain"] * 100
    data = write_cases(tmp_path / "posts.jsonl", [{"text": post} for post in posts])
    command = "train", "diagnosis", "--model=lm", "--data", data, "--out", tmp_path / "model"
    assert "--candidates" in refusal(*command)
    (candidates := tmp_path / "candidates.txt").write_text("cold\nsprain\ncolic\n")
    askdx(*command, *QUICK, "--candidates", candidates, "--max-steps=100", "--no-adapt")
    model = load(tmp_path / "model")
    assert [best(model, text) for text in ("runny nose:", "sore knee:")] == ["cold", "sprain"]
    first, second = model.diagnose("sore knee:")["diagnoses"][:2]
    joint = [model.score(f"sore knee: {d['disease']}")["log_probability"] for d in (first, second)]
    assert math.log(first["probability"] / second["probability"]) == pytest.approx(
        joint[0] - joint[1], abs=1e-3
    )


def test_by_default_a_post_is_a_case_of_the_diagnosis_that_it_names(tmp_path):
    posts = ["My nose runs from colds, not flu", "A sore knee. It is a torn ligament."] * 40
    data = write_cases(tmp_path / "posts.jsonl", [{"text": post} for post in posts])
    (candidates := tmp_path / "candidates.txt").write_text("flu\ncold\nTorn ligament\n")
    train(
        "diagnosis", data, tmp_path / "m", "--model=lm", "--candidates", candidates, "--max-steps=2"
    )
    model = load(tmp_path / "m")
    assert [best(model, text) for text in ("nose runs", "sore knee")] == ["cold", "Torn ligament"]
    assert model.counts.cases[0] == 0


@pytest.mark.parametrize(
    "kind, options",
    [
        ("cnn", ["--max-steps=30", "--filters=8", "--second-filters=8", "--learning-rate=0.02"]),
        ("lm", ["--max-steps=2", *SMALL]),
        ("cooccurrence", []),
    ],
)
def test_any_diagnosis_model_forms_a_consultations_hypothesis(tmp_path, kind, options):
    complaints = [
        {"text": "发热，咳嗽", "disease": "感冒"},
        {"text": "呕吐，腹泻", "disease": "肠炎"},
    ]
    data, first = write_cases(tmp_path / "texts.jsonl", complaints * 20), tmp_path / "first"
    askdx("train", "diagnosis", "--model", kind, "--data", data, "--out", first, *options)
    cases = write_cases(tmp_path / "cases.jsonl", chinese_cases(with_text=False))
    consult = "train", "consult", "--data", cases, "--hypothesis", first, "--max-steps=2", "--out"
    askdx(*consult, tmp_path / "alone", "--preset=paper", "--model=frequency")
    askdx(*consult, tmp_path / "pooled")
    for model in map(load, (tmp_path / "alone", tmp_path / "pooled")):
        turns = model.consult("咳嗽", asked={"发热": "yes"}), model.consult("呕吐", ["腹泻"])
        assert [turn["diagnoses"][0]["disease"] for turn in turns] == ["感冒", "肠炎"]
    assert len(model.calibration["pooling"]) == 3


def test_rounding_alone_does_not_make_two_devices_disagree_on_a_wide_network(tmp_path):
    (text := tmp_path / "text.txt").write_text("the cat sat on the mat\n" * 20)
    options = {
        "task": "lm",
        "data": str(text),
        "recurrent_size": 1024,
        "unroll": 128,
        "batch_size": 2,
    }
    course = resolve_run(TrainOptions(tmp_path, options), ("float32",)).setup
    require_agreement(
        *(make_trainer(get_backend("numpy", p), course) for p in ("float32", "float64"))
    )
