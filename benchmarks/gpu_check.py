"""Every check of the CUDA back end, from a bare checkout and offline: make gpu-check

It goes on past a failure, and writes each check's output to one report.
"""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.workload import ROOT

ALL_SECONDS = 885  # under fifteen minutes, whatever hangs
DESCRIBE = """
import sys, numpy, torch
from askdx.engine.backends import get_backend
ops = get_backend("cuda")
print(ops.device_name, "with CUDA", ops.device.cupy.cuda.runtime.driverGetVersion())
print("Python", sys.version.split()[0], "NumPy", numpy.__version__, "PyTorch", torch.__version__)
print("CuPy", ops.device.cupy.__version__, "cuDNN", torch.backends.cudnn.version())
"""


class Check(NamedTuple):
    title: str
    seconds: int  # its limit
    arguments: list[str]  # Python's


def checks(scratch: str, emulated: bool) -> list[Check]:
    networks = (
        "vocabulary-50 --batch-size=4 --rounds=1" if emulated else "lstm tagger-32 lm --jobs=3"
    )
    step = f"-m benchmarks.gpu_step {networks} --precision"
    steps = 3 if emulated else 1000
    layers = ["vector", "recurrent", "augmented", "decoding", "answer"] if emulated else []
    sizes = " ".join(f"--{layer}-size=8" for layer in layers)
    train = f"train.py consult --device=cuda {sizes} --out {shlex.quote(scratch)} --max-steps"
    evaluate = f"evaluate.py {shlex.quote(scratch)}"
    # `make test` already runs all of them on the emulator.
    selection = "test_graphs" if emulated else "not compiling and not messages"
    pytest = f"-m pytest -q -p no:cacheprovider tests/cuda -k '{selection}'"
    commands = [
        ("The machine", 30, f"-c {shlex.quote(DESCRIBE)}"),
        ("Gradient checks", 90, "-m askdx gradcheck --device=cuda"),
        ("Agreement with the CPU, graphs, and exact resuming", 480, pytest),
        ("A training run", 60, f"{train} {steps}"),
        (
            "Resuming it with the fused kernels",
            60,
            f"{train} {2 * steps} --resume --cuda-kernels=fused",
        ),
        ("Evaluating it on the GPU", 30, f"{evaluate} --device=cuda --cuda-kernels=fused"),
        ("Evaluating it on the CPU", 30, f"{evaluate} --device=cpu"),
        ("Speed in float32", 180, f"{step} float32"),
    ]
    if not emulated:
        commands.append(("Speed in bfloat16", 180, f"{step} bfloat16"))
    return [Check(title, seconds, shlex.split(text)) for title, seconds, text in commands]


def run(check: Check, env: dict[str, str], seconds: float) -> tuple[bool, str]:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [sys.executable, *check.arguments]
    process = subprocess.Popen(command, cwd=ROOT, env=env, start_new_session=True, **pipes)
    try:
        output = process.communicate(timeout=seconds)[0]
    except (subprocess.TimeoutExpired, KeyboardInterrupt) as error:
        os.killpg(process.pid, signal.SIGKILL)  # a benchmark's peer too
        if isinstance(error, KeyboardInterrupt):
            raise
        output = process.communicate()[0] + b"\nStopped: out of time."
    return process.returncode == 0, output.decode(errors="replace").strip()


@click.command(help=__doc__)
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), required=True)
@click.option("--emulated", is_flag=True, help="Run on the CPU, where the times mean nothing.")
def main(report: Path, emulated: bool) -> None:
    emulator = {"PYTHONPATH": str(ROOT / "tests" / "emulator"), "TORCHDYNAMO_DISABLE": "1"}
    env = os.environ | (emulator if emulated else {"ASKDX_TEST_GPU": "1"})
    text, failed, end = "# GPU check\n", [], time.monotonic() + ALL_SECONDS
    if emulated:
        text += "\nEmulated on the CPU: no GPU ran, and the times mean nothing.\n"
    report.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for check in checks(scratch, emulated):
            start = time.monotonic()
            limit = end - start if emulated else min(check.seconds, end - start)
            passed, output = run(check, env, limit)
            outcome = "passed" if passed else "FAILED"
            heading = f"{check.title}: {outcome} in {time.monotonic() - start:.0f} s"
            click.echo(heading if passed else f"{heading}\n{output[-2000:]}")
            failed += [] if passed else [check.title]
            text += f"\n## {heading}\n\n```\n{output}\n```\n"
            report.write_text(text, encoding="utf-8")
    click.echo(f"The report is in {report}.")
    if failed:
        raise click.ClickException("failed: " + "; ".join(failed))


if __name__ == "__main__":
    main()
