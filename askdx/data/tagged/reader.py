"""Finds the splits of tagged text in a file, a folder or a dataset's name, and reads them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from askdx.data.directories import BY_DOCUMENT, UNSPLIT, by_split, data_files, splits_named
from askdx.data.formats.json_records import JSON
from askdx.data.formats.tables import TABLES, require_readable
from askdx.data.formats.text import read_pieces, suffix_of
from askdx.data.names import key_of
from askdx.data.splits import WHOLE, path_of
from askdx.data.tagged.brat import read_brat
from askdx.data.tagged.conll import Sentence, read_conll, read_json
from askdx.errors import InputError

BRAT, ALL_TYPES = ".ann", "all"
SUFFIXES = TABLES | {BRAT, ".txt", ".conll", ".conllu", ".iob", ".iob2", ".bio", ""}
# Paper 2's three, of 41.
USUAL_TYPES = {"maccrobat": "Sign_symptom,Disease_disorder,Biological_structure"}
_JSON = re.compile(r'[\s\[]*{\s*"')


def named_types(types: str) -> list[str]:
    """Those of the setting `types`. None are named where all are kept."""
    return [] if types == ALL_TYPES else [*filter(None, map(str.strip, types.split(",")))]


def _read(path: Path, encoding: str | None, keeps: Callable[[str], bool]) -> Iterator[Sentence]:
    if path.suffix.lower() == BRAT:
        return read_brat(path, encoding, keeps)
    require_readable(path)
    if (suffix := suffix_of(path)) in TABLES:
        is_json = suffix in JSON
    else:
        is_json = bool(_JSON.match(next(read_pieces(path, encoding), "")))
    return (read_json if is_json else read_conll)(path, encoding)


class Split(NamedTuple):
    name: str
    files: list[Path]

    def read(self, encoding: str | None, types: str = ALL_TYPES) -> list[Sentence]:
        """A sentence with no id gets its number."""
        wanted = set(map(key_of, named_types(types)))

        def keeps(kind: str) -> bool:
            return not wanted or key_of(kind) in wanted

        found = (sentence for path in self.files for sentence in _read(path, encoding, keeps))
        return [
            Sentence(str(n) if id is None else id, tokens, [s for s in spans if keeps(s.type)])
            for n, (id, tokens, spans) in enumerate(found, start=1)
        ]


def _annotated(path: Path) -> Path:
    """A brat text stands for its annotations."""
    beside = path.with_suffix(BRAT)
    return beside if path.suffix.lower() == ".txt" and beside.is_file() else path


def _brat(files: list[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() == BRAT]


def _folder_splits(folder: Path) -> dict[str, list[Path]]:
    """Where a split, or a folder with none, has brat files, they are all that it has."""
    inside = sorted({*map(_annotated, data_files(folder))})
    files = [file for file in inside if suffix_of(file) in SUFFIXES]
    brat = _brat(files)
    # They are documents, even if one is called blood-test.
    splits = by_split(folder, files, () if all(map(splits_named, brat)) else set(brat))
    splits = {key: _brat(some) or some for key, some in splits.items() if key != UNSPLIT}
    if not (splits or brat):
        raise InputError(
            f"{folder}: found no brat files, and none named as train.conll or test.jsonl"
        )
    for split, some in splits.items():
        if not _brat(some) and len(rivals := [f.name for f in some if f.parent == folder]) > 1:
            raise InputError(
                f"{folder}: {' and '.join(rivals)} could each be the {split} split. Keep one"
            )
    return splits or {UNSPLIT: brat}


def find_sentences(data: str, wanted: str) -> dict[str, Split]:
    """By split. Data with none, unless it is a named dataset, is all `wanted`, and `WHOLE` too."""
    path = path_of(data)
    splits = _folder_splits(path) if path.is_dir() else {UNSPLIT: [_annotated(path)]}
    if files := splits.pop(UNSPLIT, None):
        if Path(data).is_absolute():
            return dict.fromkeys([wanted, WHOLE], Split(data, files))
        for number, file in enumerate(files):
            splits.setdefault(BY_DOCUMENT[number % len(BY_DOCUMENT)], []).append(file)
    if wanted not in splits:
        raise InputError(f"{data} has no {wanted} split")
    return {split: Split(f"{data} ({split})", files) for split, files in splits.items()}
