"""Settings. Each field is also a command-line option."""

from dataclasses import dataclass
from typing import Any

from askdx.engine.settings import ValidatedSettings, make_size_bounds, setting


@dataclass(frozen=True)
class CooccurrenceSettings(ValidatedSettings):
    max_diagnoses: int = setting(200, "The base keeps so many, the commonest.", min=1, max=20_000)
    neighbours: int = setting(40, "The entries that vote for each symptom.", min=1, max=1000)
    sharpness: float = setting(8.0, "A vote is the cosine to this power.", min=0, max=32)
    voting: str = setting(
        "pooled",
        "Add up the votes, or pool each symptom's shares of them with the diagnoses' frequencies.",
        choices=("sum", "pooled"),
    )
    vector_size: int = setting(100, "The length of a word's vector.", **make_size_bounds())
    vector_epochs: int = setting(30, "The most passes of word2vec for the base.", min=1)
    stemming: bool = setting(True, "Give all the forms of a word one vector.")
    word_weights: bool = setting(True, "Centre the words' vectors, and weigh rare words more.")
    symptom_types: str = setting(
        "symptom,sign_symptom,adr,di,finding",
        "The tagger's types that are symptoms, with commas between.",
    )
    diagnosis_types: str = setting(
        "diagnosis,disease,disease_disorder,di", "The tagger's types that are diagnoses."
    )
    part_types: str = setting(
        "body_part,biological_structure", "The tagger's types that join the term beside them."
    )
    negation: bool = setting(True, "Leave out the tagged terms that the text denies.")


PAPER: dict[str, Any] = {
    "sharpness": 1.0,
    "voting": "sum",
    "stemming": False,
    "word_weights": False,
    "part_types": "",
    "negation": False,
}
PRESETS: dict[str, dict[str, Any]] = {"default": {}, "paper": PAPER}
