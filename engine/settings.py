"""The training loop's settings. Each field is also a command-line option."""

import math
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from operator import ge, gt, le, lt
from typing import Any


def setting(default: Any, help_text: str, architecture: bool = False, **allowed: Any) -> Any:
    """Return a dataclass field. `allowed` is `choices`, or `min`, `max`, `min_open`, `max_open`.

    A warm start cannot change a setting that is marked `architecture`.
    """
    metadata = {"help": help_text, "allowed": allowed, "architecture": architecture}
    return field(default=default, metadata=metadata)


FRACTION_BOUNDS: dict[str, Any] = {"min": 0, "max": 1, "max_open": True}


def make_size_bounds(minimum: int = 1, maximum: int = 8192) -> dict[str, Any]:
    """Return the `setting` keywords of a layer size."""
    return {"min": minimum, "max": maximum, "architecture": True}


def _check_setting(definition: "Field[Any]", value: Any) -> None:
    name, allowed = definition.name, definition.metadata["allowed"]
    accepted_types: dict[Any, Any] = {int: Integral, float: Real, str: str}
    if definition.type is bool:  # by value, since `--help` must not import NumPy for its bool type
        has_valid_type = value in (True, False)
    else:
        has_valid_type = isinstance(value, accepted_types[definition.type])
    if not has_valid_type:
        raise ValueError(
            f"{name} must be of type {type(definition.default).__name__}, got {value!r}"
        )
    if isinstance(value, Real) and not -math.inf < float(value) < math.inf:
        raise ValueError(f"{name} must be finite, got {value!r}")
    if value not in allowed.get("choices", [value]):
        raise ValueError(f"{name} must be one of {', '.join(allowed['choices'])}, got {value!r}")
    bounds = {"min": (">", gt) if allowed.get("min_open") else (">=", ge)}
    # A size's maximum only catches typos on the command line: a vector file may exceed it.
    if not definition.metadata["architecture"]:
        bounds["max"] = ("<", lt) if allowed.get("max_open") else ("<=", le)
    for key, (symbol, compare) in bounds.items():
        if key in allowed and not compare(value, allowed[key]):
            raise ValueError(f"{name} must be {symbol} {allowed[key]}, got {value!r}")


@dataclass(frozen=True)
class ValidatedSettings:
    """Raises ValueError on construction if a `setting` has the wrong type or is out of range."""

    def __post_init__(self) -> None:
        for definition in fields(self):
            if "allowed" in definition.metadata:
                _check_setting(definition, getattr(self, definition.name))


@dataclass(frozen=True)
class TrainingSettings(ValidatedSettings):
    """The hyperparameters of the optimizer and the training loop."""

    seed: int = setting(0, "The random seed.", min=0, max=2**32 - 1)
    epochs: int = setting(60, "Maximum number of epochs.", min=1)
    epoch_steps: int = setting(0, "Maximum steps per epoch. 0: one pass over the data.", min=0)
    max_steps: int = setting(0, "Train for this many steps, with no early stopping. 0: off.", min=0)
    patience: int = setting(10, "Stop after this many epochs without improvement. 0: never.", min=0)
    batch_size: int = setting(64, "Examples per step, over all micro-batches.", min=1)
    shares: int = setting(0, "Number of micro-batches per step. 0: automatic.", min=0, max=256)
    optimiser: str = setting("rmsprop", "The update rule.", choices=("rmsprop", "adam", "sgd"))
    learning_rate: float = setting(0.003, "The initial learning rate.", min=0, min_open=True)
    decay: str = setting(
        "none", "The learning-rate schedule.", choices=("none", "1/t", "step", "plateau")
    )
    clip: float = setting(5.0, "Maximum norm of the averaged gradient. 0: off.", min=0)
    weight_decay: float = setting(
        0.05, "Fraction by which each weight decays per epoch.", **FRACTION_BOUNDS
    )
    weight_average: int = setting(
        200, "EMA window, in steps, of the weights that are validated and saved. 1: off.", min=1
    )
    precision: str = setting(
        "float32",
        "The floating-point format. tf32 (on a GPU) and bfloat16 round only matmul operands.",
        choices=("float32", "float64", "tf32", "bfloat16"),
    )
