"""Raw text as sentences of tokens, each with its place in the text."""

import re
from typing import NamedTuple

LONGEST_SENTENCE = 250  # tokens: text with no full stops is cut there
HAN = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = rf"[^\W_{HAN}](?:[^\W_{HAN}]|[\u00ad\u0300-\u036f])*"
# By whether hyphens join words. Any other character, a Chinese one too, is a token by itself.
_TOKEN = {False: re.compile(rf"{_WORD}|\S"), True: re.compile(rf"{_WORD}(?:-{_WORD})*|\S")}
# A full stop after a single letter ends nothing, as in "E. coli" and "e.g.".
_BREAK = re.compile(r"(?:[!?…]|(?<!\b[^\W\d])\.)[\"')»”]?\s|[\r\n]|[。！？]")


class Token(NamedTuple):
    start: int
    end: int
    opens: bool  # whether a sentence begins here


def tokenise(text: str, hyphenated: bool = False) -> list[Token]:
    breaks = iter([*(found.end() for found in _BREAK.finditer(text)), len(text)])
    tokens: list[Token] = []
    first = next_break = 0
    for found in _TOKEN[hyphenated].finditer(text):
        if found.start() >= next_break or len(tokens) - first == LONGEST_SENTENCE:
            first = len(tokens)
        while next_break <= found.start():
            next_break = next(breaks)
        tokens.append(Token(*found.span(), opens=first == len(tokens)))
    return tokens


def sentences_in(tokens: list[Token]) -> list[slice]:
    firsts = [place for place, token in enumerate(tokens) if token.opens]
    return [*map(slice, firsts, [*firsts[1:], len(tokens)])]
