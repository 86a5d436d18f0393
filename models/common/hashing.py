"""Hashes that stand for words, so that a model can look a word up without storing its text."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np

from askdx.engine.types import Array

# Collisions are rare among a vocabulary's words, but there are more phone numbers than hashes.
HASH_BYTES = 4


def hash_text(text: str) -> int:
    """Return a 32-bit hash. Model files store it, so the function is part of their format."""
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=HASH_BYTES).digest()
    return int.from_bytes(digest)


def hash_texts(texts: Iterable[str]) -> Array:
    return np.fromiter(map(hash_text, texts), np.uint32)


def index_hashes(hashes: Sequence[int]) -> dict[int, int]:
    """Map each hash to its index. In a collision the first, which is the commoner word, wins."""
    return {hashes[index]: index for index in reversed(range(len(hashes)))}
