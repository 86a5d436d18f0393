"""Paper 1's tables and figures, in the paper's order."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from askdx.engine.types import Array
from askdx.experiments.directory import Lab
from askdx.experiments.markdown import picture, table
from askdx.experiments.paper1 import plots
from askdx.experiments.paper1.config import FACTORS, GRID, MINI_BATCHES, Opening, Plan
from askdx.experiments.paper1.dialogues import QUESTIONS
from askdx.experiments.paper1.metrics import FAIR_FREQUENCY, PAPER_FREQUENCY, K
from askdx.experiments.paper1.plots import by_seed
from askdx.experiments.paper1.run import DEFAULT, LSTM, RNN, Contest, Runs, Study
from askdx.experiments.statistics import bootstrap, difference, figure, mean, over_seeds

SPREADS = (
    "± is the standard deviation over seeds. Brackets hold a 95% bootstrap interval over the test "
    "cases, paired, of the seeds' mean."
)
PAIRS = (LSTM, PAPER_FREQUENCY), (LSTM, FAIR_FREQUENCY), (LSTM, RNN), (DEFAULT, FAIR_FREQUENCY)


def _at(runs: Runs, measure: str = "precision", k: int = K) -> str:
    return over_seeds(by_seed(runs, measure)[:, k - 1], 3 if measure == "precision" else 2)


def _by_case(runs: Runs, measure: str = "precision") -> Array:
    return np.mean([run["cases"][measure] for run in runs], axis=0)


def _level(name: str, value: Any) -> str:
    return f"{MINI_BATCHES} × {value // MINI_BATCHES}" if name == "batch_size" else str(value)


def factor_ratios(perplexities: Array) -> dict[str, Array]:
    """Over the pairs of runs that differ in one factor: its second level's over its first's."""
    cube = perplexities.reshape(2, *map(len, FACTORS.values()))
    return {
        name: (cube.take(1, axis) / cube.take(0, axis)).ravel()
        for axis, name in enumerate(["cell", *FACTORS])
    }


def _table1(grid: dict[str, list[float]]) -> Iterator[str]:
    perplexities, levels = np.array([*grid.values()]), {"cell": tuple(map(str.upper, grid))}
    yield table(
        ["Vectors", "Mini-batch", "Rate", "Decay", *levels["cell"]],
        (
            [*map(_level, row, row.values()), *(figure(p, 1) for p in pair)]
            for row, pair in zip(GRID, perplexities.T, strict=True)
        ),
    )
    yield table(
        ["Change", "Lowers perplexity in", "Median ratio", "Least", "Greatest"],
        (
            [
                " → ".join(_level(name, level) for level in (levels | FACTORS)[name]),
                f"{(ratios < 1).sum()} of {len(ratios)}",
                *(figure(summary(ratios), 2) for summary in (np.median, np.min, np.max)),
            ]
            for name, ratios in factor_ratios(perplexities).items()
        ),
    )


def _gains(runs: Runs, rival: Runs) -> list[str]:
    """In per cent: of precision at K, the most at any k, and of the distance at K."""
    precision = bootstrap(lambda a, b: 100 * (a / b - 1), _by_case(runs), _by_case(rival))
    columns = (_by_case(r, measure) for r in (runs, rival) for measure in ("distance", "matched"))
    distance = bootstrap(lambda a, m, b, n: 100 * (a / m / (b / n) - 1), *columns)
    ours, theirs = (by_seed(r, "precision").mean(axis=0) for r in (runs, rival))
    most = 100 * (ours[theirs > 0] / theirs[theirs > 0] - 1).max(initial=-np.inf)
    return [precision.text(0, "+"), figure(most, 0, "+"), distance.text(0, "+")]


def _contests(contests: dict[str, Contest]) -> Iterator[str]:
    yield f"Precision at 1 / precision at {K} / mean ordinal distance at {K}."
    yield table(
        ["", *contests],
        (
            [name]
            + [
                f"{_at(c[name], k=1)} / {_at(c[name])} / {_at(c[name], 'ordinal_distance')}"
                for c in contests.values()
            ]
            for name in plots.ORDER
        ),
    )
    yield table(
        ["Change in per cent", "Data", f"Precision at {K}", "At the best k", f"Distance at {K}"],
        (
            [f"{name}, from {rival}", data, *_gains(contest[name], contest[rival])]
            for name, rival in PAIRS
            for data, contest in contests.items()
        ),
    )


def _ablations(by_data: dict[str, Contest], base: str) -> str:
    def cells(contest: Contest, label: str) -> list[str]:
        change = difference(_by_case(contest[label]), _by_case(contest[base]))
        return [_at(contest[label]), change.text(3, "+") * (label != base)]

    return table(
        [f"Precision at {K}", *(heading for data in by_data for heading in (data, "Change"))],
        (
            [label, *(cell for contest in by_data.values() for cell in cells(contest, label))]
            for label in next(iter(by_data.values()))
        ),
    )


def _growth(contests: dict[int, Contest]) -> str:
    rows = [[name, *(_at(c[name]) for c in contests.values())] for name in plots.ORDER]
    for name, rival in PAIRS:
        gains = (_gains(contest[name], contest[rival])[0] for contest in contests.values())
        rows.append([f"{name}, per cent from {rival}", *gains])
    return table([f"Precision at {K}", *(f"{cases:,} cases" for cases in contests)], rows)


def _dialogue(opening: Opening, dialogue: dict[str, Any]) -> Iterator[str]:
    questions, said = dialogue["questions"], ", ".join(opening.given)
    yield f"The patient has {said}, and the hypothesis is {opening.hypothesis}."
    listed = ([name, ", ".join(questions[name])] for name in questions)
    yield table(["Asker", "Questions"], listed, labels=2)
    ranked = (
        ", ".join(f"{entry['disease']} ({figure(entry['probability'], 2)})" for entry in entries)
        for entries in dialogue["diagnoses"]
    )
    confirmed = [said, *(f"+ {symptom}" for symptom in questions[LSTM])]
    yield table(
        ["Confirmed", "The CNN's diagnoses"], zip(confirmed, ranked, strict=False), labels=2
    )


def _accuracies(right: dict[str, list[bool]]) -> str:
    unasked = next(iter(right.values()))
    return table(
        [f"{QUESTIONS} questions, {len(unasked):,} cases", "The CNN's accuracy", "Gain"],
        (
            [
                name,
                mean(hits).text(),
                difference(hits, unasked).text(3, "+") * (hits is not unasked),
            ]
            for name, hits in right.items()
        ),
    )


def sections(lab: Lab, plan: Plan) -> Iterator[str]:
    study, main = Study(lab, plan), plan.main.name
    yield from ("# Paper 1: the augmented LSTM", SPREADS)
    yield f"## Table I\n\nMean perplexity on the validation cases of {main}, under the paper's R."
    yield from _table1(study.grid)

    yield "## Figures 3 and 4"
    contests = study.contests()
    yield picture(
        plots.precision_recall(contests), "Precision against recall", lab.out / "figure3.png"
    )
    title = "Mean ordinal distance (lower is better)"
    yield picture(plots.ordinal_distance(contests), title, lab.out / "figure4.png")
    yield from _contests(contests)

    consultations = study.consultations()
    yield f"## Tables II to IX\n\n{consultations['notice']}"
    for opening, dialogue in zip(plan.openings, consultations["dialogues"], strict=True):
        yield from _dialogue(opening, dialogue)
    yield _accuracies(consultations["right"])

    yield "## What each part adds"
    yield from (_ablations(study.ablations(base), base) for base in (LSTM, DEFAULT))

    yield "## More data"
    growth, title = study.growth(), f"Simulated cases: {plan.growing[0].data}"
    yield picture(plots.growth(growth), title, lab.out / "growth.png")
    yield _growth(growth)
