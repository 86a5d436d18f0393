"""Terms as spans of tokens, and as tags."""

from collections.abc import Iterable
from typing import NamedTuple

OUTSIDE = "O"
# The marks of IOB1, IOB2 and IO, then those that IOBES, BILOU and BMES add.
MARKS, OPENING, CLOSING = set("BIESLUM"), set("BSU"), set("ESLU")


class Span(NamedTuple):
    start: int
    end: int  # exclusive
    type: str


def spans_of(tags: Iterable[str]) -> list[Span]:
    """In any scheme. As in CoNLL's script, an I- that continues nothing begins a term."""
    spans: list[Span] = []
    open_type = None
    for place, tag in enumerate(tags):
        mark, kind = tag[0], tag[2:]
        if kind == open_type and mark not in OPENING:
            spans[-1] = spans[-1]._replace(end=place + 1)
        elif tag != OUTSIDE:
            spans.append(Span(place, place + 1, kind))
        open_type = None if tag == OUTSIDE or mark in CLOSING else kind
    return spans


def tags_of(spans: Iterable[Span], length: int) -> list[str]:
    """In IOB2."""
    tags = [OUTSIDE] * length
    for start, end, kind in spans:
        tags[start:end] = [f"B-{kind}", *[f"I-{kind}"] * (end - start - 1)]
    return tags


def tag_set(types: list[str]) -> list[str]:
    return [OUTSIDE, *(f"{mark}-{kind}" for kind in types for mark in "BI")]
