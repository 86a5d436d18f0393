"""Chooses the validation span of a text that has no dev split."""

import math
from typing import NamedTuple

import numpy as np

from askdx.data.memmap_corpus import Corpus
from askdx.engine.sparse import lengths_to_offsets
from askdx.engine.types import Array
from askdx.log import logger
from askdx.models.char_lm.batches import Text
from askdx.tasks.holdout import report_duplicates
from askdx.tasks.settings import Settings

HELD_OUT_FRACTION = 0.05
# Blank lines and headings recur in any text, so a shorter line goes with the line after it.
MIN_LINE_LENGTH = 20
MIN_DISTINCT_LENGTH = 2000  # in characters: a shorter text cannot spare every copy of a line


class TextHoldout(NamedTuple):
    """Character offsets into a corpus, whose end wraps around to its start."""

    validation_start: int
    validation_length: int
    train_starts: Array
    train_lengths: Array

    def split_text(self, whole: Text) -> tuple[Text, Text]:
        """Return the training spans as one text, and the validation span."""
        validation = Text(whole.ids_at, self.validation_start, self.validation_length)
        offsets = lengths_to_offsets(self.train_lengths)
        if len(self.train_starts) == 1:
            return Text(whole.ids_at, int(self.train_starts[0]), int(offsets[-1])), validation

        def get_ids(indices: Array) -> Array:
            indices = indices % offsets[-1]
            spans = np.searchsorted(offsets, indices, side="right") - 1
            return whole.ids_at(self.train_starts[spans] + indices - offsets[spans])

        return Text(get_ids, 0, int(offsets[-1])), validation


def _hold_out_span(corpus: Corpus, start: int, length: int) -> TextHoldout:
    return TextHoldout(
        start, length, np.array([start + length]), np.array([corpus.length - length])
    )


def _find_passages(corpus: Corpus) -> tuple[Array, Array]:
    """Return the offsets and hashes of the long lines, each with the short lines before it."""
    lengths, hashes = corpus.hash_lines()
    is_long = lengths >= min(MIN_LINE_LENGTH, np.median(lengths[lengths > 1]))
    is_long[-1] = True
    return np.append(0, np.cumsum(lengths)[is_long]), hashes[is_long]


def hold_out_text(corpus: Corpus, settings: Settings, max_length: int) -> TextHoldout:
    """Hold out a span at a seeded offset, and drop its lines' duplicates from the training text."""
    start = int(np.random.default_rng(settings.training.seed).integers(corpus.length))
    length = min(math.ceil(HELD_OUT_FRACTION * corpus.length), max_length)
    plain_holdout = _hold_out_span(corpus, start, length)
    if settings.split_version == 1:  # a resumed run keeps the split that it began with
        return plain_holdout

    offsets, hashes = _find_passages(corpus)
    report_duplicates(hashes, "lines")
    distinct_length = np.diff(offsets)[np.unique(hashes, return_index=True)[1]].sum()
    if distinct_length < min(MIN_DISTINCT_LENGTH, corpus.length):
        logger.info("There is too little distinct text to validate on lines that training lacks.")
        return plain_holdout
    length = min(math.ceil(HELD_OUT_FRACTION * distinct_length), max_length)
    # From here offsets count from `start`, and are cut at both ends of the validation span.
    cuts = np.unique(np.append((offsets - start) % corpus.length, [0, length, corpus.length]))
    passages = np.searchsorted(offsets, (cuts[:-1] + start) % corpus.length, side="right") - 1
    is_held = cuts[:-1] < length
    is_duplicate = np.isin(hashes[passages], hashes[passages[is_held]])
    is_duplicate &= ~np.isin(passages, passages[is_held])
    edges = np.diff(~(is_held | is_duplicate), prepend=False, append=False)
    starts, ends = cuts[edges].reshape(-1, 2).T
    return TextHoldout(start, length, starts + start, ends - starts)
