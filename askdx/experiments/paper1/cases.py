"""A dataset's cases by name, and the seeded samples of them that are trained on."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from askdx.data.cases.reader import CaseTable, read_cases
from askdx.data.splits import find_splits
from askdx.experiments.paper1.config import Sample
from askdx.io.atomic import write
from askdx.models.common.cases import Mentions
from askdx.tasks.consultation.model import WORDS


@cache
def _table(data: str, split: str) -> CaseTable:
    return read_cases(find_splits(data, (split,), None)[split])


def cases_to_test(sample: Sample) -> CaseTable:
    table = _table(sample.data, "test")
    first = np.arange(len(table.cases))[: sample.tested or None]
    return replace(table, cases=table.cases.take(first))


def records_of(table: CaseTable) -> Iterator[dict[str, Any]]:
    def answers(side: Mentions, case: int) -> dict[str, str]:
        span = range(*side.starts[case : case + 2])
        return {table.names[side.ids[n]]: WORDS[side.answers[n]] for n in span}

    for case, disease in enumerate(table.cases.diseases):
        yield {
            "disease": table.names[disease],
            "given": answers(table.cases.given, case),
            "asked": answers(table.cases.asked, case),
            "simulated": table.simulated,
        }


def training_data(sample: Sample, folder: Path) -> str:
    """What to pass as --data. A smaller sample is a part of each larger one."""
    if not sample.cases:
        return sample.data
    if not (path := folder / f"{sample.name}.jsonl").exists():
        records = [*records_of(_table(sample.data, "train"))]
        chosen = np.random.default_rng(0).permutation(len(records))[: sample.cases]
        write(path, "".join(json.dumps(records[n]) + "\n" for n in chosen).encode())
    return str(path)
