"""Sentences as arrays, and a batch of them as packed rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from askdx.engine.layers.crf import TransitionTargets, build_crf_targets
from askdx.engine.layers.dropout import select_masks
from askdx.engine.layers.softmax import Targets
from askdx.engine.packing import Packing, pack
from askdx.engine.random import fold_in, to_uniform
from askdx.engine.sparse import SparseRows, concatenate_ranges, lengths_to_offsets
from askdx.engine.types import Array
from askdx.models.tagger.settings import TaggerSettings
from askdx.models.tagger.vocabulary import Lexicon

# The streams of a token's random numbers. Each layer's dropout follows.
WORD, SPELLING, FIRST_MASK = range(3)


class Corpus(NamedTuple):
    """Sentences, with their tokens end to end."""

    starts: Array
    forms: Array  # each token's row in the two tables, which have one for each distinct token
    words: SparseRows
    spellings: SparseRows
    tags: Array
    contexts: Array | None = None  # (tokens, width), from a language model

    @classmethod
    def of(cls, lexicon: Lexicon, sentences: list[list[str]]) -> "Corpus":
        """Untagged."""
        rows: dict[str, int] = {}
        forms = np.array([rows.setdefault(t, len(rows)) for some in sentences for t in some], int)
        tables = lexicon.word_rows([*rows]), lexicon.spelling_rows([*rows])
        return cls(
            lengths_to_offsets(np.array([*map(len, sentences)], int)), forms, *tables, 0 * forms
        )

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)


class Batch(NamedTuple):
    packing: Packing
    reversal: SparseRows  # picks each row's mirror image in its sentence. It is its own transpose
    words: SparseRows
    spellings: SparseRows
    contexts: Array | None
    dropouts: list[SparseRows | None]  # for the input, and each layer's output
    targets: Targets
    chain: TransitionTargets
    weight: Array


def _looked_up(table: SparseRows, forms: Array, keys: Array | None, rate: float) -> SparseRows:
    """Those rows of the table, less a share of their entries if there are keys."""
    counts = table.indptr[forms + 1] - table.indptr[forms]
    entries, starts = concatenate_ranges(table.indptr[forms], counts), lengths_to_offsets(counts)
    if keys is not None and rate:
        kept = to_uniform(fold_in(np.repeat(keys, counts), entries)) >= rate
        entries, starts = entries[kept], lengths_to_offsets(kept)[starts]
    return SparseRows(starts, table.indices[entries], table.values[entries], table.column_count)


def make_batch(
    settings: TaggerSettings,
    tag_count: int,
    corpus: Corpus,
    examples: Array,
    keys: Array | None = None,
    envelope: Callable[[Array], Array] | None = None,
) -> Batch:
    """Every token weighs 1. A row of padding reads the corpus's first token, and weighs 0."""
    lengths = corpus.starts[examples + 1] - corpus.starts[examples]
    order = np.argsort(-lengths, kind="stable")
    examples, lengths = examples[order], lengths[order]
    packing, sequence, time = pack(envelope(lengths) if envelope else lengths)
    owner = np.minimum(sequence, len(examples) - 1)
    real = (sequence == owner) & (time < lengths[owner])
    tokens = (corpus.starts[examples][owner] + time) * real
    mirrored = np.where(real, lengths[owner] - 1 - time, time)
    reversal = lengths_to_offsets(np.array(packing.steps.batch_sizes, int))[mirrored] + sequence

    def stream(number: int) -> Array | None:
        return None if keys is None else fold_in(fold_in(keys[order][owner], time), number)

    streams = map(stream, range(FIRST_MASK, FIRST_MASK + settings.layers + 1))
    forms, rate = corpus.forms[tokens], settings.word_dropout
    return Batch(
        packing,
        SparseRows.one_hot(reversal, len(reversal)),
        _looked_up(corpus.words, forms, stream(WORD), rate),
        _looked_up(corpus.spellings, forms, stream(SPELLING), rate),
        None if corpus.contexts is None else corpus.contexts[tokens],
        [select_masks(some) if some is not None and settings.dropout else None for some in streams],
        *build_crf_targets(packing, corpus.tags[tokens], tag_count, real.astype(float)),
        np.array(float(lengths.sum())),
    )
