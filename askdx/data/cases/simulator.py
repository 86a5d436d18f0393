"""Simulated consultations, from the demo's table or from an invented one of any size.

Each patient has a hidden level for each group of symptoms, so symptoms of a group come together
while each keeps its rate (a Gaussian copula). The patient volunteers one to three. The doctor
asks about likely ones first, and about those related to what was volunteered.
"""

import tomllib
from collections.abc import Iterator
from importlib.resources import files
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.types import Array

CORRELATION = 0.5  # between the hidden values of two symptoms of a group
RELATED_BONUS = 0.4
CASES_AT_ONCE = 2000
EMPTY = -1


class Table(NamedTuple):
    diseases: list[str]
    symptoms: list[str]
    groups: Array  # of each symptom
    slots: Array  # (diseases, slots): each disease's symptoms, then EMPTY
    rates: Array  # of each slot
    weights: Array | None  # how common each disease is, or None to take them in turn
    rotation: int = 0  # so many first slots are asked in turn, so that no symptom is rare


def demo_table() -> Table:
    table = tomllib.loads(
        files("askdx.data.cases").joinpath("demo.toml").read_text(encoding="utf-8")
    )
    groups = {name: n for n, group in enumerate(table["groups"].values()) for name in group}
    symptoms, diseases = list(groups), table["diseases"]
    slots = np.full((len(diseases), max(len(d["rates"]) for d in diseases.values())), EMPTY)
    rates = np.full(slots.shape, 0.5)
    for row, disease in enumerate(diseases.values()):
        for slot, (name, rate) in enumerate(disease["rates"].items()):
            slots[row, slot], rates[row, slot] = symptoms.index(name), rate
    weights = np.array([disease["weight"] for disease in diseases.values()], float)
    return Table(list(diseases), symptoms, np.array([*groups.values()]), slots, rates, weights)


def invented_table(entities: int) -> Table:
    """Numbered diseases and symptoms. Each disease has some of its own, and six common ones."""
    rng = np.random.default_rng(entities)
    diseases = min(max(entities // 15, 2), 1000)
    symptoms, own = entities - diseases, ceil_div(entities, diseases) - 1
    slots = np.full((diseases, own + 6), EMPTY)
    common = np.arange(min(symptoms, 200))
    for row in range(diseases):
        mine = np.arange(row, symptoms, diseases)
        slots[row, : len(mine)] = mine
        slots[row, own:] = rng.choice(np.setdiff1d(common, mine), 6, replace=False)
    return Table(
        [f"disease {n}" for n in range(diseases)],
        [f"symptom {n}" for n in range(symptoms)],
        rng.integers(4, size=symptoms),
        slots,
        rng.uniform(0.05, 0.8, slots.shape),
        weights=None,
        rotation=own,
    )


def _best(scores: Array, counts: Array) -> tuple[Array, Array]:
    """Each row's slots from best to worst, and how many of them to take."""
    return np.argsort(-scores, axis=1), np.minimum(counts, np.isfinite(scores).sum(axis=1))


def _consult(table: Table, thresholds: Array, numbers: Array, rng: np.random.Generator) -> Any:
    n, cases = len(numbers), np.arange(len(numbers))[:, None]
    turn, diseases = np.divmod(numbers, len(table.diseases))
    if table.weights is not None:
        diseases = rng.choice(len(table.diseases), n, p=table.weights / table.weights.sum())
    slots, rates = table.slots[diseases], table.rates[diseases]
    groups, real = table.groups[slots], slots != EMPTY

    levels = rng.standard_normal((n, table.groups.max() + 1))[cases, groups]
    hidden = CORRELATION**0.5 * levels + (1 - CORRELATION) ** 0.5 * rng.standard_normal(slots.shape)
    margins = np.where(real, thresholds[diseases] - hidden, -np.inf)
    present = (margins > 0) | (margins == margins.max(axis=1, keepdims=True))  # at least one

    salience = np.where(present, rates + rng.gumbel(0, 0.3, slots.shape), -np.inf)
    given, given_counts = _best(salience, 1 + rng.binomial(2, 0.4, n))
    is_given = np.argsort(given, axis=1) < given_counts[:, None]

    group_given = np.zeros((n, table.groups.max() + 1), bool)
    group_given[is_given.nonzero()[0], groups[is_given]] = True
    interest = rates + RELATED_BONUS * group_given[cases, groups] + rng.gumbel(0, 0.15, slots.shape)
    if table.rotation:
        interest[cases, (2 * turn[:, None] + [0, 1]) % table.rotation] += 100
    interest[is_given | ~real] = -np.inf
    asked, asked_counts = _best(interest, 3 + rng.binomial(6, 0.4, n))  # 5.4 on average

    columns = (numbers, diseases, given_counts, asked_counts, slots[cases, given[:, :3]])
    columns += (slots[cases, asked[:, :9]], present[cases, asked[:, :9]])  # type: ignore[assignment]
    return zip(*(column.tolist() for column in columns), strict=True)


def simulate(table: Table, count: int, seed: int | list[int]) -> Iterator[dict[str, Any]]:
    """Records in the cases format."""
    rng, names = np.random.default_rng(seed), table.symptoms
    thresholds = np.vectorize(NormalDist().inv_cdf)(table.rates)
    for first in range(0, count, CASES_AT_ONCE):
        numbers = np.arange(first, min(first + CASES_AT_ONCE, count))
        for number, disease, K, T, given, asked, answers in _consult(
            table, thresholds, numbers, rng
        ):
            yield {
                "id": str(number + 1),
                "disease": table.diseases[disease],
                "given": [names[symptom] for symptom in given[:K]],
                "asked": {names[asked[t]]: "yes" if answers[t] else "no" for t in range(T)},
                "simulated": True,
            }
