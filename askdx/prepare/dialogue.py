"""What the cells of a raw row say: who wrote which words, and its disease label."""

import html
import re
from collections.abc import Iterator
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

from askdx.data.formats.json_records import decode
from askdx.data.formats.text import composed
from askdx.data.names import key_of
from askdx.language.word_lists import sections

MAX_ROW_LENGTH = 100_000

_SPEAKER_KEYS = "speaker", "role", "from"
_TEXT_KEYS = "text", "utterance", "content", "sentence", "value"

_ENTITY = re.compile(r"&#?\w{1,10};")
_BREAK_TAG = re.compile(r"</?(br|p|div|li|ul|ol)\b[^<>]{0,200}>", re.IGNORECASE)
_STYLE_TAG = re.compile(r"</?(a|b|i|u|em|strong|span|font|img)( [^<>=]{1,20}=[^<>]{0,500})?>", re.I)
_SPEAKER = re.compile(r"\s*(\w{1,12})\.?\s?[:：]")


class Reason(StrEnum):
    """Why a row is dropped. The first that applies is given."""

    NOT_TEXT = "a cell is not text"
    TOO_LONG = f"over {MAX_ROW_LENGTH:,} characters"
    NO_SPEAKER = "a turn is neither the patient's nor the doctor's"
    NO_QUESTION = "the patient says nothing"
    NO_ANSWER = "the doctor says nothing"
    NO_LABEL = "the disease label is empty"
    SEVERAL_LABELS = "several disease labels"
    BAD_LABEL = "the disease label is not a name"
    IGNORED_LABEL = "the disease label is in --ignore"
    NONE_GIVEN = "no symptom in the patient's words"
    NONE_ASKED = "no symptom in the doctor's words"
    TOO_FEW = "under --min-symptoms on both sides"
    TOO_MANY = "more symptoms than a case can hold"
    NO_DISEASE = "the answer names no disease"
    CONTRADICTED = "the text names other diseases, and not the label"
    DUPLICATE = "repeats an earlier row"


class Dropped(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Exchange(NamedTuple):
    """The doctor's messages, and the patient's that follow them."""

    doctor: list[str]
    patient: list[str]


class Talk(NamedTuple):
    opening: str
    exchanges: list[Exchange]

    def all_words(self) -> str:
        later = (message for doctor, patient in self.exchanges for message in doctor + patient)
        return "\n".join([self.opening, *later])


def _text(cell: Any) -> str:
    """Without the HTML that forum dumps keep. A list is of paragraphs, or of several answers."""
    parts = [part for part in (cell if isinstance(cell, list) else [cell]) if part is not None]
    if not all(isinstance(part, str | int | float) for part in parts):
        raise Dropped(Reason.NOT_TEXT)
    text = "\n".join(map(str, parts))
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "<" in text:
        text = _STYLE_TAG.sub("", _BREAK_TAG.sub("\n", text))
    return composed(text).strip()


@cache
def _speakers() -> dict[str, str]:
    return {name: side for side in ("patient", "doctor") for name in sections("forum")[side]}


def _lines(text: str) -> Iterator[tuple[str | None, str]]:
    """Each line's speaker, if it names one, and its words."""
    for line in text.splitlines():
        named = _SPEAKER.match(line)
        side = _speakers().get(key_of(named[1])) if named else None
        yield side, line[named.end() :] if named and side else line


def _turns(dialogue: Any) -> Iterator[tuple[str, str]]:
    if isinstance(dialogue, str) and dialogue.lstrip().startswith("["):  # a list in a table's cell
        try:
            dialogue = decode(dialogue)
        except (ValueError, RecursionError):
            raise Dropped(Reason.NO_SPEAKER) from None
    for turn in dialogue if isinstance(dialogue, list) else [dialogue]:
        side = None
        if isinstance(turn, dict | tuple):
            parts = {key_of(key): value for key, value in dict(turn).items()}
            speaker = next((parts[key] for key in _SPEAKER_KEYS if key in parts), "")
            side = _speakers().get(key_of(str(speaker)))
            turn = next((parts[key] for key in _TEXT_KEYS if key in parts), turn)
        for named, line in _lines(_text(turn)):
            if not (side := named or side):
                raise Dropped(Reason.NO_SPEAKER)
            if line.strip():
                yield side, line.strip()


def _dialogue(cell: Any) -> Talk:
    opening: list[str] = []
    exchanges: list[Exchange] = []
    for side, words in _turns(cell):
        if side == "patient":
            (exchanges[-1].patient if exchanges else opening).append(words)
        elif exchanges and not exchanges[-1].patient:
            exchanges[-1].doctor.append(words)
        else:
            exchanges.append(Exchange([words], []))
    return Talk("\n".join(opening), exchanges)


def talk_in(row: dict[str, Any]) -> Talk:
    """A pair is a dialogue in which the patient never replies."""
    if row.get("dialogue"):
        opening, exchanges = _dialogue(row["dialogue"])
    else:
        opening, answer = "", _text(row.get("answer"))
        exchanges = [Exchange([answer], [])] if answer else []
    for field in "question", "title":  # either may repeat what follows it
        if (words := _text(row.get(field))) not in opening:
            opening = f"{words}\n{opening}" if opening not in words else words
    return Talk(opening, exchanges)


def label_in(cell: Any) -> Any:
    """A list must hold just one."""
    labels = cell if isinstance(cell, list) else [cell]
    labels = [label for label in labels if label is not None and str(label).strip()]
    if len(labels) != 1:
        raise Dropped(Reason.SEVERAL_LABELS if labels else Reason.NO_LABEL)
    return labels[0]
