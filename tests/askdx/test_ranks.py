"""Training under real MPI."""

import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from askdx.io import serialization
from tests.helpers import COMMAND, ROOT, askdx, contents, read_lines, refusal, require, weights_in
from tests.tagged import SMALL, write_sentences

FAILING = """
import os, sys
from mpi4py import MPI
from askdx.cli import main
from askdx.engine.trainer import Trainer

usual = Trainer.step
def step(self, number):
    if number == 15 and MPI.COMM_WORLD.rank == 1:
        {failure}
    usual(self, number)
Trainer.step = step
main()
"""


@pytest.fixture
def mpiexec():
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    launcher = shutil.which("mpiexec", path=path)
    require(launcher and find_spec("mpi4py"), "pip install mpi4py mpich")

    def start(ranks, *arguments, program=COMMAND, **options):
        command = [launcher, "-n", str(ranks), *program, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL, **pipes, **options)

    return start


def output_of(process, succeeds=True):
    try:
        output = process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert (process.returncode == 0) == succeeds, output
    return output


@pytest.fixture
def train(cases_file):
    """The last batch of an epoch has three cases, so some ranks get none."""
    options = "--precision=float64", "--backend=numpy", "--batch-size=51", "--threads=1"
    return "train", "--data", cases_file, "--encoding=utf-8", *options, "--out"


@pytest.mark.parametrize("ranks, recipe", [(1, "inquiry"), (4, "--preset=paper"), (5, "consult")])
def test_any_number_of_ranks_matches_one_process(tmp_path, mpiexec, train, ranks, recipe):
    options = "--max-steps=10", recipe, "--no-word2vec"
    output = output_of(mpiexec(ranks, *train, tmp_path / "ranks", *options))
    assert output.count("Saved the model") == output.count("epoch   1") == 1
    askdx(*train, tmp_path / "alone", *options)
    np.testing.assert_allclose(*map(weights_in, tmp_path.iterdir()), atol=1e-8)
    together, alone = (read_lines(out / serialization.HISTORY) for out in tmp_path.iterdir())
    for key in ("step", "train_loss", "validation_loss"):
        assert [line[key] for line in together] == pytest.approx([line[key] for line in alone])


def test_ranks_pass_on_a_language_models_states(tmp_path, mpiexec):
    (text := tmp_path / "text.txt").write_text("the cat sat on the mat\n" * 20)
    sizes = "--recurrent-size=5", "--unroll=4", "--batch-size=2", "--max-steps=6"
    train = "train", "lm", "--data", text, *sizes, "--precision=float64", "--backend=numpy", "--out"
    output_of(mpiexec(3, *train, tmp_path / "ranks"))
    askdx(*train, tmp_path / "alone")
    np.testing.assert_allclose(*(weights_in(tmp_path / n) for n in ("ranks", "alone")), atol=1e-8)


def test_ranks_reject_different_copies_of_a_text(tmp_path, mpiexec):
    (text := tmp_path / "text.txt").write_text("the cat sat on the mat\n" * 20)
    script = (
        "from mpi4py import MPI; from askdx.data import documents; from askdx.cli import main\n"
        "if MPI.COMM_WORLD.rank: documents.composed = lambda text: text.replace('cat', 'rat')\n"
        "main()"
    )
    train = "train", "lm", "--data", text, "--recurrent-size=5", "--backend=numpy", "--out"
    process = mpiexec(2, *train, tmp_path / "model", program=[sys.executable, "-c", script])
    output = output_of(process, succeeds=False)
    assert "differs from the text that rank 0 read" in output and "Traceback" not in output


def test_ranks_stop_early_by_the_first_ranks_f1(tmp_path, mpiexec):
    """Rank 0's F1 falls every epoch and rank 1's rises, as rounding could make them."""
    script = (
        "from itertools import count; from mpi4py import MPI; "
        "from askdx.tasks.tagger import train as tagging\n"
        "scores = count(0, 100 if MPI.COMM_WORLD.rank else -0.01)\n"
        "tagging.span_metrics = lambda *_: {'f1': next(scores)}\n"
        "from askdx.cli import main; main()"
    )
    data = write_sentences(tmp_path / "sentences.jsonl", 20)
    train = "train", "tagger", "--data", data, *SMALL, "--learning-rate=1e-9", "--patience=2"
    output_of(mpiexec(2, *train, "--out", tmp_path / "m", program=[sys.executable, "-c", script]))
    assert len(read_lines(tmp_path / "m" / serialization.HISTORY)) == 3


def test_ranks_take_a_gpu_each(tmp_path, mpiexec, train):
    sizes = [f"--{name}-size=4" for name in ("vector", "recurrent", "augmented", "decoding")]
    options = "--max-steps=4", *sizes
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests" / "emulator"), "ASKDX_DEVICE": "cuda"}
    script = (
        "from askdx.cli import main; main(standalone_mode=False);"
        "import cupy; print(f'used {cupy.cuda.used}', end=' ')"
    )
    program = [sys.executable, "-c", script]
    output = output_of(mpiexec(2, *train, tmp_path / "gpus", *options, program=program, env=env))
    assert "used {0}" in output and "used {1}" in output
    askdx(*train, tmp_path / "alone", *options)
    np.testing.assert_allclose(*map(weights_in, tmp_path.iterdir()), atol=1e-8)


NCCL_SCRIPT = """
import ctypes, math
from cupy.cuda import nccl
from mpi4py import MPI
from askdx.cli import main
from askdx.engine.communicator import MpiCommunicator

rank, all_reduce = MPI.COMM_WORLD.rank, nccl.NcclCommunicator.allReduce
def corrupt_result(change):
    def corrupted(self, source, target, count, *arguments):
        all_reduce(self, source, target, count, *arguments)
        last = ctypes.c_double.from_address(target + 8 * (count - 1))
        last.value = change(last.value) if rank == 1 else last.value
    nccl.NcclCommunicator.allReduce = corrupted
def forbid_host_copies():
    all_reduce_on_host = MpiCommunicator._all_reduce_on_host
    def checked(self, ops, array):
        assert type(array).__module__ == "numpy"
        all_reduce_on_host(self, ops, array)
    MpiCommunicator._all_reduce_on_host = checked
{setup}
main()
"""


@pytest.fixture
def small_train(train):
    sizes = [f"--{name}-size=4" for name in ("vector", "recurrent", "augmented", "decoding")]
    return train[0], "--max-steps=10", "--no-word2vec", *sizes, *train[1:]


@pytest.fixture
def start_with_nccl(tmp_path, mpiexec, small_train):
    """Starts ranks on the emulator, which has two GPUs, after each has run `setup`."""
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests" / "emulator"), "ASKDX_DEVICE": "cuda"}

    def start(rank_count, setup):
        program = [sys.executable, "-c", NCCL_SCRIPT.format(setup=setup)]
        arguments = *small_train, tmp_path / "ranks", "--all-reduce=nccl"
        return mpiexec(rank_count, *arguments, program=program, env=env)

    return start


@pytest.mark.parametrize(
    ("rank_count", "setup", "message"),
    [
        (2, "forbid_host_copies()", "with NCCL"),
        (2, "nccl.available = rank == 0", "through the host, because NCCL does not load on rank 1"),
        (3, "", "through the host, because ranks 0 and 2 share a GPU"),
    ],
)
def test_nccl_and_its_fallback_match_one_process(
    tmp_path, start_with_nccl, small_train, rank_count, setup, message
):
    assert output_of(start_with_nccl(rank_count, setup)).count(message) == 1
    askdx(*small_train, tmp_path / "alone")
    np.testing.assert_allclose(*map(weights_in, tmp_path.iterdir()), atol=1e-8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("value * 1.000001", "NCCL's sum on rank 1 differs from MPI's in 1 of"),
        ("math.nan", "NCCL's sum on rank 1 differs from MPI's in 1 of"),
        ("math.nextafter(value, 0)", "not bit-identical on all ranks"),
    ],
)
def test_wrong_nccl_sum_stops_all_ranks(tmp_path, start_with_nccl, change, message):
    process = start_with_nccl(2, f"corrupt_result(lambda value: {change})")
    output = output_of(process, succeeds=False)
    assert output.count(message) == 1 and "Traceback" not in output
    assert not (tmp_path / "ranks" / serialization.MODEL).exists()


@pytest.mark.parametrize(
    "failure", ["raise OSError('the disk is gone')", "os.kill(os.getpid(), 9)"]
)
def test_one_failure_ends_all_ranks_and_the_run_resumes(tmp_path, mpiexec, train, failure):
    program = [sys.executable, "-c", FAILING.format(failure=failure)]
    cut = *train, tmp_path / "cut", "--max-steps=20"
    output = output_of(mpiexec(2, *cut, program=program), succeeds=False)
    assert "OSError" not in failure or "Error on rank 1: the disk is gone" in output
    assert "Resuming after step 8" in output_of(mpiexec(2, *cut, "--resume"))
    output_of(mpiexec(2, *train, tmp_path / "whole", "--max-steps=20"))
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")


def test_ctrl_c_stops_all_ranks_at_a_checkpoint(tmp_path, mpiexec, train):
    process = mpiexec(2, *train, tmp_path, "--max-steps=100000")
    while not (tmp_path / serialization.HISTORY).exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    output = process.communicate(timeout=60)[0]
    assert output.count("--resume") == 1 and "Traceback" not in output
    step = serialization.read(tmp_path / serialization.CHECKPOINT).header["run"]["step"]
    resumed = askdx(*train, tmp_path, "--resume", "--max-steps", step + 1)
    assert f"Resuming after step {step}" in resumed.stderr


def test_bad_input_is_reported_once(tmp_path, mpiexec):
    failed = mpiexec(3, "train", "--data", tmp_path / "missing", "--out", tmp_path / "m")
    output = output_of(failed, succeeds=False)
    assert output.count("no such file") == 1 and "Traceback" not in output


def test_one_task_does_not_import_mpi(tmp_path, train, monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.setenv("PMI_RANK", "0")
    monkeypatch.setenv("PMI_SIZE", "1")
    askdx(*train, tmp_path, "--max-steps=1")
    monkeypatch.setenv("PMI_SIZE", "2")
    assert "MPI does not load" in refusal(*train, tmp_path, "--overwrite")


@pytest.mark.usefixtures("mpiexec")
@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "started 2 tasks, but the world size of MPICH is 1"),
        ({"PMIX_RANK": "0", "PMIX_NAMESPACE": "slurm.pmix.1.0"}, "mpich wheel does not support"),
    ],
)
def test_incompatible_launcher_is_rejected(tmp_path, train, variables, message):
    require(any(distributions(name="mpich")), "pip install mpich")
    environment = os.environ | {"SLURM_STEP_NUM_TASKS": "2"} | variables
    command = [*COMMAND, *train, tmp_path / "model"]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 1 and message in result.stderr and "--mpi=pmi2" in result.stderr
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(("first_core", "expected"), [("0", 8), ("16 * rank", 16)])
def test_threads_follow_shared_and_separate_affinities(mpiexec, first_core, expected):
    script = f"""
import os, pathlib
from mpi4py import MPI
from askdx.engine import communicator, threads
from askdx.runner.hardware import default_threads
rank = MPI.COMM_WORLD.rank
threads.CGROUP_CPU_LIMIT = pathlib.Path(os.devnull)
os.environ.pop("SLURM_CPUS_ON_NODE", None)
os.cpu_count = lambda: 128
os.sched_getaffinity = lambda _: set(range({first_core}, {first_core} + 16))
assert default_threads(communicator.MpiCommunicator()) == {expected}
"""
    output_of(mpiexec(2, program=[sys.executable, "-m", "mpi4py", "-c", script]))


def test_broadcast_sends_arrays_outside_the_pickle(mpiexec):
    """Only then can a message exceed 2 GiB before MPI 4. The root's array is then not copied."""
    script = """
import numpy as np
from askdx.engine.communicator import MpiCommunicator
ranks, array = MpiCommunicator(), np.arange(1_000_000)
received = ranks.broadcast_from_root(lambda: {"array": array})["array"]
assert (received == array).all() and received.flags.writeable
assert np.shares_memory(received, array) == (ranks.rank == 0)
"""
    output_of(mpiexec(2, program=[sys.executable, "-m", "mpi4py", "-c", script]))
