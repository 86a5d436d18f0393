"""What the tagger reads of a token: which word it is, and how it is spelt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from askdx.engine.sparse import SparseRows
from askdx.models.common.hashing import hash_text, index_hashes

NGRAM_LENGTHS = 2, 3, 4
LONGEST_SPELLING = 40
# Every row of both tables is updated at every step, so their size bounds the speed.
MAX_WORDS, MAX_NGRAMS = 50_000, 20_000
_RUNS = re.compile(r"(.)\1{2,}")


def word_of(token: str) -> str:
    return unicodedata.normalize("NFKC", token).casefold()


def spelling_of(token: str) -> list[str]:
    """The n-grams of <word>, and its shape, such as " Xxx-00"."""
    token = token[:LONGEST_SPELLING]
    word = f"<{word_of(token)}>"
    shape = "".join(
        "X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in token
    )
    ngrams = [word[at : at + n] for n in NGRAM_LENGTHS for at in range(len(word) - n + 1)]
    return [" " + _RUNS.sub(r"\1\1", shape), *ngrams]


def has_hyphenated_word(words: Iterable[str]) -> bool:
    return any("-" in word[1:-1] and word[0].isalpha() for word in words)


@dataclass(frozen=True)
class Lexicon:
    """Both lists go commonest first. What they lack has no entry, and so a vector of zeros.

    They hold `hash_text` hashes, so that a tagger stores none of its training text.
    """

    words: list[int]
    ngrams: list[int]
    hyphenated: bool  # whether its words keep "x-ray" as one token

    @classmethod
    def from_strings(cls, words: list[str], ngrams: list[str]) -> "Lexicon":
        return cls([*map(hash_text, words)], [*map(hash_text, ngrams)], has_hyphenated_word(words))

    @classmethod
    def of(cls, sentences: Iterable[list[str]], spelling: bool) -> "Lexicon":
        tokens = [token for sentence in sentences for token in sentence]
        words = Counter(map(word_of, tokens)).most_common(MAX_WORDS)
        spelt = dict.fromkeys(tokens if spelling else ())
        ngrams = Counter(ngram for token in spelt for ngram in spelling_of(token))
        # An n-gram of one word says no more than that word does.
        shared = [ngram for ngram, count in ngrams.most_common(MAX_NGRAMS) if count > 1]
        return cls.from_strings([word for word, _ in words], shared)

    @cached_property
    def word_ids(self) -> dict[int, int]:
        """By hash."""
        return index_hashes(self.words)

    @cached_property
    def _ngram_ids(self) -> dict[int, int]:
        return index_hashes(self.ngrams)

    def get_word_id(self, token: str) -> int:
        """Return -1 for an unknown word."""
        return self.word_ids.get(hash_text(word_of(token)), -1)

    def word_rows(self, tokens: list[str]) -> SparseRows:
        ids = np.array([*map(self.get_word_id, tokens)], int)
        return SparseRows.from_lengths(ids >= 0, ids[ids >= 0], 1.0, len(self.words))

    def spelling_rows(self, tokens: list[str]) -> SparseRows:
        """Each has a length of 1, if it has any entry."""
        known = self._ngram_ids
        hash_ngram = cache(hash_text)  # tokens share most of their n-grams
        hashes_by_token = (map(hash_ngram, spelling_of(token)) for token in tokens)
        rows = [[known[key] for key in hashes if key in known] for hashes in hashes_by_token]
        lengths = np.array([*map(len, rows)], int)
        ids = np.array([number for row in rows for number in row], int)
        return SparseRows.from_lengths(
            lengths, ids, np.repeat(lengths, lengths) ** -0.5, len(self.ngrams)
        )
