"""The co-occurrence base's word vectors: from word2vec, or from the user's file."""

from collections import Counter
from pathlib import Path

import numpy as np

from askdx.data.formats.word_vectors import read_vectors
from askdx.engine.types import Array
from askdx.log import logger
from askdx.models.common.word2vec import WINDOW, word2vec
from askdx.models.cooccurrence.settings import CooccurrenceSettings
from askdx.models.cooccurrence.voting import weighted
from askdx.tasks.cooccurrence.phrases import words_of
from askdx.tasks.settings import Settings
from askdx.tasks.training import TrainOptions

MAX_WORDS = 200_000
# A large corpus needs fewer passes.
ENOUGH_WORDS, FEWEST_EPOCHS = 5_000_000, 5


def _learned(sentences: list[list[int]], words: int, settings: Settings) -> Array:
    counts = np.bincount([word for sentence in sentences for word in sentence], minlength=words)
    own, seed = settings[CooccurrenceSettings], settings.training.seed
    epochs = min(own.vector_epochs, max(ENOUGH_WORDS // int(counts.sum()), FEWEST_EPOCHS))
    return word2vec(sentences, counts, own.vector_size, seed, window=WINDOW, sg=1, epochs=epochs)


def _supplied(path: Path, texts: list[str], settings: Settings) -> dict[str, Array]:
    """A stem's vector is the mean of those of its forms."""
    forms = [*dict.fromkeys(form for text in texts for form in words_of(text, stemmed=False))]
    found: dict[str, list[Array]] = {}
    for place, vector in read_vectors(path, forms, settings.encoding).items():
        for word in words_of(forms[place], settings[CooccurrenceSettings].stemming):
            found.setdefault(word, []).append(vector)
    return {word: np.mean(vectors, axis=0) for word, vectors in found.items()}


def word_vectors(
    options: TrainOptions, settings: Settings, texts: list[str]
) -> tuple[list[str], Array]:
    """The words, commonest first, and their vectors. The texts have a word."""
    sentences = [words_of(text, settings[CooccurrenceSettings].stemming) for text in texts]
    frequencies = Counter(word for words in sentences for word in dict.fromkeys(words))
    words = [word for word, _ in frequencies.most_common(MAX_WORDS)]
    if path := options.inputs.get("vectors"):
        found = _supplied(path, texts, settings)
        words, wanted = [word for word in words if word in found], len(words)
        logger.info(f"{path} has vectors for {len(words):,} of {wanted:,} words.")
    ids = {word: number for number, word in enumerate(words)}
    if path:
        vectors = np.array([found[word] for word in words])
    else:
        logger.info(f"Training word2vec for {len(words):,} words.")
        known = [[ids[word] for word in sentence if word in ids] for sentence in sentences]
        vectors = _learned(known, len(words), settings)
    if settings[CooccurrenceSettings].word_weights:
        vectors = weighted(vectors, np.array([frequencies[w] for w in words]) / (len(texts) + 1))
    return words, vectors.astype(np.float32)
