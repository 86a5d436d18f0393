"""Finds a dictionary's names in free text, and whether each is affirmed or denied (§V.A)."""

import re
from itertools import chain
from typing import NamedTuple

from askdx.data.names import key_of
from askdx.data.tokenizer import HAN
from askdx.language.dictionary import Dictionary
from askdx.language.matching import AnyOrder, InOrder, Match, choose
from askdx.language.negation import Negation, may_deny
from askdx.language.tokenizer import CYRILLIC, split

_GENITIVE_ENDING = re.compile(r"(?<![сая])я$|(?<!л)[аи]$|(ы|ов|ей|ой|го|ых|боли|судорог)$")
_OTHER_SCRIPT = re.compile(f"[{CYRILLIC}{HAN}]")


class Finding(NamedTuple):
    name: str
    present: bool
    start: int
    end: int


class Parser:
    def __init__(self, dictionary: Dictionary, negation: type[Negation] = Negation) -> None:
        self._negation = negation
        self._exact_names = frozenset(dictionary)
        self._names: dict[str, str] = {}  # by each phrase's key. The first to claim one keeps it.
        synonyms = ((phrase, name) for name, phrases in dictionary.items() for phrase in phrases)
        for phrase, name in chain(zip(dictionary, dictionary, strict=True), synonyms):
            self._names.setdefault(key_of(phrase), name)
        # Phrases are listed in the nominative, which "боли" shares with the genitive.
        self._nominatives = {key.partition(" ")[0] for key in self._names} - {"боли"}
        self._matchers: dict[bool, tuple[InOrder, AnyOrder]] = {}

    def _matchers_for(self, text: str) -> tuple[InOrder, AnyOrder]:
        """Built when first wanted. An ASCII text does not wait for other scripts' phrases."""
        if (plain := text.isascii()) not in self._matchers:
            named = self._names.items()
            phrases = [
                (split(k), name) for k, name in named if not (plain and _OTHER_SCRIPT.search(k))
            ]
            self._matchers[plain] = (
                InOrder((words.stems, name) for words, name in phrases),
                AnyOrder((words.terms, name) for words, name in phrases),
            )
        return self._matchers[plain]

    def name_of(self, phrase: str) -> str | None:
        """The name that a whole phrase stands for."""
        return phrase if phrase in self._exact_names else self._names.get(key_of(phrase))

    def find(self, text: str) -> list[Finding]:
        """Every mention, in the text's order."""
        words = split(text)

        def span(match: Match) -> tuple[int, int]:
            return words.spans[match.places[0]][0], words.spans[match.places[-1]][1]

        def as_listed(match: Match) -> str | None:
            return self.name_of(text[slice(*span(match))])

        def genitive(match: Match) -> bool:
            word = text[slice(*words.spans[match.places[0]])].lower()
            is_nominative = word in self._nominatives or as_listed(match)
            return not is_nominative and bool(_GENITIVE_ENDING.search(word))

        in_order, any_order = self._matchers_for(text)
        matches = choose(chain(in_order.matches(words), any_order.matches(words)), words)
        denied = set()
        if matches and may_deny(words):
            denied = set(map(id, self._negation(text, words, matches, genitive).denied()))
        # Two names can share their stems ("Dizzy", "Dizziness"), so the spelling has the last word.
        return [Finding(as_listed(m) or m.name, id(m) not in denied, *span(m)) for m in matches]
