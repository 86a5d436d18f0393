"""Labels for unlabelled posts: the diagnoses that they name, and do not deny."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from askdx.language.parser import Parser

NAME = "\0"
SENTENCE_END = re.compile(r"(?<=[.!?。！？\n])")
MOST_MENTIONS = 3  # a post that names more is a list, and about none of them


class Mention(NamedTuple):
    diagnosis: int
    post: str
    rest: str  # without the sentences that name a diagnosis or, if those are all, without the names


def mentions(posts: Iterable[str], names: list[str]) -> Iterator[Mention]:
    places = {name: place for place, name in enumerate(names)}
    parser = Parser({name: [] for name in names})
    for post in posts if names else ():
        findings = parser.find(post)
        if len(found := {places[f.name] for f in findings if f.present}) > MOST_MENTIONS:
            continue
        blanked = list(post)
        for finding in findings:
            blanked[finding.start : finding.end] = NAME * (finding.end - finding.start)
        sentences = SENTENCE_END.split("".join(blanked))
        rest = "".join(s for s in sentences if NAME not in s).strip() or "".join(sentences)
        yield from (Mention(n, post, rest.replace(NAME, "")) for n in sorted(found))
