"""The keys of model files and checkpoints.

A key is part of the file format, and a Python field name is not. Each table maps a stored key to
the field that holds it, so renaming a field changes only the right-hand side. Changing a key needs
a new `serialization.FORMAT_VERSION` and a step in tasks/migrations.py.
"""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from askdx.errors import InputError, quoted

KeyMap: TypeAlias = Mapping[str, str]  # stored key -> field name

GENERAL_SETTINGS: KeyMap = {
    "task": "task",
    "model": "model",
    "preset": "preset",
    "data": "data",
    "encoding": "encoding",
    "columns": "columns",
    "simulated": "simulated",
    "own_words": "own_words",
    "split_version": "split_version",
}
INQUIRY_SETTINGS: KeyMap = {
    "model": "model",
    "vector_size": "vector_size",
    "recurrent_size": "recurrent_size",
    "augmented_size": "augmented_size",
    "decoding_size": "decoding_size",
    "activation": "activation",
    "augment": "augment",
    "echo": "echo",
    "min_count": "min_count",
    "word2vec": "word2vec",
    "freeze_vectors": "freeze_vectors",
    "stimulus": "stimulus",
    "fair": "fair",
    "order_free": "order_free",
    "opening_weight": "opening_weight",
    "reveal": "reveal",
    "dropout": "dropout",
    "decoding": "decoding",
}
DIAGNOSIS_SETTINGS: KeyMap = {
    "window": "window",
    "filters": "filters",
    "pool": "pool",
    "second_filters": "second_filters",
    "ngram_size": "ngram_size",
    "ngram_dropout": "ngram_dropout",
    "answer_size": "answer_size",
    "path_dropout": "path_dropout",
}
CONSULT_SETTINGS: KeyMap = {
    "policy": "policy",
    "gain_weight": "gain_weight",
}
LANGUAGE_SETTINGS: KeyMap = {
    "layers": "layers",
    "vector_size": "vector_size",
    "recurrent_size": "recurrent_size",
    "unroll": "unroll",
    "dropout": "dropout",
}
LIKELIHOOD_SETTINGS: KeyMap = {
    "adapt": "adapt",
}
TAGGER_SETTINGS: KeyMap = {
    "types": "types",
    "vector_size": "vector_size",
    "word2vec": "word2vec",
    "freeze_vectors": "freeze_vectors",
    "spelling_size": "spelling_size",
    "layers": "layers",
    "recurrent_size": "recurrent_size",
    "bidirectional": "bidirectional",
    "crf": "crf",
    "dropout": "dropout",
    "word_dropout": "word_dropout",
    "judge_by_f1": "judge_by_f1",
}
COOCCURRENCE_SETTINGS: KeyMap = {
    "max_diagnoses": "max_diagnoses",
    "neighbours": "neighbours",
    "sharpness": "sharpness",
    "voting": "voting",
    "vector_size": "vector_size",
    "vector_epochs": "vector_epochs",
    "stemming": "stemming",
    "word_weights": "word_weights",
    "symptom_types": "symptom_types",
    "diagnosis_types": "diagnosis_types",
    "part_types": "part_types",
    "negation": "negation",
}
TRAINING_SETTINGS: KeyMap = {
    "seed": "seed",
    "epochs": "epochs",
    "epoch_steps": "epoch_steps",
    "max_steps": "max_steps",
    "patience": "patience",
    "batch_size": "batch_size",
    "shares": "shares",
    "optimiser": "optimiser",
    "learning_rate": "learning_rate",
    "decay": "decay",
    "clip": "clip",
    "weight_decay": "weight_decay",
    "weight_average": "weight_average",
    "precision": "precision",
}

VOCABULARY: KeyMap = {"diseases": "diseases", "symptoms": "symptoms", "synonyms": "synonyms"}
COUNTS: KeyMap = {
    "counts.cases": "cases",
    "counts.mentions": "mentions",
    "counts.given": "given",
    "counts.response": "response",
    "counts.answers": "answers",
}
LEXICON: KeyMap = {
    "lexicon.alphabet": "alphabet",
    "lexicon.ngrams": "ngrams",
    "lexicon.idf": "idf",
    "lexicon.telling": "telling",
}
ADAPTATION: KeyMap = {"adaptation.keys": "keys", "adaptation.counts": "counts"}
TABLE: KeyMap = {
    "table.word_starts": "word_starts",
    "table.words": "words",
    "table.starts": "starts",
    "table.diseases": "diseases",
    "table.counts": "counts",
}

# These are dict keys in memory too, so they have no field name.
HEADER = {"settings", "vocabulary", "calibration", "parts"}
PARTS = {"hypothesis", "features", "tagger"}
CALIBRATION = {"pooling", "tempering", "recognition", "too_few_cases"}
RECOGNITION = {"share", "telling", "very_telling"}
RUN_HEADER = {"step", "history", "data", "initial_loss"}
TRAINER_STATE = {"weights", "average", "mean", "mean_square", "carried", "totals"}
# Regular expressions, since a key may hold a layer's number.
INQUIRY_WEIGHTS = r"v|W_(x|h|ah|ax|as|da|yd)|b|b_(a|d|y)"
DIAGNOSIS_WEIGHTS = r"cnn\.(W|b)_(1|2)|(ngrams|answers)\.v|(cnn|ngrams|answers)\.(W_yd|b_y)"
LANGUAGE_WEIGHTS = r"v|\d+\.(W_x|W_h|b)|W_yh|b_y"
TAGGER_WEIGHTS = r"words|spellings|(W_x|W_h|b)\.\d+\.(forwards|backwards)|W_yd|b_y|A"


class FormatError(InputError):
    """A file's content is not in a format that this version reads. The message has no path."""


def check_keys(section: str, keys: Iterable[str], known_keys: Container[str]) -> None:
    """Raise FormatError if any of `keys` is unknown, since ignoring it could change results."""
    if unknown_keys := sorted(key for key in keys if key not in known_keys):
        raise FormatError(
            f"unknown key {quoted(unknown_keys[0])} in its {section}. "
            "If a newer askdx wrote it, upgrade askdx"
        )


def check_weight_keys(keys: Iterable[str], patterns: Sequence[str]) -> None:
    """Raise FormatError if a key matches none of the regular expressions in `patterns`."""
    unknown_keys = [key for key in keys if not any(re.fullmatch(p, key) for p in patterns)]
    check_keys("weights", unknown_keys, ())


def encode_fields(key_map: KeyMap, instance: Any) -> dict[str, Any]:
    """Return the fields of `instance` by stored key, or an empty dict if it is None."""
    if instance is None:
        return {}
    return {key: getattr(instance, name) for key, name in key_map.items()}


def decode_fields(key_map: KeyMap, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of `key_map`'s keys by field name. A missing key raises KeyError."""
    return {name: stored[key] for key, name in key_map.items()}


def has_fields(key_map: KeyMap, stored: Mapping[str, Any]) -> bool:
    return not stored.keys().isdisjoint(key_map)
