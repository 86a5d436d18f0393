"""Training the tagger."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from askdx.data.names import key_of
from askdx.data.tagged.conll import Sentence
from askdx.data.tagged.reader import USUAL_TYPES, find_sentences, named_types
from askdx.engine.averaging import Objective
from askdx.engine.trainer import Trainer
from askdx.engine.training import ValidationFunction, ValidationResult
from askdx.engine.types import Array
from askdx.errors import InputError, quoted
from askdx.log import logger
from askdx.models.tagger.batches import Corpus
from askdx.models.tagger.settings import TaggerSettings
from askdx.models.tagger.spans import Span, tags_of
from askdx.tasks.holdout import assign_group_ids, hold_out, report_duplicates
from askdx.tasks.settings import Settings
from askdx.tasks.tagger.evaluate import span_metrics
from askdx.tasks.tagger.initialization import resumed_tagger, started_tagger
from askdx.tasks.tagger.model import Tagger
from askdx.tasks.training import TrainingSetup, TrainOptions

MAX_TYPES = 200  # the CRF has a weight for each pair of tags


@dataclass(frozen=True)
class TaggerSetup(TrainingSetup):
    """A tagger with its encoded sentences, and the validation sentences' true spans."""

    metric_labels: ClassVar[Mapping[str, str]] = {"f1": "F1"}
    model: Tagger
    fit: Corpus
    dev: Corpus
    dev_spans: list[list[Span]]
    checksum: int

    def describe_dataset(self) -> str:
        return f"{len(self.fit.lengths):,} sentences, and validating on {len(self.dev.lengths):,}"

    @property
    def frozen_weight_names(self) -> set[str]:
        return {"words"} if self.model.settings[TaggerSettings].freeze_vectors else set()

    def compute_checksum(self) -> int:
        return self.checksum

    def build_objective(self) -> Objective:
        return self.model.network.objective(self.fit)

    def create_buffers(self, rng: np.random.Generator) -> dict[str, Array]:
        return self.model.network.constants(rng)

    def build_validation(self, trainer: Trainer) -> ValidationFunction:
        network = self.model.network

        def validate() -> ValidationResult:
            cost, weights = (
                trainer.validate(network.objective(self.dev)),
                trainer.get_ema_parameters(),
            )
            found = network.decode(trainer.ops, weights, self.dev, trainer.machine.parallel_map)
            f1 = span_metrics(self.dev_spans, found)["f1"]
            # F1 goes on rising after overconfidence has begun to raise the cost.
            selection_metric = cost + (1 - f1) if network.settings.judge_by_f1 else cost
            return ValidationResult(selection_metric, {"f1": f1})

        return validate


def _read(settings: Settings) -> tuple[list[Sentence], list[Sentence]]:
    """The sentences to fit, and those to validate on."""
    splits = find_sentences(settings.data, "train")

    def read(split: str) -> list[Sentence]:
        found = splits[split].read(settings.encoding, settings[TaggerSettings].types)
        return [sentence for sentence in found if sentence.tokens]

    if not (train := read("train")):
        raise InputError(f"{splits['train'].name} has no sentences")
    keys = assign_group_ids(key_of(" ".join(sentence.tokens)) for sentence in train)
    report_duplicates(keys, "sentences")
    if "dev" in splits and (dev := read("dev")):
        return train, dev
    fit, held, _ = hold_out(keys, settings)
    return [train[n] for n in fit], [train[n] for n in held]


def _types(settings: Settings, sentences: list[Sentence]) -> list[str]:
    types = sorted({span.type for sentence in sentences for span in sentence.spans})
    for name in named_types(settings[TaggerSettings].types):
        if key_of(name) not in map(key_of, types):
            everything = find_sentences(settings.data, "train")["train"].read(settings.encoding)
            theirs = ", ".join(sorted({span.type for s in everything for span in s.spans}))
            raise InputError(f"--types: {settings.data} has no {quoted(name)}. It has: {theirs}")
    if not types:
        raise InputError(f"{settings.data} has no tagged term to learn from")
    if len(types) > MAX_TYPES:
        raise InputError(f"{settings.data} has over {MAX_TYPES} types. Choose some with --types")
    return types


def _corpus(model: Tagger, sentences: list[Sentence], backend: str) -> Corpus:
    ids = {tag: number for number, tag in enumerate(model.network.tags)}
    tags = [ids[tag] for _, tokens, spans in sentences for tag in tags_of(spans, len(tokens))]
    return model.encode([s.tokens for s in sentences], backend)._replace(tags=np.array(tags))


def build_setup(
    options: TrainOptions,
    settings: Settings,
    resumed_model: Tagger | None,
    pretrained_model: Tagger | None,
) -> TaggerSetup:
    """Read and encode the sentences, and return them with the initialized model."""
    if settings.columns:
        raise InputError("--column and --sheet do not apply to tagger")
    if not (settings[TaggerSettings].types or resumed_model):
        settings = settings.replace_group(TaggerSettings, types=USUAL_TYPES.get(settings.data, ""))
    fit, dev = _read(settings)
    types, tokens = _types(settings, fit + dev), [sentence.tokens for sentence in fit]
    terms = sum(len(sentence.spans) for sentence in fit)
    logger.info(f"Read {terms:,} terms in {sum(map(len, tokens)):,} tokens: {', '.join(types)}.")
    checksum = zlib.crc32(json.dumps([[s[1:] for s in some] for some in (fit, dev)]).encode())
    if resumed_model:
        model = resumed_tagger(settings, types, resumed_model)
    else:
        model = started_tagger(options, settings, types, tokens, pretrained_model)
    encoder = model.to_device(options.backend)  # a copy, so that its GPU memory is freed on return
    corpora = _corpus(encoder, fit, options.backend), _corpus(encoder, dev, options.backend)
    return TaggerSetup(model, *corpora, [sentence.spans for sentence in dev], checksum)
