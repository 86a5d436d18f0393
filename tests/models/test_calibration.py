"""Calibration's memory is bounded, whatever the number of validation cases."""

import tracemalloc

import numpy as np
import pytest

from askdx.models.common import calibration
from askdx.models.common.calibration import fit_calibration, log_probabilities


def make_logits(case_count, disease_count):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, (2, case_count, disease_count))
    log_p = log_probabilities(np.array([0.8, 0.1]), logits)
    return logits, (log_p + rng.gumbel(size=log_p.shape)).argmax(axis=1)


def test_temporary_chunks_do_not_change_the_fit(monkeypatch):
    logits, labels = make_logits(500, 7)
    expected = fit_calibration(lambda indices: logits[:, indices], labels, 7)
    monkeypatch.setattr(calibration, "CHUNK_CELLS", 100)
    actual = fit_calibration(lambda indices: logits[:, indices], labels, 7)
    assert actual.selection_metric == pytest.approx(expected.selection_metric)
    assert actual.calibration["pooling"] == pytest.approx(expected.calibration["pooling"])


def test_memory_is_bounded_and_the_metrics_cover_every_case(monkeypatch):
    monkeypatch.setattr(calibration, "MAX_LOGIT_CELLS", 50_000)
    logits, labels = make_logits(20_000, 50)
    fit_calibration(lambda indices: logits[:, indices], labels[:10], 50)  # imports SciPy
    tracemalloc.start()
    result = fit_calibration(lambda indices: logits[:, indices], labels, 50)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < logits.nbytes / 2
    pooling = np.array(result.calibration["pooling"])
    np.testing.assert_allclose(pooling, [0.8, 0.1], atol=0.07)
    log_p = log_probabilities(pooling, logits)
    assert result.selection_metric == pytest.approx(-log_p[np.arange(20_000), labels].mean())
    assert result.metrics["top1"] == (log_p.argmax(axis=1) == labels).mean()


def test_fitted_parameters_minimize_their_penalized_losses():
    logits, labels = make_logits(500, 7)
    pooling = calibration.fit_pooling(logits, labels, 0.5)
    log_p = log_probabilities(2 * pooling, logits)  # overconfident
    tempering = calibration.fit_tempering(log_p, labels, 0.5)

    def compute_pooling_loss(a):
        return -log_probabilities(a, logits)[np.arange(500), labels].sum()

    def compute_tempering_loss(parameters):
        p_top = calibration.tempered(parameters, log_p).max(axis=1)
        return -np.log(np.where(log_p.argmax(axis=1) == labels, p_top, 1 - p_top)).sum()

    assert tempering[0] < -0.3
    offsets = 0.005 * np.vstack([np.zeros(2), np.eye(2), -np.eye(2)])
    for compute_loss, fitted, initial in [
        (compute_pooling_loss, pooling, 0.5),
        (compute_tempering_loss, tempering, 0),
    ]:
        objectives = [
            0.5 * compute_loss(x) + calibration.L2_PENALTY / 2 * ((x - initial) ** 2).sum()
            for x in fitted + offsets
        ]
        assert np.argmin(objectives) == 0
