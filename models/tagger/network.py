"""The tagger of §3.3: each token's features, stacked LSTMs, and a softmax or a CRF over tags."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np

from askdx.engine.averaging import Objective
from askdx.engine.backends import Backend
from askdx.engine.formulas import add_all
from askdx.engine.layers.crf import crf_loss, viterbi
from askdx.engine.layers.dropout import create_masks, dropout
from askdx.engine.layers.embedding import embedding
from askdx.engine.layers.lstm import LSTM
from askdx.engine.layers.recurrent import recurrent
from askdx.engine.layers.softmax import MASKED_LOGIT, softmax_cost
from askdx.engine.packing import pack
from askdx.engine.parameters import Weights, glorot
from askdx.engine.types import Array
from askdx.models.tagger.batches import Batch, Corpus, make_batch
from askdx.models.tagger.settings import TaggerSettings
from askdx.models.tagger.spans import Span, spans_of, tag_set
from askdx.models.tagger.vocabulary import Lexicon

VECTOR_SCALE = 0.1
TOKENS_AT_ONCE = 4000


def side_by_side(ops: Backend, parts: list[Array]) -> tuple[Array, Callable[[Array, int], Array]]:
    """The matrices as one. The backward pass gives one part's gradient at a time."""
    edges = [0, *accumulate(part.shape[1] for part in parts)]
    whole = ops.empty(len(parts[0]), edges[-1])
    for part, (left, right) in zip(parts, pairwise(edges), strict=True):
        whole[:, left:right] = part

    def backward(d_whole: Array, number: int) -> Array:
        d_part = ops.empty(*parts[number].shape)
        d_part[...] = d_whole[:, edges[number] : edges[number + 1]]
        return d_part

    return whole, backward


@dataclass(frozen=True)
class TaggingNetwork:
    settings: TaggerSettings
    lexicon: Lexicon
    types: list[str]
    context_size: int = 0  # of a language model's top layer

    @property
    def tags(self) -> list[str]:
        return tag_set(self.types)

    @property
    def directions(self) -> tuple[str, ...]:
        return ("forwards", "backwards")[: 1 + self.settings.bidirectional]

    @property
    def tables(self) -> dict[str, tuple[int, int]]:
        """The embeddings in use, by their field of a batch."""
        s, words, ngrams = self.settings, self.lexicon.words, self.lexicon.ngrams
        shapes = {"words": (len(words), s.vector_size), "spellings": (len(ngrams), s.spelling_size)}
        return {name: shape for name, shape in shapes.items() if all(shape)}

    @property
    def widths(self) -> list[int]:
        """Of the input, and of each layer's output."""
        s, N = self.settings, sum(width for _, width in self.tables.values()) + self.context_size
        return [N, *[len(self.directions) * s.recurrent_size] * s.layers]

    def _input(self, ops: Backend, w: Weights, batch: Batch) -> tuple[Array, Callable[..., Any]]:
        embedded = [embedding(ops, w[name], getattr(batch, name)) for name in self.tables]
        contexts = [] if batch.contexts is None else [batch.contexts]
        x, split = side_by_side(ops, [part for part, _ in embedded] + contexts)

        def backward(dx: Array) -> None:
            for number, name in enumerate(self.tables):
                if w[name].grad is not None:
                    embedded[number][1](split(dx, number))

        return x, backward

    def _layer(
        self, ops: Backend, w: Weights, batch: Batch, x: Array, layer: int
    ) -> tuple[Array, Callable[[Array], Array]]:
        def run(direction: str, x: Array) -> tuple[Array, Array, Callable[..., Any]]:
            W_x, W_h, b = (w[f"{name}.{layer}.{direction}"] for name in ("W_x", "W_h", "b"))
            return recurrent(ops, LSTM, W_x, W_h, b, x, batch.packing)

        h, _, forwards_back = run("forwards", x)
        if not self.settings.bidirectional:
            return h, lambda dh: forwards_back(dh)[0]
        reverse = partial(ops.gather, batch.reversal)
        h_reversed, _, backwards_back = run("backwards", reverse(x))
        both, split = side_by_side(ops, [h, reverse(h_reversed)])

        def backward(dh: Array) -> Array:
            dx, _ = forwards_back(split(dh, 0))
            dx_reversed, _ = backwards_back(reverse(split(dh, 1)))
            ops.apply(add_all, dx, reverse(dx_reversed), out=(dx,))
            return dx

        return both, backward

    def features(self, ops: Backend, w: Weights, batch: Batch) -> tuple[Array, list[Any]]:
        """The top layer's output, and the backward passes in the order of their forward ones."""
        x, back = self._input(ops, w, batch)
        backs = []
        for level, picks in enumerate(batch.dropouts):
            if level:
                x, back = self._layer(ops, w, batch, x, level)
            masks = None if picks is None else w[f"masks.{level}"].value
            x, undrop = dropout(ops, masks, picks, x)
            backs += [back, undrop]
        return x, backs

    def cost(self, ops: Backend, w: Weights, batch: Batch) -> Array:
        d, backs = self.features(ops, w, batch)
        W_yd, b_y, targets = w["W_yd"], w["b_y"], batch.targets
        if self.settings.crf:
            costs, dd = crf_loss(ops, W_yd, b_y, w["A"], d, targets, batch.chain, batch.packing)
        else:
            costs, dd = softmax_cost(ops, W_yd, b_y, d, targets)
        if W_yd.grad is not None:
            for back in reversed(backs):
                dd = back(dd)
        return costs

    def objective(self, corpus: Corpus) -> Objective:
        batch = partial(make_batch, self.settings, len(self.tags), corpus)
        passes = int(corpus.lengths.mean())
        return Objective(corpus.lengths, batch, self.cost, weight_reuse_count=passes)

    def _transitions(self, A: Array) -> Array:
        """An I- may follow only its own type."""
        pairs = product(self.tags, repeat=2)
        allowed = [tag[0] != "I" or before[2:] == tag[2:] for before, tag in pairs]
        return np.where(allowed, A, MASKED_LOGIT).reshape(len(self.tags), -1)

    def decode(self, ops: Backend, w: Weights, corpus: Corpus, run: Any = map) -> list[list[Span]]:
        """Each sentence's terms. `run` is a parallel `map`."""
        lengths, found = corpus.lengths, np.zeros(len(corpus.forms), int)
        transitions = self._transitions(ops.to_host(w["A"].value)) if self.settings.crf else None

        def fill(examples: Array) -> None:
            batch = ops.upload(make_batch(self.settings, len(self.tags), corpus, examples))
            d, _ = self.features(ops, w, batch)
            z = ops.to_host(ops.matmul(d, w["W_yd"].value.T, plus=w["b_y"].value))
            _, sequence, time = pack(lengths[examples])
            found[corpus.starts[examples][sequence] + time] = (
                z.argmax(axis=1)
                if transitions is None
                else viterbi(z, transitions, lengths[examples])
            )

        order = np.argsort(-lengths, kind="stable")  # like with like takes the fewest steps
        chunk_ids = lengths[order].cumsum() // (TOKENS_AT_ONCE * ops.batch_multiplier)
        cuts = np.flatnonzero(np.diff(chunk_ids)) + 1
        list(run(fill, np.split(order, cuts)))
        tags = np.array(self.tags, object)[found].tolist()
        return [spans_of(tags[first:end]) for first, end in pairwise(corpus.starts.tolist())]

    def row_labels(self) -> dict[str, list[Any]]:
        tables = {"words": self.lexicon.words, "spellings": self.lexicon.ngrams}
        return tables | {"W_yd": self.tags, "b_y": self.tags, "A": [*product(self.tags, repeat=2)]}

    def initial_weights(self, rng: np.random.Generator) -> dict[str, Array]:
        s, K, L_h = self.settings, len(self.tags), self.settings.recurrent_size
        weights = {name: rng.normal(0, VECTOR_SCALE, shape) for name, shape in self.tables.items()}
        for (layer, N), direction in product(enumerate(self.widths[:-1], 1), self.directions):
            weights[f"W_x.{layer}.{direction}"] = glorot(rng, LSTM.gates * L_h, N)
            weights[f"W_h.{layer}.{direction}"] = glorot(rng, LSTM.gates * L_h, L_h)
            weights[f"b.{layer}.{direction}"] = np.zeros(LSTM.gates * L_h)
        weights |= {"W_yd": glorot(rng, K, self.widths[-1]), "b_y": np.zeros(K)}
        return weights | ({"A": np.zeros(K * K)} if s.crf else {})

    def constants(self, rng: np.random.Generator) -> dict[str, Array]:
        """The arrays that `cost` needs in training besides the weights."""
        rate, widths = self.settings.dropout, enumerate(self.widths)
        return {f"masks.{level}": create_masks(rng, rate, width) for level, width in widths if rate}
