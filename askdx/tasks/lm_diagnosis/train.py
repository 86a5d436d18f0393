"""Training a language model to rank diagnoses: on labelled complaints, or on posts alone."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from askdx.data.cases.hashing import compute_dataset_checksum
from askdx.data.cases.vocabulary import UNKNOWN_DISEASE, Vocabulary
from askdx.data.documents import find_documents
from askdx.data.icd_codes import MAX_CANDIDATES, as_labels, code_of, read_candidates, read_codes
from askdx.data.labels import is_labelled
from askdx.data.memmap_corpus import Corpus
from askdx.data.names import key_of
from askdx.errors import InputError
from askdx.log import logger, suppress_logs
from askdx.models.char_lm.adaptation import Adaptation
from askdx.models.char_lm.alphabet import Alphabet
from askdx.models.char_lm.settings import LikelihoodSettings
from askdx.models.common.cases import Cases, Mentions
from askdx.models.common.counts import Counts
from askdx.models.common.text_features import Lexicon
from askdx.tasks.cases.splits import read_splits
from askdx.tasks.char_lm import train as language
from askdx.tasks.char_lm.model import LanguageModel
from askdx.tasks.diagnosis.abstention import fit_thresholds, recognition
from askdx.tasks.holdout import assign_group_ids, hold_out
from askdx.tasks.lm_diagnosis.model import LikelihoodDiagnoser
from askdx.tasks.lm_diagnosis.training_setup import LikelihoodSetup
from askdx.tasks.lm_diagnosis.weak_labels import Mention, mentions
from askdx.tasks.settings import Settings
from askdx.tasks.training import TrainOptions

NO_MENTIONS = (
    "The posts name no candidate, so each is scored as a complaint's ending, uncalibrated."
)
SAMPLE_LENGTH = 5_000_000  # of the posts that show what a complaint looks like


def _code_names(
    options: TrainOptions, settings: Settings, diseases: list[str], base_model: LanguageModel | None
) -> dict[str, str]:
    if len(diseases) > MAX_CANDIDATES:
        raise InputError(f"{len(diseases):,} diagnoses are over the limit of {MAX_CANDIDATES:,}")
    if not (path := options.inputs.get("codes")):
        return base_model.code_names if isinstance(base_model, LikelihoodDiagnoser) else {}
    table = read_codes(path, settings.encoding)
    codes = {name: code_of(name) for name in diseases}
    if missing := [name for name, code in codes.items() if code and code not in table]:
        logger.info(
            f"{path} lacks {len(missing):,} codes, such as {missing[0]}. Each is scored as it is."
        )
    return {name: table[code] for name, code in codes.items() if code in table}


def _unstarted(
    settings: Settings, vocabulary: Vocabulary, fit: Cases, names: dict[str, str], end: str
) -> LikelihoodDiagnoser:
    """With no alphabet or lexicon as yet."""
    diseases = vocabulary.diseases
    endings = [f" {names.get(name, name)}{end}" for name in diseases]
    counts = Counts.of(fit, len(diseases), len(vocabulary.names))
    return LikelihoodDiagnoser(
        settings, vocabulary, counts, None, Alphabet(np.arange(0)), names, endings, None
    )


def _adapted(model: LikelihoodDiagnoser, fit: Cases) -> LikelihoodDiagnoser:
    texts = [*map(model.alphabet.encode, model.complaints(fit))]
    return replace(model, adaptation=Adaptation.of(texts, fit.diseases, model.alphabet))


def _cases(texts: list[str], diseases: Any) -> Cases:
    return Cases.of(
        np.array(diseases, int), Mentions.none(len(texts)), texts=np.array(texts, object)
    )


def _on_posts(
    options: TrainOptions,
    settings: Settings,
    candidates: list[str],
    resumed_model: LikelihoodDiagnoser | None,
    pretrained_model: LanguageModel | None,
) -> LikelihoodSetup:
    if not candidates:
        raise InputError(f"{settings.data} has no diagnoses as labels. List them with --candidates")
    if "dictionary" in options.inputs:
        raise InputError("--dictionary applies only to labelled complaints")
    names = _code_names(options, settings, candidates, resumed_model or pretrained_model)
    if not names and all(map(code_of, candidates)):
        raise InputError(
            f"posts do not mention codes such as {candidates[0]}. Name them with --codes"
        )
    train, dev = language.read_corpora(options, settings)
    posts = find_documents(settings.data, settings.encoding, settings.columns)["train"]
    sample = posts.first_posts(SAMPLE_LENGTH)
    wordings = [names.get(name, name) for name in candidates] * settings[LikelihoodSettings].adapt
    mentions_by_post: dict[str, list[Mention]] = {post: [] for post in sample}
    for mention in mentions(mentions_by_post, wordings):
        mentions_by_post[mention.post].append(mention)
    # A post's class is the last candidate that it names, from 1, or 0 if it names none.
    labels = np.array(
        [max((m.diagnosis + 1 for m in mentions_by_post[p]), default=0) for p in sample]
    )
    keys = assign_group_ids(map(key_of, sample))
    train_indices, validation_indices, weight = hold_out(keys, settings, labels)
    kept, others = [sample[n] for n in train_indices], [sample[n] for n in validation_indices]
    named = [each for post in kept for each in mentions_by_post[post]]
    fit = _cases([each.post for each in named], [each.diagnosis for each in named])
    # Without the name itself, or the calibration would be for a far easier task.
    named = [each for post in others for each in mentions_by_post[post]]
    held = _cases([each.rest for each in named], [each.diagnosis for each in named])
    if wordings:
        logger.info(f"The posts name a candidate {len(fit):,} times." if fit else NO_MENTIONS)
    settings = replace(settings, own_words=True).replace_group(LikelihoodSettings, adapt=bool(fit))
    model = _unstarted(settings, Vocabulary(candidates, []), fit, names, end="")
    lexicon = Lexicon.of(kept)
    least = fit_thresholds(lexicon, np.array(others, object), weight)
    model = replace(
        model,
        alphabet=language.alphabet_for(train, resumed_model, pretrained_model),
        lexicon=lexicon,
        calibration={
            "pooling": [0.5, 0.5] if fit else [1],
            "tempering": [0, 0],
            "recognition": least,
        },
    )
    validation_text = language.choose_validation_text(model, train, dev)
    if not settings[LikelihoodSettings].adapt:
        return LikelihoodSetup(language.started(model, pretrained_model), train, validation_text)
    model = language.started(_adapted(model, fit), pretrained_model)
    return LikelihoodSetup(model, train, validation_text, held, weight)


def _among(candidates: Vocabulary, labels: Vocabulary, cases: Cases) -> Cases:
    """The cases of the candidates, under their ids."""
    diseases = np.array(
        [candidates.disease_ids.get(key_of(n), UNKNOWN_DISEASE) for n in labels.diseases]
    )
    symptoms = np.array([candidates.symptom_ids.get(key_of(n), 0) for n in labels.names])
    given = cases.given._replace(ids=symptoms[cases.given.ids])
    cases = Cases.of(diseases[cases.diseases], given, texts=cases.texts)
    return cases.take(np.flatnonzero(cases.diseases != UNKNOWN_DISEASE))


def _on_complaints(
    options: TrainOptions,
    settings: Settings,
    candidates: list[str],
    resumed_model: LikelihoodDiagnoser | None,
    pretrained_model: LanguageModel | None,
) -> LikelihoodSetup:
    splits = read_splits(
        options, settings, LikelihoodDiagnoser.case_usage, resumed_model, pretrained_model
    )
    settings = replace(settings, simulated=splits.simulated, own_words=splits.fit.texts is not None)
    if path := options.inputs.get("codes"):
        with suppress_logs():  # `_code_names` reads the file again, and logs its warnings
            codes = read_codes(path, settings.encoding)
        candidates = as_labels(candidates, splits.vocabulary.diseases, codes)
    vocabulary = replace(splits.vocabulary, diseases=candidates or splits.vocabulary.diseases)
    fit, held = (_among(vocabulary, splits.vocabulary, c) for c in (splits.fit, splits.validation))
    if not (fit and held):
        raise InputError(
            f"{settings.data} has {len(fit) + len(held)} cases of the --candidates: too few"
        )
    if left_out := len(splits.fit) - len(fit):
        logger.info(f"Left out {left_out:,} cases whose diagnoses are not among the candidates.")
    names = _code_names(options, settings, vocabulary.diseases, resumed_model or pretrained_model)
    model, adapting = (
        _unstarted(settings, vocabulary, fit, names, end="\n"),
        settings[LikelihoodSettings].adapt,
    )

    def corpus(cases: Cases) -> Corpus:
        pairs = zip(model.complaints(cases), cases.diseases, strict=True)
        lines = [text + ("\n" if adapting else model.endings[n]) for text, n in pairs]
        return Corpus(settings.data, partial(iter, lines), options.output_directory)

    train, texts = corpus(fit), model.complaints(fit)
    alphabet = language.alphabet_for(train, resumed_model, pretrained_model)
    lexicon = Lexicon.of(texts, fit.diseases) if settings.own_words else None
    model = replace(
        model,
        alphabet=alphabet,
        lexicon=lexicon,
        dataset_checksum=compute_dataset_checksum(splits.digests),
        calibration={"recognition": recognition(lexicon, held, splits.validation_weight)},
    )
    model = _adapted(model, fit) if adapting else model
    model = language.started(model, pretrained_model)
    return LikelihoodSetup(model, train, corpus(held), held, splits.validation_weight)


def build_setup(
    options: TrainOptions,
    settings: Settings,
    resumed_model: LikelihoodDiagnoser | None,
    pretrained_model: LanguageModel | None,
) -> LikelihoodSetup:
    """Read labelled complaints or unlabelled posts, and return them with the initialized model."""
    candidates = resumed_model.vocabulary.diseases if resumed_model else []
    if "candidates" in options.inputs:
        candidates = read_candidates(options.inputs["candidates"], settings.encoding)
    labelled = is_labelled(settings.data, settings.encoding, settings.columns)
    on = _on_complaints if labelled else _on_posts
    return on(options, settings, candidates, resumed_model, pretrained_model)
