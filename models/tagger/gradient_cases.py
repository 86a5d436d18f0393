"""Both taggers as problems for the gradient checker."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial

from askdx.engine.backends import Backend
from askdx.engine.layer_checks import Draw, GradientTestCase
from askdx.models.common.gradient_case import objective_problem, random_weights
from askdx.models.tagger.batches import Corpus
from askdx.models.tagger.network import TaggingNetwork
from askdx.models.tagger.settings import PAPER, TaggerSettings
from askdx.models.tagger.vocabulary import Lexicon

LEXICON = Lexicon.from_strings(["a", "ab"], ["<a", "b>", " x"])
TOKENS = "a", "ab", "Ab", "b"  # the last is an unknown word
PAPER_SETTINGS = TaggerSettings(
    **{field.name: PAPER[field.name] for field in fields(TaggerSettings) if field.name in PAPER}
)


def tagger_problem(
    settings: TaggerSettings, context: int, ops: Backend, draw: Draw
) -> GradientTestCase:
    """`context` is the width of a language model's features.

    Each layer has its own check at many sizes, so the least will do to check how they are joined.
    """
    N, spelling_size = min(draw.sizes[0], 2), min(settings.spelling_size, 1)
    settings = replace(settings, vector_size=N, spelling_size=spelling_size, recurrent_size=1)
    network = TaggingNetwork(settings, LEXICON, ["term"], context)
    sentences = [draw.rng.choice(TOKENS, length).tolist() for length in draw.lengths]
    corpus = Corpus.of(LEXICON, sentences)._replace(
        tags=draw.rng.integers(len(network.tags), size=draw.row_count),
        contexts=draw.normal(draw.row_count, context) if context else None,
    )
    weights, constants = random_weights(network, draw), network.constants(draw.rng)
    if settings.freeze_vectors:
        constants["words"] = weights.pop("words")
    return objective_problem(ops, draw, network.objective(corpus), constants, **weights)


MODELS: dict[str, Callable[[Backend, Draw], GradientTestCase]] = {
    "paper's tagger": partial(tagger_problem, PAPER_SETTINGS, 0),
    "default tagger": partial(tagger_problem, TaggerSettings(dropout=0.2, word_dropout=0.1), 1),
}
