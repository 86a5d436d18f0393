"""From batches of rows to the records that are written."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from askdx.data.names import Names
from askdx.errors import locate_errors
from askdx.prepare.case_builder import Case, CaseMaker
from askdx.prepare.dialogue import Reason
from askdx.prepare.process_pool import in_order
from askdx.prepare.reader import Row
from askdx.prepare.writer import MARK


def _outcomes(make: CaseMaker, batch: list[Row]) -> list[Case | Reason]:
    return [make(row.cells) for row in batch]


def outcomes(
    make: CaseMaker, batches: Iterable[list[Row]], workers: int, keep_duplicates: bool
) -> Iterator[tuple[Row, Case | Reason]]:
    """Every row in its order, with its case or the reason why it has none."""
    seen: set[int] = set()
    names = Names()
    for batch, results in in_order(partial(_outcomes, make), batches, workers):
        for row, result in zip(batch, results, strict=True):
            if isinstance(result, Reason):
                yield row, result
            elif result.row_hash in seen:
                yield row, Reason.DUPLICATE
            else:
                if not keep_duplicates:
                    seen.add(result.row_hash)
                with locate_errors(f"{row.file}, line {row.line}"):
                    disease = names.spellings[names.number(result.disease)]
                yield row, result if disease == result.disease else result._replace(disease=disease)


def record_of(row: Row, case: Case, name_file: bool) -> dict[str, Any]:
    """A row with no id is known by its line."""
    own = row.cells.get("id")
    if not isinstance(own, str | int) or own == "":
        own = f"{Path(row.file).name}:{row.line}" if name_file else row.line
    return {
        MARK: True,
        "id": str(own),
        "disease": case.disease,
        "text": case.text,
        "given": case.given,
        "asked": case.asked,
    }
