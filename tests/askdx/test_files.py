"""Commands delete and replace only what askdx wrote, and keep its permissions."""

import errno
import fcntl
import json
import os
import shutil
import signal
import stat
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from matplotlib.figure import Figure

from askdx.errors import InputError
from askdx.io import atomic, locks, plots, serialization
from tests.helpers import ROOT, askdx, contents, read_lines, refusal, simulate

NO_LOCK_SUPPORT = pytest.mark.parametrize(
    "error_number", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP], ids=errno.errorcode.get
)
KILLED_WRITER = """
import fcntl, os, socket, sys
from pathlib import Path
from askdx.io import atomic, locks

directory, error_number, hostname = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
def reject_flock(*_):
    raise OSError(error_number, "no locks")
if error_number:
    fcntl.flock = reject_flock
if hostname:
    socket.gethostname = lambda: hostname
    locks.LEASE_DURATION_SECONDS, locks.HEARTBEAT_SECONDS = 0.5, 0.1
with atomic.locked(directory), atomic.replacing(directory / "partial") as file:
    file.write(b"incomplete")
    os.kill(os.getpid(), 9)
"""


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def get_modes(directory):
    return {name: stat.S_IMODE((directory / name).stat().st_mode) for name in contents(directory)}


def disable_flock(monkeypatch, error_number):
    def reject_flock(*_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(fcntl, "flock", reject_flock)


@pytest.fixture
def train(cases_file):
    return "train", "--data", cases_file, "--backend=numpy", "--max-steps=1", "--out"


@pytest.fixture
def prepare(tmp_path):
    question = "A rash and a fever and a cough on day"
    rows = "".join(f"{question} {day},Any nausea?,flu\n" for day in range(40))
    (tmp_path / "raw.csv").write_text(f"question,answer,disease\n{rows}")
    return "prepare", tmp_path / "raw.csv", "--workers=1", "--out"


@pytest.mark.parametrize(
    "name", [".thesis.draft", ".model.safetensors.draft", ".splits.draft", ".thesis.askdx-staging"]
)
def test_user_directories_survive_every_command(tmp_path, train, prepare, name):
    output_directory = tmp_path / "out"
    (output_directory / name).mkdir(parents=True)
    for path in (output_directory / name / "chapter.tex", output_directory / name / ".lock"):
        path.write_text("user data")
    before = read_tree(output_directory)
    refusal("train", "--data", tmp_path / "missing", "--out", output_directory)
    assert read_tree(output_directory) == before
    askdx(*train, output_directory)
    askdx(*prepare, output_directory, "--split")
    simulate(output_directory / name[1:].removesuffix(".draft").replace("model", "cases"), 2)
    assert read_tree(output_directory).items() >= before.items()


@pytest.mark.parametrize("name", [".splits.askdx-staging", ".arriving"])
@pytest.mark.parametrize("file_name", ["notes.txt", "train.jsonl"])
def test_user_directory_with_a_reserved_name_is_rejected(tmp_path, prepare, name, file_name):
    (tmp_path / "out" / name).mkdir(parents=True)
    (tmp_path / "out" / name / file_name).write_text("user data")
    before = read_tree(tmp_path)
    assert name in refusal(*prepare, tmp_path / "out", "--split")
    assert read_tree(tmp_path) == before


def test_user_lock_file_is_kept(tmp_path):
    (tmp_path / atomic.LOCK).write_text("user data")
    with atomic.locked(tmp_path):
        pass
    assert (tmp_path / atomic.LOCK).read_text() == "user data"


@pytest.mark.parametrize("name", serialization.FILES)
@pytest.mark.parametrize("has_model", [False, True])
def test_foreign_file_is_never_replaced(tmp_path, train, model_folder, name, has_model):
    if has_model:
        shutil.copytree(model_folder, tmp_path, dirs_exist_ok=True)
    if name.endswith(".safetensors"):
        safetensors.numpy.save_file({"weight": np.ones(3)}, tmp_path / name, {"format": "pt"})
    else:
        (tmp_path / name).write_text('{"task": "ner", "model": "bert", "epoch": 1}\n')
    before = read_tree(tmp_path)
    for options in [], ["--overwrite"], ["--resume"], ["--overwrite", "--model=frequency"]:
        message = refusal(*train, tmp_path, *options)
        assert f"askdx did not write {tmp_path / name}" in message and "--overwrite" not in message
    assert read_tree(tmp_path) == before


@pytest.mark.parametrize("kept_bytes", [0, 100])
def test_truncated_model_can_be_overwritten(tmp_path, train, model_folder, kept_bytes):
    shutil.copytree(model_folder, tmp_path, dirs_exist_ok=True)
    for name in (serialization.MODEL, serialization.CHECKPOINT):
        os.truncate(tmp_path / name, kept_bytes)
    askdx(*train, tmp_path, "--overwrite")
    assert serialization.read_model(tmp_path).arrays


def test_resume_without_checkpoint_requires_data(tmp_path, train):
    assert "no checkpoint to resume" in refusal("train", "--out", tmp_path / "typo", "--resume")
    assert not (tmp_path / "typo").exists()
    assert "starts from the beginning" in askdx(*train, tmp_path / "new", "--resume").stderr


MODIFICATIONS = {
    "append a case": lambda lines: [*lines, '{"disease": "flu", "given": ["rash"]}\n'],
    "append a prepared case": lambda lines: [*lines, lines[0]],
    "append an output": lambda lines: lines * 2,
    "prepend a prepared case": lambda lines: [lines[1], *lines],
    "edit the first case": lambda lines: [lines[0].replace("flu", "measles"), *lines[1:]],
    "edit the last case": lambda lines: [*lines[:-1], lines[-1].replace("flu", "measles")],
    "delete a case": lambda lines: lines[1:],
}


@pytest.mark.parametrize("modify", MODIFICATIONS.values(), ids=MODIFICATIONS)
@pytest.mark.parametrize("options", [[], ["--split"]])
def test_modified_prepared_cases_are_not_replaced(tmp_path, prepare, modify, options):
    for _ in range(2):
        askdx(*prepare, tmp_path / "out", *options)
    path = tmp_path / "out" / "train.jsonl" if options else tmp_path / "out"
    path.write_text("".join(modify(path.read_text().splitlines(keepends=True))))
    before = read_tree(tmp_path)
    assert str(path) in refusal(*prepare, tmp_path / "out", *options)
    assert read_tree(tmp_path) == before


@pytest.mark.parametrize("options", [[], ["--split"]])
def test_cases_appended_during_a_run_are_not_replaced(tmp_path, prepare, monkeypatch, options):
    askdx(*prepare, tmp_path / "out", *options)
    path = tmp_path / "out" / "train.jsonl" if options else tmp_path / "out"
    expected = path.read_text() + '{"disease": "flu"}\n'
    monkeypatch.setattr(
        "askdx.prepare.progress.with_progress",
        lambda batches, _: (batch for batch in batches if path.write_text(expected)),
    )
    assert str(path) in refusal(*prepare, tmp_path / "out", *options)
    assert path.read_text() == expected


def test_prepared_cases_without_a_checksum_are_replaced(tmp_path, prepare):
    askdx(*prepare, path := tmp_path / "cases.jsonl")
    expected, records = path.read_bytes(), read_lines(path)
    del records[-1]["checksum"]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    askdx(*prepare, path)
    assert path.read_bytes() == expected


def test_extended_simulation_and_predictions_are_not_replaced(tmp_path, model_folder, cases_file):
    commands = {
        "cases.jsonl": ["simulate", "--cases=3", "--out"],
        "predictions.jsonl": ["evaluate", model_folder, "--data", cases_file, "--predictions"],
    }
    for name, command in commands.items():
        for _ in range(2):
            askdx(*command, tmp_path / name)
        with (tmp_path / name).open("a") as file:
            file.write('{"disease": "flu"}\n')
        assert "something other than" in refusal(*command, tmp_path / name)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400], ids=oct)
def test_replaced_outputs_keep_their_modes(tmp_path, train, prepare, mode):
    output_directory = tmp_path / "out"
    askdx(*train, output_directory)
    askdx(*prepare, output_directory, "--split")
    simulate(output_directory / "cases.jsonl", 2)
    (tmp_path / "new").touch()
    assert set(get_modes(output_directory).values()) == {(tmp_path / "new").stat().st_mode & 0o777}
    for path in output_directory.glob("[!.]*"):
        path.chmod(mode)
    expected = get_modes(output_directory)
    askdx(*train, output_directory, "--overwrite", "--seed=1", "--min-count=9")
    askdx(*prepare, output_directory, "--split")
    simulate(output_directory / "cases.jsonl", 3)
    assert get_modes(output_directory) == expected


def test_directory_is_synced_after_the_rename(tmp_path, monkeypatch):
    path, synced = tmp_path / "new" / "file", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    atomic.write(path, b"content")
    assert synced[0] == (path.stat().st_ino, False)
    assert {(path.parent.stat().st_ino, True), (tmp_path.stat().st_ino, True)} <= set(synced)


def test_second_writer_of_a_file_is_rejected(tmp_path):
    with atomic.replacing(tmp_path / "file") as file:
        file.write(b"first")
        with pytest.raises(InputError, match="another run"):
            atomic.write(tmp_path / "file", b"second")
        with atomic.locked(tmp_path):  # which must not delete a staging directory that is in use
            pass
    assert read_tree(tmp_path) == {tmp_path / "file": b"first"}


@NO_LOCK_SUPPORT
@pytest.mark.filterwarnings("error")
def test_training_works_without_native_locks(tmp_path, train, monkeypatch, error_number):
    askdx(*train, tmp_path / "native")
    disable_flock(monkeypatch, error_number)
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.05)
    askdx(*train, tmp_path / "leased")
    assert sorted(os.listdir(tmp_path / "leased")) == sorted(os.listdir(tmp_path / "native"))
    assert contents(tmp_path / "leased") == contents(tmp_path / "native")
    askdx(*train, tmp_path / "native", "--overwrite")
    with atomic.locked(tmp_path / "leased"):
        assert "another run" in refusal(*train, tmp_path / "leased", "--overwrite")


@pytest.mark.parametrize(
    ("error_number", "hostname"), [(0, ""), (errno.ENOLCK, ""), (errno.ENOSYS, "other-node")]
)
def test_killed_run_leaves_no_lock_or_staging_directory(
    tmp_path, monkeypatch, error_number, hostname
):
    command = [sys.executable, "-c", KILLED_WRITER, tmp_path, str(error_number), hostname]
    assert subprocess.run(command, cwd=ROOT).returncode == -signal.SIGKILL
    assert list(tmp_path.glob(f".*{atomic.STAGING_SUFFIX}"))
    if error_number:
        disable_flock(monkeypatch, error_number)
    if hostname:
        monkeypatch.setattr(locks, "LEASE_DURATION_SECONDS", 0.5)
        monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.1)
    with atomic.locked(tmp_path):
        pass
    assert os.listdir(tmp_path) == [atomic.LOCK]


@pytest.mark.parametrize("image_format", ["png", "jpeg"])
def test_foreign_image_is_not_replaced_by_a_plot(tmp_path, model_folder, cases_file, image_format):
    Figure().savefig(path := tmp_path / "figure3_precision_recall.png", format=image_format)
    expected = path.read_bytes()
    message = refusal("evaluate", model_folder, "--data", cases_file, "--plots", tmp_path)
    assert "did not draw" in message
    assert path.read_bytes() == expected


def test_own_plots_are_replaced(tmp_path):
    Figure(figsize=(2, 1)).savefig(path := tmp_path / "plot.png", dpi=130)  # as version 0.1.0 did
    for width in 2, 3:
        previous_content = path.read_bytes()
        plots.save(Figure(figsize=(width, 1)), path)
        assert path.read_bytes() != previous_content


@pytest.mark.parametrize("kept_line_count", [2, 3])
def test_edited_copy_of_a_simulated_case_is_not_replaced(tmp_path, kept_line_count):
    simulate(path := tmp_path / "cases.jsonl", 3)
    lines = path.read_text().splitlines(keepends=True)
    edited_line = json.dumps(json.loads(lines[0]) | {"disease": "my own"}) + "\n"
    expected = "".join([*lines[:kept_line_count], edited_line, *lines[kept_line_count:]])
    path.write_text(expected)
    assert "edited or extended" in refusal("simulate", "--cases=3", "--out", path)
    assert path.read_text() == expected
