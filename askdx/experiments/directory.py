"""An experiment's folder. Each model and each measurement in it is made once, so it can resume."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Console

from askdx.errors import InputError
from askdx.io import serialization
from askdx.io.atomic import write
from askdx.runner.train import train_model
from askdx.tasks.settings import Settings
from askdx.tasks.training import TrainOptions


def _write_json(path: Path, content: Any) -> None:
    write(path, json.dumps(content, indent=1, ensure_ascii=False).encode())


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged. Delete it, and it is made again") from error


@dataclass(frozen=True)
class Lab:
    out: Path
    device: str = "cpu"
    threads: int | None = None
    console: Console = field(default_factory=lambda: Console(quiet=True))

    @property
    def inputs(self) -> Path:
        """For the files that the experiment makes to train on."""
        return self.out / "inputs"

    def require_same(self, path: Path, settings: dict[str, Any]) -> None:
        """Notes the settings the first time, and afterwards refuses any others."""
        if not path.exists():
            _write_json(path, settings)
        earlier, now = _read_json(path), json.loads(json.dumps(settings))
        for key in (key for key in now | earlier if earlier.get(key) != now.get(key)):
            raise InputError(
                f"{path} has {key} {earlier.get(key)}, and this run {now.get(key)}. "
                "Their results must not be mixed: choose another --out"
            )

    def once(self, name: str, measure: Callable[[], Any]) -> Any:
        """What `measure` returns, as JSON holds it."""
        if not (path := self.out / "results" / f"{name}.json").exists():
            started = time.process_time()
            _write_json(path, measure())
            self.console.print(f"{name}: {time.process_time() - started:.1f} s of CPU")
        return _read_json(path)

    def trained(self, name: str, options: dict[str, Any], **inputs: Any) -> Path:
        """The folder of a model that `askdx train` would make of these options."""
        place = self.out / "models" / name
        # The plan vouches for the data by its content, so that it may move.
        unchecked = {"data": None, "split_version": None}  # each model stores its own split
        self.require_same(
            place / "request.json", Settings.from_dict(options).to_stored() | unchecked
        )

        def train() -> dict[str, Any]:
            how: dict[str, Any] = {"device": self.device, "threads": self.threads}
            progress = train_model(
                TrainOptions(place, options, inputs, resume=True, overwrite=True, **how)
            )
            best = [record["step"] for record in progress.history if record["best"]]
            return {"steps": progress.step, "best_step": max(best, default=0)}

        if not (place / serialization.MODEL).exists():
            (self.out / "results" / f"{name}.training.json").unlink(missing_ok=True)
        self.once(f"{name}.training", train)
        (place / serialization.CHECKPOINT).unlink(missing_ok=True)
        return place
