"""What is trained, on what, and for how long."""

from typing import NamedTuple


class Corpora(NamedTuple):
    general: str
    medical: str
    tagged: str
    vignettes: str  # only their list of diagnoses reaches training


class Plan(NamedTuple):
    toy: bool  # whether stand-ins take the datasets' place
    width: int  # of the language models' one layer
    steps: int  # of pre-training, and again of fine-tuning
    validation_steps: int
    adapting_steps: int
    vector_epochs: int
    tagger_seeds: int
    paper_tagger_epochs: int
    default_tagger_epochs: int


DATASETS = Corpora("wikipedia", "forum-en", "maccrobat", "vignettes")
# Table 1's two types, as maccrobat names them.
DIAGNOSIS, SYMPTOM = "Disease_disorder", "Sign_symptom"

FULL = Plan(
    toy=False,
    width=256,
    steps=1500,
    validation_steps=500,
    adapting_steps=100,
    vector_epochs=10,
    tagger_seeds=3,
    paper_tagger_epochs=18,
    default_tagger_epochs=100,
)
QUICK = Plan(
    toy=True,
    width=32,
    steps=20,
    validation_steps=500,
    adapting_steps=2,
    vector_epochs=2,
    tagger_seeds=2,
    paper_tagger_epochs=2,
    default_tagger_epochs=15,
)
