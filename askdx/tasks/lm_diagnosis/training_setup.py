"""Trains a language model, and calibrates it as a ranker of diagnoses after each epoch."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.trainer import Trainer
from askdx.engine.training import ValidationFunction, ValidationResult
from askdx.engine.types import Array
from askdx.models.char_lm.scoring import Reader
from askdx.models.common.calibration import fit_calibration
from askdx.models.common.cases import Cases
from askdx.tasks.char_lm import train as language
from askdx.tasks.lm_diagnosis.model import LikelihoodDiagnoser

CASES_AT_ONCE, MOST_CASES = 250, 2000


@dataclass(frozen=True)
class LikelihoodSetup(language.TextSetup):
    """A text setup with the labelled cases to calibrate on."""

    metric_labels: ClassVar[Mapping[str, str]] = {"top1": "top 1", "bits_per_character": "bits"}
    model: LikelihoodDiagnoser
    held: Cases | None = None  # labelled validation cases
    validation_weight: float = 1.0  # see `Holdout.sample_weight`

    def compute_checksum(self) -> int:
        counted = self.model.adaptation.keys.data if self.model.adaptation else b""
        return (
            zlib.crc32(counted, zlib.crc32(repr(self.model.endings).encode()))
            ^ super().compute_checksum()
        )

    def build_validation(self, trainer: Trainer) -> ValidationFunction:
        """The language model's own loss picks the epoch, and labels only calibrate it."""
        model, validate_text = self.model, super().build_validation(trainer)
        least, cases = model.calibration["recognition"], self.held
        if not cases:
            return lambda: replace(validate_text(), calibration=model.calibration)
        rows = np.mean([*map(len, model.complaints(cases))]) + 1
        rows += 0 if model.adaptation else sum(len(level.symbols) for level in model.tree)
        most = np.clip(language.VALIDATION_WORK // (rows * model.network.size), 1, MOST_CASES)
        chosen = np.random.default_rng(0).permutation(len(cases))[: int(most)]
        sample, disease_count = cases.take(chosen), len(model.vocabulary.diseases)

        def validate() -> ValidationResult:
            reader = Reader(
                trainer.ops, trainer.get_ema_parameters(), model.network, model.alphabet
            )

            def compute_logits(indices: Array) -> Array:
                chunks = map(
                    sample.take, np.array_split(indices, ceil_div(len(indices), CASES_AT_ONCE))
                )
                return np.hstack(
                    [*trainer.machine.parallel_map(partial(model.logits_by, reader), chunks)]
                )

            calibrated = fit_calibration(
                compute_logits,
                sample.diseases,
                disease_count,
                self.validation_weight,
                recognition=least,
            )
            text = validate_text()
            metrics = calibrated.metrics | text.metrics
            return ValidationResult(text.selection_metric, metrics, calibrated.calibration)

        return validate
