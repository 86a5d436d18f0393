"""Word2vec through gensim, over any lists of ids or over the cases' disease-first lists."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from askdx.engine.types import Array
from askdx.models.common.cases import Cases

WINDOW = 5
CASES_AT_ONCE = 10_000


@dataclass(frozen=True)
class EntityLists:
    """Each case's question list and answer list. gensim reads them once an epoch."""

    cases: Cases

    def __iter__(self) -> Iterator[list[int]]:
        for first in range(0, len(self.cases), CASES_AT_ONCE):
            part = self.cases.take(np.arange(first, min(first + CASES_AT_ONCE, len(self.cases))))
            sides = [(m.ids.tolist(), m.starts.tolist()) for m in (part.given, part.asked)]
            for case, disease in enumerate(part.diseases.tolist()):
                for ids, starts in sides:
                    yield [disease, *ids[starts[case] : starts[case + 1]]]


def word2vec(
    sentences: Iterable[list[int]], counts: Array, size: int, seed: int, **recipe: Any
) -> Array:
    """(words, size). `counts` is of each id in the sentences, and `recipe` is gensim's options."""
    from gensim.models import Word2Vec

    # With one worker the seed fixes the result: gensim 4 draws its first vectors without hashing.
    model = Word2Vec(vector_size=size, min_count=1, seed=seed, workers=1, **recipe)
    model.build_vocab_from_freq(dict(enumerate(np.maximum(counts, 1).tolist())))
    model.train(sentences, total_words=int(counts.sum()), epochs=model.epochs)
    return model.wv.vectors[[model.wv.key_to_index[word] for word in range(len(counts))]]


def entity_vectors(cases: Cases, entities: int, size: int, seed: int) -> Array:
    """As paper 1 trains them (§V.A). The vocabulary has already lost its rare symptoms."""
    cases = cases.within(entities)
    mentions = np.concatenate([cases.diseases, cases.diseases, cases.given.ids, cases.asked.ids])
    counts = np.bincount(mentions, minlength=entities)
    return word2vec(EntityLists(cases), counts, size, seed, window=WINDOW)
