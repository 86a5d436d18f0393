"""Table 1's scores, kept by test sentence so that they can be resampled."""

from pathlib import Path
from typing import TypeAlias

import numpy as np

from askdx.data.tagged.reader import find_sentences
from askdx.engine.types import Array
from askdx.experiments.paper2.config import DIAGNOSIS, SYMPTOM
from askdx.models.tagger.settings import TaggerSettings
from askdx.tasks.loading import load_as
from askdx.tasks.tagger.evaluate import span_metrics
from askdx.tasks.tagger.model import Tagger

# By type, four rows: each sentence's true terms, their credit, the terms found, and their credit.
Credits: TypeAlias = dict[str, list[list[float]]]


def credits_of(tagger: Path, data: str) -> Credits:
    model = load_as(tagger, Tagger, "tag")
    sentences = find_sentences(data, "test")["test"].read(
        None, model.settings[TaggerSettings].types
    )
    found = model.find([sentence.tokens for sentence in sentences])
    credits = {kind: np.zeros((4, len(sentences))) for kind in (DIAGNOSIS, SYMPTOM)}
    for n, (sentence, spans) in enumerate(zip(sentences, found, strict=True)):
        for kind, own in span_metrics([sentence.spans], [spans])["types"].items():
            if kind in credits:
                credits[kind][:2, n] = own["terms"], own["terms"] * own["overlap_recall"]
                credits[kind][2:, n] = own["found"], own["found"] * own["overlap_precision"]
    return {kind: rows.tolist() for kind, rows in credits.items()}


def precision(terms: Array, recalled: Array, found: Array, right: Array) -> Array:
    return right / (found + (found == 0))


def f1(terms: Array, recalled: Array, found: Array, right: Array) -> Array:
    p, r = precision(terms, recalled, found, right), recalled / (terms + (terms == 0))
    return 2 * p * r / (p + r + (p + r == 0))
