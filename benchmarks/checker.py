"""How often the gradient checker cries wolf, and how many seeded mistakes it catches.

python -m benchmarks.checker
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import click
import numpy as np
from threadpoolctl import threadpool_limits

from askdx.engine.backends import get_backend
from askdx.engine.gradcheck import compare_gradients, diagnose_gradients
from askdx.engine.layer_checks import LAYER_TEST_CASES, Draw, GradientTestCase
from askdx.engine.types import Array
from askdx.models.gradient_cases import MODELS
from benchmarks.correct_functions import FAMILIES
from benchmarks.mistakes import MISTAKES, Mistake

PROBLEMS = LAYER_TEST_CASES | MODELS
DRAWS = 20
LARGE = "Large inputs"  # too many elements for the textbook check
NETWORKS = "Our networks"
SLOW = 10  # those two, and the mistakes, take one seed in this many
Builder = Callable[[np.random.Generator], GradientTestCase]


def our_problem(name: str, precision: str, rng: np.random.Generator) -> GradientTestCase:
    draw = Draw(
        seed=int(rng.integers(2**32)),
        lengths=tuple(rng.integers(6, size=rng.integers(1, 5)).tolist()),
        sizes=tuple(rng.integers(1, 5, 3).tolist()),
        saturated=bool(rng.integers(2)),
        activation=str(rng.choice(["sigmoid", "tanh"])),
        padded=bool(rng.integers(2)),
    )
    return PROBLEMS[name](get_backend("numpy", precision), draw)


CORRECT: dict[str, dict[str, Builder]] = {
    "Our layers": {name: partial(our_problem, name, "float64") for name in LAYER_TEST_CASES},
    NETWORKS: {name: partial(our_problem, name, "float64") for name in MODELS},
    "Our layers in float32": {
        name: partial(our_problem, name, "float32") for name in LAYER_TEST_CASES
    },
    **FAMILIES,
}


class Outcome(NamedTuple):
    """What one correct problem gave."""

    alarm: bool
    warned: bool
    noticed: bool  # a gradient made 1% too large


def passes(problem: GradientTestCase, seed: int) -> bool:
    return all(result.passed for result in diagnose_gradients(*problem, seed=seed))


def outcome_of(problem: GradientTestCase, seed: int) -> Outcome:
    def inflated(upstream: Array, **inputs: Array) -> dict[str, Array]:
        return {name: 1.01 * g for name, g in problem.backward(upstream, **inputs).items()}

    results = list(diagnose_gradients(*problem, seed=seed))
    alarm = not all(result.passed for result in results)
    warned = not alarm and any(result.notes for result in results)
    return Outcome(alarm, warned, not passes(problem._replace(backward=inflated), seed))


def textbook_alarm(problem: GradientTestCase, seed: int) -> bool:
    """It is shown float32 results as float64, which it would otherwise refuse."""

    def forward(**inputs: Array) -> Array:
        return np.float64(1) * problem.forward(**inputs)

    with np.errstate(all="ignore"):
        results = compare_gradients(forward, problem.backward, problem.inputs, seed=seed)
    return not all(result.passed for result in results)


def _results(problem: GradientTestCase) -> tuple[Array, Array]:
    output = problem.forward(**problem.inputs)
    upstream = np.random.default_rng(0).normal(size=output.shape)
    gradients = problem.backward(upstream, **problem.inputs)
    return output, np.concatenate([gradient.ravel() for gradient in gradients.values()])


def is_caught(mistake: Mistake, seed: int) -> bool:
    """On the first draw where it changes a gradient: some need a tie, or a negative maximum."""
    for draw_seed in np.random.default_rng(seed).integers(2**32, size=DRAWS).tolist():
        problem = PROBLEMS[mistake.problem](get_backend("numpy", "float64"), Draw(draw_seed))
        output, gradients = _results(problem)
        with mistake.seeded():
            seeded_output, seeded_gradients = _results(problem)
            np.testing.assert_array_equal(seeded_output, output, "it must spare the forward pass")
            if not np.allclose(seeded_gradients, gradients, rtol=1e-12, atol=1e-12):
                return not passes(problem, seed)
    raise LookupError(f"{mistake.function}: '{mistake.what}' no longer changes any gradient")


def report_false_alarms(seeds: range) -> int:
    click.echo("| Right functions | Checks | False alarms | Warned | Caught at 1% off | Textbook |")
    click.echo("|---" * 6 + "|")
    alarms = 0
    for family, builders in CORRECT.items():
        outcomes, textbook = [], 0
        for name, build in builders.items():
            for seed in seeds[:: SLOW if family in (LARGE, NETWORKS) else 1]:
                problem = build(np.random.default_rng(seed))
                outcomes.append(outcome_of(problem, seed))
                textbook += family != LARGE and textbook_alarm(problem, seed)
                if outcomes[-1].alarm:
                    click.echo(f"False alarm: {family}, {name}, seed {seed}", err=True)
        counts = np.sum(outcomes, axis=0)
        cells = f"{family} ({len(builders)})", len(outcomes), *counts
        click.echo(f"| {' | '.join(map(str, cells))} | {'' if family == LARGE else textbook} |")
        alarms += counts[0]
    return alarms


def report_catches(seeds: range) -> int:
    click.echo("\n| Layer | Seeded mistake | Caught |\n|---|---|---|")
    trials, caught = len(MISTAKES) * len(seeds), 0
    for mistake in MISTAKES:
        caught += (count := sum(is_caught(mistake, seed) for seed in seeds))
        click.echo(f"| {mistake.problem} | {mistake.what} | {count} of {len(seeds)} |")
    click.echo(f"\nCaught {caught} of {trials}: {len(MISTAKES)} mistakes at {len(seeds)} seeds.")
    return trials - caught


@click.command()
@click.option("--seeds", type=click.IntRange(1), default=100, help="Draws of each quick problem.")
@click.option("--first-seed", type=click.IntRange(0), default=1000)
def main(seeds: int, first_seed: int) -> None:
    """Exits non-zero after any false alarm or missed mistake."""
    chosen = range(first_seed, first_seed + seeds)
    with threadpool_limits(1):
        alarms, misses = report_false_alarms(chosen), report_catches(chosen[::SLOW])
    if alarms or misses:
        raise click.ClickException(f"{alarms} false alarms and {misses} misses")


if __name__ == "__main__":
    main()
