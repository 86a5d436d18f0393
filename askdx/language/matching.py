"""Two ways to find a phrase among words: as it is written, and by its terms in any order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, pairwise, product
from typing import Any, NamedTuple

from askdx.language.tokenizer import (
    ADJECTIVES,
    CANNOT,
    DEGREE,
    EMPTY,
    FILLER,
    JOINERS,
    LINK,
    NEGATORS,
    PART,
    PLACE,
    QUALITY,
    STOP,
    UNTIL_NOW,
    Words,
    lexicon,
)

MAX_SKIPPED = 6  # degree words inside a phrase
MAX_TERMS = 6
WINDOW = 7  # terms on each side of a phrase's rarest
MAX_STRAYS = 1  # unrelated words between two terms

_NAME = ""  # the key of a phrase's name in the trie; no stem is empty
_GLUE = frozenset((DEGREE, FILLER, LINK, UNTIL_NOW))
_SKIPPED = NEGATORS | {DEGREE}
_DENYING = NEGATORS | {CANNOT}


class Match(NamedTuple):
    name: str
    places: Sequence[int]  # of the words that matched, ascending
    size: int  # how many of them carry meaning
    in_order: bool


class InOrder:
    """A trie of stems. Degree words and negators may come between: "feel a bit sick", "头不痛"."""

    def __init__(self, phrases: Iterable[tuple[list[str], str]]) -> None:
        self._root: dict[str, Any] = {}
        for stems, name in phrases:
            node = self._root
            for stem in stems:
                node = node.setdefault(stem, {})
            node.setdefault(_NAME, name)

    def matches(self, words: Words) -> Iterator[Match]:
        _, stems, terms = words
        # Most words that could begin a phrase do not, and the next word shows it.
        ahead = zip(count(), map(self._root.get, stems), [*stems[1:], _NAME], [*terms[1:], STOP])
        for start, first, stem, term in ahead:
            if not first or not (stem in first or term in _SKIPPED or _NAME in first):
                continue
            # A word may go on with one phrase and be skipped in another: 一 in 胸口一直痛.
            paths = [(first, [start])]
            while paths:
                node, places = paths.pop()
                if _NAME in node:
                    size = len([place for place in places if terms[place] not in _GLUE])
                    yield Match(node[_NAME], places, size, True)
                    if len(node) == 1:
                        continue
                limit = min(start + len(places) + MAX_SKIPPED + 1, len(stems))
                taken = set()  # only a stem's first place, so that repeats do not multiply paths
                for place in range(places[-1] + 1, limit):
                    if stems[place] in node and stems[place] not in taken:
                        taken.add(stems[place])
                        paths.append((node[stems[place]], [*places, place]))
                    if terms[place] not in _SKIPPED:
                        break


class AnyOrder:
    """Phrases about a body part or a sensation, as sets of terms: {pain, knee}."""

    def __init__(self, phrases: Iterable[tuple[list[str], str]]) -> None:
        self._kinds = lexicon().kinds
        names: dict[frozenset[str], str] = {}
        for terms, name in phrases:
            bag = frozenset(terms) - _GLUE
            if self._is_telling(bag):
                names.setdefault(bag, name)
        counts = Counter(term for bag in names for term in bag)
        self._by_rarest: dict[str, list[tuple[frozenset[str], str]]] = {}
        for bag, name in names.items():
            rarest = min(sorted(bag), key=counts.__getitem__)
            self._by_rarest.setdefault(rarest, []).append((bag, name))

    def _is_telling(self, bag: frozenset[str]) -> bool:
        """Whether the terms mean the phrase in any order. {left, arm} and {pass, out} do not."""
        kinds = [self._kinds.get(term) for term in bag]
        return (
            (PART in kinds or QUALITY in kinds)
            and kinds.count(PLACE) + 2 <= len(bag) <= MAX_TERMS
            and bag.isdisjoint(JOINERS | {STOP})
        )

    def matches(self, words: Words) -> Iterator[Match]:
        if self._by_rarest.keys().isdisjoint(words.terms):
            return
        places = [place for place, term in enumerate(words.terms) if term not in _GLUE]
        terms = [words.terms[place] for place in places]
        for anchor, rarest in enumerate(terms):
            if rarest not in self._by_rarest:
                continue
            window = range(max(anchor - WINDOW, 0), min(anchor + WINDOW + 1, len(terms)))
            near = set(terms[window.start : window.stop])
            for bag, name in self._by_rarest[rarest]:
                if bag <= near:
                    others = (_nearest(term, terms, anchor, window) for term in bag - {rarest})
                    for chosen in map(sorted, product([anchor], *others)):
                        if all(self._related(terms, *pair) for pair in pairwise(chosen)):
                            yield Match(name, [places[n] for n in chosen], len(bag), False)

    def _related(self, terms: list[str], first: int, last: int) -> bool:
        """Whether the words between two terms leave them speaking of the same thing."""
        if terms[last] in _DENYING:
            # It speaks of what follows it, so that must be of the phrase too.
            return last == first + 1 and self._kinds.get(terms[first]) == PART
        run = [terms[first]]
        for term, following in pairwise(terms[first + 1 : last + 1]):
            qualifies_next = self._kinds.get(term) in ADJECTIVES and following not in JOINERS
            if not qualifies_next and not {term, run[-1]} <= JOINERS:
                run.append(term)
        run.append(terms[last])
        kinds = [QUALITY if kind in ADJECTIVES else kind for kind in map(self._kinds.get, run)]
        if self._kinds.get(run[0]) == self._kinds.get(run[-1]) and not JOINERS.isdisjoint(run):
            return False  # two items of a list: "cough, bloody nose"
        strays = 0
        for n, term in enumerate(run[1:-1], start=1):
            if term in JOINERS:  # only between like words: "knee and ankle", "red, itchy"
                if kinds[n - 1] != kinds[n + 1] or kinds[n - 1] not in (PART, QUALITY):
                    return False
            elif run[n - 1] in JOINERS or run[n + 1] in JOINERS or term in NEGATORS:
                continue
            elif term in (STOP, CANNOT) or kinds[n] == PART or run[0] in _DENYING:
                return False
            else:
                strays += kinds[n] != QUALITY
        return strays <= MAX_STRAYS


def _nearest(term: str, terms: list[str], anchor: int, window: range) -> list[int]:
    """The term's nearest place on each side of the anchor."""
    found = [n for n in window if terms[n] == term]
    return [n for n in found if n < anchor][-1:] + [n for n in found if n > anchor][:1]


def choose(matches: Iterable[Match], words: Words) -> list[Match]:
    """Longest first. A match needs a word of its own, and two in-order ones share none."""
    chosen: list[Match] = []
    owners: dict[int, Match] = {}
    for match in sorted(matches, key=_rank):
        rivals = [owners[place] for place in match.places if place in owners]
        if rivals and (
            all(place in owners or words.terms[place] in EMPTY for place in match.places)
            or any(r.name == match.name or (r.in_order and match.in_order) for r in rivals)
        ):
            continue
        chosen.append(match)
        owners.update(dict.fromkeys(match.places, match))
    return sorted(chosen, key=lambda match: (match.places[0], match.places[-1]))


def _rank(match: Match) -> tuple[int, bool, int, int]:
    first, last = match.places[0], match.places[-1]
    spread = -len(match.places) if match.in_order else last - first
    return -match.size, not match.in_order, spread, first
