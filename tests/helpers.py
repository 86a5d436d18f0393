import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from askdx import load
from askdx.cli import main

BACKENDS = ["numpy", "numba"]
ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "askdx"]
# By the demo's disease. None has an emergency sign.
EMERGENCY_COMPLAINTS = {
    "epiglottitis": "My child is drooling, can't swallow, and has a high fever",
    "appendicitis": "pain in the lower right belly, nausea, loss of appetite and a fever",
    "testicular torsion": "testicle pain, a swollen testicle and nausea",
    "diabetic ketoacidosis": "very thirsty, peeing a lot, vomiting and fruity breath",
}


def require(present, what):
    """Skips a test that lacks a tool, except in CI, which has installed them all."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this test needs {what}")


def _invoke(arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def askdx(*arguments):
    result = _invoke(arguments)
    assert result.exit_code == 0, result.output
    return result


def refusal(*arguments):
    """The message of a command that must fail. A traceback would propagate, and fail the test."""
    result = _invoke(arguments)
    assert result.exit_code != 0
    return result.stderr


def simulate(path, cases, *options):
    askdx("simulate", "--cases", cases, "--out", path, *options)
    return path


def write_cases(path, cases):
    path.write_text("".join(json.dumps(case) + "\n" for case in cases))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def weights_in(folder):
    return np.concatenate([w.ravel() for _, w in sorted(load(folder).weights.items())])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


def lines_run(function, *arguments):
    """Work as a count, which a busy machine cannot disturb as it does a time."""
    function(*arguments)  # fills any cache
    count, usual = 0, sys.gettrace()

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(usual)
    return count
