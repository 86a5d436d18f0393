"""Trains a diagnosis network, and calibrates it after each epoch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from askdx.engine.averaging import Objective
from askdx.engine.trainer import Trainer
from askdx.engine.training import ValidationFunction
from askdx.engine.types import Array
from askdx.models.common.calibration import fit_calibration
from askdx.models.common.cases import Cases
from askdx.models.common.evidence import worded
from askdx.models.common.text_features import Lexicon
from askdx.models.diagnosis.naive_bayes import Bayes
from askdx.models.diagnosis.settings import DiagnosisSettings
from askdx.tasks.cases.model import CaseModel
from askdx.tasks.cases.splits import Splits, read_splits
from askdx.tasks.cases.train import CaseSetup, build_case_model, initialize_case_model
from askdx.tasks.diagnosis.abstention import recognition
from askdx.tasks.diagnosis.model import Diagnoser
from askdx.tasks.settings import Settings
from askdx.tasks.training import TrainOptions


@dataclass(frozen=True)
class DiagnosisSetup(CaseSetup):
    """Compares epochs by their calibrated loss, since calibration corrects early overconfidence."""

    metric_labels: ClassVar[Mapping[str, str]] = {"top1": "top 1"}

    def build_objective(self) -> Objective:
        return self.model.networks[0].objective(self.splits.fit)

    def build_validation(self, trainer: Trainer) -> ValidationFunction:
        cases, sample_weight = self.splits.validation, self.splits.validation_weight
        thresholds = recognition(self.model.lexicon, cases, sample_weight)
        return self._build_calibration(trainer, cases, sample_weight, thresholds=thresholds)

    def _build_calibration(
        self,
        trainer: Trainer,
        cases: Cases,
        sample_weight: float,
        frozen_members: Sequence[Callable[[Array], Array]] = (),
        thresholds: dict[str, float] | None = None,
    ) -> ValidationFunction:
        """Return the function that calibrates the current weights on `cases`.

        Each of `frozen_members` maps case indices to the logits of an ensemble member that is
        not being trained. `thresholds` are stored with the calibration, for abstention.
        """
        network, bayes = self.model.diagnosis_network, Bayes(self.count_training_cases())

        def compute_logits(indices: Array) -> Array:
            logits = []
            if network:
                weights, batch = trainer.get_ema_parameters(), cases.take(indices)
                logits.append(
                    network.logits(trainer.ops, weights, bayes, batch, trainer.machine.parallel_map)
                )
            return np.concatenate(logits + [member(indices) for member in frozen_members])

        return partial(
            fit_calibration,
            compute_logits,
            cases.diseases,
            len(self.model.vocabulary.diseases),
            sample_weight,
            prior=bool(network and network.corrects_prior),
            recognition=thresholds,
        )


def build_lexicon(settings: Settings, splits: Splits) -> Lexicon | None:
    """Return the training texts' characters and n-grams, or None if the network reads no text."""
    appends_symptom_names = not settings[DiagnosisSettings].answer_size
    if splits.fit.texts is None and not appends_symptom_names:
        return None
    texts = worded(splits.fit, splits.vocabulary.names if appends_symptom_names else None)
    return Lexicon.of(texts, splits.fit.diseases)


def build_setup(
    options: TrainOptions,
    settings: Settings,
    resumed_model: Diagnoser | None,
    pretrained_model: CaseModel | None,
) -> DiagnosisSetup:
    """Read the cases, and return them with the initialized model."""
    splits = read_splits(options, settings, Diagnoser.case_usage, resumed_model, pretrained_model)
    model = build_case_model(Diagnoser, settings, splits, build_lexicon(settings, splits))
    model = initialize_case_model(options, model, splits, bool(resumed_model), pretrained_model)
    return DiagnosisSetup(model, splits)
