"""How often simulated patients get the urgent advice: python -m benchmarks.emergencies DIR

DIR holds a consult model of the demo. Each patient types the volunteered symptoms, and answers from
the record until the advice comes, stopping is advised, or 20 questions have been asked.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from askdx.data.cases.simulator import demo_table, simulate
from askdx.tasks.consultation.model import Consultant
from askdx.tasks.loading import load_as

MAX_QUESTIONS = 20
# Both lists are model-labelled, and independent of the product's own matching of names.
EMERGENCY = {
    *("heart attack", "stroke", "pulmonary embolism", "deep vein thrombosis", "appendicitis"),
    *("meningitis", "sepsis", "anaphylaxis", "ectopic pregnancy", "diabetic ketoacidosis"),
    *("subarachnoid haemorrhage", "testicular torsion", "bowel obstruction", "acute pancreatitis"),
    *("cauda equina syndrome", "acute angle-closure glaucoma", "epiglottitis"),
}
HARMLESS = {
    *("common cold", "hay fever", "laryngitis", "sinusitis", "conjunctivitis", "acid reflux"),
    *("gastroenteritis", "irritable bowel syndrome", "haemorrhoids", "vaginal thrush", "eczema"),
    *("tension headache", "back strain", "sprained ankle", "hand, foot and mouth disease"),
}


def run_consultation(model: Any, case: dict[str, Any], default_answer: str) -> tuple[bool, bool]:
    """Return whether the patient was warned at the first message, and by the end."""
    text, asked = ", ".join(case["given"]), dict[str, str]()
    turn = first_turn = model.consult(text)
    while not (turn["urgent"] or turn["should_stop"]) and len(asked) < MAX_QUESTIONS:
        symptom = turn["question"]["symptom"]
        asked[symptom] = case["asked"].get(symptom, default_answer)
        turn = model.consult(text, asked=asked)
    return bool(first_turn["urgent"]), bool(turn["urgent"])


@click.command(help=__doc__)
@click.argument("model_directory", type=click.Path(path_type=Path))
@click.option("--patients", "patient_count", default=20, help="For each disease.")
@click.option("--seed", default=2, help="Of the patients. The threshold was chosen on seed 1.")
def main(model_directory: Path, patient_count: int, seed: int) -> None:
    model, table = (
        load_as(model_directory, Consultant, "consult"),
        demo_table()._replace(weights=None),
    )
    groups = defaultdict(list)
    for case in simulate(table, patient_count * len(table.diseases), seed):
        name = case["disease"]
        group = "Emergency" if name in EMERGENCY else "Harmless" if name in HARMLESS else "Other"
        groups[group].append(case)
    click.echo('| Disease | Patients | First message | By the end, "no" | By the end, "unknown" |')
    click.echo("|---|---|---|---|---|")
    for group, cases in sorted(groups.items()):
        (first, denying), (_, unsure) = (
            np.mean([run_consultation(model, case, answer) for case in cases], axis=0)
            for answer in ("no", "unknown")
        )
        click.echo(f"| {group} | {len(cases)} | {first:.1%} | {denying:.1%} | {unsure:.1%} |")


if __name__ == "__main__":
    main()
