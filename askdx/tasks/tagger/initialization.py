"""The tagger that a run starts from: its features, its words and their vectors."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from askdx.data.formats.text import read_lines
from askdx.data.formats.word_vectors import MAX_LINE_LENGTH, read_vectors
from askdx.engine.types import Array
from askdx.errors import InputError
from askdx.log import logger
from askdx.models.common.hashing import hash_text
from askdx.models.common.word2vec import word2vec
from askdx.models.tagger.settings import TaggerSettings
from askdx.models.tagger.vocabulary import MAX_WORDS, Lexicon, has_hyphenated_word, word_of
from askdx.tasks.base import Model
from askdx.tasks.char_lm.model import LanguageModel
from askdx.tasks.loading import load_as
from askdx.tasks.settings import Settings
from askdx.tasks.tagger.model import Tagger
from askdx.tasks.training import TrainOptions
from askdx.tasks.warm_start import inherit_settings, initialize_weights

WORD2VEC = "word2vec"
# Skip-gram, as in §4.1. A small corpus needs more than gensim's five passes.
RECIPE = {"sg": 1, "window": 5, "epochs": 20}


def _parts(options: TrainOptions, pretrained_model: Tagger | None) -> dict[str, Model]:
    if "features" not in options.inputs:
        return pretrained_model.parts if pretrained_model else {}
    source = options.inputs["features"]
    return {} if source == WORD2VEC else {"features": load_as(Path(source), LanguageModel, "score")}


def _list_vector_words(path: Path, model: Tagger, sentences: list[list[str]]) -> list[str]:
    """Return the words whose vectors to read. The lexicon has only hashes, so their text comes
    from `sentences` or, for a parent's words, from the file.

    Frozen vectors cost nothing to train, so then the file's first words are known too.
    """
    known, settings = model.lexicon.word_ids, model.settings
    extra_count = MAX_WORDS if settings[TaggerSettings].freeze_vectors else 0
    lines = read_lines(path, settings.encoding, MAX_LINE_LENGTH)
    file_words = (word_of(line.partition(" ")[0]) for line in lines)
    training_words = map(word_of, dict.fromkeys(chain.from_iterable(sentences)))
    return [
        *(word for word in training_words if hash_text(word) in known),
        *(w for index, w in enumerate(file_words) if index < extra_count or hash_text(w) in known),
    ]


def _with_vectors(
    options: TrainOptions, model: Tagger, sentences: list[list[str]]
) -> tuple[Tagger, dict[int, Array]]:
    """Return the tagger sized for the file's vectors, and those vectors by word id."""
    path, settings, lexicon = options.inputs["vectors"], model.settings, model.lexicon
    words = [*dict.fromkeys(_list_vector_words(path, model, sentences))]
    found = {words[index]: v for index, v in read_vectors(path, words, settings.encoding).items()}
    known_count = sum(hash_text(word) in lexicon.word_ids for word in found)
    logger.info(f"{path} has vectors for {known_count:,} of {len(lexicon.words):,} words.")
    if settings[TaggerSettings].freeze_vectors:
        lexicon = Lexicon([*map(hash_text, found)], lexicon.ngrams, has_hyphenated_word(found))
    settings = settings.replace_group(TaggerSettings, vector_size=len(next(iter(found.values()))))
    vectors = {lexicon.word_ids[hash_text(word)]: vector for word, vector in found.items()}
    return replace(model, settings=settings, lexicon=lexicon), vectors


def _word2vec(model: Tagger, sentences: list[list[str]]) -> Array:
    lexicon, settings = model.lexicon, model.settings
    ids = [[n for n in map(lexicon.get_word_id, tokens) if n >= 0] for tokens in sentences]
    counts = np.bincount([*chain.from_iterable(ids)], minlength=len(lexicon.words))
    return word2vec(
        ids, counts, settings[TaggerSettings].vector_size, settings.training.seed, **RECIPE
    )


def _lexicon(settings: Settings, own: Lexicon, pretrained_model: Tagger | None) -> Lexicon:
    """What the parent has learnt is kept, though the new data may lack it."""
    if not pretrained_model:
        return own
    new_words = (
        [] if settings[TaggerSettings].freeze_vectors else own.words
    )  # they could not be learnt
    return Lexicon(
        [*dict.fromkeys(pretrained_model.lexicon.words + new_words)],
        [*dict.fromkeys(pretrained_model.lexicon.ngrams + own.ngrams)],
        pretrained_model.lexicon.hyphenated or (own.hyphenated and bool(new_words)),
    )


def started_tagger(
    options: TrainOptions,
    settings: Settings,
    types: list[str],
    sentences: list[list[str]],
    pretrained_model: Tagger | None,
) -> Tagger:
    if options.inputs.get("features") == WORD2VEC:
        settings = settings.replace_group(TaggerSettings, word2vec=True)
    s, parts = settings[TaggerSettings], _parts(options, pretrained_model)
    lexicon = _lexicon(settings, Lexicon.of(sentences, bool(s.spelling_size)), pretrained_model)
    if parts and s.freeze_vectors and not pretrained_model:  # the paper reads one or the other
        lexicon = replace(lexicon, words=[], hyphenated=False)
    model = Tagger(settings, lexicon, types, parts=parts)
    model, found = (
        _with_vectors(options, model, sentences) if "vectors" in options.inputs else (model, {})
    )
    if pretrained_model:
        inherit_settings(
            pretrained_model, {"vector_size": model.settings[TaggerSettings].vector_size}
        )
        if model.network.widths != pretrained_model.network.widths:
            raise InputError("--init-from needs the same kind and size of --features as its own")
    weights = initialize_weights(model, pretrained_model)
    if s.word2vec and lexicon.words and not (found or pretrained_model):
        logger.info("Training word2vec.")
        weights["words"] = _word2vec(model, sentences)
    for word, vector in found.items():
        weights["words"][word] = vector
    return replace(model, weights=weights)


def resumed_tagger(settings: Settings, types: list[str], resumed_model: Tagger) -> Tagger:
    """It keeps the features that it began with, whatever has become of their files."""
    model = replace(resumed_model, settings=settings, types=types)
    return replace(model, weights=initialize_weights(model, None))
