"""The inquiry models' settings and presets. Each field is also a command-line option."""

from dataclasses import dataclass
from typing import Any

from askdx.engine.settings import FRACTION_BOUNDS, ValidatedSettings, make_size_bounds, setting


@dataclass(frozen=True)
class InquirySettings(ValidatedSettings):
    model: str = "lstm"  # or rnn, or frequency
    vector_size: int = setting(
        64, "N, the length of an entity's, word's or character's vector.", **make_size_bounds()
    )
    recurrent_size: int = setting(64, "L_h.", **make_size_bounds())
    augmented_size: int = setting(64, "L_a.", **make_size_bounds())
    decoding_size: int = setting(64, "L_d.", **make_size_bounds())
    activation: str = setting(
        "tanh", "f_a and f_d.", architecture=True, choices=("sigmoid", "tanh")
    )
    augment: bool = setting(
        True, "Give the augmented layer x_t and E_S, besides h_t.", architecture=True
    )
    echo: bool = setting(False, "Keep in R what the patient had given, and so ask it again.")
    min_count: int = setting(1, "The network ignores symptoms mentioned less often.", min=1)
    word2vec: bool = setting(False, "Start from word2vec vectors of the training cases.")
    freeze_vectors: bool = setting(False, "Leave the vectors as they start.")
    stimulus: str = setting(
        "all",
        "E_S: the mean of the confirmed symptoms, or the sum of all.",
        architecture=True,
        choices=("mean", "all"),
    )
    fair: bool = setting(
        True,
        "Count rates among cases that had not given a symptom, and start the network there.",
        architecture=True,
    )
    order_free: bool = setting(True, "Credit any symptom still to come, not only the next.")
    opening_weight: float = setting(0.25, "Extra weight on the first step, per symptom.", min=0)
    reveal: float = setting(
        0.2, "The share of asked symptoms trained on as given.", **FRACTION_BOUNDS
    )
    dropout: float = setting(
        0.3, "The share of vectors and features dropped in training.", **FRACTION_BOUNDS
    )
    decoding: str = setting(
        "ranked",
        "List the first step's best symptoms, or feed each step's best to the next.",
        choices=("ranked", "greedy"),
    )


# What `--preset paper` changes in the inquiry and training settings: Table I's best row.
PAPER: dict[str, Any] = {
    "vector_size": 200,
    "recurrent_size": 200,
    "augmented_size": 200,
    "decoding_size": 100,
    "activation": "sigmoid",
    "min_count": 5,
    "word2vec": True,
    "freeze_vectors": True,
    "stimulus": "mean",
    "fair": False,
    "order_free": False,
    "opening_weight": 0.0,
    "reveal": 0.0,
    "dropout": 0.0,
    "decoding": "greedy",
    "batch_size": 800,
    "shares": 4,
    "learning_rate": 0.0005,
    "decay": "step",
    "clip": 0.0,
    "weight_decay": 0.0,
    "weight_average": 1,
}


PRESETS: dict[str, dict[str, Any]] = {"default": {}, "paper": PAPER}
