"""The training step: batch selection, gradient averaging and the optimizer update."""

from operator import add
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.averaging import GradientAccumulator, Objective, split_by_length
from askdx.engine.backends import Backend
from askdx.engine.bucketing import ShapeBucketer
from askdx.engine.communicator import Communicator
from askdx.engine.optimizers import Optimizer
from askdx.engine.parameters import FlatParameterLayout, Weights, bind_gradients
from askdx.engine.random import fold_in
from askdx.engine.schedules import SCHEDULES
from askdx.engine.settings import TrainingSettings
from askdx.engine.types import Array

VALIDATION_BATCH_SIZE = 200


class Machine(NamedTuple):
    """The execution context: backend, threads and ranks. It affects results only by rounding."""

    ops: Backend
    parallel_map: Any = map  # the `map` of a thread pool
    communicator: Communicator = Communicator()
    micro_batch_count: int = 1  # per rank
    batch_worker_count: int = 0  # maximum number of prefetch processes on a GPU


class Trainer:
    """Runs training steps, each determined by the seed, step index, `learning_rate` and `state`.

    `parameters` and `fixed` map names to host arrays: the initial values of the trainable
    parameters, and the non-trainable buffers.
    """

    def __init__(
        self,
        machine: Machine,
        settings: TrainingSettings,
        objective: Objective,
        parameters: dict[str, Array],
        fixed: dict[str, Array],
    ) -> None:
        ops = self.ops = machine.ops
        if settings.precision not in (TrainingSettings.precision, ops.precision):
            raise ValueError(
                f"settings.precision is {settings.precision}, but the backend computes in "
                f"{ops.precision}: use get_backend({ops.name!r}, {settings.precision!r})"
            )
        self.machine, self.settings, self.objective = machine, settings, objective
        self.layout = FlatParameterLayout(parameters)
        self.buffers = {name: ops.array(array) for name, array in fixed.items()}
        weights = ops.array(self.layout.flatten(parameters))
        batch_size, example_count = settings.batch_size, len(objective.lengths)
        state_shape = batch_size, objective.recurrent_state_size
        self.recurrent_state = {"carried": ops.zeros(*state_shape)} if state_shape[1] else {}
        values = self.layout.unflatten(weights) | self.buffers | self.recurrent_state
        self.accumulator = GradientAccumulator(
            ops, objective, self.layout, values, machine.micro_batch_count, machine.parallel_map
        )
        self.optimizer = Optimizer(
            ops,
            settings.optimiser,
            weights,
            settings.clip,
            settings.weight_average > 1,
            machine.parallel_map,
        )
        self.totals = ops.zeros(2)  # this epoch's loss sum and total sample weight
        self.state = self.optimizer.state | self.recurrent_state | {"totals": self.totals}

        self.learning_rate = settings.learning_rate
        self._steps_per_pass = ceil_div(example_count, batch_size)
        self.steps_per_epoch = min(self._steps_per_pass, settings.epoch_steps or example_count)
        self._permutation = -1, np.arange(0)
        self._global_micro_batch_count = machine.micro_batch_count * machine.communicator.world_size
        micro_batch_size = ceil_div(min(batch_size, example_count), self._global_micro_batch_count)
        needs_padding = ops.fixed_shapes and not objective.recurrent_state_size
        self._bucketer = (
            ShapeBucketer(objective.lengths, micro_batch_size) if needs_padding else None
        )
        self.sum_gradients = ops.compile_step(
            self.accumulator, mutated=[self.accumulator.total.flat]
        )
        self._fetch_batches = ops.prefetch(self.build_batches, machine.batch_worker_count)
        self.update = ops.compile_step(self._update, mutated=list(self.state.values()))

    def restore(self, state: dict[str, Array]) -> None:
        """Copy the host arrays of a checkpoint's `state` into `self.state`."""
        for name, array in self.state.items():
            array[...] = self.ops.array(state[name])

    def update_learning_rate(self, improved_flags: list[bool]) -> None:
        """Apply the schedule. `improved_flags` has, per past epoch, whether it was a new best."""
        factor = SCHEDULES[self.settings.decay](improved_flags)
        self.learning_rate = self.settings.learning_rate * factor

    def get_example_indices(self, step: int) -> Array:
        """Return the indices of the examples in the global batch of `step`."""
        pass_index, batch_index = divmod(step, self._steps_per_pass)
        start = batch_index * self.settings.batch_size
        stop = start + self.settings.batch_size
        if self.objective.recurrent_state_size:
            return np.arange(start, min(stop, len(self.objective.lengths)))
        if self._permutation[0] != pass_index:
            rng = np.random.default_rng([self.settings.seed, pass_index])
            self._permutation = pass_index, rng.permutation(len(self.objective.lengths))
        return self._permutation[1][start:stop]

    def _select_local(self, micro_batches: list[Array]) -> list[Array]:
        return micro_batches[self.machine.communicator.rank :: self.machine.communicator.world_size]

    def build_batches(self, step: int) -> list[Any]:
        """Return this rank's micro-batches for `step`, as host arrays."""
        objective, key = self.objective, fold_in(self.settings.seed, step)
        examples, count = self.get_example_indices(step), self._global_micro_batch_count
        micro_batches = self._select_local(split_by_length(objective.lengths, examples, count))
        keys = [fold_in(key, indices) for indices in micro_batches]
        bucketers = [self._bucketer] * len(micro_batches)
        parallel_map = self.machine.parallel_map if objective.collate_in_parallel else map
        return list(parallel_map(objective.collate, micro_batches, keys, bucketers))

    def _update(self, scalars: list[Array]) -> None:
        total = self.accumulator.total
        self.optimizer.update(total.gradient, total.total_weight, *scalars)
        self.ops.apply(add, self.totals, total.totals, out=(self.totals,))
        for states in self.recurrent_state.values():
            states[...] = total.recurrent_state

    def step(self, step: int) -> None:
        """Compute the gradient of batch number `step`, all-reduce it, and update the weights."""
        if step % self.steps_per_epoch == 0:
            self.totals[...] = 0
        self.sum_gradients(self._fetch_batches(step))
        self.machine.communicator.all_reduce(self.ops, self.accumulator.total.flat)
        weight_decay_factor = (1 - self.settings.weight_decay) ** (1 / self.steps_per_epoch)
        ema_coefficient = 1 / min(step + 1, self.settings.weight_average)
        learning_rate = self.learning_rate * self.optimizer.rule.bias_correction(step + 1)
        # Passed as arrays, since a CUDA graph would capture Python scalars as constants.
        self.update(
            [np.array(scalar) for scalar in (learning_rate, weight_decay_factor, ema_coefficient)]
        )

    def get_mean_loss(self) -> float:
        """Return the weighted mean training loss of this epoch's steps so far."""
        loss, total_weight = self.ops.to_host(self.totals)
        return float(loss / total_weight)

    def get_ema_parameters(self) -> Weights:
        """Return the buffers and the weights' moving average, which are validated and saved."""
        return bind_gradients(self.layout.unflatten(self.optimizer.ema_weights) | self.buffers)

    def validate(self, objective: Objective) -> float:
        """Return the weighted mean loss of the EMA parameters on the examples of `objective`."""
        weights = self.get_ema_parameters()

        def sum_losses(examples: Array) -> tuple[float, float]:
            batch = objective.collate(examples)
            losses = objective.compute_loss(self.ops, weights, self.ops.upload(batch))
            return self.ops.to_host(losses).sum(dtype=float), float(batch.weight)

        example_count, batch_size = (
            len(objective.lengths),
            VALIDATION_BATCH_SIZE * self.ops.batch_multiplier,
        )
        batches = split_by_length(
            objective.lengths, np.arange(example_count), ceil_div(example_count, batch_size)
        )
        sums_by_rank = self.machine.communicator.all_gather(
            list(self.machine.parallel_map(sum_losses, self._select_local(batches)))
        )
        loss, total_weight = np.sum([pair for pairs in sums_by_rank for pair in pairs], axis=0)
        return float(loss / total_weight)
