"""Batches from worker processes equal those built in the training process."""

import os

import numpy as np
import pytest

from askdx.engine.backends.cuda.prefetch import SERIAL_STEP_COUNT, Prefetcher
from askdx.engine.backends.cuda.staging import ArrayFormat, pack_tree
from askdx.engine.sparse import SparseRows

FORMAT = ArrayFormat(np.dtype("float32"), has_int32_indices=True)
OVERSIZED_STEP, FAILING_STEP = 20, 60


def make_tree(step):
    if step == FAILING_STEP:
        raise KeyError(step)
    ids = np.random.default_rng(step).integers(9, size=100_000 if step == OVERSIZED_STEP else 16)
    return [SparseRows.one_hot(ids, 9), np.full(4 * (step % 3), 0.5 * step)]


def assert_packets_match(prefetcher, steps):
    for step in steps:
        actual, expected = prefetcher(step), pack_tree(make_tree(step), FORMAT)
        assert (actual.signature, actual.bounds) == (expected.signature, expected.bounds)
        np.testing.assert_array_equal(actual.payload, expected.payload)


@pytest.fixture
def prefetcher():
    built_steps = []
    prefetcher = Prefetcher(lambda step: built_steps.append(step) or make_tree(step), FORMAT, 2)
    prefetcher.built_steps = built_steps  # workers append to their own copies
    yield prefetcher
    prefetcher.close()


def test_workers_build_every_later_step_that_fits_a_slot_in_any_order(prefetcher):
    assert_packets_match(prefetcher, [*range(30), 3, 4, 40, 41, 41])
    assert prefetcher.built_steps == [*range(SERIAL_STEP_COUNT), OVERSIZED_STEP]


def test_an_error_in_a_worker_is_raised_at_its_step(prefetcher):
    assert_packets_match(prefetcher, range(40, FAILING_STEP))
    with pytest.raises(KeyError):
        prefetcher(FAILING_STEP)


def test_the_run_survives_killed_workers_and_leaves_none_behind(prefetcher):
    assert_packets_match(prefetcher, range(12))
    prefetcher.processes[0].kill()
    assert_packets_match(prefetcher, range(12, 40))
    prefetcher.close()
    for process in prefetcher.processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process.pid, 0)
