"""How a symptom's name is put to a patient."""

import re
from functools import cache

from askdx.data.names import key_of
from askdx.data.tokenizer import HAN
from askdx.language.tokenizer import CYRILLIC
from askdx.language.word_lists import sections


@cache
def _plain_names() -> dict[str, str]:
    return {key_of(name): plain for plain, names in sections("names").items() for name in names}


def readable(symptom: str) -> str:
    """The name as it reads inside a sentence."""
    name = " ".join(symptom.replace("_", " ").split()) or symptom
    if plain := _plain_names().get(key_of(name)):
        return plain
    # Capitals inside a word, or a capital alone, belong to the name: "HIV", "vitamin D".
    return re.sub(r"\b[^\W\d]{2,}\b", lambda w: w[0].lower() if w[0].istitle() else w[0], name)


def question(symptom: str) -> str:
    name = readable(symptom)
    if name.endswith(("?", "？")):
        return symptom
    if re.search(f"[{HAN}]", name):
        return f"有{name.removeprefix('有')}吗？"
    if re.search(f"[{CYRILLIC}]", name):
        return f"Есть ли {name}?"
    return f"Any {name}?"
