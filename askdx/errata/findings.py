"""Each printed gradient beside the corrected one and central differences."""

from typing import NamedTuple

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.gradcheck import STEP, TOLERANCE
from askdx.engine.types import Array
from askdx.errata.example import Specimen
from askdx.errata.printed_equations import Misprint, printed_gradients


class Finding(NamedTuple):
    """What a misprint does to one parameter. The values are those of its worst element."""

    name: str
    element: tuple[int, ...]
    printed: float
    corrected: float
    measured: float
    printed_error: float
    corrected_error: float

    @property
    def harmed(self) -> bool:
        return not self.printed_error <= TOLERANCE

    @property
    def mended(self) -> bool:
        return self.corrected_error <= TOLERANCE

    @property
    def place(self) -> str:
        return f"{self.name}[{','.join(map(str, self.element))}]"


def relative_error(claimed: Array, measured: Array) -> float:
    """The worst element's error over the gradient's largest element."""
    return float(abs(claimed - measured).max() / abs(measured).max())


def _finding(name: str, printed: Array, corrected: Array, measured: Array) -> Finding:
    worst = tuple(map(int, np.unravel_index(abs(printed - measured).argmax(), printed.shape)))
    values = printed[worst], corrected[worst], measured[worst]
    errors = relative_error(printed, measured), relative_error(corrected, measured)
    return Finding(name, worst, *values, *errors)


def examine(specimen: Specimen, ops: Backend) -> dict[Misprint, list[Finding]]:
    """The corrected gradients and the differences both come from the layers that train."""
    corrected = specimen.gradients(ops)
    measured = {name: specimen.differences(ops, name, STEP) for name in corrected if name != "v"}
    return {
        misprint: [
            _finding(name, printed, corrected[name], measured[name])
            for name, printed in printed_gradients(specimen, misprint).items()
        ]
        for misprint in Misprint
    }
