"""The language model's memory at scale, and its ranking's speed: python -m benchmarks.language"""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from askdx.data.icd_codes import read_codes
from askdx.engine.threads import create_thread_pool
from askdx.models.char_lm.scoring import prefix_tree
from askdx.tasks.char_lm.model import LanguageModel
from askdx.tasks.loading import load_as
from benchmarks.workload import askdx, measure, timed

DIAGNOSES, COMPLAINT_LENGTH, TARGET = 200, 500, 20
BLOCK = 2_000_000


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--characters", multiple=True, default=[2_000_000, 2_000_000_000])
def scale(characters: tuple[int, ...]) -> None:
    """The peak memory of `train lm --max-steps 50`, on random letters."""
    block = np.random.default_rng(0).choice([*b"abcdefghijklmnop \n"], BLOCK).astype(np.uint8)
    for count in characters:
        with tempfile.TemporaryDirectory() as scratch:
            with (text := Path(scratch, "text.txt")).open("wb") as file:
                file.writelines(block.data for _ in range(count // BLOCK))
            options = "--data", text, "--out", Path(scratch, "model"), "--max-steps", 50
            seconds, peak = measure(askdx("train", "lm", *options, "--device=cpu"))
        print(f"{count:,} characters: {peak:,.0f} MiB, {seconds:.0f} s", flush=True)


@main.command()
@click.argument("folder", metavar="DIR", type=Path)
@click.argument("codes", type=Path)
def ranking(folder: Path, codes: Path) -> None:
    """Ranks names drawn from a table of CODES, for a complaint that the model in DIR writes."""
    model, table = load_as(folder, LanguageModel, "score"), read_codes(codes, None)
    categories = [name for code, name in table.items() if "." not in code]
    names = np.random.default_rng(0).choice(categories, DIAGNOSES, replace=False)
    endings = [model.alphabet.encode(f" {name}") for name in names]
    complaint = model.alphabet.encode(model.sample(length=COMPLAINT_LENGTH, seed=0))
    reader, tree = model.reader("numba"), prefix_tree(endings)
    joined = [np.append(complaint, ending) for ending in endings]

    def shared() -> Any:
        log_p, state = reader.read([complaint])
        return log_p.sum() + reader.endings(state, tree)[0]

    def separately(batches: list[Any]) -> Any:
        log_p = np.concatenate([reader.read(batch)[0] for batch in batches])
        return np.add.reduceat(log_p, np.cumsum([0, *map(len, joined[:-1])]), dtype=float)

    with create_thread_pool(1):
        ours, scores = timed(shared)
        print(f"The complaint once, and a tree of names: {1000 * ours:,.0f} ms")
        for title, batches in (
            ("each concatenation", [[t] for t in joined]),
            ("all in one batch", [joined]),
        ):
            seconds, expected = timed(partial(separately, batches))
            np.testing.assert_allclose(scores, expected, rtol=1e-4)
            print(f"{title}: {1000 * seconds:,.0f} ms, {seconds / ours:.0f} x (target {TARGET})")


if __name__ == "__main__":
    main()
