"""What the runner passes to a task's `build_setup`, and what that returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from rich.console import Console

from askdx.engine.averaging import Objective
from askdx.engine.trainer import Trainer
from askdx.engine.training import ValidationFunction
from askdx.engine.types import Array
from askdx.tasks.base import Model


@dataclass(frozen=True)
class TrainOptions:
    """The arguments of `askdx train`."""

    output_directory: Path
    overrides: dict[str, Any]  # the settings that the user chose, by field name
    inputs: dict[str, Any] = field(default_factory=dict)  # the values of `InputOption`s, by name
    resume: bool = False
    overwrite: bool = False
    device: str = "cpu"
    backend: str = "numba"  # for the CPU; `train_model` replaces it by the one that it chose
    threads: int | None = None
    all_reduce: str = "mpi"  # or "nccl"
    console: Console = field(default_factory=lambda: Console(quiet=True))  # for progress


@dataclass(frozen=True)
class TrainingSetup:
    """A model with its initial weights, and its data. It is pickled for the other ranks.

    A task subclasses it. A model with no weights is saved as it is, and needs no subclass.
    """

    model: Model
    # The validation metrics to print after each epoch: each one's label by its key.
    metric_labels: ClassVar[Mapping[str, str]] = {}

    def describe_dataset(self) -> str:
        """Return the sizes of the splits, such as "900 cases, and validating on 100"."""
        raise NotImplementedError

    @property
    def frozen_weight_names(self) -> set[str]:
        """The weights that the optimizer does not update."""
        return set()

    def compute_checksum(self) -> int:
        """Return a checksum of the data. A run resumes only if it is unchanged."""
        raise NotImplementedError

    def build_objective(self) -> Objective:
        """Return the training examples with their batch function and loss function."""
        raise NotImplementedError

    def create_buffers(self, rng: np.random.Generator) -> dict[str, Array]:
        """Return the constant arrays that the loss function reads, such as dropout masks."""
        return {}

    def build_validation(self, trainer: Trainer) -> ValidationFunction:
        """Return the function that computes the validation metrics of `trainer`'s weights."""
        raise NotImplementedError
