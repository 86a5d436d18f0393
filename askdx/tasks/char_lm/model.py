"""A character language model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from askdx.data.cases.reader import checked_text
from askdx.data.formats.text import composed
from askdx.engine.sparse import lengths_to_offsets
from askdx.engine.types import Array
from askdx.errors import InputError, map_items
from askdx.io import serialization
from askdx.models.char_lm.alphabet import Alphabet
from askdx.models.char_lm.network import LanguageNetwork
from askdx.models.char_lm.scoring import Reader
from askdx.models.char_lm.settings import LanguageSettings
from askdx.tasks.base import Model

MAX_SAMPLE_LENGTH = 100_000
MIN_SCORES_PER_CHARACTER, WEIGHTS_PER_SCORE = 200, 1000  # the work of reading a character
TEXT_CHUNK_SIZE = 4096  # bounds the memory for final states


@dataclass(frozen=True)
class LanguageModel(Model):
    alphabet: Alphabet

    def contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"characters": [*map(chr, self.alphabet.codes)]}, {}

    @classmethod
    def fields_from(cls, saved: serialization.Saved) -> dict[str, Any]:
        characters = saved.header["vocabulary"]["characters"]
        return {"alphabet": Alphabet(np.array([*map(ord, characters)]))}

    @cached_property
    def network(self) -> LanguageNetwork:
        return LanguageNetwork(self.settings[LanguageSettings], self.alphabet.size)

    @property
    def networks(self) -> list[Any]:
        return [self.network]

    def row_labels(self) -> dict[str, list[Any]]:
        return {name: [*self.alphabet.codes.tolist(), None] for name in ("v", "W_yh", "b_y")}

    @property
    def language_work(self) -> int:
        return max(self.network.size // WEIGHTS_PER_SCORE, MIN_SCORES_PER_CHARACTER)

    def reader(self, backend: str) -> Reader:
        ops = self.backend(backend)
        return Reader(ops, self.weights_on(ops), self.network, self.alphabet)

    def top_layer(self, texts: list[str], places: list[Array], backend: str) -> Array:
        """The top layer's h after the character at each place of each text, end to end."""
        if not texts:
            return np.zeros((0, self.settings[LanguageSettings].recurrent_size), np.float32)
        return self.reader(backend).top_layer([*map(self.alphabet.encode, texts)], places)

    def _encode_text(self, text: str) -> Array:
        if not len(ids := self.alphabet.encode(composed(checked_text(text)))):
            raise InputError("there is no text to score")
        return ids

    def _score_encoded(self, texts: list[Array]) -> list[dict[str, Any]]:
        reader = self.reader(self.backend_after(self.language_work * sum(map(len, texts))))
        totals: list[float] = []
        for first in range(0, len(texts), TEXT_CHUNK_SIZE):
            chunk = texts[first : first + TEXT_CHUNK_SIZE]
            offsets = lengths_to_offsets(np.array([*map(len, chunk)]))[:-1]
            totals += np.add.reduceat(reader.read(chunk)[0], offsets).tolist()
        return [
            {
                "log_probability": log_p,
                "bits_per_character": -log_p / len(ids) / math.log(2),
                "characters": len(ids),
                "unknown_characters": int((ids == len(self.alphabet.codes)).sum()),
            }
            for ids, log_p in zip(texts, totals, strict=True)
        ]

    def score(self, text: str) -> dict[str, Any]:
        """How likely it is that a document begins with this text. The logarithm is natural."""
        return self._score_encoded([self._encode_text(text)])[0]

    def score_all(self, texts: Iterable[str]) -> list[dict[str, Any]]:
        """Return `score`'s result for each text."""
        return self._score_encoded(map_items("texts", self._encode_text, texts))

    def sample(
        self, prompt: str = "", length: int = 300, temperature: float = 0.8, seed: int | None = None
    ) -> str:
        """The characters that follow the prompt."""
        if (
            not (0 <= length <= MAX_SAMPLE_LENGTH and 0 <= temperature < math.inf)
            or (seed or 0) < 0
        ):
            raise InputError(
                f"length is from 0 to {MAX_SAMPLE_LENGTH:,}, and temperature and seed are 0 or more"
            )
        ids, rng = self.alphabet.encode(composed(checked_text(prompt))), np.random.default_rng(seed)
        reader = self.reader(self.backend_for(0))
        return self.alphabet.decode(reader.sample(ids, length, temperature, rng))


MODEL_CLASS = LanguageModel
