"""A consultation's turn in Python, and over HTTP: python -m benchmarks.serve DIR

Each patient complains of two symptoms and answers ten questions at random. The HTTP clients keep a
connection each, and share the machine with the server.
"""

import json
import random
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import click
import numpy as np

from askdx.tasks.consultation.model import Consultant
from askdx.tasks.loading import load_as
from benchmarks.rows import HEADER, Row
from benchmarks.workload import ROOT, askdx, timed

TARGET_SECONDS, TARGET_RATE = 0.002, 300
QUESTIONS = 10


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Yields the server's host and port."""
    command = askdx("serve", folder.resolve(), "--port", 0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as server:
        try:
            if not (url := re.search(r"http://(\S+)", server.stdout.readline())):
                raise SystemExit("the server did not start")
            yield url[1]
        finally:
            server.terminate()


def request(connection: HTTPConnection, path: str, **evidence: Any) -> Any:
    body = json.dumps(evidence).encode() if evidence else None
    connection.request("POST" if body else "GET", path, body)
    response = connection.getresponse()
    reply = response.read()
    if response.status != 200:
        raise HTTPException(response.status)
    return json.loads(reply) if path.startswith("/v1") else reply


def consultation(turn: Callable[..., Any], labels: list[str], rng: random.Random) -> list[float]:
    """The seconds that each turn took."""
    evidence, seconds = {"text": ", ".join(rng.choices(labels, k=2)), "asked": {}}, []
    for _ in range(QUESTIONS + 1):
        start = time.perf_counter()
        question = turn(**evidence)["question"]
        seconds.append(time.perf_counter() - start)
        if not question:
            break
        evidence["asked"][question["symptom"]] = rng.choice(["yes", "no", "no", "unknown"])
    return seconds


def client(address: str, labels: list[str], until: float, seed: int) -> tuple[list[float], int]:
    rng, seconds, errors = random.Random(seed), [], 0
    with closing(HTTPConnection(address, timeout=10)) as connection:
        while time.perf_counter() < until:
            try:
                seconds += consultation(partial(request, connection, "/v1/consult"), labels, rng)
            except (OSError, HTTPException):
                errors += 1
                connection.close()  # the next request opens it again
    return seconds, errors


def _row(title: str, seconds: Any, **more: Any) -> Row:
    median, slow = np.percentile(np.concatenate(seconds), [50, 99]).tolist()
    return Row(f"{title} (99th percentile {1000 * slow:.1f} ms)", median, **more)


def rows(folder: Path, title: str, clients: int = 32, seconds: float = 4) -> Iterator[Row]:
    with serving(folder) as address, ThreadPoolExecutor(clients) as pool:
        with closing(HTTPConnection(address)) as connection:
            labels = list(request(connection, "/v1/model")["symptoms"].values())
            empty = timed(partial(request, connection, "/page/icon.svg"))[0]
        rng, consult = random.Random(0), load_as(folder, Consultant, "consult").consult
        direct = [consultation(consult, labels, rng) for _ in range(100)]
        yield _row(f"A turn in Python, {title}", direct, max_value=TARGET_SECONDS)
        alone = client(address, labels, time.perf_counter() + seconds, 0)
        yield _row(f"A turn over HTTP, {title}", alone[:1], lower_bound=empty)
        start = time.perf_counter()
        results = list(pool.map(partial(client, address, labels, start + seconds), range(clients)))
        elapsed = time.perf_counter() - start
    turns, errors = zip(*results, strict=True)
    each, failed = elapsed / sum(map(len, turns)), sum(errors) + alone[1]
    yield Row(
        f"Interval between responses, {clients} clients, {failed} errors",
        each,
        max_value=1 / TARGET_RATE,
    )


@click.command(help=__doc__)
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@click.option("--clients", default=32)
@click.option("--seconds", default=10.0)
def main(folder: Path, clients: int, seconds: float) -> None:
    click.echo("\n".join([HEADER, *map(str, rows(folder, folder.name, clients, seconds))]))


if __name__ == "__main__":
    main()
