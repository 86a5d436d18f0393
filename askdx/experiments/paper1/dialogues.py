"""§V.F and G: each model's questions, and what the confirmed ones do to the CNN's diagnosis."""

from typing import Any

from askdx.data.cases.reader import CaseTable
from askdx.data.names import key_of
from askdx.experiments.paper1.cases import records_of
from askdx.experiments.paper1.config import Opening
from askdx.tasks.consultation.model import Consultant
from askdx.tasks.inquiry.model import Inquirer

QUESTIONS, SHOWN = 6, 4


def dialogue(
    opening: Opening, askers: dict[str, Inquirer], followed: str, cnn: Consultant
) -> dict[str, Any]:
    """The patient says yes to everything. The diagnoses are those as `followed` asks."""
    questions = {name: asker.ask(*opening, top=QUESTIONS) for name, asker in askers.items()}
    said = ([*opening.given, *questions[followed][:n]] for n in range(QUESTIONS + 1))
    rounds = [cnn.consult(given=symptoms)["diagnoses"][:SHOWN] for symptoms in said]
    return {"questions": questions, "diagnoses": rounds}


def right_diagnoses(
    table: CaseTable, askers: dict[str, Inquirer], cnn: Consultant
) -> dict[str, list[bool]]:
    """For each test case that opens with a confirmed symptom, whether the CNN ends up right.

    The patient answers from the record, and as in the paper only a yes is used.
    """

    known = set(cnn.vocabulary.symptoms)

    def confirmed(answers: dict[str, str]) -> list[str]:
        return [name for name in answers if answers[name] == "yes" and name in known]

    def first(given: list[str], asked: list[str]) -> str:
        return cnn.consult(given=given, asked=asked)["diagnoses"][0]["disease"]

    right: dict[str, list[bool]] = {name: [] for name in ["no questions", *askers]}
    for case in records_of(table):
        if not (given := confirmed(case["given"])):
            continue
        hypothesis, present = first(given, []), confirmed(case["asked"])
        right["no questions"].append(key_of(hypothesis) == key_of(case["disease"]))
        for name, asker in askers.items():
            found = [q for q in asker.ask(hypothesis, given, top=QUESTIONS) if q in present]
            right[name].append(key_of(first(given, found)) == key_of(case["disease"]))
    return right
