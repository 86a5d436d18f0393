"""Counts the test cases that a model was trained on, by reading its training data again."""

from functools import partial

import numpy as np

from askdx.data.cases.hashing import compute_dataset_checksum, digests_of
from askdx.data.cases.reader import CaseTable, read_cases_for
from askdx.data.formats.headers import remembered
from askdx.data.splits import find_splits, locate
from askdx.engine.types import Array
from askdx.errors import InputError
from askdx.log import logger, suppress_logs
from askdx.models.common.cases import Cases
from askdx.tasks.cases.model import CaseModel


def _read_training_digests(model: CaseModel, process_count: int | None) -> Array:
    """Return the sorted hashes of the train and dev cases. Raise InputError if they changed."""
    settings = model.settings
    data, columns = locate(settings.data, from_a_model=True), remembered(settings.columns)
    sources = find_splits(data, ("train", "dev"), settings.encoding, columns)
    read = partial(read_cases_for, model.case_usage, process_count=process_count)
    tables = [read(sources["train"])]
    if "dev" in sources:
        tables.append(read(sources["dev"], settings.own_words))
    vocabulary = model.vocabulary
    digests = np.concatenate([digests_of(t, vocabulary, vocabulary.encode(t)) for t in tables])
    if compute_dataset_checksum(digests) != model.dataset_checksum:
        raise InputError(f"{settings.data} has changed since training")
    return np.sort(digests)


def count_cases_seen_in_training(
    model: CaseModel, table: CaseTable, cases: Cases, process_count: int | None
) -> int | None:
    """Return None if the training data is unavailable. `cases` is `table` in the model's ids."""
    if model.dataset_checksum is None:
        return None
    try:
        with suppress_logs():  # training has already logged this data's warnings
            training_digests = _read_training_digests(model, process_count)
    except (InputError, OSError) as error:
        logger.warning(f"The overlap with the training data is not counted: {error}")
        return None
    digests = digests_of(table, model.vocabulary, cases)
    starts, ends = (np.searchsorted(training_digests, digests, side) for side in ("left", "right"))
    return int(np.count_nonzero(ends > starts))
