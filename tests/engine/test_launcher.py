"""The environments are those that Slurm 22.05, MPICH 5 and Open MPI 5 export."""

import os

import pytest

from askdx.engine import launcher, threads
from askdx.engine.communicator import Communicator
from askdx.runner.hardware import default_threads

PTY_SHELL = "SLURM_STEP_NUM_TASKS=2 SLURM_PTY_PORT=38305 PMI_RANK=0 PMI_SIZE=2"


def set_environment(monkeypatch, assignments):
    monkeypatch.setattr(os, "environ", dict(pair.split("=") for pair in assignments.split()))


@pytest.mark.parametrize(
    ("assignments", "is_terminal", "expected"),
    [
        pytest.param("", True, 1, id="no launcher"),
        pytest.param("SLURM_NTASKS=2 SLURM_PROCID=0", False, 1, id="batch script"),
        pytest.param("PMI_RANK=0 PMI_SIZE=1", False, 1, id="one task"),
        pytest.param("PMIX_RANK=0 SLURM_STEP_NUM_TASKS=1", False, 1, id="one task, pmix"),
        pytest.param("SLURM_STEP_NUM_TASKS=2", False, 2, id="srun without PMI"),
        pytest.param("PMI_RANK=1 PMI_SIZE=2 SLURM_STEP_NUM_TASKS=1", False, 2, id="hydra in a job"),
        pytest.param("OMPI_COMM_WORLD_SIZE=4 PMI_SIZE=1", False, 4, id="Open MPI in a step"),
        pytest.param("PMIX_RANK=1", False, None, id="rank only"),
        pytest.param(f"{PTY_SHELL} SLURM_TASK_PID=0", True, 1, id="command in srun --pty bash"),
        pytest.param(f"{PTY_SHELL} SLURM_TASK_PID=0", False, 2, id="srun from that shell"),
        pytest.param(f"{PTY_SHELL} SLURM_TASK_PID=PID", True, 2, id="srun --pty python"),
    ],
)
def test_launcher_world_size(monkeypatch, assignments, is_terminal, expected):
    set_environment(monkeypatch, assignments.replace("=PID", f"={os.getpid()}"))
    monkeypatch.setattr(os, "isatty", lambda _: is_terminal)
    assert launcher.get_launcher_world_size() == expected


@pytest.mark.parametrize(
    ("affinity_size", "assignments", "cgroup_limit", "expected"),
    [
        (128, "", "max 100000", 32),
        (16, "", "max 100000", 4),
        (128, "SLURM_CPUS_ON_NODE=16", "max 100000", 4),
        (128, "", "750000 100000", 2),
        (2, "", "", 1),
    ],
)
def test_four_ranks_divide_the_allocation(
    monkeypatch, tmp_path, affinity_size, assignments, cgroup_limit, expected
):
    set_environment(monkeypatch, assignments)
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(affinity_size)), raising=False)
    monkeypatch.setattr(threads, "CGROUP_CPU_LIMIT", tmp_path / "cpu.max")
    threads.CGROUP_CPU_LIMIT.write_text(cgroup_limit)
    monkeypatch.setattr(Communicator, "local_world_size", 4)
    assert default_threads(Communicator()) == expected
