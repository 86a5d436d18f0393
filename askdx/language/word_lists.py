"""Reads the word lists that ship in this package."""

import re
from functools import cache
from pathlib import Path

from askdx.data.tokenizer import HAN


@cache
def sections(file: str) -> dict[str, list[str]]:
    """Each `[heading]` of a file, with the items that follow it between slashes or line ends."""
    found: dict[str, list[str]] = {}
    items: list[str] = []
    path = Path(__file__).parent / "resources" / f"{file}.txt"
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            heading, _, line = line[1:].partition("]")
            items = found.setdefault(heading, [])
        if not line.startswith("#"):
            items.extend(filter(None, map(str.strip, line.split("/"))))
    return found


@cache
def pattern_of(file: str, section: str) -> re.Pattern[str]:
    """Matches any item of a section, the longest first. Only Chinese matches inside a word."""
    items = sorted(sections(file)[section], key=len, reverse=True)
    chinese = [item for item in items if re.match(f"[{HAN}]", item)]
    others = "|".join(item for item in items if item not in chinese)
    return re.compile("|".join(chinese + [rf"\b(?:{others})\b"] * bool(others)))
