"""Symptoms as people list them in one cell."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from statistics import mean
from typing import Any

from askdx.data.cases.answer_aliases import ANSWERS
from askdx.data.formats.json_records import decode
from askdx.data.names import MAX_NAME_LENGTH, key_of
from askdx.data.tokenizer import HAN
from askdx.errors import InputError, quoted

MAX_LIST_LENGTH = 100_000
LONGEST_ITEM = 2 * MAX_NAME_LENGTH  # that is searched for an answer, in quadratic time
NOTHING = {"", "-", "–", "—", "n/a", "#n/a", "nan", "none", "null", "无", "нет"}

_KEPT_WHOLE = r'"[^"]{1,200}"|\([^()]{1,200}\)|（[^（）]{1,200}）'
_BETWEEN_MARKS = re.compile(rf"(?:{_KEPT_WHOLE}|[^;；|\n\t])+")
_BETWEEN_COMMAS = re.compile(rf"(?:{_KEPT_WHOLE}|[^,，、])+")
_HAN_GAP = re.compile(rf"(?<=[{HAN}])\s(?=[{HAN}])")
_ANSWERED = re.compile(r"(.+)[:：=](.+)|(.+)[(（](\D+)[)）]")
_MISANSWERED = re.compile(r"([^:：=]+)[:：=](\D*)")
_SENTENCE_END = re.compile(r"\w{4}[.!?](\s|$)|[。！？]")


def _between(pattern: re.Pattern[str], text: str) -> list[str]:
    return [*filter(None, map(str.strip, pattern.findall(text)))]


def _parts(item: str) -> list[str]:
    return _between(_BETWEEN_COMMAS, _HAN_GAP.sub(",", item))


def _name_and_answer(item: str) -> tuple[str, str | None]:
    found = _ANSWERED.fullmatch(item) if len(item) < LONGEST_ITEM else None
    if found and (answer := (found[2] or found[4]).strip().lower()) in ANSWERS:
        return _unquoted((found[1] or found[3]).strip()), answer
    return _unquoted(item), None


def _unquoted(name: str) -> str:
    return name[1:-1] if re.fullmatch('"[^"]+"', name) else name


def _is_literal(cell: str) -> bool:
    return cell[:1] + cell[-1:] in ("[]", "{}")


def _literal(cell: str) -> Any:
    """As JSON has it, or as pandas writes a list."""
    with suppress(ValueError, RecursionError):
        return decode(cell)
    try:
        return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError(f"{quoted(cell)} is not a list of quoted names") from None


def _key(item: str) -> str:
    return key_of(_name_and_answer(item)[0])


def _lists(cells: Iterable[str]) -> list[list[str]]:
    """Each distinct cell's items, with commas left alone. A literal has none."""
    distinct = dict.fromkeys(cell.strip()[:MAX_LIST_LENGTH] for cell in cells)
    return [
        [] if _is_literal(cell) else _between(_BETWEEN_MARKS, cell) for cell in distinct if cell
    ]


class ListStyle:
    """How one column writes its lists, from a sample of its cells and of the others `beside` it.

    Commas part names, except where semicolons, bars or lines mostly do. There "Pain, chest" is
    one name, unless its parts are names too.
    """

    def __init__(self, cells: Iterable[str], beside: Iterable[str] = ()) -> None:
        lists, others = _lists(cells), _lists(beside)
        marked = [items for items in lists if len(items) > 1]
        with_commas = sum(len(items) == 1 and len(_parts(items[0])) > 1 for items in lists)
        self._by_commas = with_commas > len(marked) or not marked
        sure = others + ([] if self._by_commas else marked)
        self._between_marks = {_key(item) for items in sure if len(items) > 1 for item in items}
        self._alone = {_key(item) for items in lists + others for item in items}
        self._items = [[part for item in items for part in self._names(item)] for items in lists]
        self._answered = any(_name_and_answer(i)[1] for items in self._items for i in items)

    def _names(self, item: str) -> list[str]:
        if len(parts := _parts(item)) < 2:
            return parts
        known = (_key(part) in self._alone for part in parts)
        if _key(item) in self._between_marks:
            return parts if all(known) else [item]
        return parts if self._by_commas or any(known) else [item]

    def name_with_a_comma(self) -> str | None:
        names = (_name_and_answer(i)[0] for items in self._items for i in items if _parts(i)[1:])
        return next(names, None)

    def has_lone_names(self) -> bool:
        """Whether no cell is a list of several."""
        return all(len(items) == 1 for items in self._items)

    def is_prose(self) -> bool:
        """Whether the cells are sentences rather than names."""
        if not (names := {_name_and_answer(i)[0] for items in self._items for i in items}):
            return False
        words = [len(re.findall(rf"[{HAN}]{{1,2}}|[^\W{HAN}]\S*", name)) for name in names]
        long = [n > 7 or bool(_SENTENCE_END.search(s)) for n, s in zip(words, names, strict=True)]
        return mean(words) > 4 or mean(long) > 0.15

    def read(self, cell: str) -> Any:
        """What JSON would have: a list of names, or pairs of a name and an answer."""
        if len(cell := cell.strip()) > MAX_LIST_LENGTH:
            raise InputError(f"a list of symptoms has over {MAX_LIST_LENGTH:,} characters")
        if cell.lower() in NOTHING:
            return []
        if _is_literal(cell):
            return _literal(cell)
        items = (name for item in _between(_BETWEEN_MARKS, cell) for name in self._names(item))
        return tuple(map(self._pair, items))

    def _pair(self, item: str) -> tuple[str, str]:
        name, answer = _name_and_answer(item)
        if not answer and self._answered and (odd := _MISANSWERED.fullmatch(name)):
            return odd[1], odd[2].strip()  # to be refused as an answer
        return name, answer or "yes"
