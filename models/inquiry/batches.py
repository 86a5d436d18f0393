"""Lays cases out for the augmented network: a row for each step of each case.

At step t the input is r_t, with r_0 the disease, and the target is r_t+1, with r_T+1 = END.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from askdx.engine.layers.dropout import select_masks
from askdx.engine.layers.softmax import Targets
from askdx.engine.packing import Packing, pack
from askdx.engine.random import fold_in, to_uniform
from askdx.engine.sparse import SparseRows, concatenate_ranges
from askdx.engine.types import Array
from askdx.models.common.cases import VOLUNTEERED, YES, Cases, Mentions
from askdx.models.inquiry.settings import InquirySettings


class Sizes(NamedTuple):
    diseases: int
    entities: int  # that the network knows; the softmax has one more, END
    vectors: int  # per entity one and, if E_S takes all answers, for no, unknown and volunteered


class Dropouts(NamedTuple):
    x: SparseRows | None = None
    E_S: SparseRows | None = None
    d: SparseRows | None = None


class Batch(NamedTuple):
    packing: Packing
    inputs: SparseRows  # (rows, vectors)
    stimulus: SparseRows  # (cases, vectors)
    targets: Targets
    hypotheses: SparseRows | None  # (rows, diseases): which row of the prior
    named: SparseRows | None  # (rows, entities + 1): what has been given or asked by then
    dropouts: Dropouts
    weight: Array  # the number of cases: eq. 4's |D|
    order: Array  # the cases, longest first


def stimulus(settings: InquirySettings, sizes: Sizes, given: Mentions) -> SparseRows:
    """The rows whose product with the vectors is E_S."""
    if settings.stimulus == "mean":
        confirmed = given.where(given.answers == YES)
        return SparseRows.from_mean_pooling(confirmed.lengths, confirmed.ids, sizes.vectors)
    marks = given._replace(ids=given.ids + sizes.entities * given.answers.astype(np.int64))
    both = given.where(given.answers != VOLUNTEERED).then(marks.where(given.answers != YES))
    return SparseRows.from_lengths(both.lengths, both.ids, 1.0, sizes.vectors)


def make_batch(
    settings: InquirySettings,
    sizes: Sizes,
    cases: Cases,
    examples: Array,
    keys: Array | None = None,
    envelope: Callable[[Array], Array] | None = None,
) -> Batch:
    """`keys` drive each case's dropout and revealing. See `Objective` for the envelope."""
    given, response = cases.given.take(examples), cases.response.take(examples)
    if keys is not None and settings.reveal:
        revealed = to_uniform(fold_in(keys[response.owners], response.ids)) < settings.reveal
        given, response = given.then(response.where(revealed)), response.where(~revealed)
    order = np.argsort(-response.lengths, kind="stable")
    steps = response.lengths[order] + 1
    if envelope:  # extra sequences repeat the last case
        steps = envelope(steps)
        order = order[np.minimum(np.arange(len(steps)), len(order) - 1)]
    given, response, diseases = (
        given.take(order),
        response.take(order),
        cases.diseases[examples[order]],
    )

    packing, case, t = pack(steps)
    T, END, L_y = response.lengths[case], sizes.entities, sizes.entities + 1
    real, t = (t <= T) & (case < len(examples)), np.minimum(t, T)  # extra steps repeat the last
    r = np.insert(response.ids, response.starts[:-1], diseases)
    r_next = np.insert(response.ids, response.starts[1:], END)
    at = response.starts[case] + case + t  # where each row lies in those two

    weights = real * (1 / (T + 1) + settings.opening_weight * T * (t == 0))
    credited = np.maximum(T - t, 1) if settings.order_free else np.ones_like(t)
    shares = np.repeat(weights / credited, credited)
    g = SparseRows.from_lengths(credited, r_next[concatenate_ranges(at, credited)], shares, L_y)

    hypotheses = named = None
    if settings.fair:
        hypotheses = SparseRows.one_hot(diseases[case], sizes.diseases)
        barred = Mentions.none(len(order)) if settings.echo else given
        said, so_far = barred.then(response), barred.lengths[case] + t
        named = SparseRows.from_lengths(
            so_far, said.ids[concatenate_ranges(said.starts[case], so_far)], 1.0, L_y
        )

    dropouts = Dropouts()
    if keys is not None and settings.dropout:
        x_keys, E_S_keys, d_keys = fold_in(keys[order], sizes.entities + np.arange(3)[:, None])
        by_row = fold_in(x_keys[case], t), E_S_keys, fold_in(d_keys[case], t)
        dropouts = Dropouts(*map(select_masks, by_row))

    return Batch(
        packing,
        SparseRows.one_hot(r[at], sizes.vectors),
        stimulus(settings, sizes, given),
        Targets(g, weights),
        hypotheses,
        named,
        dropouts,
        np.array(float(len(examples))),
        order,
    )
