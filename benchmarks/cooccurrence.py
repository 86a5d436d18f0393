"""The base from unlabelled posts: python -m benchmarks.cooccurrence TAGGER [name=value]...

Each test post's question is the complaint. Its right diagnoses are those of the base that the
tagger finds in the answer, so they are model-labelled, and a hit is any one of them.
"""

import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np

from askdx.data.cases.reader import MAX_TEXT_LENGTH
from askdx.data.documents import find_documents
from askdx.experiments.statistics import over_seeds
from askdx.models.cooccurrence.settings import CooccurrenceSettings
from askdx.tasks.cooccurrence.icd_mapping import term_key
from askdx.tasks.cooccurrence.phrases import PhraseFinder
from benchmarks.trials import parse_settings, trained

TOPS = 1, 10


def figures(model: Any, posts: list[str]) -> dict[str, float]:
    questions, _, answers = zip(*(post.rpartition("\n") for post in posts), strict=True)
    known = {term_key(name): name for name in model.vocabulary.diseases}
    finder = PhraseFinder(model.settings[CooccurrenceSettings], model.parts["tagger"])
    rankings, truths = [], []
    for question, found in zip(questions, finder.in_texts(answers), strict=True):
        if truth := {known[key] for key in map(term_key, found.diagnoses) if key in known}:
            diagnoses = model.diagnose(question[:MAX_TEXT_LENGTH])["diagnoses"]
            rankings.append([diagnosis["disease"] for diagnosis in diagnoses])
            truths.append(truth)
    pairs, commonest = list(zip(rankings, truths, strict=True)), model.vocabulary.diseases
    shares = {"abstained": [not ranking for ranking in rankings]}
    for k in TOPS:
        shares[f"top{k}"] = [not truth.isdisjoint(ranking[:k]) for ranking, truth in pairs]
        shares[f"top{k}, commonest"] = [not truth.isdisjoint(commonest[:k]) for truth in truths]
        shares[f"top{k}, answered"] = [not t.isdisjoint(r[:k]) for r, t in pairs if r]
        shares[f"top{k}, answered, commonest"] = [
            not truth.isdisjoint(commonest[:k]) for ranking, truth in pairs if ranking
        ]
    return {"questions": len(truths)} | {key: float(np.mean(s)) for key, s in shares.items()}


@click.command(help=__doc__)
@click.argument("tagger", type=click.Path(path_type=Path))
@click.option("--seeds", default=3)
@click.argument("settings", nargs=-1)
def main(tagger: Path, seeds: int, settings: Any) -> None:
    options = parse_settings(settings)
    options |= {"task": "diagnosis", "model": "cooccurrence", "data": "forum-en"}
    posts, runs = list(find_documents("forum-en", None)["test"].posts()), []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as scratch:
            model = trained(options | {"seed": seed}, Path(scratch), tagger=tagger)
        runs.append(figures(model, posts))
    for key in runs[0]:
        print(f"{key:<30}{over_seeds([run[key] for run in runs])}")


if __name__ == "__main__":
    main()
