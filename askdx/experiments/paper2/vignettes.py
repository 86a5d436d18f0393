"""Lay descriptions with their diagnoses, in the form that Levine et al. publish."""

import re
from pathlib import Path
from typing import NamedTuple

from askdx.data.directories import data_files
from askdx.data.formats.tables import read_rows
from askdx.data.splits import path_of
from askdx.errors import InputError

FIELDS = {
    "diagnosis": ["correct diagnosis"],
    "problem": ["current problem"],
    "details": ["additional details"],
    "triage": ["correct triage"],
}
EMERGENCY = "Emergent"
# A forum says "asthma", and a base that is asked for "asthma exacerbation" would find nothing.
QUALIFIERS = re.compile(
    r"^(acute|viral|obstructive|musculoskeletal|candidal) | (exacerbation|without anaphylaxis)$"
)


class Vignette(NamedTuple):
    diagnosis: str
    problem: str
    details: str
    urgent: bool

    @property
    def text(self) -> str:
        return f"{self.problem.rstrip('.')}. {self.details.rstrip('.')}."


def _vignette(path: Path, line: int, row: dict[str, str]) -> Vignette:
    for name, (header,) in FIELDS.items():
        if not str(row.get(name) or "").strip():
            raise InputError(f'{path}, line {line}: expected "{header}"')
    diagnosis, problem, details, triage = (str(row[name]).strip() for name in FIELDS)
    return Vignette(QUALIFIERS.sub("", diagnosis.lower()), problem, details, triage == EMERGENCY)


def read_vignettes(data: str) -> list[Vignette]:
    place = path_of(data)
    files = data_files(place) if place.is_dir() else [place]
    found = [_vignette(path, *row) for path in files for row in read_rows(path, FIELDS, None, {})]
    if len({vignette.diagnosis for vignette in found}) < 2:
        raise InputError(f"{data} needs vignettes of two diagnoses or more")
    return found
