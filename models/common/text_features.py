"""Texts as characters and as n-grams of characters and words, and which of those a model knows."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from askdx.engine.random import fold_in
from askdx.engine.sparse import SparseRows, concatenate_ranges, lengths_to_offsets
from askdx.engine.types import Array

# Numbers, punctuation and the shortest words are familiar from any text, and so show nothing.
WORD = re.compile(r"[^\W\d_]{3,}|[\u4e00-\u9fff]+")
LONGEST_NGRAM = 5
WORD_WEIGHT = 2.0  # since a text has far fewer words than character n-grams
HASH_BITS = 44  # the rest of 64 tell a batch's texts apart
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
MAX_SYMBOLS, MAX_NGRAMS = 5000, 200_000
TEXTS_AT_ONCE = 1000
SMOOTHING = 30.0
MAX_SAMPLE_CHARACTERS = 10_000_000  # that a lexicon is learned from


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")


def _extended(hashes: Array, more: Array) -> Array:
    return ((hashes ^ (hashes >> 32)) + more) * MULTIPLIER


def _keys(owners: Array, hashes: Array, is_word: int) -> Array:
    """A text's number, then a hash, then a bit that tells words from characters."""
    return owners << HASH_BITS | hashes >> (65 - HASH_BITS) << 1 | is_word


def _counted(keys: list[Array]) -> tuple[Array, Array, Array]:
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    return (distinct >> HASH_BITS).astype(np.int64), distinct % (1 << HASH_BITS), counts


class Characters(NamedTuple):
    """Texts' code points, end to end, in lower case and with single spaces around each word."""

    lengths: Array
    codes: Array

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Characters":
        words = [unicodedata.normalize("NFKC", text).casefold().split() for text in texts]
        plain = [f" {' '.join(some)} " if some else "" for some in words]
        return cls(np.array([*map(len, plain)], np.int64), code_points("".join(plain)))

    @property
    def _owners(self) -> Array:
        return np.repeat(np.arange(len(self.lengths), dtype=np.uint64), self.lengths)

    def _character_keys(self) -> list[Array]:
        """For each n: the key of the n-gram that ends at each character."""
        owners, before = self._owners, concatenate_ranges(0 * self.lengths, self.lengths)
        hashes, keys = np.zeros(len(self.codes), np.uint64), []
        for n in range(LONGEST_NGRAM):
            hashes = _extended(np.roll(hashes, 1), self.codes)
            keys.append(_keys(owners, hashes, is_word=0)[before >= n])
        return keys

    def _word_keys(self) -> list[Array]:
        """Of each word, and of each two in a row."""
        edges = np.flatnonzero(np.diff(np.strings.isalnum(self.codes.view("<U1")))) + 1
        firsts, lengths = edges[::2], edges[1::2] - edges[::2]
        letters = fold_in(
            self.codes[concatenate_ranges(firsts, lengths)] * MULTIPLIER,
            concatenate_ranges(0 * firsts, lengths),
        )
        words, owners = (
            np.add.reduceat(letters, lengths_to_offsets(lengths)[:-1]),
            self._owners[firsts],
        )
        pairs = _keys(owners[1:], _extended(words[:-1], words[1:]), is_word=1)
        return [_keys(owners, words, is_word=1), pairs[owners[1:] == owners[:-1]]]

    def ngrams(self) -> tuple[Array, Array, Array]:
        """For each different n-gram of each text: the text, the n-gram's hash, and its count."""
        return _counted(self._character_keys() + self._word_keys())

    def letter_groups(self) -> tuple[Array, Array, Array]:
        """The same for only the n-grams of two characters or more."""
        return _counted(self._character_keys()[1:])


def places_in(known: Array, values: Array) -> Array:
    """Where each value is in a sorted array, or that array's length if it is not there."""
    places = np.searchsorted(known, values)
    return np.where(known.take(places, mode="clip") == values, places, len(known))


def _commonest(values: Array, least: int, most: int) -> tuple[Array, Array]:
    distinct, counts = np.unique(values, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[: min((counts >= least).sum(), most)])
    return distinct[kept], counts[kept]


def _telling(ngrams: Array, diseases: Array) -> Array:
    """From each occurrence's n-gram and disease: what knowing an n-gram adds to log P(disease).

    Each occurrence is predicted from the others, and the sum is over the root of their number.
    """
    shares, totals = np.bincount(diseases) / len(diseases), np.bincount(ngrams)
    pairs, counts = np.unique(ngrams * len(shares) + diseases, return_counts=True)
    ngram, disease = np.divmod(pairs, len(shares))
    lifts = ((counts - 1) / shares[disease] + SMOOTHING) / (totals[ngram] - 1 + SMOOTHING)
    return np.maximum(np.bincount(ngram, counts * np.log(lifts)), 0) / np.sqrt(totals)


class Lexicon(NamedTuple):
    """It holds hashes of n-grams, and so none of the training texts' words."""

    alphabet: Array
    ngrams: Array
    idf: Array
    telling: Array  # how much each n-gram says about the disease

    @classmethod
    def of(cls, texts: Sequence[str], diseases: Array | None = None) -> "Lexicon":
        stride = 1 + max(sum(map(len, texts)) // MAX_SAMPLE_CHARACTERS, len(texts) // 500_000)
        sample = Characters.of(texts[::stride])
        count = len(sample.lengths)
        least = 2 if count >= 100 else 1  # a handful of texts has little in common
        owners, hashes, _ = sample.ngrams()
        ngrams, frequencies = _commonest(hashes, least, MAX_NGRAMS)
        idf = (np.log((1 + count) / (1 + frequencies)) + 1) * np.where(ngrams & 1, WORD_WEIGHT, 1)
        labels = 0 * owners if diseases is None else diseases[::stride][owners]
        telling = _telling(places_in(ngrams, hashes), labels)[: len(ngrams)]
        alphabet, _ = _commonest(sample.codes, least, MAX_SYMBOLS)
        return cls(alphabet, ngrams, idf.astype(np.float32), telling.astype(np.float32))

    def symbols(self, characters: Characters) -> Array:
        """All unknown characters share the last id."""
        return places_in(self.alphabet, characters.codes)

    def tf_idf(self, characters: Characters) -> SparseRows:
        """(texts, n-grams), with rows of length 1."""
        owners, hashes, counts = characters.ngrams()
        ids, texts = places_in(self.ngrams, hashes), len(characters.lengths)
        known = ids < len(self.ngrams)
        owners, ids = owners[known], ids[known]
        values = (1 + np.log(counts[known])) * self.idf[ids]
        values /= np.sqrt(np.bincount(owners, values**2))[owners]
        return SparseRows.from_lengths(
            np.bincount(owners, minlength=texts), ids, values, len(self.ngrams)
        )

    def acquaintance(self, texts: Array) -> Array:
        """(2, texts): the share of each text's letter groups that are known, and how telling its
        third most telling one is. A single word has three.
        """
        if len(texts) > TEXTS_AT_ONCE:
            return np.hstack([*map(self.acquaintance, np.array_split(texts, 2))])
        owners, hashes, _ = Characters.of(" ".join(WORD.findall(t)) for t in texts).letter_groups()
        ids, counts = places_in(self.ngrams, hashes), np.bincount(owners, minlength=len(texts))
        known = ids < len(self.ngrams)
        telling = self.telling.take(ids, mode="clip") * known
        ranked = np.append(telling[np.lexsort((-telling, owners))], 0)
        third = ranked[np.where(counts >= 3, lengths_to_offsets(counts)[:-1] + 2, -1)]
        return np.array([np.bincount(owners, known, len(texts)) / np.maximum(counts, 1), third])
