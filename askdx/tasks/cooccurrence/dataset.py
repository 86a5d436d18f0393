"""The texts that a co-occurrence base is counted from: labelled complaints, or tagged posts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from askdx.data.cases.vocabulary import Vocabulary
from askdx.data.documents import Documents, find_documents
from askdx.data.names import key_of
from askdx.errors import InputError
from askdx.io.progress import track_progress
from askdx.language.dictionary import for_symptoms, read_dictionaries
from askdx.log import logger
from askdx.models.common.cases import Cases, Mentions
from askdx.models.common.evidence import worded
from askdx.tasks.cases.splits import Splits
from askdx.tasks.cases.symptom_extractor import Listener
from askdx.tasks.cooccurrence.phrases import PhraseFinder, Phrases
from askdx.tasks.holdout import assign_group_ids, report_duplicates
from askdx.tasks.settings import Settings
from askdx.tasks.training import TrainOptions

MAX_CHARACTERS = 200_000_000
TEXTS_AT_ONCE = 500


class Corpus(NamedTuple):
    vocabulary: Vocabulary  # for its symptoms and their synonyms
    texts: list[str]  # of `fit` and then `validation`. The words' vectors are learned from them
    fit: list[Phrases]
    validation: list[Phrases]  # none if the data has no dev split
    validation_weight: float = 1.0  # see `Holdout.sample_weight`


def _phrases(
    options: TrainOptions, finder: PhraseFinder, cases: Cases, names: list[str]
) -> list[Phrases]:
    places = np.arange(len(cases))
    parts = [places[first : first + TEXTS_AT_ONCE] for first in places[::TEXTS_AT_ONCE]]
    shown = track_progress(parts, options.console, len(parts), "Finding terms")
    return [found for part in shown for found in finder.in_cases(cases.take(part), names)]


def complaints(options: TrainOptions, finder: PhraseFinder, splits: Splits) -> Corpus:
    """The label is the diagnosis."""
    names = splits.vocabulary.names

    def labelled(cases: Cases) -> list[Phrases]:
        pairs = zip(_phrases(options, finder, cases, names), cases.diseases.tolist(), strict=True)
        return [Phrases(found.symptoms, [names[disease]]) for found, disease in pairs]

    texts, fit = worded(splits.fit, names), labelled(splits.fit)
    if not (weight := splits.validation_weight):  # the training cases must not be counted twice
        return Corpus(splits.vocabulary, texts, fit, [])
    texts += worded(splits.validation, names)
    return Corpus(splits.vocabulary, texts, fit, labelled(splits.validation), weight)


def _read(documents: Documents | None) -> list[str]:
    texts, size = [], 0
    for post in documents.posts() if documents else ():
        texts.append(post)
        if (size := size + len(post)) > MAX_CHARACTERS:
            raise InputError(f"a base is counted from at most {MAX_CHARACTERS:,} characters")
    return texts


def _heard(texts: Iterable[str], vocabulary: Vocabulary) -> Cases:
    words = np.array([*texts], object)
    cases = Cases.of(np.zeros(len(words), np.int64), Mentions.none(len(words)), texts=words)
    return Listener(vocabulary).opening(cases)


def posts(options: TrainOptions, finder: PhraseFinder, settings: Settings) -> Corpus:
    """The diagnoses are still the terms as they were tagged."""
    if finder.tagger is None:
        raise InputError(
            f'{settings.data} has no "disease" labels, so a --tagger must find its diagnoses'
        )
    dictionary = read_dictionaries(options.inputs.get("dictionary", ()), settings.encoding) or {}
    vocabulary = Vocabulary([], [*dictionary], for_symptoms([*dictionary], dictionary))
    splits = find_documents(settings.data, settings.encoding, settings.columns)
    names = vocabulary.names
    fit, dev = (_heard(_read(splits.get(split)), vocabulary) for split in ("train", "dev"))
    if not len(fit):
        raise InputError(f"{settings.data} has no posts")
    report_duplicates(assign_group_ids(map(key_of, worded(fit, None))), "posts")
    logger.info(f"Tagging {len(fit) + len(dev):,} posts.")
    train, validation = (_phrases(options, finder, cases, names) for cases in (fit, dev))
    return Corpus(vocabulary, worded(fit, names) + worded(dev, names), train, validation)
