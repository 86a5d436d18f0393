"""Which of a table's columns holds which field."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from askdx.data.names import key_of
from askdx.errors import InputError, quoted

Columns: TypeAlias = Mapping[str, str]  # the header that the user named for a field
NO_COLUMNS: Columns = {}
SHEET = "--sheet"  # its key among them names a workbook's sheet
HEADERS_SHOWN = 12


class IfPresent(str):
    """A header that was named for another file, and that this one need not have."""


def remembered(columns: Columns, same_data: bool = True) -> dict[str, str]:
    """What a model keeps of --column. A sheet's name holds for its own workbook only."""
    return {f: IfPresent(h) for f, h in columns.items() if same_data or f != SHEET}


def header_key(header: str) -> str:
    return key_of(header.replace("_", " ")).strip(" :*")


def listed(headers: Iterable[str]) -> str:
    shown = [quoted(header.strip()) for header in headers if header.strip()]
    return ", ".join(shown[:HEADERS_SHOWN]) + ", ..." * (len(shown) > HEADERS_SHOWN)


class Fields:
    def __init__(self, usual: Mapping[str, Sequence[str]], columns: Columns) -> None:
        self.named = {field: header for field, header in columns.items() if field != SHEET}
        for field in sorted(self.named.keys() - usual.keys()):
            if not isinstance(self.named.pop(field), IfPresent):
                raise InputError(f"--column names {quoted(field)}, not one of {', '.join(usual)}")
        self.usual = usual
        self._by_key = {  # a header's field, and its rank among that field's headers
            header_key(header): (field, rank)
            for field, headers in reversed([*usual.items()])
            for rank, header in enumerate(headers)
        }
        for field, header in self.named.items():
            if (other := self._by_key.get(key := header_key(header))) and other[1] < 0:
                raise InputError(f"--column names {quoted(header)} for {other[0]} and for {field}")
            self._by_key[key] = field, -1

    def places(self, headers: Sequence[str]) -> dict[str, int]:
        """The best column for each field that has one. Of equals, the last."""
        found = ((self._by_key.get(header_key(header)), n) for n, header in enumerate(headers))
        ranked = sorted((-match[1], n, match[0]) for match, n in found if match)
        return {field: n for _, n, field in ranked}

    def names(self, headers: Sequence[str]) -> list[str]:
        """A key for each column. Trailing spaces set apart headers that are the same."""
        fields = {place: field for field, place in self.places(headers).items()}
        names, repeats = [], dict.fromkeys(self.usual, 1)
        for place, header in enumerate(map(str.strip, headers)):
            if place in fields:
                names.append(fields[place])
            else:
                names.append(header + " " * (count := repeats.get(header, 0)))
                repeats[header] = count + bool(header)
        return names

    def require_named(self, headers: Sequence[str]) -> None:
        keys = set(map(header_key, headers))
        for field, header in self.named.items():
            if header_key(header) not in keys and not isinstance(header, IfPresent):
                raise InputError(
                    f"--column names {quoted(header)} for {field}, "
                    f"but the columns are {listed(headers)}"
                )

    def require_distinct(self, headers: Sequence[str]) -> None:
        keys = list(map(header_key, headers))
        for place in self.places(headers).values():
            if (first := keys.index(keys[place])) != place:
                raise InputError(
                    f"columns {first + 1} and {place + 1} are both headed "
                    f"{quoted(headers[place])}. Rename one"
                )
