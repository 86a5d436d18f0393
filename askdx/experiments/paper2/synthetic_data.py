"""Stand-ins for the four corpora, made from the demo's table, so the quick form needs no files."""

import json
from itertools import cycle, product
from pathlib import Path
from typing import Any

from askdx.data.cases.simulator import demo_table, simulate
from askdx.data.formats.csv_writer import csv_bytes
from askdx.experiments.paper2.config import DIAGNOSIS, SYMPTOM, Corpora
from askdx.experiments.paper2.vignettes import EMERGENCY, FIELDS
from askdx.io.atomic import write
from askdx.models.tagger.spans import Span, tags_of

CASES = {"train": 300, "dev": 40, "test": 40}
GENERAL = (
    ("The king", "A farmer", "Our team", "The old painter", "Every child"),
    ("built", "crossed", "described", "found", "visited"),
    ("a bridge", "the valley", "many cities", "that harbour", "their library"),
)


def _tagged(case: dict[str, Any]) -> dict[str, list[str]]:
    terms = [("with", name, SYMPTOM) for name in case["given"]]
    tokens, spans = ["Someone"], []
    for lead, name, kind in [*terms, ("may have", case["disease"], DIAGNOSIS)]:
        start = len(tokens := tokens + lead.split())
        spans.append(Span(start, len(tokens := tokens + name.split()), kind))
    return {"tokens": tokens, "tags": tags_of(spans, len(tokens))}


def _write_lines(path: Path, records: list[Any]) -> None:
    write(path, "".join(json.dumps(record) + "\n" for record in records).encode())


def write_corpora(folder: Path) -> Corpora:
    names = "general.txt", "medical", "tagged", "vignettes.csv"
    general, medical, tagged, vignettes = (folder.resolve() / name for name in names)
    write(general, "".join(" ".join(words) + ".\n" for words in product(*GENERAL)).encode() * 4)
    table = demo_table()
    cases = {split: [*simulate(table, CASES[split], seed)] for seed, split in enumerate(CASES)}
    for split, some in cases.items():
        _write_lines(tagged / f"{split}.jsonl", sentences := [*map(_tagged, some)])
        _write_lines(
            medical / f"{split}.jsonl", [{"text": " ".join(s["tokens"])} for s in sentences]
        )
    rows = [
        (c["disease"], f"Someone with {c['given'][0]}", f"with {next(iter(c['asked']))}", triage)
        for c, triage in zip(cases["test"], cycle([EMERGENCY, "Self-care"]))
    ]
    write(vignettes, csv_bytes([header for (header,) in FIELDS.values()], rows))
    return Corpora(*map(str, (general, medical, tagged, vignettes)))
