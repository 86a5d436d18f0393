"""The training loop's callbacks: checkpoints, the best model, the progress bar and signals."""

import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console

from askdx.engine.parameters import FlatParameterLayout
from askdx.engine.training import TrainState
from askdx.engine.types import Array
from askdx.io import serialization
from askdx.io.progress import create_progress_bar


def restore_progress(saved: serialization.Saved) -> TrainState:
    """Return a checkpoint's progress. The format keeps each calibration in its epoch's record."""
    run = saved.header["run"]
    best_record: dict[str, Any] = next((r for r in reversed(run["history"]) if r["best"]), {})
    return TrainState(
        run["step"],
        run["history"],
        best_weights=saved.arrays.get("best"),
        initial_metric=run.get("initial_loss"),
        best_calibration=best_record.get("calibration", {}),
    )


class NullCallback:
    """Writes nothing, but defers SIGINT and SIGTERM to the end of a step. For ranks above 0."""

    _stopping = False

    @contextmanager
    def handle_signals(self) -> Iterator[None]:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    stack.callback(signal.signal, number, signal.signal(number, self._stop))
            yield

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def is_stop_requested(self) -> bool:
        return self._stopping

    def update_progress(self, step: int, last_step: int, loss: float) -> None: ...
    def save_checkpoint(self, train_state: TrainState, state: dict[str, Array]) -> None: ...
    def save_best_model(self, train_state: TrainState) -> None: ...


@dataclass
class CheckpointCallback(NullCallback):
    """Writes the model directory and prints each epoch's metrics, on rank 0."""

    output_directory: Path
    model: serialization.Saved  # without the trained weights
    layout: FlatParameterLayout
    dataset_checksum: int
    console: Console
    metric_labels: Mapping[str, str]
    records_shown: int
    _published: Array | None = None

    @contextmanager
    def handle_signals(self) -> Iterator[None]:
        columns = "{task.description}", bars.BarColumn(), bars.MofNCompleteColumn()
        self._bar = create_progress_bar(self.console, *columns, bars.TimeRemainingColumn())
        self._task = self._bar.add_task("training", total=None)
        with super().handle_signals(), self._bar:
            yield

    def update_progress(self, step: int, last_step: int, loss: float) -> None:
        self._bar.update(
            self._task, completed=step, total=last_step, description=f"loss {loss:.4f}"
        )

    def save_checkpoint(self, train_state: TrainState, state: dict[str, Array]) -> None:
        run = {
            "step": train_state.step,
            "history": train_state.history,
            "data": self.dataset_checksum,
        }
        run["initial_loss"] = train_state.initial_metric
        arrays = self.model.arrays | serialization.prefixed("state.", state)
        if train_state.best_weights is not None:
            arrays["best"] = train_state.best_weights
        serialization.write_checkpoint(
            self.output_directory, serialization.Saved(self.model.header | {"run": run}, arrays)
        )

    def save_best_model(self, train_state: TrainState) -> None:
        if train_state.best_weights is not None and train_state.best_weights is not self._published:
            weights = serialization.prefixed(
                "weights.", self.layout.unflatten(train_state.best_weights)
            )
            header = self.model.header | {"calibration": train_state.best_calibration}
            serialization.write_model(
                self.output_directory, serialization.Saved(header, self.model.arrays | weights)
            )
            self._published = train_state.best_weights
        serialization.write_history(self.output_directory, train_state.history)
        for record in train_state.history[self.records_shown :]:
            line = "epoch {epoch:>3}  step {step:>6}  train {train_loss:.4f}"
            line += "  validation {validation_loss:.4f}"
            for key, label in self.metric_labels.items():
                if key in record:
                    line += f"  {label} {record[key]:.3f}"
            if record["best"]:
                line += "  best"
            self.console.print(line.format(**record), soft_wrap=True)
        self.records_shown = len(train_state.history)
