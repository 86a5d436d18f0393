"""From the paths' logits to probabilities that mean what they say, by two fits on validation cases.

Pooling weighs the paths: p = softmax(Σ a_k z_k). With one path it is temperature scaling. That
leaves sure cases too sure and unsure ones too unsure, so tempering then gives each case a
temperature that depends on how sure it is. Tempering never changes a ranking.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from askdx.engine.training import ValidationResult
from askdx.engine.types import Array

# Pulls towards the plain mean of the paths, so that a few validation cases cannot move a fit far.
L2_PENALTY = 10.0
GRADIENT_TOLERANCE = 1e-3 * L2_PENALTY  # the parameters are then within about 1e-3 of the optimum
EPSILON = 1e-9
MIN_CALIBRATION_CASES = 20  # a calibration on fewer is marked as unreliable
# In cases times diseases: the logits that are held at once, and the size of a temporary array.
MAX_LOGIT_CELLS, CHUNK_CELLS = 4_000_000, 250_000


def _split_rows(case_count: int, disease_count: int, max_cells: int) -> list[slice]:
    size = max(max_cells // disease_count, 1)
    return [slice(start, start + size) for start in range(0, case_count, size)]


def normalised(z: Array) -> Array:
    z = z - z.max(axis=1, keepdims=True)
    return z - np.log(np.exp(z).sum(axis=1, keepdims=True))


def log_probabilities(pooling: Array, logits: Array) -> Array:
    """pooling (paths), logits (paths, cases, diseases) -> (cases, diseases)"""
    return normalised(np.einsum("k,kcd->cd", pooling, logits))


def _sum_scores(pooling: Array, logits: Array, diseases: Array) -> Array:
    """Return the cases' summed loss, and the number whose disease ranks first."""
    sums = np.zeros(2)
    for rows in _split_rows(len(diseases), logits.shape[2], CHUNK_CELLS):
        log_p, labels = log_probabilities(pooling, logits[:, rows]), diseases[rows]
        sums += -log_p[np.arange(len(labels)), labels].sum(), (log_p.argmax(axis=1) == labels).sum()
    return sums


def _minimize_penalized_loss(
    compute_loss: Callable[[Array], tuple[float, Array]], initial: Array, sample_weight: float
) -> Array:
    """Return the x that minimizes sample_weight * loss(x) + L2_PENALTY / 2 * |x - initial|².

    `compute_loss` returns the loss, summed over the cases, and its gradient.
    """
    from scipy.optimize import minimize  # slow to import, and inference does not need it

    def compute_objective(x: Array) -> tuple[float, Array]:
        (loss, gradient), offset = compute_loss(x), x - initial
        penalty = L2_PENALTY / 2 * offset @ offset
        return sample_weight * loss + penalty, sample_weight * gradient + L2_PENALTY * offset

    options = {"gtol": GRADIENT_TOLERANCE}
    return minimize(compute_objective, initial, method="BFGS", jac=True, options=options).x


def fit_pooling(
    logits: Array, diseases: Array, sample_weight: float = 1.0, prior: bool = False
) -> Array:
    """Return the weights (paths) that minimize the cross-entropy of `log_probabilities`.

    `logits` is (paths, cases, diseases), and each case counts as `sample_weight` cases. With
    `prior`, the last path is only a correction, whose weight starts at 0.
    """
    path_count, case_count, disease_count = logits.shape

    def compute_loss(a: Array) -> tuple[float, Array]:
        loss, gradient = 0.0, np.zeros(path_count)
        for rows in _split_rows(case_count, disease_count, CHUNK_CELLS):
            z, labels = logits[:, rows], diseases[rows]
            log_p, targets = log_probabilities(a, z), (np.arange(len(labels)), labels)
            loss -= log_p[targets].sum()
            dz = np.exp(log_p)
            dz[targets] -= 1
            gradient += np.einsum("kcd,cd->k", z, dz)
        return loss, gradient

    member_count = path_count - prior
    initial = (np.arange(path_count) < member_count) / member_count
    return _minimize_penalized_loss(compute_loss, initial, sample_weight)


def _sureness(log_p: Array) -> Array:
    top = np.exp(log_p.max(axis=1))
    return np.stack([top, 1 - top], axis=1)


def tempered(tempering: Array, log_p: Array) -> Array:
    """Probabilities. `tempering` is the log of the factor on a sure case, and on an unsure one."""
    return np.exp(normalised(log_p * np.exp(_sureness(log_p) @ tempering)[:, None]))


def fit_tempering(log_p: Array, diseases: Array, sample_weight: float = 1.0) -> Array:
    """Return the two parameters of `tempered`, from `log_p` (cases, diseases).

    They minimize the binary cross-entropy of the top diagnosis's probability and its correctness.
    """
    top = np.arange(len(log_p)), log_p.argmax(axis=1)
    is_correct, features = top[1] == diseases, _sureness(log_p)

    def compute_loss(tempering: Array) -> tuple[float, Array]:
        p = tempered(tempering, log_p)
        likelihoods = np.where(is_correct, p[top], 1 - p[top]) + EPSILON
        dp_top = np.where(is_correct, -1, 1) / likelihoods
        d_factor = dp_top * p[top] * (log_p[top] - (p * log_p).sum(axis=1))
        return -np.log(likelihoods).sum(), (d_factor * np.exp(features @ tempering)) @ features

    return _minimize_penalized_loss(compute_loss, np.zeros(2), sample_weight)


def fit_calibration(
    compute_logits: Callable[[Array], Array],
    diseases: Array,
    disease_count: int,
    sample_weight: float = 1.0,
    prior: bool = False,
    **more: Any,
) -> ValidationResult:
    """Return both fits as a model's `calibration`, with the validation cases' loss and accuracy.

    `compute_logits` maps case indices to (paths, cases, diseases). To bound memory, the few
    parameters are fitted on a fixed random chunk of the cases. The metrics cover all of them.
    """
    order = np.random.default_rng(0).permutation(len(diseases))
    pooling, tempering, sums = np.zeros(0), np.zeros(0), np.zeros(2)
    for rows in _split_rows(len(diseases), disease_count, MAX_LOGIT_CELLS):
        indices = np.sort(order[rows])
        logits, labels = compute_logits(indices), diseases[indices]
        if not np.isfinite(logits).all():
            return ValidationResult(np.nan)
        if rows.start == 0:
            # Repeats of a case seldom meet in a sample, so each of its rows counts for more.
            weight = min(sample_weight * len(diseases) / len(indices), 1.0)
            pooling = fit_pooling(logits, labels, weight, prior)
            tempering = fit_tempering(log_probabilities(pooling, logits), labels, weight)
        sums += _sum_scores(pooling, logits, labels)
        del logits  # before the next chunk is allocated
    calibration = {"pooling": pooling.tolist(), "tempering": tempering.tolist(), **more}
    if round(sample_weight * len(diseases)) < MIN_CALIBRATION_CASES:
        calibration["too_few_cases"] = True
    loss, top1 = (sums / len(diseases)).tolist()
    return ValidationResult(loss, {"top1": top1}, calibration)
