"""Runs a paper's experiments in a folder that holds nothing else, and writes the report."""

import zlib
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any

from askdx import __version__
from askdx.data.directories import data_files
from askdx.data.splits import path_of
from askdx.engine.threads import create_thread_pool
from askdx.errors import InputError
from askdx.experiments.directory import Lab
from askdx.io.atomic import locked, write

PLAN, REPORT = "plan.json", "report.md"
QUICK_NOTICE = "**This is the quick form.** It shows that the code runs, and nothing else."


def _checksum(data: str) -> int:
    """Of a dataset's files. It also finds, before any training, that one is missing."""
    if not (place := path_of(data)).is_dir():
        raise InputError(f"{data} cannot be downloaded. Put its files in $ASKDX_DATA/{data}")
    checksum = 0
    for path in data_files(place):
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return checksum


def _record(paper: str, quick: bool, plan: Any, datasets: Iterable[str]) -> dict[str, Any]:
    checksums = {f"{data}'s checksum": _checksum(data) for data in datasets}
    return {"paper": paper, "--quick": quick, "version": __version__} | plan._asdict() | checksums


def run_experiment(paper: str, lab: Lab, quick: bool) -> str:
    """The report, in Markdown. A paper's package has `plan` and `report` modules."""
    plans = resolve_name(f"askdx.experiments.{paper}.config")
    plan = plans.QUICK if quick else plans.FULL
    if lab.out.is_dir() and not (lab.out / PLAN).exists():
        for path in lab.out.glob("[!.]*"):
            raise InputError(f"{lab.out} has {path.name}, and no experiment. Choose another --out")
    record = _record(paper, quick, plan, () if quick else plans.DATASETS)
    with (
        locked(lab.out),
        create_thread_pool(1),
    ):  # which keeps BLAS to one thread outside training too
        lab.require_same(lab.out / PLAN, record)
        title, *sections = resolve_name(f"askdx.experiments.{paper}.report:sections")(lab, plan)
        report = "\n\n".join([title, *[QUICK_NOTICE] * quick, *sections])
        write(lab.out / REPORT, f"{report}\n".encode())
    return report
