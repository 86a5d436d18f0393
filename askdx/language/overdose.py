"""Overdoses and swallowed poisons. An amount can be put in too many ways for a list of phrases."""

import re
from functools import cache

from askdx.data.names import key_of
from askdx.language.word_lists import sections

# `<name>` is any item of that section of doses.txt. `~` is a few words of the same statement.
# Every gap is bounded, which keeps the search linear.
_SPACED = (
    r"<took> ~<too many>(?! <units>\b) ~<medicine>",
    r"<took> <medicine> (?:\d\d|целую|всю) (?:штук|таблеток|упаковку|пачку)",
    r"<took> (?:\w{1,30} ){1,5}and \d\d <medicine>",
    r"<ate> ~<medicine>",
    r"<child> (?:\w+ )?<took> ~<someone else's> ~<medicine>",
    r"<took> ~<poison>",
)
_CHINESE = (
    r"(?<![没未不])<服>~(?:<过量>~<药>|(?:<过量>|<大量>)~<险药>|<别人的>~<药>|<毒物>)",
    r"(?:<药>|<险药>)~<服>[了下掉]{1,2}一?<过量>",
    r"<过量>~(?:<药>|<险药>)[全都给]{1,2}<服>",
    r"(?:一次性?|一口气|一下子?)<服>~<大量>~<药>",
)
_WORDS = r"(?:(?!<breaks>\b)[\w'-]{1,30} ){0,4}"
_CHARACTERS = r"[^\W没不后]{0,5}"
_UNDENIED = r"\b(?<!not )(?<!n't )(?<!never )(?<!не )"
_ANY_SPACED = rf"{_UNDENIED}(?:{'|'.join(_SPACED)})\b".replace("~", _WORDS)
_ANY_CHINESE = "|".join(_CHINESE).replace("~", _CHARACTERS)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    lists = sections("doses")
    return re.compile(re.sub(r"<([\w' ]+)>", lambda m: f"(?:{'|'.join(lists[m[1]])})", pattern))


def overdose_sign(text: str) -> str | None:
    """The sign's name, in the language of the words that show it."""
    text = key_of(text.replace("\n", ". ")).replace("ё", "е").replace("’", "'")
    # The verbs are looked for first, since the whole patterns are slow to compile.
    if _compiled("<took>|<ate>").search(text) and (found := _compiled(_ANY_SPACED).search(text)):
        return "poisoning or overdose" if found[0].isascii() else "отравление или передозировка"
    if _compiled("<服>").search(text) and _compiled(_ANY_CHINESE).search(text):
        return "中毒或服药过量"
    return None
