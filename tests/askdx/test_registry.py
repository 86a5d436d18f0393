"""A new task is its two packages and one registry entry. tests/toy is such a task."""

import json
import subprocess
import sys

import numpy as np
import pytest

from askdx.tasks.registry import TASKS
from tests.helpers import ROOT, read_lines, refusal


def run_with_toy_task(*arguments, expected_status=0):
    command = [sys.executable, "-m", "tests.toy", *map(str, arguments)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == expected_status, result.stderr
    return result.stdout + result.stderr


def train_toy_model(data_path, output_directory, *options):
    paths = "--data", data_path, "--out", output_directory
    return run_with_toy_task("train", "points", *paths, "--device=cpu", "--backend=numpy", *options)


@pytest.fixture(scope="module")
def data_path(tmp_path_factory):
    labels = np.arange(90) % 3
    centers = np.array([[0, 3], [3, -2], [-3, -2]])
    points = centers[labels] + np.random.default_rng(0).normal(0, 0.3, (90, 2))
    path = tmp_path_factory.mktemp("points") / "points.csv"
    np.savetxt(path, np.c_[points, labels], delimiter=",")
    return path


@pytest.fixture(scope="module")
def model_directory(data_path):
    directory = data_path.with_name("model")
    output = train_toy_model(data_path, directory, "--epochs=4", "--input-scale=0.5")
    assert "Training 9 weights on 90 points." in output
    assert "askdx evaluate" in output
    return directory


def test_toy_task_and_its_setting_appear_in_help():
    output = " ".join(run_with_toy_task("train", "--help").split())
    assert "|points]" in output
    assert "--input-scale N The factor on each coordinate. [default: 1.0]" in output


def test_toy_task_trains_and_evaluates(model_directory, data_path, tmp_path):
    assert json.loads((model_directory / "settings.json").read_text())["input_scale"] == 0.5
    evaluate, predictions = ("evaluate", model_directory, "--data", data_path), tmp_path / "p.jsonl"
    report = json.loads(run_with_toy_task(*evaluate, "--json", "--predictions", predictions))
    assert (report["task"], report["accuracy"]) == ("points", 1.0)
    assert read_lines(predictions)[2] == {"id": 2, "labels": [2]}
    assert "Accuracy" in run_with_toy_task(*evaluate, "--predictions", predictions)
    output = run_with_toy_task(*evaluate, "--plots", tmp_path, expected_status=1)
    assert "--plots does not apply to points" in output


def test_toy_task_resumes_exactly(model_directory, data_path, tmp_path):
    train_toy_model(data_path, tmp_path, "--epochs=2", "--input-scale=0.5")
    assert "Resuming after step 4" in train_toy_model(data_path, tmp_path, "--epochs=4", "--resume")
    for name in ("history.jsonl", "model.safetensors"):
        assert (tmp_path / name).read_bytes() == (model_directory / name).read_bytes()


def test_toy_task_starts_from_pretrained_weights(model_directory, data_path, tmp_path):
    output = train_toy_model(data_path, tmp_path, "--epochs=1", "--init-from", model_directory)
    assert "gives 9 of 9 weights" in output


def test_model_of_an_unregistered_task_is_rejected(model_directory):
    assert "task 'points'" in refusal("evaluate", model_directory)


@pytest.mark.parametrize("spec", TASKS, ids=lambda spec: spec.name)
def test_registry_entry_matches_its_package(spec):
    model_class = spec.import_model_class()
    assert model_class.__module__ == f"{spec.package}.model"
    assert all(callable(getattr(model_class, command)) for command in spec.commands)
    assert callable(spec.import_train_module().build_setup)
    assert callable(spec.import_evaluate_module().evaluate_model)
    assert callable(spec.import_report_module().render_report)
    if spec.has_plots:
        assert callable(spec.import_plots_module().build_figures)
    else:
        with pytest.raises(ModuleNotFoundError):
            spec.import_plots_module()
