"""`askdx prepare` beside a bare Aho-Corasick matcher: python -m benchmarks.prepare"""

import csv
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, NamedTuple

import ahocorasick
import click

from askdx.language.dictionary import Dictionary, built_in
from askdx.language.word_lists import sections
from askdx.prepare.entities import Entities
from benchmarks.rows import Row
from benchmarks.workload import PAPER_ENTITIES, ROOT, askdx, scratch_folder

DISEASES, VOCABULARY = 5_000, 30_000
TARGET_SHARE = 1 / 3


class Language(NamedTuple):
    common: str  # the commonest words
    syllables: list[str]  # of the invented ones
    space: str
    marks: str
    negator: str


LANGUAGES = {
    "chinese": Language(
        "的 我 是 了 有 在 不 可以 治疗 医生 一 和 也 要 会 这 就 很 都 最近 建议 检查 时候 没有",
        [chr(0x4E00 + 7 * n) for n in range(2_500)],
        "",
        "，，。",
        "没有",
    ),
    "english": Language(
        "the i and a to is of you it my in for have that with not be are this can or on doctor",
        [first + second for first in "bcdfghklmnprstvw" for second in "aeiou"],
        " ",
        ",..",
        "no",
    ),
}


def _zipf(rng: random.Random, items: list[str]) -> Callable[[int], list[str]]:
    weights = [*accumulate(1 / rank for rank in range(3, len(items) + 3))]
    return lambda count: rng.choices(items, cum_weights=weights, k=count)


def _invented(rng: random.Random, language: Language, count: int, *lengths: int) -> list[str]:
    pieces = (rng.choices(language.syllables, k=rng.choice(lengths)) for _ in range(count))
    return [*map("".join, pieces)]


def dictionaries(name: str) -> tuple[Dictionary, Dictionary]:
    """The built-in symptoms, with invented symptoms and diseases up to the paper's number."""
    names = (heading.split(" > ")[0] for heading in sections(name))
    symptoms = {symptom: built_in()[symptom].phrases[1:] for symptom in names}
    invented = _invented(random.Random(0), LANGUAGES[name], PAPER_ENTITIES - len(symptoms), 4, 5)
    symptoms |= {symptom: [] for symptom in invented[DISEASES:]}
    return symptoms, {disease: [] for disease in invented[:DISEASES]}


def pairs(name: str, count: int) -> Iterator[tuple[str, str, str]]:
    """Each word is drawn afresh, by Zipf's law. Most pairs are kept, which costs the most."""
    rng, language = random.Random(1), LANGUAGES[name]
    symptoms, diseases = dictionaries(name)
    phrases = [phrase for symptom, others in symptoms.items() for phrase in (symptom, *others)]
    words = _zipf(rng, language.common.split() + _invented(rng, language, VOCABULARY, 2, 2, 3))
    mentions, labels = _zipf(rng, phrases), _zipf(rng, [*diseases])

    def text(clauses: int, named: list[str]) -> str:
        written = []
        for phrase in named + [""] * (clauses - len(named)):
            clause = words(rng.randint(4, 9))
            if phrase:
                place = rng.randrange(len(clause))
                clause[place:place] = [language.negator, phrase][rng.random() > 0.1 :]
            written.append(language.space.join(clause) + rng.choice(language.marks))
        return language.space.join(rng.sample(written, len(written)))

    for _ in range(count):
        (disease,) = labels(1)
        question = text(5, mentions(rng.randint(1, 4)))
        yield question, text(8, [disease, *mentions(rng.randint(2, 5))]), disease


def _tree_mib(pid: int) -> float:
    """The sum of the peaks so far of a process and of its children, on Linux."""
    try:
        status = Path(f"/proc/{pid}/status").read_text().split()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return int(status[status.index("VmHWM:") + 1]) / 1024 + sum(
            map(_tree_mib, map(int, children))
        )
    except (OSError, ValueError):  # it has ended
        return 0


def _measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and MiB in all its processes."""
    start, peak, quiet = time.perf_counter(), 0.0, subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, cwd=ROOT)
    while process.poll() is None:
        peak = max(peak, _tree_mib(process.pid))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, peak


def _rate(match: Callable[[str], Any], raw: Path, count: int) -> float:
    """Pairs a second on one core, with reading left out of the time."""
    seconds = 0.0
    with raw.open(encoding="utf-8", newline="") as file:
        rows = islice(csv.reader(file), 1, count + 1)
        while texts := [text for row in islice(rows, 10_000) for text in row[:2]]:
            start = time.process_time()
            for text in texts:
                match(text)
            seconds += time.process_time() - start
    return count / seconds


def _compare(name: str, size: int, folder: Path, options: list[str]) -> Row:
    symptoms, diseases = dictionaries(name)
    for option, dictionary in ("dictionary", symptoms), ("diseases", diseases):
        lines = (f"{entry}\t{'/'.join(others)}\n" for entry, others in dictionary.items())
        (folder / option).write_text("".join(lines), encoding="utf-8")
        options = [*options, f"--{option}", str(folder / option)]
    with (raw := folder / "raw.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(["question", "answer", "disease"])
        csv.writer(file).writerows(pairs(name, size))
    command = askdx("prepare", raw, *options, "--split", "--out", folder / "cases")
    seconds, peak = _measure(command)

    entities, automaton = Entities(symptoms, diseases, []), ahocorasick.Automaton()
    for phrase in entities.phrases():
        automaton.add_word(phrase, phrase)
    automaton.make_automaton()
    bare = _rate(lambda text: list(automaton.iter(text)), raw, size)
    title = f"`prepare`, {size:,} pairs in {name.title()} ({peak:.0f} MiB)"
    return Row(title, seconds, "A bare Aho-Corasick automaton", size / bare, target=TARGET_SHARE)


def compare(name: str, size: int, *options: str) -> Row:
    with scratch_folder() as folder:
        return _compare(name, size, folder, [*options])


@click.command(help=__doc__)
@click.option("--pairs", "sizes", multiple=True, type=int, default=[200_000, 2_000_000])
@click.option(
    "--language", "names", multiple=True, type=click.Choice([*LANGUAGES]), default=[*LANGUAGES]
)
@click.option("--workers", help="Passed on to the command.")
def main(sizes: tuple[int, ...], names: tuple[str, ...], workers: str | None) -> None:
    for name in names:
        for size in sizes:
            click.echo(compare(name, size, *["--workers", workers] if workers else []))


if __name__ == "__main__":
    main()
