"""What a patient's turn says to the doctor's questions. In doubt, the answer is unknown."""

import re
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from askdx.language.replies import read_reply
from askdx.language.tokenizer import JOINERS, STOP, split
from askdx.language.word_lists import pattern_of
from askdx.prepare.entities import Entity

YES, NO, UNKNOWN = "yes", "no", "unknown"

_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|(?<=\d)\.(?=\d))+[.!?。！？]*")
_CLAUSE = re.compile(r"[^.,;!?。，；！？\n]+[?？]?")
_CHINESE_ENDING = re.compile(r"[么呢没不吧]\W{0,3}$")


class Message(NamedTuple):
    text: str
    entities: list[Entity]


def _asks(sentence: str) -> bool:
    sentence = sentence.strip().lower()
    return bool(
        "?" in sentence
        or "？" in sentence
        or pattern_of("forum", "opens a question").match(sentence)
        or pattern_of("forum", "marks a question").search(sentence)
        or _CHINESE_ENDING.search(sentence)
    )


def _pieces(message: Message, pattern: re.Pattern[str]) -> Iterator[tuple[str, list[Entity]]]:
    """Each sentence or clause, with the symptoms that begin in it."""
    waiting = [entity for entity in reversed(message.entities) if entity.symptom]
    for piece in pattern.finditer(message.text):
        inside, offset = [], piece.start()
        while waiting and waiting[-1].start < piece.end():
            found = waiting.pop()
            inside.append(found._replace(start=found.start - offset, end=found.end - offset))
        yield piece[0], inside


def _bare_items(sentence: str, symptoms: list[Entity]) -> tuple[list[Entity], bool]:
    """The symptoms that a question asks for with nothing added, and whether that is all it asks.

    In "Did you take anything for the fever?", neither yes nor no is about the fever.
    """
    wording = pattern_of("forum", "asking").sub(lambda word: " " * len(word[0]), sentence.lower())
    spans, _, terms = split(wording)
    covered = {place for found in symptoms for place in range(found.start, found.end)}
    qualified: set[int] = set()  # places in a list's item that has other words
    start, has_others = 0, False
    for (place, _), term in zip([*spans, (len(wording), 0)], [*terms, STOP], strict=True):
        if place in covered:
            continue
        if term in JOINERS or place == len(wording):
            qualified.update(range(start, place) if has_others else ())
            start, has_others = place, False
        elif not term.startswith("<"):
            has_others = True
    first = min(qualified, default=len(wording))
    # Words before the first symptom govern the whole list: "Anyone at home with fever or cough?"
    governed = symptoms[0].start in qualified and first < symptoms[0].start
    bare = [found for found in symptoms if found.start not in qualified and not governed]
    return bare, not qualified


def _meant(reply: str | None, sentence: str, symptoms: list[Entity]) -> dict[Any, str]:
    """A no denies every item of a list, and a yes does not say which it affirms."""
    if not symptoms or reply not in (YES, NO):
        return {}
    bare, is_all = _bare_items(sentence, symptoms)
    if reply == NO:
        return {found.symptom: NO for found in bare}
    # A yes to "No fever?" can mean either.
    is_clear = is_all and len({found.symptom for found in bare}) == 1 and bare[0].present
    return {bare[0].symptom: YES} if is_clear else {}


def stated(entities: list[Entity]) -> dict[str, str]:
    """In order of first mention. Of two answers, the later stands."""
    return {found.symptom: YES if found.present else NO for found in entities if found.symptom}


def answers(
    doctor: list[Message], patient: list[Message], affirmed: Container[str]
) -> dict[str, str]:
    """Of each symptom that the doctor mentions. `affirmed` are already known to be present."""
    mentioned = [found.symptom for _, entities in doctor for found in entities if found.symptom]
    result = dict.fromkeys(mentioned, UNKNOWN)
    if not mentioned or not patient:
        return result
    sentences = (piece for message in doctor for piece in _pieces(message, _SENTENCE))
    questions = [(text, symptoms) for text, symptoms in sentences if _asks(text)]
    replies = [read_reply(message.text) for message in patient]
    meanings = [reply.meaning for reply in replies]
    if len(questions) != len(replies):
        # Which of several questions does one reply answer? Only a lone no answers them all.
        is_one = len(questions) == 1 and not any(meanings[1:])
        is_lone_no = replies == [(NO, "")] and all(symptoms for _, symptoms in questions)
        meanings = [meanings[0] if is_one or is_lone_no else None] * len(questions)
    said: dict[Any, str] = {}
    for question, meaning in zip(questions, meanings, strict=True):
        said |= _meant(meaning, *question)
    said = {name: answer for name, answer in said.items() if name not in affirmed or answer == YES}
    for message in patient:
        for clause, symptoms in _pieces(message, _CLAUSE):
            if symptoms and not _asks(clause):
                said |= stated(symptoms).items()
    return {name: said.get(name, UNKNOWN) for name in result}
