"""A language model's bits per character, beside those of a smoothed 5-gram."""

import math

import numpy as np

from askdx.data.documents import find_documents
from askdx.data.formats.headers import remembered
from askdx.data.memmap_corpus import Corpus
from askdx.data.splits import locate
from askdx.devices import select_map
from askdx.errors import InputError
from askdx.models.char_lm.batches import Text, mean_cost
from askdx.models.char_lm.kneser_ney import KneserNey
from askdx.tasks.char_lm.model import LanguageModel
from askdx.tasks.evaluation import Evaluation, EvaluationRequest

ORDER = 5
MOST_COUNTED, SCORED_AT_ONCE = 10_000_000, 1_000_000  # characters


def _ngram_baseline(model: LanguageModel) -> tuple[KneserNey, int] | None:
    """Counted anew, so that a model need not carry pieces of its training text."""
    settings = model.settings
    try:
        splits = find_documents(
            locate(settings.data, from_a_model=True),
            settings.encoding,
            remembered(settings.columns),
        )
        ids = model.alphabet.encode(splits["train"].beginning(MOST_COUNTED))
    except InputError:  # the training data has moved
        return None
    return KneserNey(ids, model.alphabet.size, ORDER), len(ids)


def _ngram_cost(ngrams: KneserNey, text: Text) -> float:
    total = 0.0
    for first in range(0, text.length, SCORED_AT_ONCE):
        ids = text.ids_at(np.arange(first - ORDER, min(first + SCORED_AT_ONCE, text.length)))
        total -= ngrams.log_probabilities(ids)[ORDER:].sum()
    return total / text.length


def evaluate_model(model: LanguageModel, request: EvaluationRequest) -> Evaluation:
    """Compute the bits per character of the model and of the n-gram baseline."""
    splits = find_documents(request.data, request.encoding, request.columns)
    if "test" not in splits:
        request.check_not_training_data()
        if splits["train"].name != request.data:
            raise InputError(f"{request.data} has no test split")
    documents = splits.get("test") or splits["train"]
    if not (corpus := Corpus(documents.name, documents.pieces, None)).length:
        raise InputError(f"{documents.name} has no text")
    work = corpus.length * model.language_work
    backend = model.resolve_device(work).backend_for(work)
    text, reader = corpus.text(model.alphabet), model.reader(backend)
    run = select_map(backend, request.parallel_map)
    unknown = corpus.length - int(corpus.counts[model.alphabet.codes].sum())

    def bits(cost: float) -> float:
        return float(cost + model.alphabet.spelling_cost * unknown / corpus.length) / math.log(2)

    report = {
        "data": documents.name,
        "characters": corpus.length,
        "unknown_characters": unknown,
        "bits_per_character": bits(mean_cost(reader.ops, reader.w, model.network, text, run)),
        "baselines": {},
    }
    if baseline := _ngram_baseline(model):
        scores = {
            "bits_per_character": bits(_ngram_cost(baseline[0], text)),
            "counted": baseline[1],
        }
        report["baselines"] = {f"{ORDER}-gram": scores}
    return Evaluation(report, iter(()))
