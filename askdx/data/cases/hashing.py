"""A hash of each case, by which copies of a case are found.

The hashes would reveal who was in the training data, so a model stores only their checksum.
"""

from hashlib import blake2b

import numpy as np

from askdx.data.cases.reader import CaseTable
from askdx.data.cases.vocabulary import Vocabulary
from askdx.data.names import key_of
from askdx.engine.random import fold_in
from askdx.engine.types import Array
from askdx.models.common.cases import UNKNOWN, Cases, Mentions


def _digests_of_words(texts: Array | list[str]) -> Array:
    keys = (key_of(text).encode(errors="replace") for text in texts)
    return np.frombuffer(b"".join(blake2b(key, digest_size=8).digest() for key in keys), "<u8")


def _sum_by_case(mentions: Mentions, answer_digests: Array) -> Array:
    """Return each case's sum of `answer_digests[symptom, answer]`, modulo 2 ** 64."""
    sums = np.zeros(len(mentions.ids) + 1, np.uint64)
    np.cumsum(answer_digests[mentions.ids, mentions.answers], out=sums[1:])
    return np.diff(sums[mentions.starts])


def sort_distinct(digests: Array) -> Array:
    """Return `np.unique(digests)`. From NumPy 2.3 that uses a hash table, which is far slower."""
    ordered = np.sort(digests)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def compute_dataset_checksum(digests: Array) -> Array:
    """Return one uint64, of shape (1,), that depends only on the set of `digests`."""
    content = sort_distinct(digests).astype("<u8").tobytes()
    return np.frombuffer(blake2b(content, digest_size=8).digest(), "<u8")


def digests_of(table: CaseTable, vocabulary: Vocabulary, encoded: Cases) -> Array:
    """Of a case's text alone, or else of its disease and its answers in any order."""
    names = _digests_of_words(vocabulary.names + table.names)
    answer_digests = fold_in(names[:, None], np.arange(UNKNOWN + 1))
    digests = names[table.cases.diseases + len(vocabulary.names)]
    # Given and asked alike, since a table's list is divided between them by lot.
    for mentions in (encoded.given, encoded.response):
        digests += _sum_by_case(mentions, answer_digests)
    if encoded.texts is not None:
        has_text = encoded.texts.astype(bool)
        digests[has_text] = _digests_of_words(encoded.texts[has_text])
    return digests
