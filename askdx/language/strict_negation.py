"""Negation for emergency signs, where a wrong denial costs far more than a needless warning."""

from functools import cache

from askdx.language.matching import Match
from askdx.language.negation import Negation, listed
from askdx.language.tokenizer import CANNOT, COMMA, DENIES, GONE, JOINERS, NO, OR, UNTIL_NOW, split
from askdx.language.word_lists import sections


@cache
def _plain_stems() -> frozenset[str]:
    return frozenset(split(" / ".join(sections("cues")["plain"])).stems)


class WaryNegation(Negation):
    """Keeps a denial only if it is a plain negator next to the sign, or a plain list after one."""

    def _stands(self, cue: int, match: Match) -> bool:
        first, last = match.places[0], match.places[-1]
        if self._terms[cue] == GONE or self._is_hedged(cue, match):  # what has passed still counts
            return False
        if cue > last:
            return self._terms[cue] in (NO, DENIES)
        return cue > first or self._leads_plainly(cue, match)

    def _is_hedged(self, cue: int, match: Match) -> bool:
        """As "not this short of breath" and "no chest pain unless I walk" are."""
        start, end = min(cue, match.places[0]), self._item_end(max(cue, match.places[-1]))
        around = self._wording(start, end, without=match)
        earlier = self._wording(self._item_start(start), start)
        return (
            UNTIL_NOW in self._terms[start:end]
            or CANNOT in self._terms[self._item_start(cue) : cue]  # "can't say I'm not suicidal"
            or listed("comparing", around)
            or listed("hedging", around)
            or (not earlier.isascii() and listed("comparing", earlier))  # "так не болело"
        )

    def _leads_plainly(self, cue: int, match: Match) -> bool:
        first, last, word = match.places[0], match.places[-1], self._word(cue)
        start = max(self._item_start(first), cue + 1)
        is_run_on = word in ("无", "否认") and first - 1 in self._ending  # 无胸痛胸闷
        if not is_run_on and not _plain_stems().issuperset(self._stems[start:first]):
            return False
        if word == "no" and listed("verbs", self._wording(start, self._item_end(last) - 1)):
            return False  # an answer with no comma: "no chest hurts"
        if word in ("нет", "нету") and not self._governs(cue, match):
            return False
        if JOINERS.isdisjoint(self._terms[cue:first]) or self._terms[cue] == DENIES:
            return True
        if not word.isascii():
            return self._term(start - 1) != COMMA or self._word(first) != "боли"  # also a plural
        if COMMA in self._terms[cue:first] and not listed("listing", self._wording(cue, cue + 2)):
            return False  # "I didn't sleep, chest pain or pressure"
        joiner = self._term(start - 1)
        return joiner == OR or (joiner == COMMA and self._item_end(last) == last + 1)

    def _governs(self, cue: int, match: Match) -> bool:
        """Whether "нет" speaks of the match, and not of the word before it: "кашля нет одышка"."""
        before = self._next(cue, -1)
        is_free = before < self._item_start(cue) or self._word(before - 1) == "у"
        return is_free and (self._genitive(match) or self._word(match.places[0]) == "боли")
