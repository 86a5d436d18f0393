"""Trains and scores everything that paper 2's two tables need."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from askdx.data.documents import find_documents
from askdx.experiments.directory import Lab
from askdx.experiments.paper2.config import Corpora, Plan
from askdx.experiments.paper2.extraction import Credits, credits_of
from askdx.experiments.paper2.ranking import scores_of
from askdx.experiments.paper2.vectors import write_vectors
from askdx.experiments.paper2.vignettes import Vignette, read_vignettes
from askdx.io.atomic import write
from askdx.models.tagger.settings import DEFAULT
from askdx.tasks.char_lm.evaluate import evaluate_model
from askdx.tasks.char_lm.model import LanguageModel
from askdx.tasks.diagnosis.model import Diagnoser
from askdx.tasks.evaluation import EvaluationRequest
from askdx.tasks.lm_diagnosis.weak_labels import mentions
from askdx.tasks.loading import load_as

COOCCURRENCE = "co-occurrence"
GENERAL, MEDICAL, BOTH = "LM, general text", "LM, medical text", "LM, both"
GENERAL_VECTORS, MEDICAL_VECTORS = "word2vec, general text", "word2vec, medical text"
UPDATES = "optimiser", "learning_rate", "batch_size"
REFERENCE_POSTS = 100


@dataclass(frozen=True)
class Study:
    lab: Lab
    plan: Plan
    corpora: Corpora

    @cached_property
    def vignettes(self) -> list[Vignette]:
        return read_vignettes(self.corpora.vignettes)

    @cached_property
    def candidates(self) -> list[str]:
        return sorted({vignette.diagnosis for vignette in self.vignettes})

    def _diagnoser(self, name: str, options: dict[str, Any], **inputs: Path) -> Path:
        path = self.lab.inputs / "candidates.txt"
        write(path, "\n".join([*self.candidates, ""]).encode())
        options = {"task": "diagnosis", "data": self.corpora.medical} | options
        return self.lab.trained(name, options, candidates=path, **inputs)

    def _language(self, name: str, steps: int, options: dict[str, Any], **inputs: Path) -> Path:
        sizes = {"recurrent_size": self.plan.width, "epoch_steps": self.plan.validation_steps}
        options = {"model": "lm", "adapt": False, "max_steps": steps} | sizes | options
        return self._diagnoser(name, options, **inputs)

    @cached_property
    def language_models(self) -> dict[str, Path]:
        steps = self.plan.steps
        general = self._language("lm-general", steps, {"data": self.corpora.general})
        both = self._language("lm-both", steps, {}, init_from=general)
        # As many updates in all, so that pre-training is not merely more training.
        return {GENERAL: general, MEDICAL: self._language("lm-medical", 2 * steps, {}), BOTH: both}

    def bits(self) -> dict[str, dict[str, Any]]:
        """Each language model's evaluation on the medical test posts."""

        def measure(folder: Path) -> dict[str, Any]:
            request = EvaluationRequest(self.corpora.medical)
            return evaluate_model(load_as(folder, LanguageModel, "score"), request).report

        return {
            label: self.lab.once(f"{folder.name}.bits", partial(measure, folder))
            for label, folder in self.language_models.items()
        }

    def _tagger(self, name: str, options: dict[str, Any], **inputs: Path) -> Path:
        return self.lab.trained(
            name, {"task": "tagger", "data": self.corpora.tagged} | options, **inputs
        )

    @cached_property
    def _default_tagger(self) -> Path:
        return self._tagger("tagger-default", {"epochs": self.plan.default_tagger_epochs})

    def _vectors(self, name: str, data: str) -> dict[str, Path]:
        if not (path := self.lab.inputs / f"word2vec-{name}.txt").exists():
            write_vectors(data, self.plan.vector_epochs, path)
        return {"vectors": path}

    def _credits(self, tagger: Path) -> Credits:
        measure = partial(credits_of, tagger, self.corpora.tagged)
        return self.lab.once(f"{tagger.name}.credits", measure)

    def extraction(self) -> dict[str, list[Credits]]:
        """Table 1: for each kind of features and each seed, the test sentences' credits."""
        # The paper's network with the default's updates, which take far less time.
        options = {name: DEFAULT.get(name) for name in UPDATES} | {"preset": "paper"}
        options |= {"weight_average": 100, "epochs": self.plan.paper_tagger_epochs}
        features = {
            MEDICAL_VECTORS: self._vectors("medical", self.corpora.medical),
            GENERAL_VECTORS: self._vectors("general", self.corpora.general),
            **{label: {"features": self.language_models[label]} for label in (GENERAL, BOTH)},
        }
        rows: dict[str, list[Credits]] = {label: [] for label in features}
        for seed in range(self.plan.tagger_seeds):
            for label, inputs in features.items():
                (source,) = inputs.values()
                name = f"tagger-{source.stem}-{seed}"
                rows[label].append(
                    self._credits(self._tagger(name, options | {"seed": seed}, **inputs))
                )
        return rows | {"our default tagger": [self._credits(self._default_tagger)]}

    def _scores(self, folder: Path) -> dict[str, Any]:
        model, dev = (
            load_as(folder, Diagnoser, "diagnose"),
            find_documents(self.corpora.medical, None)["dev"],
        )
        texts = {
            "whole": [vignette.text for vignette in self.vignettes],
            "short": [vignette.problem + "." for vignette in self.vignettes],
            "reference": [post.splitlines()[0] for post in dev.posts()][:REFERENCE_POSTS],
        }
        return {key: scores_of(model, texts[key], self.candidates).tolist() for key in texts}

    def diagnosis(self) -> dict[str, dict[str, Any]]:
        """Table 2: by method, the candidates' scores for the vignettes, and for some dev posts."""
        models, base = self.language_models, {"model": "cooccurrence"}
        tagger, adapting = self._default_tagger, self.plan.adapting_steps
        folders = {
            COOCCURRENCE: self._diagnoser("base-paper", base | {"preset": "paper"}, tagger=tagger),
            **models,
            "our co-occurrence": self._diagnoser("base-default", base, tagger=tagger),
            "our adapted LM": self._language(
                "lm-adapted", adapting, {"adapt": True}, init_from=models[BOTH]
            ),
        }
        return {
            label: self.lab.once(f"{folder.name}.scores", partial(self._scores, folder))
            for label, folder in folders.items()
        }

    def mention_counts(self) -> list[int]:
        """How many of the medical training posts name each candidate."""

        def measure() -> list[int]:
            posts = find_documents(self.corpora.medical, None)["train"].posts()
            counts = Counter(found.diagnosis for found in mentions(posts, self.candidates))
            return [counts[n] for n in range(len(self.candidates))]

        return self.lab.once("mentions", measure)
