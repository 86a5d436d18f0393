"""Trains and scores everything that paper 1's tables and figures need."""

import re
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from askdx.experiments.directory import Lab
from askdx.experiments.paper1 import dialogues
from askdx.experiments.paper1 import metrics as scoring
from askdx.experiments.paper1.cases import cases_to_test, training_data
from askdx.experiments.paper1.config import GRID, OUR_CHANGES, PAPER_PARTS, Plan, Sample
from askdx.models.diagnosis.settings import PAPER_CNN
from askdx.tasks.consultation.model import Consultant
from askdx.tasks.inquiry.model import Inquirer
from askdx.tasks.loading import load_as

Runs: TypeAlias = list[dict[str, Any]]  # test scores, by seed
Contest: TypeAlias = dict[str, Runs]  # by model
CELLS = "rnn", "lstm"
RNN, LSTM, DEFAULT = "paper's RNN", "paper's LSTM", "our default"
# Four shares give the gradient that one does, and on one thread take longer.
RECIPE = {"preset": "paper", "shares": 0}


def _name(sample: Sample, label: str, seed: int = 0) -> str:
    return re.sub(r"[^\w.]+", "-", f"{sample.name} {label} {seed}".replace("'", "").lower())


@dataclass(frozen=True)
class Study:
    lab: Lab
    plan: Plan

    def _trained(self, sample: Sample, label: str, options: dict[str, Any], seed: int = 0) -> Path:
        data = training_data(sample, self.lab.inputs)
        return self.lab.trained(_name(sample, label, seed), options | {"data": data, "seed": seed})

    def _runs(self, sample: Sample, label: str, options: dict[str, Any], seeds: int) -> Runs:
        folders = (self._trained(sample, label, options, seed) for seed in range(seeds))
        return [
            self.lab.once(folder.name, partial(scoring.model_scores, folder, cases_to_test(sample)))
            for folder in folders
        ]

    @cached_property
    def grid(self) -> dict[str, list[float]]:
        """Table I: by cell, each setting's mean perplexity on the validation cases."""

        def perplexity(cell: str, row: int) -> float:
            options = RECIPE | GRID[row] | {"model": cell, "epochs": self.plan.grid_epochs}
            folder = self._trained(self.plan.main, f"{cell} row {row}", options | {"echo": True})
            return self.lab.once(folder.name, partial(scoring.validation_perplexity, folder))

        return {cell: [perplexity(cell, row) for row in range(len(GRID))] for cell in CELLS}

    def _models(self, epochs: int = 0) -> dict[str, dict[str, Any]]:
        """As in the paper, each cell takes its best row of Table I."""
        paper = RECIPE | {"epochs": epochs or self.plan.paper_epochs}
        rnn, lstm = (paper | GRID[int(np.argmin(self.grid[c]))] | {"model": c} for c in CELLS)
        return {RNN: rnn, LSTM: lstm, DEFAULT: {"epochs": epochs or self.plan.default_epochs}}

    def _contest(
        self, sample: Sample, models: dict[str, dict[str, Any]], seeds: int, mark: str = ""
    ) -> Contest:
        runs = {name: self._runs(sample, name + mark, models[name], seeds) for name in models}
        folder = self._trained(sample, DEFAULT + mark, models[DEFAULT])
        measure = partial(scoring.baseline_scores, folder, cases_to_test(sample))
        baselines = self.lab.once(_name(sample, "baselines" + mark), measure)
        return {name: [scores] for name, scores in baselines.items()} | runs

    def contests(self) -> dict[str, Contest]:
        """Figures 3 and 4, by dataset."""
        plan, models = self.plan, self._models()
        echoing = {name: options | {"echo": True} for name, options in models.items()}
        return {
            f"{plan.main.name}, paper's R": self._contest(plan.main, echoing, plan.seeds, " echo"),
            **{s.name: self._contest(s, models, plan.seeds) for s in (plan.main, *plan.others)},
        }

    def growth(self) -> dict[int, Contest]:
        """By the number of training cases."""
        models, seeds = self._models(self.plan.growth_epochs), self.plan.growth_seeds
        return {s.cases: self._contest(s, models, seeds, " growing") for s in self.plan.growing}

    def ablations(self, base: str) -> dict[str, Contest]:
        """By dataset, the paper's LSTM or our default as it is, and then with each change."""
        options, seeds = self._models()[base], self.plan.ablation_seeds
        changes = PAPER_PARTS if base == LSTM else OUR_CHANGES
        return {
            sample.name: {base: self._runs(sample, base, options, seeds)}
            | {
                label: self._runs(sample, f"{base} {label}", options | change, seeds)
                for label, change in changes.items()
            }
            for sample in self.plan.ablated
        }

    def consultations(self) -> dict[str, Any]:
        """Tables II to IX, and the CNN's accuracy after each model's questions."""
        main, counting = self.plan.main, {"model": "frequency"}
        models = {
            scoring.PAPER_FREQUENCY: counting | {"preset": "paper"},
            scoring.FAIR_FREQUENCY: counting,
            **self._models(),
        }
        askers = {
            name: load_as(self._trained(main, name, models[name]), Inquirer, "ask")
            for name in models
        }
        options = counting | PAPER_CNN | {"task": "consult", "epochs": self.plan.default_epochs}
        cnn = load_as(self._trained(main, "cnn", options), Consultant, "consult")

        def measure() -> dict[str, Any]:
            return {
                "dialogues": [dialogues.dialogue(o, askers, LSTM, cnn) for o in self.plan.openings],
                "right": dialogues.right_diagnoses(cases_to_test(main), askers, cnn),
            }

        return self.lab.once(_name(main, "consultations"), measure) | {"notice": cnn.notice}
