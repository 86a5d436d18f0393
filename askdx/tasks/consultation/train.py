"""Trains the inquiry and diagnosis networks together, on randomly truncated dialogues."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from askdx.data.cases.vocabulary import UNKNOWN_DISEASE
from askdx.engine.averaging import Objective
from askdx.engine.random import fold_in
from askdx.engine.trainer import Trainer
from askdx.engine.training import ValidationFunction, ValidationResult
from askdx.engine.types import Array
from askdx.errors import InputError, quoted
from askdx.log import logger
from askdx.models.common.calibration import MAX_LOGIT_CELLS
from askdx.models.common.cases import Cases
from askdx.models.consultation.augmentation import Rehearsal
from askdx.models.consultation.network import Consultation
from askdx.models.inquiry.settings import InquirySettings
from askdx.tasks.cases.model import CaseModel
from askdx.tasks.cases.splits import Splits, read_splits
from askdx.tasks.cases.train import ECHO_UNSUPPORTED, build_case_model, initialize_case_model
from askdx.tasks.consultation.hypothesis import hypothesis_logits, map_disease_ids
from askdx.tasks.consultation.model import Consultant
from askdx.tasks.diagnosis.model import Diagnoser
from askdx.tasks.diagnosis.train import DiagnosisSetup, build_lexicon
from askdx.tasks.loading import load
from askdx.tasks.settings import Settings
from askdx.tasks.training import TrainOptions

# A small validation set is augmented several times, which lowers the variance of its loss.
MIN_VALIDATION_DIALOGUES, MAX_REPEAT_COUNT = 2000, 16


@dataclass(frozen=True)
class ConsultationSetup(DiagnosisSetup):
    """Its validation loss is the calibrated diagnosis loss plus the inquiry loss."""

    model: Consultant

    def _build_network(self) -> Consultation:
        augmenter = Rehearsal(self.splits.fit, len(self.model.vocabulary.names))
        return Consultation(self.model.inquiry_network, self.model.diagnosis_network, augmenter)

    def build_objective(self) -> Objective:
        return self._build_network().objective(self.splits.fit)

    def _cache_hypothesis(self, cases: Cases, backend: str) -> list[Callable[[Array], Array]]:
        """Return the --hypothesis model's logits by case index, computed once if they fit."""
        if not (hypothesis := self.model.hypothesis):
            return []
        compute_logits = hypothesis_logits(hypothesis, self.model.vocabulary, backend)
        if len(cases) * len(self.model.vocabulary.diseases) > MAX_LOGIT_CELLS:
            return [lambda indices: compute_logits(cases.take(indices))]
        logits = compute_logits(cases)
        return [lambda indices: logits[:, indices]]

    def build_validation(self, trainer: Trainer) -> ValidationFunction:
        cases, network = self.splits.validation, self._build_network()
        repeat_count = min(math.ceil(MIN_VALIDATION_DIALOGUES / len(cases)), MAX_REPEAT_COUNT)
        cases = cases.take(np.tile(np.arange(len(cases)), repeat_count))
        dialogues = network.rehearsal(cases, fold_in(0, np.arange(len(cases))))
        calibrate = self._build_calibration(
            trainer,
            dialogues,
            self.splits.validation_weight / repeat_count,
            self._cache_hypothesis(dialogues, trainer.ops.name),
        )
        if not network.inquiry:
            return calibrate
        inquiry_objective = replace(network, diagnosis=None).objective(cases)

        def validate() -> ValidationResult:
            result = calibrate()
            loss = result.selection_metric + trainer.validate(inquiry_objective)
            return replace(result, selection_metric=loss)

        return validate


def _load_hypothesis(options: TrainOptions, pretrained_model: CaseModel | None) -> Diagnoser | None:
    """Return the model of --hypothesis, or else the one that `pretrained_model` embeds."""
    if not (path := options.inputs.get("hypothesis")):
        return pretrained_model.hypothesis if isinstance(pretrained_model, Consultant) else None
    model = load(path)
    if not isinstance(model, Diagnoser) or isinstance(model, Consultant):
        raise InputError(
            f"--hypothesis needs a model for diagnosis, and {path} is for {model.settings.task}"
        )
    return model


def _check_shared_diseases(hypothesis: Diagnoser, splits: Splits) -> None:
    diseases = splits.vocabulary.diseases
    is_known = map_disease_ids(hypothesis, splits.vocabulary) != UNKNOWN_DISEASE
    if not is_known.any():
        raise InputError(
            f"the --hypothesis model has none of the data's diseases, such as {quoted(diseases[0])}"
        )
    logger.info(
        f"The --hypothesis model knows {is_known.sum():,} of the {len(diseases):,} diseases."
    )


def build_setup(
    options: TrainOptions,
    settings: Settings,
    resumed_model: Consultant | None,
    pretrained_model: CaseModel | None,
) -> ConsultationSetup:
    """Read the cases, and return them with the initialized model."""
    if settings[InquirySettings].echo:
        raise InputError(ECHO_UNSUPPORTED)
    splits = read_splits(options, settings, Consultant.case_usage, resumed_model, pretrained_model)
    hypothesis = (
        resumed_model.hypothesis if resumed_model else _load_hypothesis(options, pretrained_model)
    )
    lexicon = None if hypothesis else build_lexicon(settings, splits)
    model = build_case_model(Consultant, settings, splits, lexicon)
    if hypothesis:
        _check_shared_diseases(hypothesis, splits)
        # The identity calibration, which a model with no weights to train keeps.
        calibration = {"pooling": [1], "tempering": [0, 0]}
        model = replace(model, parts={"hypothesis": hypothesis}, calibration=calibration)
    model = initialize_case_model(options, model, splits, bool(resumed_model), pretrained_model)
    return ConsultationSetup(model, splits)
