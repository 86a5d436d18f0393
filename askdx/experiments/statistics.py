"""Figures with their spread: over seeds, or over test cases by the bootstrap."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from askdx.engine.types import Array

RESAMPLES = 2000


def figure(value: float, digits: int = 3, sign: str = "") -> str:
    """A share has no leading zero."""
    if not np.isfinite(value):
        return "-"
    text = f"{round(value, digits) + 0.0:{sign}.{digits}f}"
    return text.replace("0.", ".", 1) if digits and abs(float(text)) < 1 else text


def over_seeds(values: ArrayLike, digits: int = 3) -> str:
    """The mean and, of several, the sample standard deviation."""
    seeds = np.asarray(values, float)
    deviation = f" ± {figure(seeds.std(ddof=1), digits)}" if len(seeds) > 1 else ""
    return figure(seeds.mean(), digits) + deviation


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def text(self, digits: int = 3, sign: str = "") -> str:
        return "{} ({} to {})".format(*(figure(number, digits, sign) for number in self))


def bootstrap(statistic: Callable[..., Array], *columns: ArrayLike) -> Interval:
    """A function of the columns' means, with its 95% interval. A row is a case, so it is paired."""
    table = np.array(columns, float)
    cases = table.shape[1]
    draws = np.random.default_rng(0).multinomial(cases, np.full(cases, 1 / cases), RESAMPLES)
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = np.percentile(statistic(*table @ draws.T / cases), [2.5, 97.5])
        return Interval(float(statistic(*table.mean(axis=1))), float(low), float(high))


def mean(values: ArrayLike) -> Interval:
    return bootstrap(np.positive, values)


def difference(values: ArrayLike, others: ArrayLike) -> Interval:
    return bootstrap(np.subtract, values, others)
