"""Loading cases and models, word2vec, and `prepare`, at the usual size and at ten times that."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from safetensors.numpy import load_file

from askdx import load
from askdx.data.cases.reader import read_cases_for
from askdx.data.splits import find_splits
from askdx.io.serialization import MODEL
from askdx.models.common.word2vec import WINDOW, EntityLists, entity_vectors
from askdx.tasks.inquiry.model import Inquirer
from benchmarks import prepare
from benchmarks.rows import Row
from benchmarks.workload import THREADS, model_folder, simulated, timed, untrained

VECTOR_SIZE = 200


def _parse(path: Path) -> None:
    with path.open(encoding="utf-8") as file:
        for line in file:
            json.loads(line)


def _read(path: Path) -> None:
    read_cases_for(Inquirer.case_usage, find_splits(str(path), ("train",), None)["train"], False)


def _word2vec(path: Path, scratch: Path) -> Row:
    from gensim.models import Word2Vec

    course, corpus = untrained(path, preset="paper"), scratch / "corpus.txt"
    cases, entities = course.splits.fit, course.model.inquiry_network.entities
    with corpus.open("w") as file:
        for words in EntityLists(cases):
            print(*words, file=file)
    ours = partial(entity_vectors, cases, entities, VECTOR_SIZE, 0)
    options = {"vector_size": VECTOR_SIZE, "window": WINDOW, "min_count": 1, "workers": THREADS}
    theirs = partial(Word2Vec, corpus_file=str(corpus), **options)
    peer = "gensim from a ready file, on two threads"
    return Row(f"word2vec, {len(cases):,} cases", timed(ours)[0], peer, timed(theirs)[0])


def rows(scratch: Path) -> Iterator[Row]:
    files = {count: simulated(scratch, count) for count in (40_000, 400_000)}
    for count, path in files.items():
        ours, theirs = (timed(partial(read, path))[0] for read in (_read, _parse))
        limit = timed(path.read_bytes)[0]
        yield Row(f"Loading {count:,} cases", ours, "`json.loads` alone", theirs, limit)
    folder = model_folder(scratch, "inquiry", files[40_000], "paper")
    ways = partial(load, folder), partial(load_file, folder / MODEL), (folder / MODEL).read_bytes
    ours, theirs, limit = (timed(way)[0] for way in ways)
    yield Row("`askdx.load`, at paper 1's size", ours, "safetensors alone", theirs, limit)
    for path in files.values():
        yield _word2vec(path, scratch)
    for language in prepare.LANGUAGES:
        for size in (10_000, 100_000):
            yield prepare.compare(language, size)
