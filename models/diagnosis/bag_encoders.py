"""Two diagnosis paths that sum the vectors of a case's features: its n-grams, or its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.formulas import ACTIVATIONS
from askdx.engine.layers.embedding import embedding
from askdx.engine.parameters import Weights
from askdx.engine.random import fold_in, to_uniform
from askdx.engine.sparse import SparseRows, lengths_to_offsets
from askdx.engine.types import Array
from askdx.models.common.cases import VOLUNTEERED
from askdx.models.common.evidence import Evidence
from askdx.models.common.text_features import Lexicon
from askdx.models.diagnosis.settings import DiagnosisSettings

VECTOR_SCALE = 0.01
ANSWER_KINDS = VOLUNTEERED + 1


@dataclass(frozen=True)
class NGramPath:
    """Linear in the text's TF-IDF vector, through a narrow layer that all diseases share."""

    settings: DiagnosisSettings
    lexicon: Lexicon
    name = "ngrams"

    @property
    def width(self) -> int:
        return self.settings.ngram_size

    def features(
        self, ops: Backend, w: Weights, bags: SparseRows
    ) -> tuple[Array, Callable[[Array], None]]:
        return embedding(ops, w["ngrams.v"], bags)

    def inputs(self, evidence: Evidence, keys: Array | None, padded: bool) -> SparseRows:
        bags, rate = self.lexicon.tf_idf(evidence.characters), self.settings.ngram_dropout
        if keys is None:
            return bags
        owners, ids, values = bags.to_coo()
        kept = to_uniform(fold_in(keys[owners], ids)) >= rate
        return SparseRows(
            lengths_to_offsets(kept)[bags.indptr],
            ids[kept],
            values[kept] / (1 - rate),
            bags.column_count,
        )

    def row_labels(self, names: list[str]) -> dict[str, list[Any]]:
        return {"ngrams.v": self.lexicon.ngrams.tolist()}

    def initial_weights(self, rng: np.random.Generator) -> dict[str, Array]:
        return {"ngrams.v": rng.normal(0, VECTOR_SCALE, (len(self.lexicon.ngrams), self.width))}


@dataclass(frozen=True)
class AnswerPath:
    """d = tanh of the sum of a vector for each symptom with its answer."""

    settings: DiagnosisSettings
    entities: int
    name = "answers"

    @property
    def width(self) -> int:
        return self.settings.answer_size

    def features(
        self, ops: Backend, w: Weights, bags: SparseRows
    ) -> tuple[Array, Callable[[Array], None]]:
        d, embedding_back = embedding(ops, w["answers.v"], bags)
        ops.apply(ACTIVATIONS["tanh"].forward, d, out=(d,))

        def backward(dd: Array) -> None:
            ops.apply(ACTIVATIONS["tanh"].backward, dd, d, out=(dd,))
            embedding_back(dd)

        return d, backward

    def inputs(self, evidence: Evidence, keys: Array | None, padded: bool) -> SparseRows:
        heard = evidence.cases.heard
        ids = heard.ids + self.entities * heard.answers.astype(np.int64)
        return SparseRows.from_lengths(heard.lengths, ids, 1.0, ANSWER_KINDS * self.entities)

    def row_labels(self, names: list[str]) -> dict[str, list[Any]]:
        return {"answers.v": [*product(range(ANSWER_KINDS), names)]}

    def initial_weights(self, rng: np.random.Generator) -> dict[str, Array]:
        return {
            "answers.v": rng.normal(0, VECTOR_SCALE, (ANSWER_KINDS * self.entities, self.width))
        }
