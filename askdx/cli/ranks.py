"""Joins the other processes that mpiexec or srun started, and ends them all if this one fails."""

import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import click

from askdx.cli.common import plain_errors
from askdx.engine.communicator import Communicator, LauncherError, MpiCommunicator
from askdx.engine.launcher import get_launcher_world_size

FIRST_RANKS_HEAD_START = 2.0  # seconds: where all fail alike, only the first need say so
LAST_WORDS = 0.2  # seconds for the launcher to pass our output on


@contextmanager
def all_ranks() -> Iterator[Communicator]:
    if get_launcher_world_size() == 1:
        yield Communicator()
        return
    try:
        communicator = MpiCommunicator()
    except LauncherError as error:
        raise click.ClickException(str(error)) from error
    except (ImportError, RuntimeError) as error:
        advice = "pip install mpi4py, and mpich too unless the machine has an MPI of its own"
        raise click.ClickException(f"MPI does not load ({error}): {advice}") from error
    try:
        with plain_errors():
            yield communicator
    except BaseException as error:
        status = 1 if isinstance(error, Exception) else 130
        try:
            time.sleep(FIRST_RANKS_HEAD_START if communicator.rank else 0)
            if isinstance(error, click.ClickException):
                click.echo(f"Error on rank {communicator.rank}: {error.format_message()}", err=True)
            elif isinstance(error, Exception):
                traceback.print_exception(error)
            time.sleep(LAST_WORDS)
        finally:
            communicator.abort(status)
        raise SystemExit(status) from None  # an abort may return before it takes effect
