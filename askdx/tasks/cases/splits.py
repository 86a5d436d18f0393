"""The cases to fit and to validate on."""

import zlib
from functools import partial
from typing import NamedTuple

import numpy as np

from askdx.data.cases.hashing import digests_of, sort_distinct
from askdx.data.cases.reader import CaseTable, CaseUsage, read_cases_for
from askdx.data.cases.vocabulary import UNKNOWN_DISEASE, Vocabulary
from askdx.data.names import key_of
from askdx.data.splits import find_splits
from askdx.engine.types import Array
from askdx.errors import InputError
from askdx.language.dictionary import Dictionary, for_symptoms, read_dictionaries
from askdx.log import logger
from askdx.models.common.calibration import MIN_CALIBRATION_CASES
from askdx.models.common.cases import YES, Cases
from askdx.models.common.counts import Counts
from askdx.tasks.base import Model
from askdx.tasks.cases.model import CaseModel
from askdx.tasks.cases.symptom_extractor import Listener
from askdx.tasks.holdout import hold_out, report_duplicates
from askdx.tasks.settings import Settings
from askdx.tasks.training import TrainOptions


class Splits(NamedTuple):
    vocabulary: Vocabulary
    counts: Counts  # over the cases to fit and those to validate on
    fit: Cases
    validation: Cases
    validation_weight: float  # see `Holdout.sample_weight`
    simulated: bool
    digests: Array  # of the cases to fit and those to validate on

    def compute_checksum(self) -> int:
        checksum = zlib.crc32("\n".join(self.vocabulary.names).encode())
        for cases in (self.fit, self.validation):
            for array in (cases.diseases, *cases.given, *cases.asked):
                checksum = zlib.crc32(array.data, checksum)
            for text in () if cases.texts is None else cases.texts:
                checksum = zlib.crc32(text.encode(errors="replace") + b"\0", checksum)
        return checksum


def _require_learnable(usage: CaseUsage, table: CaseTable) -> None:
    cases = table.cases
    if not len(cases):
        raise InputError(f"{table.source} has no cases")
    if usage.asks_questions and cases.repeats.all():
        hint = ". To learn from text alone, train diagnosis" * (not len(cases.asked.ids))
        raise InputError(
            f'{table.source}: no case has an "asked" symptom that was not "given"{hint}'
        )
    if not usage.asks_questions and cases.texts is None and YES not in cases.given.answers:
        raise InputError(f'{table.source}: no case has a "text", or a confirmed "given" symptom')


def _vocabulary(usage: CaseUsage, table: CaseTable, supplied: Dictionary | None) -> Vocabulary:
    vocabulary = Vocabulary.of(table)
    symptoms = vocabulary.symptoms
    if not usage.asks_questions and table.cases.texts is not None:
        # It will have only text to go on, so the data's own lists of symptoms are no use.
        diseases = {key_of(name): name for name in vocabulary.diseases}
        symptoms = [diseases.get(key_of(name), name) for name in supplied or {}]
    if not usage.reads_text and not supplied:
        return vocabulary
    synonyms = for_symptoms(symptoms, supplied or {})
    return Vocabulary(vocabulary.diseases, symptoms, {k: v for k, v in synonyms.items() if v})


def _known(cases: Cases) -> Cases:
    known = np.flatnonzero(cases.diseases != UNKNOWN_DISEASE)
    if len(known) < len(cases):
        logger.info(
            f"Left out {len(cases) - len(known):,} dev cases of diseases not seen in training."
        )
    return cases.take(known)


def read_splits(
    options: TrainOptions,
    settings: Settings,
    usage: CaseUsage,
    resumed_model: CaseModel | None = None,
    pretrained_model: Model | None = None,
) -> Splits:
    """A resumed run keeps the vocabulary that it began with, which holds its dictionary."""
    dictionary = read_dictionaries(options.inputs.get("dictionary", ()), settings.encoding)
    if (
        isinstance(pretrained_model, CaseModel)
        and pretrained_model.vocabulary.synonyms
        and not dictionary
    ):
        symptoms, synonyms = (
            pretrained_model.vocabulary.symptoms,
            pretrained_model.vocabulary.synonyms,
        )
        dictionary = {name: synonyms.get(name, []) for name in symptoms}
    sources = find_splits(settings.data, ("train", "dev"), settings.encoding, settings.columns)
    read = partial(read_cases_for, usage, process_count=options.threads)
    table = read(sources["train"])
    read = partial(read, own_words=table.cases.texts is not None)
    _require_learnable(usage, table)
    vocabulary = _vocabulary(usage, table, dictionary)
    if resumed_model and resumed_model.vocabulary.diseases == vocabulary.diseases:
        if dictionary and vocabulary != resumed_model.vocabulary:
            raise InputError(
                f"the run in {options.output_directory} began with another --dictionary"
            )
        vocabulary = resumed_model.vocabulary
    listener, diseases, digests = Listener(vocabulary), len(vocabulary.diseases), []

    def encode(table: CaseTable) -> Cases:
        cases = vocabulary.encode(table)
        digests.append(digests_of(table, vocabulary, cases))
        if not usage.reads_text:
            return cases
        return listener.opening(cases, texts_alone=not usage.asks_questions)

    fit, simulated = encode(table), table.simulated
    del table
    besides = f", with {len(vocabulary.symptoms):,} symptoms" * bool(vocabulary.symptoms)
    logger.info(
        f"Read {len(fit):,} {'simulated ' * simulated}cases of {diseases:,} diseases{besides}."
    )
    report_duplicates(digests[0], "cases")
    dev = _known(encode(read(sources["dev"]))) if "dev" in sources else fit.take(np.arange(0))
    counts = Counts.of(fit, diseases, len(vocabulary.names), dev)
    weight = 1.0
    if not len(dev):
        train_indices, validation_indices, weight = hold_out(digests[0], settings, fit.diseases)
        fit, dev = fit.take(train_indices), fit.take(validation_indices)
    if not weight:
        logger.info(
            "There are too few distinct cases to hold any out, so the training cases validate."
        )
    case_count = round(weight * len(dev))
    if usage.reads_text and case_count < MIN_CALIBRATION_CASES:
        logger.info(
            f"So few cases cannot calibrate the probabilities: that takes {MIN_CALIBRATION_CASES} "
            f"distinct validation cases, and there are {case_count}."
        )
    return Splits(
        vocabulary, counts, fit, dev, weight, simulated, sort_distinct(np.concatenate(digests))
    )
