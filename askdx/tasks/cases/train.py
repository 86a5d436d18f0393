"""Builds and initializes a model of cases: an inquiry network, a diagnosis network, or both."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from askdx.data.cases.hashing import compute_dataset_checksum
from askdx.data.formats.word_vectors import read_vectors
from askdx.engine.types import Array
from askdx.errors import InputError
from askdx.log import logger
from askdx.models.common.counts import Counts
from askdx.models.common.text_features import Lexicon
from askdx.models.common.word2vec import entity_vectors
from askdx.models.inquiry.settings import InquirySettings
from askdx.tasks.cases.model import CaseModel
from askdx.tasks.cases.splits import Splits
from askdx.tasks.settings import Settings
from askdx.tasks.training import TrainingSetup, TrainOptions
from askdx.tasks.warm_start import inherit_settings, initialize_weights

MAX_PRIOR_CELLS = 250_000_000
ECHO_UNSUPPORTED = "--echo applies only to an LSTM or RNN for inquiry"

CaseModelT = TypeVar("CaseModelT", bound=CaseModel)


@dataclass(frozen=True)
class CaseSetup(TrainingSetup):
    """A model of cases with its splits. A task adds the objective and the validation."""

    model: CaseModel
    splits: Splits

    def describe_dataset(self) -> str:
        return f"{len(self.splits.fit):,} cases, and validating on {len(self.splits.validation):,}"

    @property
    def frozen_weight_names(self) -> set[str]:
        network = self.model.inquiry_network
        return {"v"} if network and network.settings.freeze_vectors else set()

    def compute_checksum(self) -> int:
        return self.splits.compute_checksum()

    def count_training_cases(self) -> Counts:
        """Return counts without the validation cases, which would leak into their own metrics."""
        vocabulary = self.model.vocabulary
        return Counts.of(self.splits.fit, len(vocabulary.diseases), len(vocabulary.names))

    def create_buffers(self, rng: np.random.Generator) -> dict[str, Array]:
        counts = self.count_training_cases()
        by_network = [network.constants(counts, rng) for network in self.model.networks]
        return {name: array for buffers in by_network for name, array in buffers.items()}


def build_case_model(
    model_class: type[CaseModelT], settings: Settings, splits: Splits, lexicon: Lexicon | None
) -> CaseModelT:
    """Return a model with the vocabulary and counts of `splits`, and no weights."""
    settings = replace(settings, simulated=splits.simulated, own_words=splits.fit.texts is not None)
    checksum = compute_dataset_checksum(splits.digests)
    return model_class(
        settings, splits.vocabulary, splits.counts, lexicon, dataset_checksum=checksum
    )


def _require_trainable(model: CaseModel) -> None:
    if not (network := model.inquiry_network):
        return
    if not model.counts.mentions[: network.entities].any():
        count = network.settings.min_count
        raise InputError(f"no symptom is mentioned {count} times. Lower --min-count")
    if network.settings.fair and network.diseases * network.entities > MAX_PRIOR_CELLS:
        raise InputError(
            f"{network.diseases:,} diseases times {network.entities:,} entities is over "
            f"{MAX_PRIOR_CELLS:,}, the limit of the prior. Raise --min-count, or use --no-fair"
        )


def _read_vectors(options: TrainOptions, model: CaseModel) -> dict[int, Array]:
    if not (network := model.inquiry_network):
        raise InputError("--vectors applies only to an LSTM or RNN that asks questions")
    path, names = options.inputs["vectors"], model.vocabulary.names[: network.entities]
    found = read_vectors(path, names, model.settings.encoding)
    logger.info(f"{path} has vectors for {len(found):,} of {len(names):,} diseases and symptoms.")
    return found


def initialize_case_model(
    options: TrainOptions,
    model: CaseModelT,
    splits: Splits,
    is_resumed: bool,
    pretrained_model: CaseModel | None,
) -> CaseModelT:
    """Return `model` with initial weights: random, pretrained, from --vectors or from word2vec."""
    _require_trainable(model)
    if is_resumed:  # placeholders, until the trainer's state is restored
        return replace(model, weights=initialize_weights(model, None))
    vectors = _read_vectors(options, model) if "vectors" in options.inputs else {}
    if vectors:
        size = len(next(iter(vectors.values())))
        if pretrained_model:
            inherit_settings(pretrained_model, {"task": model.settings.task, "vector_size": size})
        settings = model.settings.replace_group(InquirySettings, vector_size=size)
        model = replace(model, settings=settings)
    weights = initialize_weights(model, pretrained_model)
    network = model.inquiry_network
    if network and network.settings.word2vec and not (vectors or pretrained_model):
        logger.info("Training word2vec.")
        size, seed = network.settings.vector_size, model.settings.training.seed
        weights["v"][: network.entities] = entity_vectors(splits.fit, network.entities, size, seed)
    for entity, vector in vectors.items():
        weights["v"][entity] = vector
    return replace(model, weights=weights)
