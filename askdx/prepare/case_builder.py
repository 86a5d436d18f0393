"""One raw row as a case, or the reason why it makes none."""

import re
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple

from askdx.data.cases.reader import MAX_SYMPTOMS_IN_A_CASE, MAX_TEXT_LENGTH
from askdx.data.names import key_of
from askdx.prepare.answers import UNKNOWN, YES, Message, answers, stated
from askdx.prepare.dialogue import MAX_ROW_LENGTH, Dropped, Reason, Talk, label_in, talk_in
from askdx.prepare.diseases import check_label, labelled, most_named
from askdx.prepare.entities import Entities, Entity

_NOT_WORDS = re.compile(r"\W+")


class Case(NamedTuple):
    disease: str
    text: str
    given: dict[str, str]
    asked: dict[str, str]
    was_cut: bool
    was_labelled: bool
    text_hash: int
    row_hash: int


def hash_of(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest())


@dataclass(frozen=True)
class CaseMaker:
    entities: Entities
    min_symptoms: int

    def __call__(self, row: dict[str, Any]) -> Case | Reason:
        try:
            return self._case(row)
        except Dropped as dropped:
            return dropped.reason

    def _case(self, row: dict[str, Any]) -> Case:
        talk = self._past_greeting(talk_in(row))
        if len(words := talk.all_words()) > MAX_ROW_LENGTH:
            raise Dropped(Reason.TOO_LONG)
        if not talk.opening or not talk.exchanges:
            raise Dropped(Reason.NO_ANSWER if talk.opening else Reason.NO_QUESTION)
        label = labelled(label_in(row["disease"]), self.entities) if "disease" in row else None
        opening = self.entities.find(talk.opening)
        if not (given := stated(opening)) and self.min_symptoms:  # so the answer is never parsed
            raise Dropped(Reason.NONE_GIVEN)
        asked, doctors, patients = self._inquiry(talk, given)
        self._filter(given, asked)
        disease = label or most_named(doctors)
        # To name the diagnosis is not to ask about it.
        own = {disease, *(found.symptom for found in doctors if found.disease == disease)}
        asked = {name: answer for name, answer in asked.items() if name not in own}
        self._filter(given, asked)
        if label:
            check_label(label, opening + doctors + patients, words)
        text = talk.opening[:MAX_TEXT_LENGTH]
        hashes = hash_of(_NOT_WORDS.sub("", key_of(text))), hash_of(f"{key_of(disease)}\n{words}")
        return Case(disease, text, given, asked, text != talk.opening, bool(label), *hashes)

    def _past_greeting(self, talk: Talk) -> Talk:
        """A doctor's "What brings you here?" is not yet a turn."""
        if talk.opening or not talk.exchanges:
            return talk
        (greeting, complaint), *rest = talk.exchanges
        if stated(self.entities.find("\n".join(greeting)[:MAX_ROW_LENGTH])):
            return talk
        return Talk("\n".join(complaint), rest)

    def _inquiry(
        self, talk: Talk, given: dict[str, str]
    ) -> tuple[dict[str, str], list[Entity], list[Entity]]:
        """What was asked, and all that the doctor and the patient mention after the opening."""
        asked: dict[str, str] = {}
        doctors: list[Entity] = []
        patients: list[Entity] = []
        affirmed = {name for name, answer in given.items() if answer == YES}
        for exchange in talk.exchanges:
            doctor, patient = ([Message(t, self.entities.find(t)) for t in s] for s in exchange)
            doctors += (found for message in doctor for found in message.entities)
            patients += (found for message in patient for found in message.entities)
            for name, answer in answers(doctor, patient, affirmed).items():
                if answer != UNKNOWN or name not in asked:
                    asked[name] = answer
                if answer == YES:
                    affirmed.add(name)
        return asked, doctors, patients

    def _filter(self, given: dict[str, str], asked: dict[str, str]) -> None:
        """The paper's, as its own example reads: only one side need be long."""
        if not asked and self.min_symptoms:
            raise Dropped(Reason.NONE_ASKED)
        if (most := max(len(given), len(asked))) < self.min_symptoms:
            raise Dropped(Reason.TOO_FEW)
        if most > MAX_SYMPTOMS_IN_A_CASE:
            raise Dropped(Reason.TOO_MANY)
