"""Trains a model. With several ranks, only the first touches files or the terminal."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from askdx.engine.backends import Backend, get_backend, get_backend_class
from askdx.engine.communicator import Communicator
from askdx.engine.errors import DivergenceError, TrainingFailedError
from askdx.engine.threads import create_thread_pool
from askdx.engine.trainer import Machine, Trainer
from askdx.engine.training import TrainState, train
from askdx.errors import InputError
from askdx.io import serialization
from askdx.io.atomic import locked
from askdx.log import logger
from askdx.runner import hardware
from askdx.runner.callbacks import CheckpointCallback, NullCallback, restore_progress
from askdx.runner.resume import ResolvedRun, resolve_run
from askdx.tasks.training import TrainingSetup, TrainOptions

ALONE = Communicator()


def make_trainer(
    ops: Backend,
    setup: TrainingSetup,
    threads: int = 1,
    parallel: Any = map,
    communicator: Communicator = ALONE,
) -> Trainer:
    """Return the trainer of `setup`. On a GPU, first check one batch against the CPU."""
    settings, objective = setup.model.settings.training, setup.build_objective()
    fixed = setup.create_buffers(np.random.default_rng([settings.seed, 0, 1]))
    fixed |= {
        name: w for name, w in setup.model.weights.items() if name in setup.frozen_weight_names
    }
    trained = {name: w for name, w in setup.model.weights.items() if name not in fixed}
    work = objective.estimate_weight_uses(settings.batch_size) * sum(
        w.size for w in trained.values()
    )
    shares = hardware.shares_per_rank(ops, settings.shares, work, threads, communicator)
    shares = min(shares, settings.batch_size)  # an empty share would still be cleared and added
    machine = Machine(ops, parallel, communicator, shares, batch_worker_count=threads - 1)
    trainer = Trainer(machine, settings, objective, trained, fixed)
    if ops.name == "cuda":
        cpu = Machine(get_backend("numpy", ops.dtype.name), communicator=communicator)
        cpu_settings = replace(settings, precision=cpu.ops.precision)
        hardware.require_agreement(trainer, Trainer(cpu, cpu_settings, objective, trained, fixed))
    return trainer


def _create_callback(
    options: TrainOptions, setup: TrainingSetup, trainer: Trainer, progress: TrainState
) -> NullCallback:
    if trainer.machine.communicator.rank:
        return NullCallback()
    frozen = {name: w for name, w in setup.model.weights.items() if name in trainer.buffers}
    saved = replace(setup.model, weights=frozen).to_saved()
    checksum, shown = setup.compute_checksum(), len(progress.history)
    return CheckpointCallback(
        options.output_directory,
        saved,
        trainer.layout,
        checksum,
        options.console,
        setup.metric_labels,
        shown,
    )


def _fit(
    options: TrainOptions, run: ResolvedRun, backend: str, communicator: Communicator
) -> TrainState:
    setup, checkpoint = run
    ops = get_backend(backend, setup.model.settings.training.precision, communicator.local_rank)
    threads = options.threads or hardware.default_threads(communicator)
    all_reduce = hardware.select_all_reduce(options.all_reduce, ops, communicator)
    with (
        create_thread_pool(1 if backend == "cuda" else threads) as parallel,
        all_reduce as communicator,
    ):
        trainer = make_trainer(ops, setup, threads, parallel, communicator)
        progress = restore_progress(checkpoint) if checkpoint else TrainState()
        if checkpoint:
            trainer.restore(checkpoint.under("state."))
            logger.info(f"Resuming after step {progress.step:,}.")
        processes = (
            f", in {communicator.world_size} processes" if communicator.world_size > 1 else ""
        )
        dataset = setup.describe_dataset()
        logger.info(f"Training {trainer.layout.size:,} weights on {dataset}{processes}.")
        callback = _create_callback(options, setup, trainer, progress)
        try:
            with callback.handle_signals():
                return train(trainer, setup.build_validation(trainer), callback, progress)
        except (DivergenceError, TrainingFailedError) as error:
            has_model = (options.output_directory / serialization.MODEL).exists()
            directory = options.output_directory
            kept = f" The last good model is still in {directory}." if has_model else ""
            raise InputError(f"{error}.{kept} Try a lower --learning-rate") from error


def train_model(options: TrainOptions, communicator: Communicator = ALONE) -> TrainState:
    """Train the model that `options` describe into its output directory, on every rank."""
    first = communicator.rank == 0
    backend = hardware.choose_backend(options.device, options.backend, communicator)
    options = replace(options, backend=backend)  # for the models that encode the data
    if backend == "cuda":  # rejects a precision that this GPU lacks, before the data is read
        get_backend(backend, options.overrides.get("precision", "float32"))
    with locked(options.output_directory) if first else nullcontext():
        run = communicator.broadcast_from_root(
            lambda: resolve_run(options, get_backend_class(backend).precisions)
        )
        if run.setup.model.weights:
            return _fit(options, run, backend, communicator)
        if first:  # a model that only counts is finished
            serialization.write_model(options.output_directory, run.setup.model.to_saved())
            serialization.write_history(options.output_directory, [])
            (options.output_directory / serialization.CHECKPOINT).unlink(missing_ok=True)
        return TrainState()
