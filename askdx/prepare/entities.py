"""The user's dictionaries as one parser, whose phrases may be symptoms, diseases or both."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from askdx.data.names import key_of
from askdx.language.dictionary import Dictionary
from askdx.language.parser import Parser


class Entity(NamedTuple):
    """One mention. A phrase that is ignored is neither a symptom nor a disease."""

    symptom: str | None
    disease: str | None
    present: bool
    start: int
    end: int


def _owners(dictionary: Dictionary, ignored: set[str]) -> dict[str, str | None]:
    """The name that each phrase stands for, by its key. The first to claim a phrase keeps it.

    A name that has no synonyms yields to an entry that lists it, so that a file of synonyms can
    tidy a plain list of names.
    """
    claims = [(name, name) for name, synonyms in dictionary.items() if synonyms]
    claims += [(phrase, name) for name, synonyms in dictionary.items() for phrase in synonyms]
    claims += [(name, name) for name in dictionary]
    wanted = {name for name in dictionary if key_of(name) not in ignored}
    owners: dict[str, str | None] = dict.fromkeys(key_of(phrase) for phrase, _ in claims)
    for phrase, name in claims:
        if name in wanted and (key := key_of(phrase)) not in ignored:
            owners[key] = owners[key] or name
    return owners


class Entities:
    def __init__(self, symptoms: Dictionary, diseases: Dictionary, ignored: Iterable[str]) -> None:
        self.ignored = set(map(key_of, ignored))
        self.symptoms = _owners(symptoms, self.ignored)
        self.diseases = _owners(diseases, self.ignored)

    def phrases(self) -> list[str]:
        return [*dict.fromkeys([*self.symptoms, *self.diseases, *sorted(self.ignored)])]

    @cached_property
    def parser(self) -> Parser:
        return Parser({phrase: [] for phrase in self.phrases()})

    def find(self, text: str) -> list[Entity]:
        return [
            Entity(self.symptoms.get(phrase), self.diseases.get(phrase), present, start, end)
            for phrase, present, start, end in self.parser.find(text)
        ]
