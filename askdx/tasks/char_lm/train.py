"""Training a language model on text."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np

from askdx.data.documents import find_documents
from askdx.data.memmap_corpus import Corpus
from askdx.engine.averaging import Objective
from askdx.engine.trainer import Trainer
from askdx.engine.training import ValidationFunction, ValidationResult
from askdx.engine.types import Array
from askdx.errors import InputError
from askdx.log import logger
from askdx.models.char_lm.alphabet import Alphabet
from askdx.models.char_lm.batches import Streams, Text, mean_cost
from askdx.models.char_lm.network import LanguageNetwork
from askdx.models.char_lm.settings import LanguageSettings
from askdx.tasks.char_lm.holdout import TextHoldout, hold_out_text
from askdx.tasks.char_lm.model import LanguageModel
from askdx.tasks.settings import Settings
from askdx.tasks.training import TrainingSetup, TrainOptions
from askdx.tasks.warm_start import initialize_weights

# A validation's characters times the weights, and bounds on those characters.
VALIDATION_WORK, VALIDATION_LENGTHS = 300_000_000_000, (5_000, 200_000)
# Fitted to measured peaks: copies of the weights, and of the states of a batch's rows.
WEIGHT_COPIES, STATE_COPIES = 10, 10
STRETCH = 200  # short, so that a large model's few validation characters are read side by side
LARGE = 2**30

LanguageModelT = TypeVar("LanguageModelT", bound=LanguageModel)


def _get_max_validation_length(model: LanguageModel) -> int:
    return int(np.clip(VALIDATION_WORK // model.network.size, *VALIDATION_LENGTHS))


def choose_validation_text(
    model: LanguageModel, train: Corpus, dev: Corpus | None
) -> Corpus | TextHoldout:
    return dev or hold_out_text(train, model.settings, _get_max_validation_length(model))


@dataclass(frozen=True)
class TextSetup(TrainingSetup):
    """A language model with its corpus, and a dev corpus or a held-out span."""

    metric_labels: ClassVar[Mapping[str, str]] = {"bits_per_character": "bits"}
    model: LanguageModel
    train: Corpus
    dev: Corpus | TextHoldout

    @cached_property
    def _texts(self) -> tuple[Text, Text]:
        """The training text and the validation text."""
        whole = self.train.text(self.model.alphabet)
        if isinstance(self.dev, TextHoldout):
            return self.dev.split_text(whole)
        dev = self.dev.text(self.model.alphabet)
        return whole, dev._replace(length=min(dev.length, _get_max_validation_length(self.model)))

    def describe_dataset(self) -> str:
        return "{:,} characters, and validating on {:,}".format(*(t.length for t in self._texts))

    def compute_checksum(self) -> int:
        return self.train.checksum << 32 | (
            self.dev.checksum if isinstance(self.dev, Corpus) else 0
        )

    def build_objective(self) -> Objective:
        streams = self.model.settings.training.batch_size
        return Streams(self.model.network, self._texts[0], streams).objective()

    def create_buffers(self, rng: np.random.Generator) -> dict[str, Array]:
        return self.model.network.constants(rng)

    def build_validation(self, trainer: Trainer) -> ValidationFunction:
        def validate() -> ValidationResult:
            w, run = trainer.get_ema_parameters(), trainer.machine.parallel_map
            cost = mean_cost(trainer.ops, w, self.model.network, self._texts[1], run, STRETCH)
            return ValidationResult(cost, {"bits_per_character": cost / math.log(2)})

        return validate


def _announce_memory(settings: Settings, network: LanguageNetwork) -> None:
    rows = settings.training.batch_size * settings[LanguageSettings].unroll
    copies = WEIGHT_COPIES + 2 * (settings.training.weight_average > 1)
    numbers = copies * network.size + STATE_COPIES * rows * network.state_size
    needed = numbers * (8 if settings.training.precision == "float64" else 4)
    if needed > LARGE:
        logger.info(
            f"Its {network.size:,} weights need about {needed / 2**30:.0f} GiB of memory to train."
        )
    if hasattr(os, "sysconf") and needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise InputError("that is more memory than this machine has. Lower --recurrent-size")


def read_corpora(options: TrainOptions, settings: Settings) -> tuple[Corpus, Corpus | None]:
    splits = find_documents(settings.data, settings.encoding, settings.columns)
    train, dev = (
        Corpus(splits[key].name, splits[key].pieces, options.output_directory)
        if key in splits
        else None
        for key in ("train", "dev")
    )
    if not train or np.count_nonzero(train.counts) < 2:
        raise InputError(f"{settings.data} has no text to train on")
    logger.info(f"Read {train.length:,} characters, of {np.count_nonzero(train.counts):,} kinds.")
    return train, dev if dev and dev.length else None


def alphabet_for(
    train: Corpus, resumed_model: LanguageModel | None, pretrained_model: LanguageModel | None
) -> Alphabet:
    """A fine-tuned model knows its parent's characters and its own text's."""
    return (
        resumed_model.alphabet
        if resumed_model
        else Alphabet.of(train.counts, pretrained_model.alphabet if pretrained_model else None)
    )


def started(model: LanguageModelT, pretrained_model: LanguageModel | None) -> LanguageModelT:
    _announce_memory(model.settings, model.network)
    return replace(model, weights=initialize_weights(model, pretrained_model))


def build_setup(
    options: TrainOptions,
    settings: Settings,
    resumed_model: LanguageModel | None,
    pretrained_model: LanguageModel | None,
) -> TextSetup:
    """Encode the text, and return it with the initialized model."""
    train, dev = read_corpora(options, settings)
    model = LanguageModel(settings, alphabet_for(train, resumed_model, pretrained_model))
    validation_text = choose_validation_text(model, train, dev)
    return TextSetup(started(model, pretrained_model), train, validation_text)
