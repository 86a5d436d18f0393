from dataclasses import dataclass

from askdx.tasks.base import Model
from tests.toy.model.network import LinearNetwork
from tests.toy.model.settings import LinearSettings


@dataclass(frozen=True)
class PointClassifier(Model):
    class_count: int

    def contents(self):
        return {"class_count": self.class_count}, {}

    @classmethod
    def fields_from(cls, saved):
        return {"class_count": saved.header["vocabulary"]["class_count"]}

    @property
    def networks(self):
        return [LinearNetwork(self.settings[LinearSettings], self.class_count)]

    def classify(self, points):
        return self.networks[0].predict_labels(self.weights, points)


MODEL_CLASS = PointClassifier
