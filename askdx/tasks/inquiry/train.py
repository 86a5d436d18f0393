"""Trains an inquiry network. A frequency model has no weights, and only counts."""

from dataclasses import dataclass

from askdx.engine.averaging import Objective
from askdx.engine.trainer import Trainer
from askdx.engine.training import ValidationFunction, ValidationResult
from askdx.errors import InputError
from askdx.models.inquiry.settings import InquirySettings
from askdx.tasks.cases.model import CaseModel
from askdx.tasks.cases.splits import read_splits
from askdx.tasks.cases.train import (
    ECHO_UNSUPPORTED,
    CaseSetup,
    build_case_model,
    initialize_case_model,
)
from askdx.tasks.inquiry.model import Inquirer
from askdx.tasks.settings import Settings
from askdx.tasks.training import TrainOptions


@dataclass(frozen=True)
class InquirySetup(CaseSetup):
    """Trains and validates on the loss of the symptoms that were asked."""

    def build_objective(self) -> Objective:
        return self.model.networks[0].objective(self.splits.fit)

    def build_validation(self, trainer: Trainer) -> ValidationFunction:
        objective = self.model.networks[0].objective(self.splits.validation)
        return lambda: ValidationResult(trainer.validate(objective))


def build_setup(
    options: TrainOptions,
    settings: Settings,
    resumed_model: Inquirer | None,
    pretrained_model: CaseModel | None,
) -> InquirySetup:
    """Read the cases, and return them with the initialized model."""
    if settings[InquirySettings].echo and settings.model == "frequency":
        raise InputError(ECHO_UNSUPPORTED)
    splits = read_splits(options, settings, Inquirer.case_usage, resumed_model, pretrained_model)
    model = build_case_model(Inquirer, settings, splits, lexicon=None)
    model = initialize_case_model(options, model, splits, bool(resumed_model), pretrained_model)
    return InquirySetup(model, splits)
