"""A case's disease: its label, checked against the text, or the one that the answer names most."""

from collections import Counter
from functools import lru_cache
from typing import Any

from askdx.data.names import Names, key_of
from askdx.errors import InputError
from askdx.language.tokenizer import split
from askdx.prepare.dialogue import Dropped, Reason
from askdx.prepare.entities import Entities, Entity


@lru_cache(maxsize=20_000, typed=True)
def _spelling(label: Any) -> str:
    names = Names()
    return names.spellings[names.number(label)]


def labelled(label: Any, entities: Entities) -> str:
    """The label's name in the dictionary of diseases, which need not have it."""
    try:
        name = _spelling(label)
    except (InputError, TypeError):
        raise Dropped(Reason.BAD_LABEL) from None
    if (key := key_of(name)) in entities.ignored:
        raise Dropped(Reason.IGNORED_LABEL)
    return entities.diseases.get(key) or name


def _stems(text: str) -> str:
    return f" {' '.join(split(text).stems)} "


_name_stems = lru_cache(maxsize=20_000)(_stems)


def check_label(label: str, found: list[Entity], text: str) -> None:
    """A disease that is denied, or that may be meant as a symptom, contradicts no label."""
    others = {e.disease for e in found if e.disease and e.present and not e.symptom}
    if not others or any(label in (entity.disease, entity.symptom) for entity in found):
        return
    stems = _name_stems(label)
    # "Rhinitis" and "allergic rhinitis" each name the other.
    if any(_name_stems(other) in stems or stems in _name_stems(other) for other in others):
        return
    if stems not in _stems(text):
        raise Dropped(Reason.CONTRADICTED)


def most_named(found: list[Entity]) -> str:
    """A tie goes to a name that is not also a symptom, and then to the first."""
    counts = Counter((e.disease, not e.symptom) for e in found if e.disease and e.present)
    totals = Counter(e.disease for e in found if e.present)
    if not counts:
        raise Dropped(Reason.NO_DISEASE)
    return max(counts, key=lambda named: (totals[named[0]], named[1]))[0]
