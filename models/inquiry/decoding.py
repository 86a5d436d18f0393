"""What every inquiry model can do, and how a trained network does it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.layers.softmax import MASKED_LOGIT
from askdx.engine.packing import pack_equal_lengths
from askdx.engine.parameters import Parameter, bind_gradients
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array
from askdx.models.common.cases import Cases, Mentions
from askdx.models.common.counts import Counts
from askdx.models.common.row_cache import LazyRows
from askdx.models.inquiry.batches import make_batch, stimulus
from askdx.models.inquiry.network import AugmentedNetwork
from askdx.models.inquiry.ranking import MIN_SCORE, NOTHING, rule_out


class Inquiry(Protocol):
    """Each method takes one chunk of cases, all of diseases that the model knows."""

    def questions(self, cases: Cases, k: int) -> Array:
        """(cases, k) ids, best first, and NOTHING once no symptom is left. It never reads R."""

    def chances(self, cases: Cases) -> Array:
        """For the first so many entities, how likely each is to be in R: 0 if it is never asked."""

    def costs(self, cases: Cases) -> Array:
        """Eq. 3 for each case: the mean of -log P over its known symptoms and END."""


class NetworkInquiry:
    def __init__(
        self, ops: Backend, network: AugmentedNetwork, weights: dict[str, Array], counts: Counts
    ) -> None:
        self.ops, self.network, self.counts = ops, network, counts
        self.w = bind_gradients({name: ops.array(array) for name, array in weights.items()})
        self.W_yd_T = ops.prepare(self.w["W_yd"].value.T)
        self.prior = LazyRows(partial(network.prior, counts))
        # END is never chosen, so decoding goes on past it. Nor is a name that is only a disease.
        askable = np.append(counts.mentions[: network.entities] > 0, False)
        self.bias = np.where(askable, weights["b_y"], MASKED_LOGIT).astype(ops.dtype)
        self.b_y = ops.array(self.bias)

    def _select_prior(self, diseases: Array) -> tuple[Array, Array]:
        """Return the prior's row for each distinct disease, and each case's index among them."""
        rows: dict[int, int] = {}
        indices = [rows.setdefault(disease, len(rows)) for disease in diseases.tolist()]
        return self.prior[np.array([*rows], int)], np.array(indices, np.int32)

    def _create_decoder(self, cases: Cases) -> Callable[[Array], Array]:
        """Return a function from each step's input ids r_t to its logits, both on the device."""
        ops, network, w, settings = self.ops, self.network, self.w, self.network.settings
        v = w["v"].value
        E_S = ops.gather(ops.upload(stimulus(settings, network.sizes, cases.given)), v)
        one_step, state = ops.upload(pack_equal_lengths(len(cases), 1)[0]), None
        if settings.fair:
            prior, prior_indices = self._select_prior(cases.diseases)
            biases = prior.astype(ops.dtype, copy=False)  # `prior` is a copy already
            biases += self.bias
            biases, prior_indices = ops.array(biases), ops.upload(prior_indices)
        x, z = ops.empty(len(cases), v.shape[1]), ops.empty(len(cases), len(self.bias))

        def compute_logits(r: Array) -> Array:
            nonlocal state
            ops.take_rows(v, r, x)
            d, state, _ = network.features(ops, w, x, E_S, one_step, state)
            if not settings.fair:
                return ops.matmul(d, self.W_yd_T, plus=self.b_y, out=z)
            ops.take_rows(biases, prior_indices, z)
            ops.add_product(z, d, self.W_yd_T)
            return z

        return compute_logits

    def _get_excluded(self, cases: Cases) -> Mentions:
        """Return the symptoms that must not be asked."""
        return Mentions.none(len(cases)) if self.network.settings.echo else cases.given

    def questions(self, cases: Cases, k: int) -> Array:
        ops, cases = self.ops, cases.within(self.network.entities)
        compute_logits, excluded = self._create_decoder(cases), self._get_excluded(cases)
        # A row holds the excluded symptoms and then the questions, so each excludes all before it.
        lengths = excluded.lengths
        first = int(lengths.max(initial=0))
        ids = np.full((len(cases), first + k), NOTHING, np.int32)
        ids[np.arange(first + k) < lengths[:, None]] = excluded.ids
        ids, r = ops.upload(ids), ops.upload(cases.diseases.astype(np.int32))
        if self.network.settings.decoding == "ranked":
            ops.select_top_k(compute_logits(r), MIN_SCORE, ids[:, :first], ids[:, first:])
        else:
            for t in range(first, first + k):
                ops.select_top_k(compute_logits(r), MIN_SCORE, ids[:, :t], ids[:, t : t + 1])
                r = ids[:, t]
        return ops.to_host(ids)[:, first:]

    def chances(self, cases: Cases) -> Array:
        """The first step's softmax says which symptoms, and the counts say how many."""
        ops, cases = self.ops, cases.within(self.network.entities)
        z = ops.to_host(self._create_decoder(cases)(ops.upload(cases.diseases.astype(np.int32))))
        rule_out(z, self._get_excluded(cases))
        is_open = z > MIN_SCORE
        z -= z.max(axis=1, keepdims=True)
        y = np.exp(z, out=z)  # 0 where masked, unless all are, and then `expected` is 0
        rates = self.prior[cases.diseases]
        expected = np.multiply(np.exp(rates, out=rates), is_open, out=rates).sum(axis=1)
        y *= (expected / y.sum(axis=1))[:, None]
        return y[:, :-1]

    def costs(self, cases: Cases) -> Array:
        ops, network, w = self.ops, self.network, dict(self.w)
        in_order = replace(network.settings, order_free=False, opening_weight=0.0)
        known, everyone = cases.within(network.entities), np.arange(len(cases))
        batch = make_batch(in_order, network.sizes, known, everyone)
        owners = batch.order[batch.packing.sequence_indices.indices]
        if in_order.fair:  # only these cases' rows of the prior are worked out
            prior, prior_indices = self._select_prior(cases.diseases)
            w["prior"] = Parameter(ops.array(prior))
            hypotheses = SparseRows.one_hot(prior_indices[owners], len(prior))
            batch = batch._replace(hypotheses=hypotheses)
        return np.bincount(owners, ops.to_host(network.cost(ops, w, ops.upload(batch))), len(cases))
