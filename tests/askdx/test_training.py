import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

from askdx import load
from askdx.engine.trainer import Trainer
from askdx.io import serialization
from askdx.io.atomic import locked
from askdx.models.diagnosis.network import DiagnosisNetwork
from tests.helpers import (
    COMMAND,
    ROOT,
    askdx,
    contents,
    read_lines,
    refusal,
    weights_in,
    write_cases,
)

CASE = {"disease": "flu", "given": ["fever"], "asked": ["cough"]}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, cases_file, preset):
    train = "train", "--data", cases_file, "--preset", preset, "--batch-size", 64, "--out"
    askdx(*train, tmp_path / "whole", "--max-steps", 20)
    askdx(*train, tmp_path / "parts", "--max-steps", 4)  # within the first epoch
    askdx("train", "--out", tmp_path / "parts", "--max-steps", 12, "--resume")  # at an epoch's end
    askdx(*train, tmp_path / "parts", "--max-steps", 20, "--resume")
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_resumes_exactly_after_a_signal(tmp_path, cases_file, number):
    train = [
        "train",
        "--data",
        str(cases_file),
        "--max-steps",
        "600",
        "--batch-size",
        "16",
        "--out",
    ]
    cut = tmp_path / "cut"
    with subprocess.Popen([*COMMAND, *train, cut], cwd=ROOT, stderr=subprocess.PIPE) as process:
        while not (cut / serialization.HISTORY).exists():
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert load(cut).ask("common cold")
    assert serialization.read(cut / serialization.CHECKPOINT).header["run"]["step"] < 600
    askdx(*train, cut, "--resume")
    askdx(*train, tmp_path / "whole")
    assert contents(cut) == contents(tmp_path / "whole")


def test_resuming_restores_a_model_that_was_not_yet_written(tmp_path, model_folder):
    copy = shutil.copytree(model_folder, tmp_path / "copy")
    (copy / serialization.MODEL).unlink()
    askdx("train", "--out", copy, "--resume")
    assert contents(copy) == contents(model_folder)


def test_shares_threads_and_back_end_change_only_rounding(tmp_path, cases_file):
    def weights(*options):
        out = tmp_path / "".join(options)
        common = "--max-steps", 8, "--precision", "float64"
        askdx("train", "--data", cases_file, "--out", out, *common, *options)
        return weights_in(out)

    four = weights("--shares=4", "--threads=2")
    assert np.array_equal(four, weights("--shares=4", "--threads=1"))
    np.testing.assert_allclose(weights("--shares=1"), four, atol=1e-8)
    np.testing.assert_allclose(weights("--backend=numpy"), four, atol=1e-8)
    assert abs(weights("--seed=1") - four).max() > 0.01


def test_training_stops_early_and_keeps_the_best_epoch(tmp_path, cases_file):
    overfit = "--learning-rate 0.02 --dropout 0 --weight-decay 0 --weight-average 1 --patience 3"
    train = "train", "--data", cases_file, *overfit.split(), "--out"
    askdx(*train, tmp_path / "stopped")
    history = read_lines(tmp_path / "stopped" / serialization.HISTORY)
    best = min(history, key=lambda record: record["validation_loss"])
    assert len(history) == best["epoch"] + 3
    askdx(*train, tmp_path / "best", "--epochs", best["epoch"])
    assert np.array_equal(*(load(tmp_path / name).weights["W_yd"] for name in ("best", "stopped")))
    askdx(*train, tmp_path / "unstopped", "--max-steps", history[-1]["step"] + 13)
    assert (
        read_lines(tmp_path / "unstopped" / serialization.HISTORY)[-1]["step"]
        == history[-1]["step"] + 13
    )


def test_a_loss_that_is_not_finite_leaves_the_last_good_model(tmp_path, cases_file, monkeypatch):
    train = "train", "--data", cases_file, "--out", tmp_path
    askdx(*train, "--epochs", 2)
    before, usual = contents(tmp_path), Trainer.step

    def poisoned(self, step):
        if step == 14:
            self.optimizer.weights[:] = np.nan
        usual(self, step)

    monkeypatch.setattr(Trainer, "step", poisoned)
    message = refusal(*train, "--epochs", 5, "--resume")
    assert "stopped being finite" in message
    assert "last good model" in message
    assert contents(tmp_path)[serialization.CHECKPOINT] == before[serialization.CHECKPOINT]
    assert all(np.isfinite(w).all() for w in load(tmp_path).weights.values())


def test_a_huge_learning_rate_ends_in_a_message(tmp_path, cases_file):
    message = refusal("train", "--data", cases_file, "--out", tmp_path, "--learning-rate", 1e38)
    assert "stopped being finite" in message
    assert not (tmp_path / serialization.MODEL).exists()
    askdx("train", "--data", cases_file, "--out", tmp_path, "--max-steps", 1)


@pytest.mark.parametrize("task", ["inquiry", "consult"])
def test_a_run_far_worse_than_its_untrained_model_fails(tmp_path, cases_file, task):
    train = "train", task, "--data", cases_file, "--out", tmp_path, "--learning-rate=3"
    assert "training failed" in refusal(*train, "--epochs=2")
    assert "training failed" in refusal(*train, "--epochs=50", "--patience=3", "--resume")
    assert [record["best"] for record in read_lines(tmp_path / serialization.HISTORY)] == [
        False
    ] * 3
    assert not (tmp_path / serialization.MODEL).exists()


def test_validation_computes_logits_in_chunks(tmp_path, cases_file, monkeypatch):
    cell_counts, compute_logits = [], DiagnosisNetwork.logits

    def record_size(self, ops, weights, bayes, cases, *rest):
        cell_counts.append(len(cases) * self.diseases)
        return compute_logits(self, ops, weights, bayes, cases, *rest)

    monkeypatch.setattr(DiagnosisNetwork, "logits", record_size)
    monkeypatch.setattr("askdx.models.common.calibration.MAX_LOGIT_CELLS", 5000)
    askdx("train", "consult", "--data", cases_file, "--out", tmp_path, "--max-steps=1")
    assert max(cell_counts) <= 5000 < sum(cell_counts) / 10


def test_a_model_is_replaced_only_when_told_to(tmp_path, model_folder):
    out, data = (
        shutil.copytree(model_folder, tmp_path / "m"),
        write_cases(tmp_path / "c.jsonl", [CASE]),
    )
    assert "--overwrite" in refusal("train", "--data", data, "--out", out)
    assert "no such file" in refusal("train", "--data", tmp_path / "x", "--out", out, "--overwrite")
    assert contents(out) == contents(model_folder)
    askdx("train", "--data", data, "--out", out, "--overwrite", "--model", "frequency")
    assert load(out).ask("flu", ["fever"]) == ["cough"]
    assert "no checkpoint" in refusal("train", "--out", out, "--resume")


def test_resume_refuses_other_settings_and_other_data(tmp_path, model_folder):
    out, data = (
        shutil.copytree(model_folder, tmp_path / "m"),
        write_cases(tmp_path / "c.jsonl", [CASE]),
    )
    assert "--seed 0" in refusal("train", "--out", out, "--resume", "--seed", 5)
    assert "not the data" in refusal("train", "--out", out, "--resume", "--data", data)
    assert contents(out) == contents(model_folder)


def test_two_runs_cannot_share_a_folder(tmp_path, cases_file):
    with locked(tmp_path):
        assert "another run" in refusal("train", "--data", cases_file, "--out", tmp_path)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_tiny_dataset_is_validated(tmp_path, count):
    data = write_cases(tmp_path / "cases.jsonl", [CASE] * count)
    askdx("train", "--data", data, "--out", tmp_path / "m", "--epochs", 2)
    assert np.isfinite(read_lines(tmp_path / "m" / serialization.HISTORY)[-1]["validation_loss"])
    assert "--min-count" in refusal(
        "train", "--data", data, "--out", tmp_path / "p", "--preset", "paper"
    )


def test_training_never_reads_the_test_split_and_an_empty_dev_split_is_absent(tmp_path):
    write_cases(tmp_path / "train.jsonl", [CASE | {"asked": [f"sign {n}"]} for n in range(20)])
    (tmp_path / "dev.jsonl").touch()
    (tmp_path / "test.jsonl").write_bytes(b"\x00 broken")
    result = askdx("train", "--data", tmp_path, "--out", tmp_path / "m", "--epochs", 1)
    assert "on 18 cases, and validating on 2" in result.stderr


def test_init_from_matches_entities_by_name(tmp_path, model_folder):
    cases = [{"disease": "new illness", "given": ["new sign"], "asked": ["FEVER"]}] * 4
    data, options = write_cases(tmp_path / "c.jsonl", cases), ("--init-from", model_folder)
    frozen = "--learning-rate", 1e-12, "--weight-decay", 0, "--max-steps", 1
    askdx("train", "--data", data, "--out", tmp_path / "m", *options, *frozen)
    child, parent = load(tmp_path / "m"), load(model_folder)
    new, old = child.vocabulary.symptom_ids["fever"], parent.vocabulary.symptom_ids["fever"]
    for name in ("v", "W_yd"):
        np.testing.assert_allclose(child.weights[name][new], parent.weights[name][old], atol=1e-8)
    np.testing.assert_allclose(child.weights["W_h"], parent.weights["W_h"], atol=1e-8)
    other = "train", "--data", data, "--out", tmp_path / "n", *options, "--recurrent-size", 5
    assert "--recurrent-size" in refusal(*other)


def test_vectors_load_from_a_file(tmp_path):
    data = write_cases(tmp_path / "c.jsonl", [CASE | {"asked": ["runny nose", "sore throat"]}] * 6)
    vectors = tmp_path / "vectors.txt"
    train = (
        "train",
        "--data",
        data,
        "--preset",
        "paper",
        "--epochs",
        1,
        "--vectors",
        vectors,
        "--out",
    )
    vectors.write_text("3 2\nRunny_nose 1 2\nsore throat 3 4\nother 5 6\n")
    askdx(*train, tmp_path / "m")
    model = load(tmp_path / "m")
    places = [model.vocabulary.symptom_ids[name] for name in ("runny nose", "sore throat")]
    assert model.weights["v"][places].tolist() == [[1, 2], [3, 4]]
    vectors.write_text("flu 1 2\nfever 1 x\n")
    assert "vectors.txt, line 2" in refusal(*train, tmp_path / "n")


def test_with_no_arguments_it_trains_the_demo_into_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs" / "demo").mkdir(parents=True)
    output = askdx("train", "--max-steps", 2).stdout
    assert "askdx evaluate runs/demo-2" in output
    assert "simulated" in output
