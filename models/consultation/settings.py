"""The consultation model's settings and presets. Each field is also a command-line option."""

from dataclasses import dataclass
from typing import Any

from askdx.engine.settings import ValidatedSettings, setting
from askdx.models.diagnosis.settings import PAPER_CNN, TRAINING_DEFAULTS
from askdx.models.inquiry.settings import PAPER


@dataclass(frozen=True)
class ConsultSettings(ValidatedSettings):
    policy: str = setting(
        "separating",
        "Weigh all likely diseases and prefer what tells them apart, or follow one hypothesis.",
        choices=("separating", "hypothesis"),
    )
    gain_weight: float = setting(
        2.0, "How much a question's power to separate diseases adds to its score.", min=0
    )


DEFAULT: dict[str, Any] = TRAINING_DEFAULTS | {
    "answer_size": 128,
    "reveal": 0.0,  # the dialogue augmentation already moves asked symptoms to the input
    "opening_weight": 2.0,
    "dropout": 0.2,
    "learning_rate": 0.005,
}
PRESETS = {"default": DEFAULT, "paper": PAPER | PAPER_CNN | {"policy": "hypothesis"}}
