import numpy as np
import pytest

from askdx.engine.backends import get_backend_class
from askdx.engine.trainer import Trainer
from askdx.io import serialization
from tests.cuda import PRECISIONS, both_kernel_sets, count_launches, emulator_only
from tests.helpers import askdx, contents, read_lines, refusal, simulate, weights_in

pytestmark = pytest.mark.filterwarnings("error:Going on more slowly")
EXACT = "--precision=float64"


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("task", ["inquiry", "consult"])
@both_kernel_sets
def test_a_run_on_the_gpu_matches_the_cpu_and_resumes_on_either(tmp_path, train, task, preset):
    train += (task, "--filters=5", "--second-filters=6") if task == "consult" else (task,)

    def run(name, *legs):
        for steps, device in legs:
            options = "--max-steps", steps, "--device", device, "--out", tmp_path / name
            askdx(*train, EXACT, "--preset", preset, "--backend=numpy", "--resume", *options)
        return weights_in(tmp_path / name)

    cpu = run("cpu", (16, "cpu"))
    np.testing.assert_allclose(run("gpu", (16, "cuda")), cpu, atol=1e-8)
    np.testing.assert_allclose(run("both", (3, "cuda"), (9, "cpu"), (16, "cuda")), cpu, atol=1e-8)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(tmp_path, train, precision):
    train = *train, "--device=cuda", "--precision", precision, "--resume", "--out"
    askdx(*train, tmp_path / "whole", "--max-steps", 14)
    askdx(*train, tmp_path / "parts", "--max-steps", 5)
    askdx(*train, tmp_path / "parts", "--max-steps", 14)
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")
    first, second = read_lines(tmp_path / "whole" / serialization.HISTORY)
    assert second["validation_loss"] != first["validation_loss"]


def test_a_bfloat16_run_goes_on_in_float32_on_the_cpu(tmp_path, train):
    train = *train, "--out", tmp_path, "--backend=numpy"
    assert "needs a GPU" in refusal(*train, "--precision=bfloat16")
    askdx(*train, "--device=cuda", "--precision=bfloat16", "--max-steps", 2)
    assert "in float32" in askdx(*train, "--resume", "--max-steps", 4).stderr
    assert weights_in(tmp_path).dtype == np.float32


@both_kernel_sets
def test_a_wrong_kernel_stops_the_run_before_its_first_step(tmp_path, train, monkeypatch):
    monkeypatch.setattr(get_backend_class("cuda"), "add_scattered", lambda *_: None)
    assert "the GPU and the CPU disagree" in refusal(*train, "--device=cuda", "--out", tmp_path)
    assert not contents(tmp_path)


@emulator_only
@both_kernel_sets
def test_once_warm_a_step_is_two_graphs_and_the_host_does_not_wait(tmp_path, train, monkeypatch):
    from cupy.cuda import calls

    usual, seen = Trainer.step, []

    def counted(self, step):
        calls.clear()
        usual(self, step)
        seen.append({name: n for name, n in calls.items() if name != "fill_words"})  # epoch totals

    monkeypatch.setattr(Trainer, "step", counted)
    askdx(*train, "--device=cuda", "--out", tmp_path, "--max-steps", 40)
    assert "capture" in seen[0]
    assert seen[20:].count({"graph": 2}) >= 17  # a rare shape may still be new


@both_kernel_sets
def test_a_language_model_carries_its_state_as_on_the_cpu(tmp_path):
    (text := tmp_path / "text.txt").write_text("the cat sat on the mat\n" * 20)
    train = "train", "lm", "--data", text, EXACT, "--encoding=utf-8", "--backend=numpy", "--resume"
    sizes = "--layers=2", "--recurrent-size=5", "--vector-size=3", "--unroll=4", "--batch-size=3"
    for name, device, steps in (("gpu", "cuda", 5), ("gpu", "cuda", 12), ("cpu", "cpu", 12)):
        askdx(*train, *sizes, "--device", device, "--out", tmp_path / name, "--max-steps", steps)
    np.testing.assert_allclose(
        weights_in(tmp_path / "gpu"), weights_in(tmp_path / "cpu"), atol=1e-8
    )


def test_the_cnn_and_the_ngram_path_train_as_on_the_cpu(tmp_path):
    train = "train", "diagnosis", "--data", simulate(tmp_path / "cases.jsonl", 90), EXACT
    sizes = "--filters=5", "--second-filters=6", "--ngram-size=3", "--batch-size=16"
    for device in ("cuda", "cpu"):
        options = "--device", device, "--out", tmp_path / device, "--max-steps=12"
        askdx(*train, *sizes, *options, "--backend=numpy", "--encoding=utf-8")
    np.testing.assert_allclose(
        weights_in(tmp_path / "cuda"), weights_in(tmp_path / "cpu"), atol=1e-8
    )


@emulator_only
def test_only_the_option_selects_kernels_that_have_not_run_on_a_gpu(tmp_path, train, monkeypatch):
    monkeypatch.delenv("ASKDX_CUDA_KERNELS")
    train = *train, "--device=cuda", "--max-steps=1", "--out"
    fused = count_launches(askdx, *train, tmp_path / "fused", "--cuda-kernels=fused")
    assert fused["sum_softmax_weighted"] and fused["run_recurrence"]
    unfused = {"formula", "softmax", "partial_dots", "sparse_dots"}
    unfused |= {"add_rows", "add_gathered", "add_scattered", "add_sparse"}
    launches = count_launches(askdx, *train, tmp_path / "default")
    assert launches.keys() - {"graph", "capture", "synchronize"} == unfused
