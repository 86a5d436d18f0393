"""Evaluation and queries on the GPU give the CPU's results."""

import json
import pickle
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from askdx import load
from askdx.engine.backends import BACKENDS, get_backend, get_backend_class
from askdx.engine.layer_checks import Draw
from askdx.engine.top_k import NO_INDEX
from askdx.models.common.cases import Cases, Mentions
from askdx.models.common.counts import Counts
from askdx.models.gradient_cases import DISEASES, PAPER_SETTINGS, random_weights, tiny_network
from askdx.models.inquiry.decoding import NetworkInquiry
from askdx.models.inquiry.settings import InquirySettings
from askdx.tasks.base import Model
from tests.askdx.test_batched_queries import MODELS, assert_batches_match
from tests.askdx.test_format_v1 import EXPECTED, FIXTURES, assert_close
from tests.cuda import emulator_only
from tests.fixtures.format_v1.predictions import TEXTS, compute_predictions
from tests.helpers import askdx

needs_stemmer = pytest.mark.skipif(not find_spec("Stemmer"), reason="it needs PyStemmer")
NETWORK_MODELS = [
    pytest.param(name, marks=[needs_stemmer] if "diagnose" in entry["predictions"] else [])
    for name, entry in EXPECTED.items()
    if name != "cooccurrence"
]
MIN_SCORE = -100.0


@pytest.mark.parametrize("backend", ["numpy", "cuda"])
@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize(("width", "k", "excluded_count"), [(5, 8, 2), (70, 1, 0), (9001, 25, 300)])
def test_select_top_k_matches_a_stable_sort(backend, precision, width, k, excluded_count):
    ops, rng, row_count = get_backend(backend, precision), np.random.default_rng(0), 4
    scores = rng.integers(-40, 40, (row_count, width)).astype(float)  # with many ties
    scores[1, 3:], scores[2], scores[3, -1] = 2 * MIN_SCORE, MIN_SCORE, 50
    indices = rng.integers(NO_INDEX, width - 1, (row_count, excluded_count + k), np.int32)
    indices[3, 0] = NO_INDEX  # which must not exclude the last column
    expected = indices.copy()
    for row, result in zip(scores, expected, strict=True):
        excluded = set(result[:excluded_count])
        order = np.argsort(-row, kind="stable")
        columns = [j for j in order if row[j] > MIN_SCORE and j not in excluded]
        result[excluded_count:] = (columns + [NO_INDEX] * k)[:k]

    logits, actual = ops.empty_logits(row_count, width), ops.upload(indices)
    logits[...] = ops.array(scores)
    ops.select_top_k(logits, MIN_SCORE, actual[:, :excluded_count], actual[:, excluded_count:])
    np.testing.assert_array_equal(ops.to_host(actual), expected)


@pytest.mark.parametrize("backend", ["numpy", "cuda"])
def test_take_rows_reads_strided_indices(backend):
    ops, table = get_backend(backend, "float64"), np.random.default_rng(0).random((6, 300))
    indices = np.array([[0, 4], [0, NO_INDEX], [0, 4], [1, 0]], np.int32)
    out = ops.empty(4, 300)
    ops.take_rows(ops.array(table), ops.upload(indices)[:, 1], out)
    np.testing.assert_array_equal(ops.to_host(out), table[[4, 5, 4, 0]])


@pytest.fixture
def backends_used(monkeypatch):
    """Counts the matmuls on each backend."""
    counts = Counter()
    for name in BACKENDS:
        cls = get_backend_class(name)

        def matmul(self, *args, original=cls.matmul, **kwargs):
            counts[self.name] += 1
            return original(self, *args, **kwargs)

        monkeypatch.setattr(cls, "matmul", matmul)
    return counts


@pytest.fixture(scope="module")
def test_data(tmp_path_factory):
    """A few examples for each task."""
    directory, paths = tmp_path_factory.mktemp("data"), {}
    for source in (FIXTURES / "data").glob("*/train.*"):
        path = paths[source.parent.name] = directory / f"{source.parent.name}{source.suffix}"
        path.write_text("".join(source.read_text().splitlines(keepends=True)[:12]))
    return defaultdict(lambda: paths["cases"], lm=paths["prose"], tagger=paths["sentences"])


def evaluate(name, test_data, *options):
    task = load(MODELS / name).settings.task
    options += ("--questions=2", "--unrecorded=no") if task == "consult" else ()
    data = "--data", test_data[task], "--encoding=utf-8"
    return askdx("evaluate", MODELS / name, *data, "--json", "--threads=2", *options)


@pytest.mark.parametrize("name", NETWORK_MODELS)
def test_queries_run_on_the_gpu_and_match_the_cpu(name, backends_used):
    actual = compute_predictions(load(MODELS / name, device="cuda"))
    assert set(backends_used) == {"cuda"}
    assert_close(actual, compute_predictions(load(MODELS / name)))


@pytest.mark.parametrize("name", NETWORK_MODELS)
def test_evaluate_runs_on_the_gpu_and_matches_the_cpu(name, test_data, backends_used):
    actual = json.loads(evaluate(name, test_data, "--device=cuda").stdout)
    assert set(backends_used) == {"cuda"}
    assert_close(actual, json.loads(evaluate(name, test_data, "--device=cpu").stdout))


@pytest.mark.parametrize("name", NETWORK_MODELS)
def test_auto_uses_the_gpu_only_for_enough_work(name, test_data, backends_used, monkeypatch):
    assert "GPU" not in evaluate(name, test_data, "--device=auto").stderr
    assert "cuda" not in backends_used
    backends_used.clear()
    monkeypatch.setattr("askdx.devices.CUDA_MIN_WORK", 0)
    assert evaluate(name, test_data, "--device=auto").stderr.count("Using the GPU") == 1
    assert set(backends_used) == {"cuda"}


@needs_stemmer
def test_auto_starts_no_gpu_for_a_model_without_a_network(test_data, monkeypatch):
    monkeypatch.setattr("askdx.devices.CUDA_MIN_WORK", -1)
    assert "GPU" not in evaluate("cooccurrence", test_data, "--device=auto").stderr


@pytest.mark.parametrize("name", NETWORK_MODELS)
def test_batched_queries_on_the_gpu_match_single_queries_on_the_cpu(name):
    assert_batches_match(load(MODELS / name, device="cuda"), load(MODELS / name))


def test_sampling_and_ranking_by_endings_match_the_cpu():
    gpu, cpu = (load(MODELS / "diagnosis_lm", device) for device in ("cuda", "cpu"))
    assert gpu.sample("I have", 20, seed=0) == cpu.sample("I have", 20, seed=0)
    actual, expected = (replace(model, adaptation=None) for model in (gpu, cpu))
    cases = Cases.of(np.zeros(3, int), Mentions.none(3), texts=np.array(TEXTS, object))
    logits = actual.logits("cuda")(cases), expected.logits("numpy")(cases)
    np.testing.assert_allclose(*logits, rtol=1e-4)


def test_a_model_on_the_gpu_serves_other_threads_and_pickles():
    model = load(MODELS / "tagger_features", device="cuda")
    expected = model.tag(TEXTS[0])
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(model.tag, TEXTS[0]).result() == expected
    assert pickle.loads(pickle.dumps(model)).tag(TEXTS[0]) == expected


def create_inquiries(settings):
    draw = Draw(0, lengths=(1, 5, 0, 3))
    network, cases = tiny_network(settings, draw)
    weights, counts = random_weights(network, draw), Counts.of(cases, DISEASES, network.entities)
    backends = (get_backend(name, "float64") for name in ("cuda", "numpy"))
    return *(NetworkInquiry(ops, network, weights, counts) for ops in backends), cases


@pytest.mark.parametrize("decoding", ["ranked", "greedy"])
@pytest.mark.parametrize(
    "settings", [InquirySettings(), PAPER_SETTINGS, InquirySettings(echo=True)]
)
def test_inquiry_matches_numpy(settings, decoding):
    gpu, cpu, cases = create_inquiries(replace(settings, decoding=decoding))
    expected = cpu.questions(cases, 12)
    assert (expected == NO_INDEX).any()  # decoding goes on after the symptoms have run out
    np.testing.assert_array_equal(gpu.questions(cases, 12), expected)
    np.testing.assert_allclose(gpu.costs(cases), cpu.costs(cases))
    np.testing.assert_allclose(gpu.chances(cases), cpu.chances(cases))


@emulator_only
def test_greedy_decoding_synchronizes_once():
    from cupy.cuda import calls

    gpu, _, cases = create_inquiries(PAPER_SETTINGS)
    count_before = calls["synchronize"]
    gpu.questions(cases, 12)
    assert calls["synchronize"] == count_before + 1


TRAINING_WITH_A_PART = {
    "features": ("tagger", "sentences", "lm", "--no-word2vec", "--recurrent-size=4"),
    "hypothesis": ("consult", "cases", "diagnosis", "--recurrent-size=4", "--filters=4"),
}


@pytest.mark.parametrize("part", ["features", pytest.param("hypothesis", marks=needs_stemmer)])
@pytest.mark.parametrize(
    ("options", "expected"),
    [(["--device=auto"], "cuda"), (["--device=cpu", "--backend=numpy"], "numpy")],
)
def test_a_part_uses_the_backend_of_the_run(tmp_path, monkeypatch, part, options, expected):
    names, get_model_backend = set(), Model.backend
    monkeypatch.setattr(
        Model, "backend", lambda self, name: names.add(name) or get_model_backend(self, name)
    )
    monkeypatch.setattr("askdx.tasks.consultation.train.MIN_VALIDATION_DIALOGUES", 1)
    task, data, model, *sizes = TRAINING_WITH_A_PART[part]
    inputs = "--data", FIXTURES / "data" / data, "--encoding=utf-8", f"--{part}", MODELS / model
    small = "--max-steps=1", "--batch-size=4", "--vector-size=4", *sizes
    askdx("train", task, *inputs, *small, *options, "--out", tmp_path)
    assert names == {expected}
