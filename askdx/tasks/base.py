"""The base class of every task's trained model."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from askdx.devices import resolve_device, select_backend
from askdx.engine.backends import Backend, get_backend
from askdx.engine.parameters import Weights, bind_gradients
from askdx.engine.types import Array
from askdx.io import serialization
from askdx.tasks.settings import Settings
from askdx.tasks.spec import ModelT


class Network(Protocol):
    def initial_weights(self, rng: np.random.Generator) -> dict[str, Array]: ...


@dataclass(frozen=True)
class Model:
    """A kind of model adds fields, which `contents` saves and `fields_from` reads back."""

    settings: Settings
    _: KW_ONLY
    weights: dict[str, Array] = field(default_factory=dict)  # none for a model that only counts
    calibration: dict[str, Any] = field(default_factory=dict)  # fitted on validation data
    parts: dict[str, "Model"] = field(default_factory=dict)  # the trained models that it embeds
    device: str = "cpu"  # for `select_backend`; it is not saved

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached properties, which may hold GPU memory."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Its vocabulary as JSON, and its arrays other than weights, both by stored key."""
        raise NotImplementedError

    @classmethod
    def fields_from(cls, saved: serialization.Saved) -> dict[str, Any]:
        raise NotImplementedError

    def get_part(self, name: str, model_class: type[ModelT]) -> ModelT | None:
        """Return the embedded model `name`, or None. Raise TypeError if it is of another class."""
        part = self.parts.get(name)
        if part is None or isinstance(part, model_class):
            return part
        raise TypeError(f"part {name!r} is a {type(part).__name__}, not a {model_class.__name__}")

    def to_part(self) -> "Model":
        """Return what another model stores of this one when it embeds it."""
        return self

    def to_saved(self) -> serialization.Saved:
        vocabulary, arrays = self.contents()
        header = {
            "settings": {"format_version": serialization.FORMAT_VERSION}
            | self.settings.to_stored(),
            "vocabulary": vocabulary,
            "calibration": self.calibration,
            "parts": {},
        }
        for name, part in self.parts.items():
            header["parts"][name], inner = part.to_part().to_saved()
            arrays = arrays | serialization.prefixed(f"parts.{name}.", inner)
        return serialization.Saved(
            header, arrays | serialization.prefixed("weights.", self.weights)
        )

    @property
    def networks(self) -> Iterable[Network]:
        return ()

    def row_labels(self) -> dict[str, list[Any]]:
        """For the weights that have a row for each name, character or n-gram: which each row is."""
        return {}

    def to_device(self, device: str) -> Self:
        """Return this model with it and its parts on `device`. The arrays are shared."""
        if device == self.device and all(part.device == device for part in self.parts.values()):
            return self
        parts = {name: part.to_device(device) for name, part in self.parts.items()}
        return replace(self, device=device, parts=parts)

    @property
    def has_network(self) -> bool:
        return bool(self.weights) or any(part.has_network for part in self.parts.values())

    @property
    def language_work(self) -> int:
        """The work for the language models in it to read one character."""
        return sum(part.language_work for part in self.parts.values())

    def resolve_device(self, work: int) -> Self:
        """Return this model with "auto" decided for all of `work`. Report any GPU search."""
        device = resolve_device(self.device, work, log_choice=True) if self.has_network else "cpu"
        return self.to_device(device)

    def backend_for(self, work: int, gpu_work: int | None = None) -> str:
        """Return a backend's name. Under "auto", `gpu_work` decides on the GPU, if it is given."""
        device = self.device if self.has_network else "cpu"
        return select_backend(resolve_device(device, work if gpu_work is None else gpu_work), work)

    @cached_property
    def _work(self) -> Counter[str]:
        return Counter()

    def backend_after(self, work: int) -> str:
        """As `backend_for`, but Numba is chosen by all calls so far: many small ones repay it."""
        self._work.update(scores=work)
        return self.backend_for(self._work["scores"], gpu_work=work)

    @cached_property
    def _backends(self) -> dict[str, Backend]:
        return {}

    def backend(self, name: str) -> Backend:
        """One that computes in the weights' own precision."""
        if name not in self._backends:
            self._backends[name] = get_backend(name, next(iter(self.weights.values())).dtype.name)
        return self._backends[name]

    @cached_property
    def _uploaded_weights(self) -> dict[Backend, Weights]:
        return {}

    def weights_on(self, ops: Backend) -> Weights:
        if ops not in self._uploaded_weights:
            arrays = {name: ops.array(array) for name, array in self.weights.items()}
            self._uploaded_weights[ops] = bind_gradients(arrays)
        return self._uploaded_weights[ops]

    def evaluate(self, data: Any = None, **options: Any) -> dict[str, Any]:
        """What `askdx evaluate --json` prints. `data` is a path or a dataset's name."""
        from askdx.tasks.evaluation import evaluate

        return evaluate(self, None if data is None else str(data), **options).report
