"""Fills the generated blocks of a page. Each runs from one of these marks to `<!-- end -->`:

<!-- code FILE FUNCTION -->                the outermost function of that name, from its first line
<!-- code FILE FUNCTION from WORDS -->     from its first statement that holds these words
<!-- code FILE FUNCTION around WORDS -->   from the loop or inner function around that statement
<!-- numbers NAME ARGUMENT... -->          what that function of `NUMBERS` returns

A quote stops where the page's next quote of the same function begins. So a new line of code
always appears somewhere, and only the loss of an anchor's words needs a change by hand.
"""

import re
from collections.abc import Callable
from pathlib import Path

from docs.refresh import DERIVATIONS, ROOT, measurements, walkthrough
from docs.refresh.quotes import quote

BLOCK = re.compile(r"^(<!-- (code|numbers) ([^\n]+) -->)\n.*?^<!-- end -->$", re.M | re.S)
NUMBERS: dict[str, Callable[..., str]] = {**walkthrough.BLOCKS, **measurements.BLOCKS}


def pages() -> list[Path]:
    return [*sorted(DERIVATIONS.glob("*.md")), ROOT / "docs" / "errata.md"]


def _place(request: str) -> tuple[str, str, str]:
    file, definition, *anchor = request.split()
    return file, definition, " ".join(anchor)


def quoted_places(text: str) -> list[tuple[str, str, str]]:
    """The file, definition and anchor of each quote."""
    return [_place(request) for _, kind, request in BLOCK.findall(text) if kind == "code"]


def refreshed(text: str, root: Path = ROOT) -> str:
    places = quoted_places(text)

    def filled(block: re.Match[str]) -> str:
        mark, kind, request = block.groups()
        if kind == "code":
            file, definition, anchor = _place(request)
            anchors = [place[2] for place in places if place[:2] == (file, definition)]
            content = f"```python\n{quote(root / file, definition, anchor, anchors)}\n```"
        else:
            name, *arguments = request.split()
            content = NUMBERS[name](*arguments)
        return f"{mark}\n\n{content}\n\n<!-- end -->"

    return BLOCK.sub(filled, text)
