"""Reads from the environment how many processes mpiexec or srun started."""

import os

# Of Open MPI, of MPICH and Slurm's PMI plugins, and of srun. An inner launcher inherits an outer
# one's variables, so the innermost comes first. A batch script has SLURM_NTASKS, yet runs once.
WORLD_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")


def _is_child_of_interactive_task() -> bool:
    """Under `srun -n 4 --pty bash` only task 0 keeps its shell, so a command there runs once."""
    is_task = os.environ.get("SLURM_TASK_PID") == str(os.getpid())
    return "SLURM_PTY_PORT" in os.environ and os.isatty(0) and not is_task


def get_launcher_world_size() -> int | None:
    """Return 1 without a launcher, and None if the launcher exports a rank but no world size."""
    if _is_child_of_interactive_task():
        return 1
    for name in WORLD_SIZE_VARIABLES:
        if (value := os.environ.get(name, "")).isdecimal():
            return int(value)
    return None if any(name in os.environ for name in RANK_VARIABLES) else 1


def is_pmix_launcher() -> bool:
    return "PMIX_NAMESPACE" in os.environ and "PMI_SIZE" not in os.environ
