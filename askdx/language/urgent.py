"""Emergency signs, which are looked for whatever a model knows."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import product

from askdx.language.dictionary import Dictionary, built_in
from askdx.language.overdose import overdose_sign
from askdx.language.parser import Parser
from askdx.language.questions import readable
from askdx.language.strict_negation import WaryNegation
from askdx.language.word_lists import sections

# Sections of urgent.txt that are a sign only together.
PAIRS = {
    "fever with a stiff neck": ("fever", "stiff neck"),
    "发热伴颈项强直": ("发热", "颈项强直"),
    "температура и ригидность шеи": ("температура", "ригидность шеи"),
}
NOT_SIGNS = frozenset(("harmless", *(half for pair in PAIRS.values() for half in pair)))


def phrases_of(item: str) -> list[str]:
    """What an item of urgent.txt stands for."""
    if item.startswith("+"):
        return built_in()[item[1:]].phrases
    choices = (piece.split("|") for piece in re.split("[{}]", item))
    return ["".join(pieces) for pieces in product(*choices)]


@cache
def _parser() -> Parser:
    signs: Dictionary = {
        sign: [phrase for item in items for phrase in phrases_of(item)]
        for sign, items in sections("urgent").items()
    }
    return Parser(signs, WaryNegation)


def urgent_signs(text: str, confirmed: Iterable[str] = ()) -> list[str]:
    """The signs that the text affirms or that are among the confirmed symptoms, each once."""
    findings = _parser().find("\n".join([text, *map(readable, confirmed)]))
    found = dict.fromkeys(finding.name for finding in findings if finding.present)
    paired = (sign for sign, pair in PAIRS.items() if all(half in found for half in pair))
    signs = [*found, *paired, overdose_sign(text)]
    return [sign for sign in dict.fromkeys(signs) if sign and sign not in NOT_SIGNS]
