"""Where a table keeps its symptoms: in lists, a name in each cell, or a column for each."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from askdx.data.cases.answer_aliases import MARKS
from askdx.data.cases.symptom_lists import NOTHING, ListStyle
from askdx.data.column_aliases import CASE_FIELDS
from askdx.data.formats.headers import NO_COLUMNS, Columns, header_key, listed
from askdx.data.formats.partitions import Partition
from askdx.data.names import key_of
from askdx.errors import InputError, quoted
from askdx.log import logger
from askdx.models.common.cases import YES

IGNORE = "ignore"  # --column ignore=A,B
ROWS_SURVEYED = 20_000

_NUMBERED = re.compile(r"(symptoms?|症状|симптомы?)\W*\d+")
_NO_SYMPTOM = re.compile(
    r"|unnamed: \d+|index|#|no\.?|age|sex|gender|simulated|年龄|性别|возраст|пол"
)
_ZERO_OR_ONE = re.compile(r"([01])(?:[.,]0+)?(?:e\+?0+)?")  # in any format for numbers
_FILLERS = NOTHING | {"0", "na"}  # after the last name of a row


class LookaheadError(InputError):
    """An error in a row that was read ahead of the current one. Its message has the location."""


class Source(NamedTuple):
    """One split of some data. Its records have `CASE_FIELDS` under their own names."""

    name: str
    records: Callable[[], Iterable[tuple[int, dict[str, Any]]]]
    unit: str = "line"
    columns: Columns = NO_COLUMNS
    # Takes a maximum count. Returns no partitions if the records can only be read serially.
    get_partitions: Callable[[int], list[Partition]] = lambda _: []


def field_columns(columns: Columns) -> Columns:
    return {field: header for field, header in columns.items() if field != IGNORE}


@lru_cache(maxsize=1000)
def _plain(text: str) -> str:
    return found[1] if (found := _ZERO_OR_ONE.fullmatch(key := key_of(text))) else key


def _word(cell: Any) -> str:
    """Enough of a cell to tell a yes or a no by."""
    return _plain(str(cell)[:50]) if isinstance(cell, str | int | float | None) else "..."


class Layout:
    """Looks ahead in the source only if a row needs it, which one with lists in JSON does not."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._styles: dict[str, ListStyle] = {}

    def _first_rows(self) -> Iterator[dict[str, Any]]:
        try:
            for _, row in islice(self.source.records(), ROWS_SURVEYED):
                yield row
        except InputError as error:
            raise LookaheadError(str(error)) from None

    @cached_property
    def _listing_cells(self) -> list[tuple[str, str]]:
        """Each with its field. Kept, since every look ahead opens the file again."""
        fields = "given", "asked", "symptoms"
        cells = ((field, row.get(field)) for row in self._first_rows() for field in fields)
        return [(field, cell) for field, cell in cells if isinstance(cell, str)]

    def _cells(self, *fields: str) -> Iterator[str]:
        return (cell for field, cell in self._listing_cells if field in fields)

    @cached_property
    def _symptoms_style(self) -> ListStyle:
        return ListStyle(self._cells("symptoms"))

    @cached_property
    def has_prose(self) -> bool:
        """Whether `symptoms` holds complaints, as it does in RuMedTop3."""
        prose, named = self._symptoms_style.is_prose(), "symptoms" in self.source.columns
        if prose and named:
            logger.warning(
                f"{self.source.name}: the symptoms look like sentences, but are read as names. "
                "For the patient's own words, use --column text=HEADER."
            )
        return prose and not named

    @cached_property
    def has_lone_names(self) -> bool:
        """Then each cell is as likely a few words of complaint, and loses nothing as one."""
        return "symptoms" not in self.source.columns and self._symptoms_style.has_lone_names()

    def as_list(self, field: str, cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        if field not in self._styles:
            others = {"given", "asked"} - {field}
            style = self._styles[field] = ListStyle(self._cells(field), self._cells(*others))
            if name := style.name_with_a_comma():
                logger.warning(
                    f"{self.source.name}: {quoted(name)} is read as one name. "
                    "If it is several, put semicolons between them."
                )
        return self._styles[field].read(cell)

    @cached_property
    def _columns(self) -> tuple[set[str], set[str]]:
        """Those with a name in each cell, and those that say yes or no to their header."""
        words: dict[str, Counter[str]] = defaultdict(Counter)
        for row in self._first_rows():
            for header in (header for header in row if header not in CASE_FIELDS):
                words[header][_word(row[header])] += 1
        ignored = set(map(header_key, self.source.columns.get(IGNORE, "").split(",")))
        named, marked, unused = set(), set(), []
        for header, counts in words.items():
            key = header_key(header)
            del counts[""]
            marks = sum(count for word, count in counts.items() if word in MARKS)
            if key in ignored or _NO_SYMPTOM.fullmatch(key):
                unused.append(header)
            elif _NUMBERED.fullmatch(key) and (marks < counts.total() or not counts):
                named.add(header)
            elif 4 * marks >= counts.total() and not {"x", "✓"} <= counts.keys():
                marked.add(header)  # and any other word in it is an error
            else:
                unused.append(header)
        if named:
            unused, marked = [header for header in words if header not in named], set()
        if (named or marked) and listed(unused):
            logger.warning(f"{self.source.name}: not read as symptoms: {listed(unused)}.")
        return named, marked

    def from_columns(self, row: dict[str, Any]) -> list[Any] | None:
        """The symptoms that a row has, if the table has columns for them."""
        named, marked = self._columns
        if named:
            return [cell for h, cell in row.items() if h in named and _word(cell) not in _FILLERS]
        marks = {header: MARKS.get(_word(cell)) for header, cell in row.items() if header in marked}
        for header in (header for header, mark in marks.items() if mark is None):
            raise InputError(
                f"the column {quoted(header.strip())} has {quoted(row[header])}, not yes or no "
                f"(1 or 0). If it is no symptom, leave it out with --column {IGNORE}=HEADER"
            )
        return [header for header, mark in marks.items() if mark == YES] if marks else None
