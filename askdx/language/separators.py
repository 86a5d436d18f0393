"""Notices a dictionary that parts its phrases with something other than a tab and slashes."""

import re

from askdx.data.tokenizer import HAN
from askdx.errors import InputError, quoted

# Names hardly ever have these.
_SURE = re.compile(
    rf"[;；|=]|\s\s|(?<!\d),(?!\s)|[{HAN}]\s[{HAN}]|[\s,，](?!and/or)[^\s,，/／]*[^\s\d][/／]"
)
# Some real names have these ("Diabetes, type 2", 胸、腰椎骨折), but not most of a list.
_LIKELY = re.compile(r"[,，、:：/／]|\s[-–—]\s")
_IN_A_SYNONYM = re.compile(r"[;；|、]|(?<!\d)[,，]|[,，](?!\d)")


def check_lone_names(names: dict[int, str]) -> None:
    """Takes the lines that have no tab, by their numbers."""
    short = {number: name[:400] for number, name in names.items()}  # the search is quadratic
    likely = [number for number, name in short.items() if _LIKELY.search(name)]
    suspects = [number for number, name in short.items() if _SURE.search(name)]
    if suspects := suspects + likely * (2 * len(likely) > len(names)):
        raise InputError(
            f"line {min(suspects)}: {quoted(names[min(suspects)])} looks like a name with synonyms."
            " Put a tab after the name and / between synonyms. If it is all one name, end the line"
            " with a tab"
        )


def check_synonym(phrase: str) -> None:
    if mark := _IN_A_SYNONYM.search(phrase):
        raise InputError(
            f"the synonym {quoted(phrase)} has {mark[0]!r} in it. Put / between synonyms, or leave"
            " the mark out if this is one synonym"
        )
