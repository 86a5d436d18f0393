"""The training loop: validation, early stopping, model selection, checkpoints and resuming."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.errors import DivergenceError, TrainingFailedError
from askdx.engine.trainer import Trainer
from askdx.engine.types import Array

LOG_INTERVAL_SECONDS = 0.2  # reading the loss synchronizes the host with the device
MAX_CHECKPOINT_TIME_FRACTION = 0.05  # of wall time; the final checkpoint is exempt
CHECKPOINT_INTERVAL_SECONDS = 60.0  # within an epoch
# An epoch has failed if its selection metric exceeds the starting model's by this factor plus this
# margin, in nats. The margin tolerates noise in a loss that was near zero to begin with.
FAILURE_FACTOR, FAILURE_MARGIN = 1.25, 0.5

SELECTION_KEY = "validation_loss"  # the selection metric's key in a history record


@dataclass(frozen=True)
class ValidationResult:
    """The result of validating the current weights."""

    selection_metric: float  # the lowest marks the best epoch. Usually the validation loss
    metrics: dict[str, float] = field(default_factory=dict)  # only recorded in the history
    calibration: dict[str, Any] = field(default_factory=dict)  # fitted to these weights


ValidationFunction: TypeAlias = Callable[[], ValidationResult]


@dataclass(frozen=True)
class TrainState:
    """The loop's state. With `Trainer.state`, it suffices to resume a run exactly."""

    step: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)  # a record for each validation
    best_weights: Array | None = None  # the flat weights of the last record marked "best"
    initial_metric: float | None = None  # the selection metric before step 0, if it was recorded
    best_calibration: dict[str, Any] = field(default_factory=dict)  # fitted to `best_weights`

    @property
    def improved_flags(self) -> list[bool]:
        return [record["best"] for record in self.history]

    @property
    def epochs_without_improvement(self) -> int:
        return next(
            (index for index, improved in enumerate(reversed(self.improved_flags)) if improved),
            len(self.history),
        )


class TrainerCallback(Protocol):
    """The training loop's interface to storage, progress display and stop signals."""

    def save_checkpoint(self, train_state: TrainState, state: dict[str, Array]) -> None: ...
    def save_best_model(self, train_state: TrainState) -> None: ...
    def update_progress(self, step: int, last_step: int, loss: float) -> None: ...
    def is_stop_requested(self) -> bool: ...


def _check_finite(values: Array | float, step: int) -> None:
    if not np.isfinite(values).all():
        raise DivergenceError(f"the loss or the weights stopped being finite by step {step}")


def _copy_state_to_host(trainer: Trainer, step: int) -> dict[str, Array]:
    state = {name: trainer.ops.to_host(array) for name, array in trainer.state.items()}
    for array in state.values():
        _check_finite(array, step)
    return state


def _compute_metrics(trainer: Trainer, validate: ValidationFunction, step: int) -> ValidationResult:
    """Return rank 0's result on every rank, so that all ranks make the same decisions."""
    result = trainer.machine.communicator.all_gather(validate())[0]
    _check_finite(result.selection_metric, step)
    return result


def _validate_and_record(
    trainer: Trainer, validate: ValidationFunction, train_state: TrainState
) -> TrainState:
    result = _compute_metrics(trainer, validate, train_state.step)
    upper_bounds = [record[SELECTION_KEY] for record in train_state.history]
    if train_state.initial_metric is not None:
        upper_bounds.append(FAILURE_FACTOR * train_state.initial_metric + FAILURE_MARGIN)
    is_best = all(result.selection_metric < bound for bound in upper_bounds)
    record = {
        "epoch": ceil_div(train_state.step, trainer.steps_per_epoch),
        "step": train_state.step,
        "learning_rate": trainer.learning_rate,
        "train_loss": trainer.get_mean_loss(),
        SELECTION_KEY: result.selection_metric,
        **result.metrics,
        **({"calibration": result.calibration} if result.calibration else {}),
        "best": is_best,
    }
    train_state = replace(train_state, history=[*train_state.history, record])
    if not is_best:
        return train_state
    weights = trainer.ops.to_host(trainer.optimizer.ema_weights)
    return replace(train_state, best_weights=weights, best_calibration=result.calibration)


@np.errstate(all="ignore")  # an overflow is reported once, as DivergenceError
def train(
    trainer: Trainer,
    validate: ValidationFunction,
    callback: TrainerCallback,
    train_state: TrainState,
) -> TrainState:
    """Train from `train_state` until the last step or an early stop, and return the final state.

    `validate` is called before step 0 and after each epoch. Raises KeyboardInterrupt after a
    requested stop, DivergenceError on a non-finite loss or weight, and TrainingFailedError if no
    epoch was marked "best".
    """
    settings, steps_per_epoch = trainer.settings, trainer.steps_per_epoch
    last_step = settings.max_steps or settings.epochs * steps_per_epoch
    patience = 0 if settings.max_steps else settings.patience
    last_log_time = next_checkpoint_time = time.monotonic()

    def is_finished() -> bool:
        return (
            train_state.step >= last_step or 0 < patience <= train_state.epochs_without_improvement
        )

    if train_state.history:  # the previous run may have exited between checkpoint and model
        callback.save_best_model(train_state)
    if not train_state.step:
        initial_metric = _compute_metrics(trainer, validate, 0).selection_metric
        train_state = replace(train_state, initial_metric=initial_metric)
        callback.save_checkpoint(train_state, _copy_state_to_host(trainer, 0))

    trainer.update_learning_rate(train_state.improved_flags)
    while not is_finished():
        trainer.step(train_state.step)
        train_state = replace(train_state, step=train_state.step + 1)
        epoch_ended, now = train_state.step % steps_per_epoch == 0, time.monotonic()
        should_stop = trainer.machine.communicator.all_reduce_any(callback.is_stop_requested())
        is_boundary = epoch_ended or should_stop or train_state.step == last_step
        if is_boundary or now - last_log_time > LOG_INTERVAL_SECONDS:
            loss, last_log_time = trainer.get_mean_loss(), now
            _check_finite(loss, train_state.step)
            callback.update_progress(train_state.step, last_step, loss)
        if epoch_ended:
            train_state = _validate_and_record(trainer, validate, train_state)
            trainer.update_learning_rate(train_state.improved_flags)
        now, delay = time.monotonic(), 0 if epoch_ended else CHECKPOINT_INTERVAL_SECONDS
        if should_stop or is_finished() or now > next_checkpoint_time + delay:
            callback.save_checkpoint(train_state, _copy_state_to_host(trainer, train_state.step))
            next_checkpoint_time = now + (time.monotonic() - now) / MAX_CHECKPOINT_TIME_FRACTION
        if epoch_ended:
            callback.save_best_model(train_state)
        if should_stop:
            trainer.machine.communicator.all_gather(
                None
            )  # barrier, until the checkpoint is written
            raise KeyboardInterrupt

    if train_state.step % steps_per_epoch:
        # Kept out of the checkpoint: a longer run would not have validated here.
        train_state = _validate_and_record(trainer, validate, train_state)
        callback.save_best_model(train_state)
    if train_state.best_weights is None:
        lowest_metric = min(record[SELECTION_KEY] for record in train_state.history)
        raise TrainingFailedError(
            f"training failed: the lowest selection metric was {lowest_metric:.4g}, against "
            f"{train_state.initial_metric:.4g} before training, so no model was saved"
        )
    return train_state
