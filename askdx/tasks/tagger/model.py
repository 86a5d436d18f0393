"""A trained tagger: finds the terms in text."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from askdx.data.cases.reader import checked_text
from askdx.data.tokenizer import sentences_in, tokenise
from askdx.devices import select_map
from askdx.engine.types import Array
from askdx.io import serialization
from askdx.models.char_lm.settings import LanguageSettings
from askdx.models.tagger.batches import Corpus
from askdx.models.tagger.network import TaggingNetwork
from askdx.models.tagger.settings import TaggerSettings
from askdx.models.tagger.spans import Span
from askdx.models.tagger.vocabulary import Lexicon
from askdx.tasks.base import Model
from askdx.tasks.char_lm.model import LanguageModel

SCORES_PER_TOKEN = 500  # what tagging a token costs, in scores of an output layer
SENTENCES_AT_ONCE = 4000  # which bounds the memory for a language model's features


@dataclass(frozen=True)
class Tagger(Model):
    """A language model whose top layer it reads is its part "features"."""

    lexicon: Lexicon
    types: list[str]

    def contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"types": self.types, "hyphenated": self.lexicon.hyphenated}, {
            "word_hashes": np.array(self.lexicon.words, np.uint32),
            "ngram_hashes": np.array(self.lexicon.ngrams, np.uint32),
        }

    @classmethod
    def fields_from(cls, saved: serialization.Saved) -> dict[str, Any]:
        vocabulary, arrays = saved.header["vocabulary"], saved.arrays
        words, ngrams = arrays["word_hashes"].tolist(), arrays["ngram_hashes"].tolist()
        lexicon = Lexicon(words, ngrams, vocabulary["hyphenated"])
        return {"lexicon": lexicon, "types": vocabulary["types"]}

    @cached_property
    def network(self) -> TaggingNetwork:
        language = self.get_part("features", LanguageModel)
        width = language.settings[LanguageSettings].recurrent_size if language else 0
        return TaggingNetwork(self.settings[TaggerSettings], self.lexicon, self.types, width)

    @property
    def networks(self) -> list[TaggingNetwork]:
        return [self.network]

    def row_labels(self) -> dict[str, list[Any]]:
        return self.network.row_labels()

    def encode(self, sentences: list[list[str]], backend: str) -> Corpus:
        corpus = Corpus.of(self.lexicon, sentences)
        if not (language := self.get_part("features", LanguageModel)):
            return corpus
        # At the space after a token, the language model has read it and knows that it has ended.
        texts = [" ".join(tokens) + " " for tokens in sentences]
        places = [np.cumsum([len(t) + 1 for t in tokens], dtype=int) - 1 for tokens in sentences]
        return corpus._replace(contexts=language.top_layer(texts, places, backend))

    def estimate_work(self, sentences: list[list[str]]) -> int:
        work = SCORES_PER_TOKEN * sum(map(len, sentences))
        if language_work := self.language_work:
            work += language_work * sum(len(token) + 1 for tokens in sentences for token in tokens)
        return work

    def find(self, sentences: list[list[str]], run: Any = map) -> list[list[Span]]:
        """The terms of sentences that are tokenised already. `run` is a parallel `map`."""
        ops = self.backend(self.backend_after(self.estimate_work(sentences)))
        weights, run, found = self.weights_on(ops), select_map(ops.name, run), []
        for first in range(0, len(sentences), SENTENCES_AT_ONCE):
            corpus = self.encode(sentences[first : first + SENTENCES_AT_ONCE], ops.name)
            found += self.network.decode(ops, weights, corpus, run)
        return found

    def tag_all(self, texts: Iterable[str], run: Any = map) -> list[list[dict[str, Any]]]:
        """Each text's spans, as `tag` gives them. The texts may be of any length."""
        texts, sentences = [texts] if isinstance(texts, str) else list(texts), []
        for owner, text in enumerate(texts):
            tokens = tokenise(text, self.lexicon.hyphenated)
            sentences += [(owner, tokens[places]) for places in sentences_in(tokens)]
        words = [[texts[n][start:end] for start, end, _ in tokens] for n, tokens in sentences]
        found: list[list[dict[str, Any]]] = [[] for _ in texts]
        for (n, tokens), spans in zip(sentences, self.find(words, run), strict=True):
            for span in spans:
                start, end = tokens[span.start].start, tokens[span.end - 1].end
                term = texts[n][start:end]
                found[n].append({"start": start, "end": end, "type": span.type, "text": term})
        return found

    def tag(self, text: str) -> dict[str, Any]:
        """The terms, in order. `start` and `end` count characters, so `text[start:end]` is one."""
        return {"spans": self.tag_all([checked_text(text)])[0]}


MODEL_CLASS = Tagger
