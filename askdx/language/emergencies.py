"""Recognizes the diseases that need emergency care, by name or by ICD-10 code."""

import re
from functools import cache, lru_cache

from askdx.data.icd_codes import code_of
from askdx.data.names import key_of
from askdx.data.tokenizer import HAN
from askdx.language.urgent import phrases_of
from askdx.language.word_lists import sections

QUALIFIER_SECTIONS = "not acute", "acute"
# What follows these words is absent, as in "gallstones without acute cholecystitis".
ABSENT_COMPLICATION = re.compile(r" (?:without|без) .*|不伴.*")
# Joins conditions that are judged separately, as in "chronic kidney disease with sepsis".
CONJUNCTION = re.compile("(?<= )(?:with|and|с|и)(?= )|伴|合并|并发")
PLURAL_SUFFIX = re.compile("(?<=[a-z]{3})s(?= )")


def _normalize(text: str) -> str:
    """Return lower-case singular words with a space around each. A Chinese run is one word."""
    spaced = re.sub(f"([{HAN}]+|(?<=[a-z])(?=[A-Z]))", r" \1 ", text)  # which also splits CamelCase
    words = re.findall(r"[^\W_]+", key_of(spaced).replace("ё", "е"))
    return PLURAL_SUFFIX.sub("", f" {' '.join(words)} ")


@cache
def _load_phrases(*section_names: str) -> list[str]:
    """Return the phrases to search for in a normalized name. Only Chinese matches inside a word."""
    items = (item for name in section_names for item in sections("emergencies")[name])
    phrases = (phrase for item in items if not code_of(item) for phrase in phrases_of(item))
    return [_normalize(p).strip() if re.match(f"[{HAN}]", p) else _normalize(p) for p in phrases]


@cache
def _load_code_prefixes() -> tuple[str, ...]:
    items = (item for items in sections("emergencies").values() for item in items)
    return tuple(item.replace(".", "") for item in items if code_of(item))


def _names_emergency(condition: str) -> bool:
    def has_phrase(*section_names: str) -> bool:
        return any(phrase in condition for phrase in _load_phrases(*section_names))

    diseases = (section for section in sections("emergencies") if section not in QUALIFIER_SECTIONS)
    return has_phrase(*diseases) and (has_phrase("acute") or not has_phrase("not acute"))


@lru_cache(maxsize=20_000)
def is_emergency_disease(label: str) -> bool:
    """Return whether `label`, a disease's name or code or both, is in emergencies.txt."""
    codes = filter(None, map(code_of, re.findall(r"[^\W_]+(?:\.\w+)?", label)))
    if any(code.replace(".", "").startswith(_load_code_prefixes()) for code in codes):
        return True
    # Indexes such as MeSH invert a name at its commas: "Pregnancy, Ectopic".
    parts = ABSENT_COMPLICATION.sub(" ", ",".join(map(_normalize, label.split(",")))).split(",")
    names = (re.sub(" +", " ", "".join(ordered)) for ordered in (parts, parts[::-1]))
    return any(_names_emergency(part) for name in names for part in CONJUNCTION.split(name))
