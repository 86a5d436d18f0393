"""The language model's settings. Each field is also a command-line option."""

from dataclasses import dataclass
from typing import Any

from askdx.engine.settings import FRACTION_BOUNDS, ValidatedSettings, make_size_bounds, setting


@dataclass(frozen=True)
class LanguageSettings(ValidatedSettings):
    layers: int = setting(1, "LSTM layers.", **make_size_bounds(maximum=8))
    vector_size: int = setting(64, "N, the length of a character's vector.", **make_size_bounds())
    recurrent_size: int = setting(384, "L_h.", **make_size_bounds())
    unroll: int = setting(64, "The characters that a gradient goes back through.", min=1, max=4096)
    dropout: float = setting(0.1, "The share of each layer's output dropped.", **FRACTION_BOUNDS)


@dataclass(frozen=True)
class LikelihoodSettings(ValidatedSettings):
    adapt: bool = setting(True, "Adapt the language model to each diagnosis's own texts.")


SHARED: dict[str, Any] = {"optimiser": "adam", "weight_decay": 0.0, "epoch_steps": 1000}
DEFAULT: dict[str, Any] = SHARED | {
    "learning_rate": 0.005,
    "clip": 1.0,
    "weight_average": 100,
    "epochs": 6,
    "patience": 2,
}
PAPER: dict[str, Any] = SHARED | {
    "layers": 3,
    "recurrent_size": 3192,
    "unroll": 128,
    "batch_size": 32,
    "learning_rate": 0.0001,
    "weight_average": 1,
    "epochs": 100_000,
    "adapt": False,
}
PRESETS = {"default": DEFAULT, "paper": PAPER}
