"""Text that under three distinct training texts had is not stored, exported or shown."""

import json
import shutil

import numpy as np
import pytest

from askdx import load
from askdx.data.cases.hashing import digests_of
from askdx.data.cases.reader import read_cases_for
from askdx.data.splits import find_splits
from askdx.io import serialization
from askdx.tasks.cooccurrence.icd_mapping import Coding
from askdx.tasks.cooccurrence.privacy import find_common_phrases
from tests.askdx.test_format_v1 import FIXTURES
from tests.helpers import askdx, read_lines, write_cases

# Short fragments too, since a tagger has character n-grams.
SECRETS = "zorb", "quil", "5550142", "щерб"
RARE_TEXTS = [
    "fever, call Zorbik Quill on 5550142",
    "Fever,  call Zorbik Quill on 5550142!",  # a copy
    "fever, call Zorbik Quill on 5550142",
    "rash, call Zorbik Quill on 5550142, Щербаков Щербакова",
]
# The words are common, and only the number is rare.
PHONE_TEXTS = [f"headache, ring me on {number}" for number in (5550142, 111, 222)]
COOCCURRENCE = "diagnosis", "--model=cooccurrence"
ONE_STEP = "--max-steps=1", "--backend=numpy"


def find_secrets(text):
    escaped = [json.dumps(secret)[1:-1] for secret in SECRETS]
    # The header is JSON inside JSON, so its escapes are doubled.
    text = text.casefold().replace("\\\\", "\\")
    return [secret for secret in (*SECRETS, *escaped) if secret in text]


def read_stored_text(directory):
    """Return the text files and safetensors headers. Random weights could spell anything."""
    texts = []
    for path in filter(lambda path: path.is_file(), directory.iterdir()):
        content = path.read_bytes()
        if path.suffix == ".safetensors":
            content = content[8 : 8 + int.from_bytes(content[:8], "little")]
        texts.append(content.decode())
    return "\n".join(texts)


@pytest.fixture(scope="module")
def cases_path(tmp_path_factory):
    extra_cases = [{"disease": "measles", "text": text} for text in PHONE_TEXTS + RARE_TEXTS]
    cases = extra_cases + read_lines(FIXTURES / "data/cases/train.jsonl")[6:]
    return write_cases(tmp_path_factory.mktemp("cases") / "cases.jsonl", cases)


def test_copies_of_a_text_count_once():
    texts = ["a, b", "A b!", "a,  b", "a c", "a d", "b c"]
    phrases = [["a", "b"], ["A", "b"], ["a", "b"], ["a", "c", "c"], ["A"], ["b", "c"]]
    assert find_common_phrases(texts, phrases) == {"a"}


@pytest.mark.parametrize(
    "arguments",
    [
        ("inquiry", *ONE_STEP),
        ("diagnosis", *ONE_STEP),
        ("consult", *ONE_STEP),
        ("diagnosis", "--model=lm", "--recurrent-size=8", *ONE_STEP),
        COOCCURRENCE,
        (*COOCCURRENCE, "--preset=paper"),
        (*COOCCURRENCE, "--tagger", FIXTURES / "models/tagger"),
        ("consult", "--hypothesis", FIXTURES / "models/cooccurrence", *ONE_STEP),
    ],
)
def test_model_stores_no_rare_text_and_no_case_hash(arguments, cases_path, tmp_path):
    askdx("train", *arguments, "--data", cases_path, "--out", tmp_path)
    assert find_secrets(read_stored_text(tmp_path)) == []
    model = load(tmp_path)
    source = find_splits(str(cases_path), ("train",), None)["train"]
    table = read_cases_for(model.case_usage, source)
    digests = digests_of(table, model.vocabulary, model.vocabulary.encode(table))
    for array in serialization.read_model(tmp_path).arrays.values():
        assert array.dtype != np.uint64 or not np.isin(digests, array).any()


def test_rare_entries_vote_but_are_not_shown_or_exported(cases_path, tmp_path):
    askdx("train", *COOCCURRENCE, "--data", cases_path, "--out", model_path := tmp_path / "model")
    result = askdx("export", model_path, "--out", tmp_path / "table.csv")
    exported = (tmp_path / "table.csv").read_text(encoding="utf-8-sig")
    assert "since Monday" in exported and "Omitted" in result.stderr
    assert f"Wrote {len(exported.splitlines()) - 1} rows" in result.stderr
    shown = askdx("diagnose", model_path, "since Monday, fever, call on, ring me on").stdout
    assert '~ "since Monday"' in shown
    assert find_secrets(exported + shown) == []
    model = load(model_path)
    (word_ids,) = model._symptoms(model._build_cases([("Zorbik Quill", {})]))
    scores = model.voting.logits([[*word_ids]])[0, 0]
    assert model.vocabulary.diseases[scores.argmax()] == "measles"


@pytest.mark.parametrize("options", [(), ("--preset=paper",)])
def test_tagger_stores_no_text(options, tmp_path):
    sentences = [{"tokens": t.split(), "tags": ["B-x"] * len(t.split())} for t in RARE_TEXTS * 3]
    data = write_cases(tmp_path / "sentences.jsonl", sentences)
    askdx("train", "tagger", "--data", data, "--out", tmp_path / "model", *ONE_STEP, *options)
    assert find_secrets(read_stored_text(tmp_path / "model")) == []
    assert load(tmp_path / "model").lexicon.get_word_id("ZORBIK") >= 0


def test_resuming_a_format_v1_tagger_removes_its_words(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKDX_DATA", str(FIXTURES / "data"))
    directory = shutil.copytree(FIXTURES / "models/tagger", tmp_path / "model")
    assert "zorb" in find_secrets(read_stored_text(directory))
    askdx("train", "--out", directory, "--resume", "--epochs=4", "--backend=numpy")
    assert find_secrets(read_stored_text(directory)) == []


def test_rare_diagnosis_terms_of_posts_are_not_stored(tmp_path):
    # The fixture tags its drugs, which stand for diagnoses here.
    posts = [f"{start} fever took aspirin" for start in ("i have", "monday", "some", "and")]
    posts += ["i have rash took vitamin d"] * 3
    (tmp_path / "posts.txt").write_text("\n".join(posts))
    tagger_path = FIXTURES / "models/tagger"
    assert "vitamin" in str(load(tagger_path).tag(posts[-1]))
    options = "--tagger", tagger_path, "--diagnosis-types=drug", "--out", tmp_path / "model"
    askdx("train", *COOCCURRENCE, "--data", tmp_path / "posts.txt", *options)
    assert load(tmp_path / "model").vocabulary.diseases == ["aspirin"]
    assert "vitamin" not in read_stored_text(tmp_path / "model")


def test_rare_term_is_named_by_the_users_own_lists(tmp_path):
    posts = [["Gout!"], ["Zorbik's disease"]]
    assert [*map(Coding(posts, [], (), ["GOUT"]).diagnosis, ["Gout!", *posts[1]])] == ["gout", None]
    Coding(posts, [("M10", "Gout (acute)")]).write_terms(tmp_path)
    rows = (tmp_path / "terms.csv").read_text(encoding="utf-8-sig").replace('"', "").splitlines()
    assert rows[1:] == ["M10,Gout (acute),1"]
