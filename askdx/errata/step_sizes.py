"""How the error that a gradient check reports depends on the step of its differences."""

import numpy as np

from askdx.engine.backends import get_backend
from askdx.engine.types import Array
from askdx.errata.example import Specimen
from askdx.errata.findings import relative_error
from askdx.errata.printed_equations import Misprint, printed_gradients

STEPS = np.logspace(-12, 0, 13)
PARAMETER = "b"  # the LSTM's bias: small, and the last that the gradient reaches


def errors_by_step(specimen: Specimen, precision: str) -> dict[str, Array]:
    """Each form's error at each of the steps, with the differences taken in this precision."""
    forms = {"corrected": specimen.gradients(get_backend("numpy", "float64"))}
    for misprint in (Misprint.SHORT_STATE, Misprint.SOFTMAX_TWICE):
        forms[f"{misprint.label} as printed"] = printed_gradients(specimen, misprint)
    ops = get_backend("numpy", precision)
    measured = [specimen.differences(ops, PARAMETER, step) for step in STEPS]
    return {
        # A step too small to change the cost measures zero, and has no relative error.
        label: np.array(
            [relative_error(form[PARAMETER], m) if m.any() else np.nan for m in measured]
        )
        for label, form in forms.items()
    }
