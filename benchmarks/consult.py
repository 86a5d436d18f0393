"""Consultations and diagnoses beside their targets: python -m benchmarks.consult [name=value]...

With --folds it cross-validates inside the training split, which is how settings are chosen.
Without, it reports the test split. `mz10-blind` is mz10 without the symptoms that name a disease.
"""

import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np

from askdx.experiments.statistics import over_seeds
from benchmarks.trials import parse_settings, records_of, splits_of, trained, write_split

TARGETS = {"mz10": ".59 / .56", "gmd": ".83 / .80", "dxy": ".79 / .78", "rumedtop3": ".50 / .74"}
AGE_PREFIXES = "小儿", "新生儿"  # "child's" and "newborn's"


def blinded_mz10(folder: Path) -> str:
    splits = {split: records_of("mz10", split) for split in ("train", "test")}
    diseases = {record["disease"] for record in splits["train"]}
    leaks = {name.removeprefix(prefix) for name in diseases for prefix in AGE_PREFIXES}
    folder.mkdir()
    for split, records in splits.items():
        for record in records:
            for side in ("given", "asked"):
                record[side] = {name: a for name, a in record[side].items() if name not in leaks}
        write_split(folder, split, records)
    return str(folder)


def figures(report: dict[str, Any]) -> dict[str, float]:
    if report["task"] == "diagnosis":
        keys = "top1", "top3", "top10", "abstained", "calibration_error"
        quarters = enumerate(report["by_length"], start=1)
        by_length = {f"top1 in length's quarter {n}": part["top1"] for n, part in quarters}
        return {key: report[key] or 0.0 for key in keys} | by_length
    found = {"no questions: accuracy": report["accuracy_by_questions"][0]}
    for manner, scores in report["unrecorded"].items():
        rivals = {
            "model": scores,
            **scores["baselines"],
            "advised": scores["stopping_when_advised"],
        }
        for name, rival in rivals.items():
            keys = ("accuracy", "turns") if name == "advised" else ("accuracy", "symptom_recall")
            found |= {f"{manner}, {name}: {key}": rival[key] for key in keys}
        found[f"{manner}, model: calibration_error"] = scores["calibration_error"]
    return found


@click.command(help=__doc__)
@click.option("--task", type=click.Choice(["consult", "diagnosis"]), default="consult")
@click.option("--data", "datasets", multiple=True, default=["mz10", "gmd", "dxy"])
@click.option("--seeds", default=3)
@click.option("--folds", default=0)
@click.option("--codes", type=Path, help="For model=lm and model=cooccurrence.")
@click.argument("settings", nargs=-1)
def main(
    task: str, datasets: tuple[str, ...], seeds: int, folds: int, codes: Path | None, settings: Any
) -> None:
    inputs = {"codes": codes} if codes else {}
    options = parse_settings(settings) | {"task": task}
    for name in datasets:
        with tempfile.TemporaryDirectory() as temporary:
            scratch = Path(temporary)
            data = blinded_mz10(scratch / name) if name == "mz10-blind" else name
            reports = [
                trained(options | {"data": part, "seed": seed}, scratch, **inputs).evaluate()
                for seed in range(seeds)
                for part in splits_of(data, folds, seed, scratch)
            ]
        runs, cases = list(map(figures, reports)), reports[0]["cases"]
        print(f"{name}, {cases:,} cases (the default model's target: {TARGETS.get(name, 'none')})")
        for key in runs[0]:
            values = np.array([run[key] for run in runs])
            line = f"  {key:<42}{over_seeds(values)}"
            if key.endswith(("model: accuracy", "top1")) and not folds:
                # A bootstrap of right-or-wrong cases is a binomial draw.
                draws = np.random.default_rng(0).binomial(cases, values.mean(), 10_000) / cases
                line += "  (95%: {:.3f} to {:.3f})".format(*np.percentile(draws, [2.5, 97.5]))
            print(line, flush=True)


if __name__ == "__main__":
    main()
