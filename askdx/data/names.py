"""Names of diseases and symptoms. Letter case, spacing and Unicode form do not tell them apart."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

from askdx.errors import InputError, quoted

MAX_NAME_LENGTH = 200
MAX_NAMES = 200_000


def key_of(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def not_known(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for an unknown name, with the nearest known ones."""
    spellings, key = {key_of(other): other for other in known}, key_of(name)[:MAX_NAME_LENGTH]
    nearest = get_close_matches(key, spellings) or get_close_matches(key, spellings, cutoff=0)
    suggestions = ", ".join(repr(spellings[other]) for other in nearest)
    return InputError(f"unknown {kind} {quoted(name)}. The nearest are: {suggestions}")


class Names:
    """Numbers names as they are first met, and keeps that first spelling."""

    def __init__(self) -> None:
        self.spellings: list[str] = []
        self._by_key: dict[str, int] = {}
        self.by_text: dict[str, int] = {}  # a cache of `number`, for inner loops

    def number(self, name: object) -> int:
        try:
            return self.by_text[name]  # type: ignore[index]
        except (KeyError, TypeError):
            return self._add(name)

    def _add(self, name: object) -> int:
        if type(name) is int:  # a code
            return self.number(str(name))
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"a name must be text that is not empty, not {quoted(name)}")
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f"the name {quoted(name)} has over {MAX_NAME_LENGTH} characters")
        spelling = unicodedata.normalize("NFC", " ".join(name.split()))
        if not spelling.isprintable() and {"Cc", "Cs"} & {*map(unicodedata.category, spelling)}:
            raise InputError(f"the name {quoted(name)} has a control character")
        number = self.by_text[name] = self._add_key(key_of(name), spelling)
        return number

    def _add_key(self, key: str, spelling: str) -> int:
        number = self._by_key.setdefault(key, len(self.spellings))
        if number == len(self.spellings):
            self.spellings.append(spelling)
        if number >= MAX_NAMES:
            raise InputError(f"there are over {MAX_NAMES:,} different diseases and symptoms")
        return number

    def merge(self, other: "Names") -> list[int]:
        """Add the names of `other` in its order, and return the number that each has here."""
        return list(map(self._add_key, other._by_key, other.spellings))
