"""Decides which matches a text denies. In doubt, a symptom that is mentioned is present."""

import re
from collections.abc import Callable, Iterator
from itertools import takewhile

from askdx.data.tokenizer import HAN
from askdx.language.matching import Match
from askdx.language.tokenizer import (
    ADJECTIVES,
    AND,
    CANNOT,
    COMMA,
    DENIES,
    EMPTY,
    GONE,
    JOINERS,
    LINK,
    NEGATORS,
    NO,
    NOT,
    OR,
    STOP,
    UNTIL_NOW,
    WITHOUT,
    Words,
    lexicon,
)
from askdx.language.word_lists import pattern_of

REACH = 60  # words that one negator can cover
MAX_ITEM = 20  # words to search for the edge of a list's item
MAX_UNKNOWN = 4  # words in an item of a list that the dictionary lacks

_FREE = "free"
_CUES = NEGATORS | {GONE}
_CLAUSE_ENDS = frozenset((STOP, COMMA, AND))
_ITEM_ENDS = JOINERS | {STOP}
_HAN = re.compile(f"[{HAN}]")


def may_deny(words: Words) -> bool:
    return not _CUES.isdisjoint(words.terms) or _FREE in words.terms


def listed(section: str, wording: str) -> bool:
    """Whether the wording has a word of that section of cues.txt."""
    if section == "comparing":
        wording = pattern_of("cues", "not comparing").sub("", wording)
    return bool(pattern_of("cues", section).search(wording))


class Negation:
    """`genitive` tells whether a match is in the case that Russian gives to what is denied."""

    def __init__(
        self, text: str, words: Words, matches: list[Match], genitive: Callable[[Match], bool]
    ) -> None:
        self._text = text
        self._spans, self._stems, self._terms = words
        self._matches, self._genitive = matches, genitive
        self._starting: dict[int, list[Match]] = {}
        self._ending: dict[int, list[Match]] = {}
        for match in matches:
            self._starting.setdefault(match.places[0], []).append(match)
            self._ending.setdefault(match.places[-1], []).append(match)

    def denied(self) -> list[Match]:
        # A negator that is part of a phrase, as in "no appetite", denies nothing.
        taken = {place for match in self._matches for place in match.places}
        cues = {n for n, term in enumerate(self._terms) if term in _CUES and n not in taken}
        cues = {cue for cue in cues if not self._is_second_negative(cue)}
        pairs = [(cue, match) for match in self._matches for cue in self._splitting(match, cues)]
        for cue in cues:
            pairs += ((cue, match) for match in self._before(cue) or self._after(cue))
        denied = {id(match) for cue, match in pairs if self._stands(cue, match)}
        # "Fever-free" is a denial, which "not fever-free" undoes.
        return [m for m in self._matches if (id(m) in denied) != self._is_free(m.places[-1] + 1)]

    def _stands(self, cue: int, match: Match) -> bool:
        """Not in "never had a headache like this" or "never been so tired"."""
        if self._term(self._next(match.places[-1])) == UNTIL_NOW:
            return False
        start = self._item_start(min(cue, match.places[0]))
        if not listed("never", self._wording(start, cue + 2)):
            return True
        end = self._item_end(max(cue, match.places[-1]))
        start = cue if self._word(cue).isascii() else start  # "so I never" compares nothing
        return not listed("comparing", self._wording(start, end - 1, without=match))

    def _is_free(self, place: int) -> bool:
        return self._term(place) == _FREE

    def _word(self, place: int) -> str:
        return self._wording(place, place) if 0 <= place < len(self._spans) else ""

    def _wording(self, first: int, last: int, without: Match | None = None) -> str:
        """The text from one place to another, as it is spelled but in lower case."""
        last = min(last, len(self._spans) - 1)
        if first > last:
            return ""
        start, pieces = self._spans[first][0], []
        for place in without.places if without else ():
            pieces.append(self._text[start : self._spans[place][0]])
            start = self._spans[place][1]
        pieces.append(self._text[start : self._spans[last][1]])
        return " ".join(pieces).lower().replace("’", "'")

    def _item_start(self, place: int) -> int:
        limit = place - MAX_ITEM
        while place > limit and self._term(place - 1) not in _ITEM_ENDS:
            place -= 1
        return place

    def _item_end(self, place: int) -> int:
        """The place of the next joiner or stop."""
        places = range(place + 1, place + MAX_ITEM)
        return next((n for n in places if self._term(n) in _ITEM_ENDS), places.stop)

    def _term(self, place: int) -> str:
        return self._terms[place] if 0 <= place < len(self._terms) else STOP

    def _next(self, place: int, step: int = 1) -> int:
        """The nearest place in that direction with a word that means something."""
        edges = self._starting if step > 0 else self._ending
        place += step
        while self._term(place) in EMPTY and place not in edges:
            place += step
        return place

    def _is_second_negative(self, cue: int) -> bool:
        """As in "I can't eat without vomiting"."""
        if self._terms[cue] != WITHOUT:
            return False
        before = reversed(self._terms[max(cue - REACH, 0) : cue])
        clause = takewhile(lambda term: term not in _CLAUSE_ENDS, before)
        return any(term in NEGATORS or term == CANNOT for term in clause)

    def _splitting(self, match: Match, cues: set[int]) -> list[int]:
        """The cue in "my throat is not sore", but not that in "my knee does not stop hurting"."""
        inside = cues.intersection(range(match.places[0], match.places[-1]))
        return [cue for cue in inside if self._terms[cue] != GONE and self._leads_to(cue, match)]

    def _leads_to(self, cue: int, match: Match) -> bool:
        place = next(place for place in match.places if place > cue)
        return match.in_order or self._next(cue) == place or self._terms[place - 1] == OR

    def _runs_on(self, place: int) -> bool:
        """Whether the next match follows with no space, as in a Chinese list: 无发热咳嗽."""
        return place + 1 in self._starting and self._spans[place][1] == self._spans[place + 1][0]

    def _before(self, cue: int) -> list[Match]:
        """What a cue that ends its clause denies: "the fever has gone", "кашля и рвоты нет"."""
        place, is_last = self._next(cue, -1), self._term(self._next(cue)) in _CLAUSE_ENDS
        if self._word(place) in ("?", "？") and self._terms[cue] == NO:  # "fever? no cough? yes"
            place = self._next(place, -1)
            is_last = is_last or self._word(self._item_end(cue)) in ("?", "？")
        found = list(self._ending.get(place, ()))
        if not found or not (is_last or self._genitive(found[0])):
            return []
        while self._term(joiner := found[-1].places[0] - 1) in JOINERS:
            earlier = self._ending.get(joiner - 1)
            if not earlier or not (self._terms[joiner] == OR or self._genitive(earlier[0])):
                break
            found += earlier
        return found

    def _is_answer(self, cue: int) -> bool:
        """As in "no my chest hurts", where a comma is missing."""
        return self._word(cue) == "nope" or (
            self._word(cue) in ("no", "нет") and listed("after an answer", self._word(cue + 1))
        )

    def _ends_list(self, joiner: int, role: str) -> bool:
        """Whether a statement of its own follows the joiner: "no fever and headache is bad"."""
        if self._terms[joiner] == OR:
            return False
        item = self._wording(joiner + 1, self._item_end(joiner) - 1)
        # Chinese has another comma for lists.
        is_clause = (_HAN.match(item) and role != DENIES) or listed("verbs", item)
        return bool(role == NOT or is_clause or re.search(r"\d", item))

    def _after(self, cue: int) -> Iterator[Match]:
        """What a cue denies in the list that follows it."""
        role, kinds = self._terms[cue], lexicon().kinds
        if role == GONE or self._term(self._next(cue)) in JOINERS or self._is_answer(cue):
            return
        doubtful: list[Match] = []  # after a comma: denied only if an "or" closes the list
        joiner, item_start, unknown = OR, cue + 1, 0
        place = cue + 1
        while place < cue + REACH and unknown <= MAX_UNKNOWN:
            term = self._term(place)
            if term in _CUES and item_start > cue + 1:
                return  # even as the start of a phrase: "no fever and no appetite"
            if (found := self._starting.get(place)) and not unknown:
                if joiner == OR or role == DENIES or self._genitive(found[0]):
                    yield from doubtful + found
                    doubtful = []
                elif joiner == COMMA:
                    doubtful += found
                elif place == item_start and item_start - 2 in self._ending and not doubtful:
                    yield from found  # "no fever and cough", but not "no fever and a cough"
                place = min(match.places[-1] for match in found)
                unknown = role == NOT or not self._runs_on(place)
            elif term in (STOP, LINK, UNTIL_NOW) or term in _CUES:
                return
            elif term in JOINERS:
                if self._ends_list(place, role):
                    return
                if self._word(place) == "/":  # closes no list: "no fever, chest pain/pressure"
                    term = joiner
                elif term == OR and self._term(place - 1) != OR:
                    yield from doubtful
                    doubtful = []
                joiner, item_start, unknown = term, place + 1, 0
            elif term not in EMPTY and kinds.get(term) not in ADJECTIVES:
                unknown += 1
            place += 1
