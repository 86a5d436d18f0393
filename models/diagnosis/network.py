"""The diagnosis network: a few paths from the evidence, each with a softmax and a cost of its own.

The paper has the CNN alone. Paths that learn apart and are then pooled do better than one softmax
over all their features, where the quickest learner leaves nothing for the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.averaging import Objective
from askdx.engine.backends import Backend
from askdx.engine.layers.dropout import create_masks, dropout, select_masks
from askdx.engine.layers.softmax import Targets, softmax_cost
from askdx.engine.parameters import Weights, glorot
from askdx.engine.random import fold_in
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array
from askdx.models.common.cases import Cases
from askdx.models.common.counts import Counts
from askdx.models.common.evidence import Evidence
from askdx.models.common.text_features import Lexicon
from askdx.models.diagnosis.bag_encoders import AnswerPath, NGramPath
from askdx.models.diagnosis.cnn import CNN
from askdx.models.diagnosis.naive_bayes import Bayes
from askdx.models.diagnosis.settings import DiagnosisSettings

CASES_AT_ONCE = 128


class Path(Protocol):
    """From the evidence to `width` features of each case."""

    @property
    def name(self) -> str: ...
    @property
    def width(self) -> int: ...
    def inputs(self, evidence: Evidence, keys: Array | None, padded: bool) -> Any: ...
    def features(
        self, ops: Backend, w: Weights, inputs: Any, /
    ) -> tuple[Array, Callable[[Array], None]]: ...
    def row_labels(self, names: list[str]) -> dict[str, list[Any]]: ...
    def initial_weights(self, rng: np.random.Generator) -> dict[str, Array]: ...


class Batch(NamedTuple):
    inputs: list[Any]  # for each path
    picks: SparseRows | None  # of dropout masks
    targets: Targets
    weight: Array


@dataclass(frozen=True)
class DiagnosisNetwork:
    settings: DiagnosisSettings
    diseases: int
    names: list[str]  # of all entities
    lexicon: Lexicon | None  # None if it reads no text

    @cached_property
    def paths(self) -> list[Path]:
        s, paths = self.settings, list[Path]()
        if self.lexicon:
            paths += [CNN(s, self.lexicon)] + [NGramPath(s, self.lexicon)] * bool(s.ngram_size)
        return paths + [AnswerPath(s, len(self.names))] * bool(s.answer_size)

    @property
    def corrects_prior(self) -> bool:
        """Both text paths learn how common each disease is, so pooling needs to take some back."""
        return len(self.paths) > 1 and not self.settings.answer_size

    def _inputs(self, cases: Cases, keys: Array | None = None, padded: bool = False) -> list[Any]:
        evidence = Evidence(cases, None if self.settings.answer_size else self.names)
        return [path.inputs(evidence, keys, padded) for path in self.paths]

    def batch(self, cases: Cases, keys: Array | None = None, padded: bool = False) -> Batch:
        g = SparseRows.one_hot(cases.diseases, self.diseases)
        picks = None if keys is None else select_masks(fold_in(keys, -2))
        inputs = self._inputs(cases, None if keys is None else fold_in(keys, -3), padded)
        return Batch(inputs, picks, Targets(g, g.values), np.array(float(len(cases))))

    def cost(self, ops: Backend, w: Weights, batch: Batch) -> Array:
        """Each path's -log P of each case's disease. Their sum's gradient is added to `grad`."""
        costs = []
        for path, inputs in zip(self.paths, batch.inputs, strict=True):
            W_yd, b_y, masks = (w[f"{path.name}.{part}"] for part in ("W_yd", "b_y", "masks"))
            d, features_back = path.features(ops, w, inputs)
            d, undrop = dropout(ops, masks.value, batch.picks, d)
            cost, dd = softmax_cost(ops, W_yd, b_y, d, batch.targets)
            if W_yd.grad is not None:
                features_back(undrop(dd))
            costs.append(cost)
        return ops.concatenate(costs)

    def logits(self, ops: Backend, w: Weights, bayes: Bayes, cases: Cases, run: Any = map) -> Array:
        """(paths, cases, diseases), on the host. Answers are also read by the counts."""
        if len(cases) > (chunk_size := CASES_AT_ONCE * ops.batch_multiplier):
            parts = np.array_split(np.arange(len(cases)), ceil_div(len(cases), chunk_size))
            done = run(lambda part: self.logits(ops, w, bayes, cases.take(part)), parts)
            return np.concatenate(list(done), axis=1)
        logits = []
        for path, inputs in zip(self.paths, ops.upload(self._inputs(cases)), strict=True):
            W_yd, b_y = (w[f"{path.name}.{part}"].value for part in ("W_yd", "b_y"))
            d, _ = path.features(ops, w, inputs)
            logits.append(ops.to_host(ops.matmul(d, W_yd.T, plus=b_y)))
        if self.settings.answer_size:
            logits.append(bayes.logits(cases))
        if self.corrects_prior:
            logits.append(np.broadcast_to(np.log(bayes.counts.cases + 0.5), logits[0].shape))
        return np.array(logits)

    def objective(self, cases: Cases) -> Objective:
        def batch(examples: Array, keys: Array | None = None, envelope: Any = None) -> Batch:
            return self.batch(cases.take(examples), keys, padded=envelope is not None)

        texts = [""] * len(cases) if cases.texts is None else cases.texts
        lengths = 1 + np.array([*map(len, texts)])
        pools = 1 + int(lengths.mean()) // self.settings.pool
        return Objective(
            lengths,
            batch,
            self.cost,
            weight_reuse_count=pools,
            collate_in_parallel=bool(self.lexicon),
        )

    def row_labels(self, names: list[str]) -> dict[str, list[Any]]:
        labels: dict[str, list[Any]] = {}
        for path in self.paths:
            outputs = f"{path.name}.W_yd", f"{path.name}.b_y"
            labels |= path.row_labels(names) | dict.fromkeys(outputs, names[: self.diseases])
        return labels

    def initial_weights(self, rng: np.random.Generator) -> dict[str, Array]:
        weights: dict[str, Array] = {}
        for path in self.paths:
            weights |= path.initial_weights(rng)
            weights[f"{path.name}.W_yd"] = glorot(rng, self.diseases, path.width)
            weights[f"{path.name}.b_y"] = np.zeros(self.diseases)
        return weights

    def constants(self, counts: Counts, rng: np.random.Generator) -> dict[str, Array]:
        rate = self.settings.path_dropout
        return {f"{path.name}.masks": create_masks(rng, rate, path.width) for path in self.paths}
