"""The tagger's settings. Each field is also a command-line option."""

from dataclasses import dataclass
from typing import Any

from askdx.engine.settings import FRACTION_BOUNDS, ValidatedSettings, make_size_bounds, setting


@dataclass(frozen=True)
class TaggerSettings(ValidatedSettings):
    types: str = setting(
        "", "The types of term to keep, with commas, or `all`. Of maccrobat, three unless told."
    )
    vector_size: int = setting(64, "The length of a word's vector.", **make_size_bounds())
    word2vec: bool = setting(False, "Start from word2vec vectors of the training sentences.")
    freeze_vectors: bool = setting(False, "Leave the words' vectors as they start.")
    spelling_size: int = setting(
        64,
        "The length of the vector of a word's character n-grams. 0: none.",
        **make_size_bounds(minimum=0),
    )
    layers: int = setting(1, "LSTM layers.", **make_size_bounds(maximum=8))
    recurrent_size: int = setting(128, "L_h, in each direction.", **make_size_bounds())
    bidirectional: bool = setting(True, "Read each sentence both ways.", architecture=True)
    crf: bool = setting(True, "Score whole sequences of tags, not each alone.", architecture=True)
    dropout: float = setting(
        0.5, "The share of each layer's input and output dropped.", **FRACTION_BOUNDS
    )
    word_dropout: float = setting(
        0.3, "The share of words, and of n-grams, hidden.", **FRACTION_BOUNDS
    )
    judge_by_f1: bool = setting(True, "Select the epoch by validation loss + 1 - F1, not by loss.")


DEFAULT: dict[str, Any] = {
    "optimiser": "adam",
    "learning_rate": 0.004,
    "batch_size": 32,
    "weight_decay": 0.0,
    "weight_average": 200,
    "epochs": 100,
    "patience": 6,
}
# §3.3. It gives no rate, and no length for the vectors.
PAPER: dict[str, Any] = {
    "vector_size": 100,
    "word2vec": True,
    "freeze_vectors": True,
    "spelling_size": 0,
    "layers": 2,
    "bidirectional": False,
    "crf": False,
    "dropout": 0.0,
    "word_dropout": 0.0,
    "judge_by_f1": False,
    "batch_size": 1,
    "optimiser": "sgd",
    "learning_rate": 0.5,
    "decay": "plateau",
    "clip": 0.0,
    "weight_decay": 0.0,
    "weight_average": 1,
    "epochs": 40,
    "patience": 6,
}
PRESETS = {"default": DEFAULT, "paper": PAPER}
