"""Builds the co-occurrence base (§3.4). It only counts, so it has no weights to train."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from askdx.data.cases.hashing import compute_dataset_checksum
from askdx.data.icd_codes import as_labels, code_of, read_candidates, read_code_names
from askdx.data.labels import is_labelled
from askdx.data.names import key_of
from askdx.engine.arithmetic import ceil_div
from askdx.engine.types import Array
from askdx.errors import InputError
from askdx.log import logger
from askdx.models.common.calibration import fit_calibration
from askdx.models.common.cases import Cases, Mentions
from askdx.models.common.counts import Counts
from askdx.models.common.evidence import worded
from askdx.models.common.hashing import hash_texts, index_hashes
from askdx.models.common.text_features import Lexicon
from askdx.models.cooccurrence.settings import CooccurrenceSettings
from askdx.models.cooccurrence.table import Bag, Table
from askdx.models.cooccurrence.voting import Voting
from askdx.tasks.base import Model
from askdx.tasks.cases.splits import read_splits
from askdx.tasks.cooccurrence.dataset import Corpus, complaints, posts
from askdx.tasks.cooccurrence.icd_mapping import Coding
from askdx.tasks.cooccurrence.model import CooccurrenceDiagnoser, bags_of
from askdx.tasks.cooccurrence.phrases import PhraseFinder, Phrases, types_in, words_of
from askdx.tasks.cooccurrence.privacy import MIN_DISTINCT_TEXTS, find_common_phrases
from askdx.tasks.cooccurrence.word_vectors import word_vectors
from askdx.tasks.diagnosis.abstention import recognition
from askdx.tasks.holdout import assign_group_ids, hold_out
from askdx.tasks.loading import load_as
from askdx.tasks.settings import Settings, option_name
from askdx.tasks.tagger.model import Tagger
from askdx.tasks.training import TrainingSetup, TrainOptions

MAX_CALIBRATION_TEXTS = 2000


class Counted(NamedTuple):
    """A text, in the base's ids."""

    symptoms: dict[Bag, str]
    diseases: list[int]


def _tagger(options: TrainOptions, settings: Settings, labelled: bool) -> Tagger | None:
    if "tagger" not in options.inputs:
        return None
    tagger = load_as(options.inputs["tagger"], Tagger, "tag").to_device(options.backend)
    for name in ["symptom_types"] + ["diagnosis_types"] * (not labelled):
        if types_in(listed := getattr(settings[CooccurrenceSettings], name)).isdisjoint(
            map(key_of, tagger.types)
        ):
            raise InputError(
                f"{options.inputs['tagger']} tags none of {listed!r}. "
                f"Choose {option_name(name)} from its own: {', '.join(tagger.types)}"
            )
    return tagger


def _coded(corpus: Corpus, coding: Coding) -> Corpus:
    def coded(text: Phrases) -> Phrases:
        diagnoses = filter(None, map(coding.diagnosis, text.diagnoses))
        # One type can be both kinds, and a term is no evidence for itself.
        symptoms = [symptom for symptom in text.symptoms if symptom not in text.diagnoses]
        return Phrases(symptoms, [*dict.fromkeys(diagnoses)])

    return corpus._replace(
        fit=[*map(coded, corpus.fit)], validation=[*map(coded, corpus.validation)]
    )


def _diagnoses(
    options: TrainOptions, settings: Settings, corpus: Corpus, candidates: list[str], labelled: bool
) -> list[str]:
    """The commonest of those that come with a symptom."""
    texts = (t for t in corpus.fit + corpus.validation if words_of(" ".join(t.symptoms), False))
    found = [name for name, _ in Counter(d for t in texts for d in t.diagnoses).most_common()]
    if not found:
        message = f"{settings.data}: no text has both a symptom and a diagnosis"
        if "codes" in options.inputs:
            message += " that has a code"
        elif not labelled:
            message += f" that {MIN_DISTINCT_TEXTS} distinct posts or --candidates name"
        raise InputError(message)
    if wanted := set(map(key_of, candidates)):
        if not (found := [name for name in found if key_of(name) in wanted]):
            raise InputError(f"{settings.data} has no diagnosis of {options.inputs['candidates']}")
        logger.info(f"The data has {len(found):,} of the {len(wanted):,} candidates.")
    if len(found) > (most := settings[CooccurrenceSettings].max_diagnoses):
        logger.info(
            f"Keeping the {most:,} commonest of {len(found):,} diagnoses (--max-diagnoses)."
        )
    return found[:most]


def _counted(
    settings: Settings, corpus: Corpus, diseases: list[str], words: dict[int, int]
) -> tuple[list[Counted], list[Counted], float]:
    """The texts to fit and to calibrate on: those with a symptom and a diagnosis that was kept.

    The last value is `Holdout.sample_weight`.
    """
    ids, stemmed = (
        {name: n for n, name in enumerate(diseases)},
        settings[CooccurrenceSettings].stemming,
    )

    def usable(texts: list[Phrases]) -> list[Counted]:
        named = ((text, [ids[name] for name in text.diagnoses if name in ids]) for text in texts)
        found = (Counted(bags_of(t.symptoms, words, stemmed), own) for t, own in named if own)
        return [text for text in found if text.symptoms]

    fit, held = usable(corpus.fit), usable(corpus.validation)
    if fit and held:
        return fit, held, corpus.validation_weight
    if not (texts := fit + held):
        raise InputError(f"{settings.data}: no word of any symptom has a vector")
    keys = assign_group_ids((*text.symptoms.values(), *text.diseases) for text in texts)
    kept, others, weight = hold_out(keys, settings, np.array([text.diseases[0] for text in texts]))
    return [texts[n] for n in kept], [texts[n] for n in others], weight


def _calibration(voting: Voting, held: list[Counted], weight: float) -> dict[str, Any]:
    """A post with several diagnoses is a case of each, and together they are worth one."""
    held = held[:: ceil_div(len(held), MAX_CALIBRATION_TEXTS)]
    owners, diseases = np.array([(n, d) for n, text in enumerate(held) for d in text.diseases]).T

    def compute_logits(indices: Array) -> Array:
        text_indices, rows = np.unique(owners[indices], return_inverse=True)
        return voting.logits([[*held[n].symptoms] for n in text_indices])[:, rows]

    case_weight = weight * len(held) / len(diseases)
    result = fit_calibration(compute_logits, diseases, len(voting.cases), case_weight)
    origin = "held-out" if weight else "training"
    logger.info(
        f"On {len(held):,} {origin} texts, top 1 is {result.metrics['top1']:.3f}, and that of "
        f"the commonest diagnosis {(diseases == voting.cases.argmax()).mean():.3f}."
    )
    return result.calibration


def _select_wordings(corpus: Corpus, texts: list[Counted], bags: list[Bag]) -> list[str | None]:
    """Return each bag's first wording that may be stored as text, or None if it has none.

    Wordings are counted and not bags, since a bag ignores numbers and unknown words.
    """
    symptoms = (text.symptoms for text in corpus.fit + corpus.validation)
    storable = find_common_phrases(corpus.texts, symptoms) | {*map(key_of, corpus.vocabulary.names)}
    wordings = {
        bag: wording
        for text in reversed(texts)
        for bag, wording in text.symptoms.items()
        if key_of(wording) in storable
    }
    return [wordings.get(bag) for bag in bags]


def _base(
    options: TrainOptions,
    settings: Settings,
    corpus: Corpus,
    diseases: list[str],
    code_names: dict[str, str],
) -> CooccurrenceDiagnoser:
    words, vectors = word_vectors(options, settings, corpus.texts)
    word_hashes = hash_texts(words)
    settings = settings.replace_group(CooccurrenceSettings, vector_size=vectors.shape[1])
    fit, held, weight = _counted(settings, corpus, diseases, index_hashes(word_hashes.tolist()))
    texts = fit + held if weight else fit
    vocabulary = replace(corpus.vocabulary, diseases=diseases)
    labels = np.array([disease for text in texts for disease in text.diseases])
    cases = Cases.of(labels, Mentions.none(len(labels)))
    counts = Counts.of(cases, len(diseases), len(vocabulary.names))
    voting = Voting(settings[CooccurrenceSettings], vectors, Table.of(fit)[0], counts.cases)
    calibration = _calibration(voting, held, weight)

    table, bags = Table.of(texts)  # the held-out texts have done their work, and join the rest
    logger.info(f"The base has {len(bags):,} entries, for {len(diseases):,} diagnoses.")
    names = {name: code_names[code] for name in diseases if (code := code_of(name)) in code_names}
    own = word_hashes, vectors, table, _select_wordings(corpus, texts, bags), names
    return CooccurrenceDiagnoser(settings, vocabulary, counts, None, *own, calibration=calibration)


def build_setup(
    options: TrainOptions, settings: Settings, resumed_model: Model | None, pretrained_model: None
) -> TrainingSetup:
    """Count the table, and return the finished model. It has no checkpoint to resume."""
    inputs, encoding = options.inputs, settings.encoding
    codes = read_code_names(inputs["codes"], encoding) if "codes" in inputs else []
    candidates = read_candidates(inputs["candidates"], encoding) if "candidates" in inputs else []
    labelled = is_labelled(settings.data, encoding, settings.columns)
    finder = PhraseFinder(settings[CooccurrenceSettings], _tagger(options, settings, labelled))
    lexicon = least = None
    if labelled:
        splits = read_splits(options, settings, CooccurrenceDiagnoser.case_usage)
        own_words = splits.fit.texts is not None
        settings = replace(settings, simulated=splits.simulated, own_words=own_words)
        corpus = complaints(options, finder, splits)
        candidates = as_labels(candidates, splits.vocabulary.diseases, dict(reversed(codes)))
        if own_words and not finder.tagger:
            lexicon = Lexicon.of(worded(splits.fit, None), splits.fit.diseases)
            least = recognition(lexicon, splits.validation, splits.validation_weight)
    else:
        settings, corpus = replace(settings, own_words=True), posts(options, finder, settings)
        terms = [text.diagnoses for text in corpus.fit + corpus.validation]
        coding = Coding(terms, codes, find_common_phrases(corpus.texts, terms), candidates)
        coding.write_terms(options.output_directory)
        corpus, candidates = _coded(corpus, coding), [*map(coding.candidate, candidates)]
    diseases = _diagnoses(options, settings, corpus, candidates, labelled)
    model = _base(options, settings, corpus, diseases, dict(reversed(codes)))
    if labelled:
        model = replace(model, dataset_checksum=compute_dataset_checksum(splits.digests))
    parts: dict[str, Model] = {"tagger": finder.tagger} if finder.tagger else {}
    calibration = model.calibration | {"recognition": least}
    return TrainingSetup(replace(model, lexicon=lexicon, calibration=calibration, parts=parts))
