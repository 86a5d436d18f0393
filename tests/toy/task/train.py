import zlib
from dataclasses import dataclass, replace

import numpy as np

from askdx.engine.training import ValidationResult
from askdx.tasks.training import TrainingSetup
from askdx.tasks.warm_start import initialize_weights
from tests.toy.task.data import read_points
from tests.toy.task.model import PointClassifier


@dataclass(frozen=True)
class PointSetup(TrainingSetup):
    points: np.ndarray
    labels: np.ndarray

    def describe_dataset(self):
        return f"{len(self.labels)} points"

    def compute_checksum(self):
        return zlib.crc32(self.points.tobytes() + self.labels.tobytes())

    def build_objective(self):
        return self.model.networks[0].build_objective(self.points, self.labels)

    def build_validation(self, trainer):
        return lambda: ValidationResult(trainer.validate(self.build_objective()))


def build_setup(options, settings, resumed_model, pretrained_model):
    points, labels = read_points(settings.data)
    model = PointClassifier(settings, int(labels.max()) + 1)
    model = replace(model, weights=initialize_weights(model, pretrained_model))
    return PointSetup(model, points, labels)
