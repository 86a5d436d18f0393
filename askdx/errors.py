"""The error that users can mend, and how their text appears in messages."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Its message names the place and the cause. Commands print it without a traceback."""


@contextmanager
def locate_errors(location: str) -> Iterator[None]:
    """Prefix `location`, such as "cases.csv, line 3", to an InputError raised inside the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def plain(text: str) -> str:
    """Without the control characters that could steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def quoted(value: object) -> str:
    """A user's value, short and with no control characters."""
    if isinstance(value, list | tuple | dict):
        return "a list" if isinstance(value, list) else "a map"
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def map_items(name: str, function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Apply `function` to each item of the argument `name`, adding the index to an InputError.

    A string or a mapping is one item.
    """
    results = []
    for index, item in enumerate([items] if isinstance(items, str | Mapping) else items):
        try:
            results.append(function(item))
        except InputError as error:
            raise InputError(f"{name}[{index}]: {error}") from error
    return results
