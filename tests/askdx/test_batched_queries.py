"""`ask_all`, `diagnose_all` and `score_all` equal the single queries."""

import pytest

from askdx import InputError, load
from askdx.engine.backends.numpy import NumpyBackend
from tests.askdx.test_format_v1 import EXPECTED, FIXTURES, assert_close
from tests.fixtures.format_v1.predictions import TEXTS

MODELS = FIXTURES / "models"
COMPLAINTS = [*TEXTS, "qqq", "no fever, but a rash and I can't breathe", "x" * 70]
QUERIES = [
    {"disease": "measles", "symptoms": ["fever", "rash"], "absent": ["chills"]},
    {"disease": "influenza"},
    {"disease": "Measles", "absent": "fever"},
]


def assert_batches_match(batched, single):
    if hasattr(single, "ask"):
        assert batched.ask_all(QUERIES, top=7) == [single.ask(**query, top=7) for query in QUERIES]
    if hasattr(single, "diagnose"):
        texts = ["", *COMPLAINTS]
        assert_close(batched.diagnose_all(texts), [*map(single.diagnose, texts)])
    if hasattr(single, "score"):
        assert_close(batched.score_all(iter(COMPLAINTS)), [*map(single.score, COMPLAINTS)])
    if hasattr(single, "tag"):
        assert batched.tag_all(COMPLAINTS) == [single.tag(text)["spans"] for text in COMPLAINTS]


@pytest.mark.parametrize("chunk_size", [2, 100])
@pytest.mark.parametrize("name", EXPECTED)
def test_batched_queries_match_single_queries(name, chunk_size, monkeypatch):
    monkeypatch.setattr("askdx.devices.MAX_CHUNK_ROWS", chunk_size)
    monkeypatch.setattr("askdx.tasks.char_lm.model.TEXT_CHUNK_SIZE", chunk_size)
    assert_batches_match(load(MODELS / name), load(MODELS / name))


@pytest.mark.parametrize(
    ("name", "method", "item"),
    [
        ("inquiry", "ask_all", "measles"),
        ("consult_hypothesis", "diagnose_all", TEXTS[0]),
        ("cooccurrence_tagger", "diagnose_all", TEXTS[0]),
        ("lm", "score_all", TEXTS[0]),
    ],
)
def test_matmul_count_is_independent_of_the_batch_size(name, method, item, monkeypatch):
    query_all, calls, matmul = getattr(load(MODELS / name), method), [], NumpyBackend.matmul
    monkeypatch.setattr(NumpyBackend, "matmul", lambda *a, **k: calls.append(1) or matmul(*a, **k))
    assert query_all([]) == []
    assert len(query_all(item)) == 1
    single_count = len(calls)
    assert len(query_all([item] * 20)) == 20
    assert len(calls) == 2 * single_count > 0


def test_a_query_may_be_a_name_a_tuple_or_a_dict():
    model = load(MODELS / "inquiry")
    queries = ["measles", ("measles", ["fever"]), ["influenza", [], ["fever"]]]
    expected = model.ask("measles"), model.ask(*queries[1]), model.ask(*queries[2])
    assert model.ask_all(queries) == [*expected]
    assert model.ask_all({"disease": "measles"}) == [expected[0]]


@pytest.mark.parametrize(
    ("name", "method", "items", "message"),
    [
        ("inquiry", "ask_all", ["measles", "zzz"], r"queries\[1\]: .*zzz"),
        ("inquiry", "ask_all", [{"disease": "measles", "given": []}], r"queries\[0\]: expected"),
        ("inquiry", "ask_all", ["measles", 3], r"queries\[1\]: expected"),
        ("diagnosis", "diagnose_all", ["fever", 3], r"texts\[1\]: .*must be text"),
        ("lm", "score_all", ["fever", ""], r"texts\[1\]: there is no text"),
    ],
)
def test_an_invalid_item_is_reported_with_its_index(name, method, items, message):
    with pytest.raises(InputError, match=message):
        getattr(load(MODELS / name), method)(items)


def test_load_rejects_an_unknown_device():
    with pytest.raises(InputError, match="device must be one of auto, cpu, cuda, got 'gpu'"):
        load(MODELS / "lm", device="gpu")
