"""A demo model on descriptions by real people: python -m benchmarks.vignettes DIR FILE

FILE is Levine et al.'s vignettes-2020.tsv. It is for reporting only: never tune on it.
"""

import csv
from pathlib import Path

import click

from askdx.data.formats.text import read_lines
from askdx.tasks.consultation.model import Consultant
from askdx.tasks.loading import load_as

# The demo's name for each diagnosis that it has (model-labelled). The rest it lacks.
SAME_NAME = (
    *("appendicitis", "heart attack", "kidney stones", "meningitis", "pulmonary embolism"),
    *("stroke", "cellulitis", "strep throat", "deep vein thrombosis", "pneumonia", "shingles"),
    *("urinary tract infection", "osteoarthritis", "depression", "common cold", "eczema"),
    "influenza",
)
DEMO_NAMES = {name: name for name in SAME_NAME} | {
    "copd exacerbation": "COPD",
    "asthma exacerbation": "asthma",
    "heart failure exacerbation": "heart failure",
    "mononucleosis": "glandular fever",
    "salmonella": "gastroenteritis",
    "acute sinusitis": "sinusitis",
    "peptic ulcer disease": "peptic ulcer",
    "vertigo": "benign positional vertigo",
    "diabetes": "type 2 diabetes",
    "hemorrhoids": "haemorrhoids",
    "hypothyroidism": "underactive thyroid",
    "gastroesophageal reflux disease": "acid reflux",
    "viral conjunctivitis": "conjunctivitis",
    "allergic rhinitis": "hay fever",
    "musculoskeletal low back pain": "back strain",
    "candidal yeast infection": "vaginal thrush",
}
COLUMNS = "Current Problem", "Additional Details"


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.argument("file", type=Path)
def main(folder: Path, file: Path) -> None:
    model = load_as(folder, Consultant, "consult")
    rows = list(csv.DictReader(read_lines(file, None, 100_000), delimiter="\t"))
    truths = [DEMO_NAMES.get(row["Correct Diagnosis"].strip().lower()) for row in rows]
    for columns in (COLUMNS[:1], COLUMNS):
        turns = [model.consult("\n".join(row[column] for column in columns)) for row in rows]
        understood = sum("yes" in turn["understood"].values() for turn in turns)
        print(f"{' and '.join(columns)}: a symptom is understood in {understood} of {len(rows)}")
        rankings = [[entry["disease"] for entry in turn["diagnoses"]] for turn in turns]
        for k in (1, 3):
            right = sum(truth in names[:k] for truth, names in zip(truths, rankings, strict=True))
            print(f"  right in the top {k}: {right} of the {sum(map(bool, truths))} that it has")


if __name__ == "__main__":
    main()
