"""The tables of the errata and of the gradient through time.

They leave out rounding errors, whose digits differ from one machine to the next.
"""

from functools import cache
from math import floor, log10

from askdx.engine.backends import get_backend
from askdx.errata.example import random_specimen
from askdx.errata.findings import Finding, examine
from askdx.errata.printed_equations import Misprint
from askdx.errata.through_time import shares_left
from askdx.errata.values import misprinted_values
from askdx.experiments.markdown import table
from docs.refresh import SEED
from docs.refresh.markdown import fixed, signed

STEPS_BACK = 1, 10, 25, 50


@cache
def _examined() -> dict[Misprint, list[Finding]]:
    return examine(random_specimen(SEED), get_backend("numpy", "float64"))


def harm() -> str:
    rows = [
        [
            f"`{findings[0].name}`",
            *(fixed(found.printed_error, 2) if found.harmed else "·" for found in findings),
            "·" if findings[0].mended else "wrong",
        ]
        for findings in zip(*_examined().values(), strict=True)
    ]
    return table(["Gradient of", *(each.label for each in Misprint), "Corrected"], rows[::-1])


def worst_elements() -> str:
    rows = []
    for misprint, findings in _examined().items():
        worst = max(findings, key=lambda found: found.printed_error)
        values = (signed(fixed(v, 6)) for v in (worst.printed, worst.corrected, worst.measured))
        rows.append([misprint.label, f"`{worst.place}`", *values])
    return table(["Where", "Element", "Printed", "Corrected", "Differences"], rows, labels=2)


def values() -> str:
    rows = [
        [v.label, v.what, *(fixed(each, 3) for each in (v.printed, v.corrected, v.expected))]
        for v in misprinted_values(random_specimen(SEED))
    ]
    return table(["Where", "Of", "Printed", "Corrected", "Must be"], rows, labels=2)


def _two_digits(value: float) -> str:
    power = floor(log10(value))
    if abs(power) <= 2:
        return fixed(value, max(0, 1 - power))
    return signed(f"{value / 10**power:.1f} × 10<sup>{power}</sup>")


def through_time() -> str:
    rows = [
        [cell, f"`{setting}`", *(_two_digits(shares[back]) for back in STEPS_BACK)]
        for cell, curves in shares_left(SEED).items()
        for setting, shares in curves.items()
    ]
    return table(["Cell", "Setting", *(f"{back} back" for back in STEPS_BACK)], rows, labels=2)


BLOCKS = {block.__name__: block for block in (harm, worst_elements, values, through_time)}
