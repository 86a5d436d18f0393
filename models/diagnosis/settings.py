"""The diagnosis network's settings and presets. Each field is also a command-line option."""

from dataclasses import dataclass
from typing import Any

from askdx.engine.settings import FRACTION_BOUNDS, ValidatedSettings, make_size_bounds, setting


@dataclass(frozen=True)
class DiagnosisSettings(ValidatedSettings):
    window: int = setting(
        6, "Characters in the CNN's first window.", **make_size_bounds(maximum=32)
    )
    filters: int = setting(192, "Of the first convolution.", **make_size_bounds())
    pool: int = setting(
        8, "Places in each span of the first pooling.", **make_size_bounds(maximum=64)
    )
    second_filters: int = setting(256, "Of the second convolution.", **make_size_bounds())
    ngram_size: int = setting(
        128, "The width of the n-gram path. 0: none.", **make_size_bounds(minimum=0)
    )
    ngram_dropout: float = setting(
        0.8, "The share of n-grams dropped in training.", **FRACTION_BOUNDS
    )
    answer_size: int = setting(
        0,
        "The width of the path that reads answers. 0: append confirmed symptoms to the text.",
        **make_size_bounds(minimum=0),
    )
    path_dropout: float = setting(
        0.4, "The share of each path's features dropped.", **FRACTION_BOUNDS
    )


PAPER_CNN: dict[str, Any] = {"ngram_size": 0, "answer_size": 0}
# The training settings of any task that trains this network.
TRAINING_DEFAULTS: dict[str, Any] = {
    "batch_size": 128,
    "weight_decay": 0.02,
    "weight_average": 100,
    "patience": 5,
}
DEFAULT: dict[str, Any] = TRAINING_DEFAULTS | {"epochs": 100}
PRESETS = {"default": DEFAULT, "paper": DEFAULT | PAPER_CNN}
