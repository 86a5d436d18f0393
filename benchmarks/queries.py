"""A trained model at work, through Python and over HTTP, on small and large inputs."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from askdx import load
from askdx.data.cases.reader import read_cases_for
from askdx.data.splits import find_splits
from askdx.data.tokenizer import sentences_in, tokenise
from askdx.devices import split_into_chunks
from askdx.engine.backends import get_backend
from askdx.engine.threads import create_thread_pool
from askdx.models.common.cases import Cases, Mentions
from askdx.models.tagger.batches import make_batch
from askdx.models.tagger.settings import TaggerSettings
from askdx.tasks.inquiry.model import Inquirer
from benchmarks import serve
from benchmarks.limits import peak_rate
from benchmarks.rows import Row
from benchmarks.workload import THREADS, model_folder, peer_process, simulated, timed

ENGLISH = "Mutations in this gene cause a rare inherited form of breast cancer in young women. "
RUSSIAN = "Жалобы на головную боль, слабость и боли в шее по утрам. "
K = 25


def _time_peer(folder: Path, verb: str, arguments: tuple[Any, ...]) -> tuple[float, float, Any]:
    """The seconds of its fastest variant and of its fastest plain one, and its result."""
    import torch

    from benchmarks.peers import PEERS, queries
    from benchmarks.peers.base import Variant

    model, times = load(folder), {False: [], True: []}
    kind = PEERS[model.settings.task]
    for convolved, padded in product((False, True), kind.paddings):
        peer = kind(model, {}, Variant("float32", False, convolved, padded=padded), "cpu")
        with torch.inference_mode():
            seconds, result = timed(partial(getattr(queries, verb), peer, *arguments))
        times[convolved].append(seconds)
    return min(times[False] + times[True]), min(times[False]), result


class Duel:
    def __init__(self, peer: Callable[..., Any], rate: float, folder: Path) -> None:
        self.peer, self.rate, self.folder, self.model = peer, rate, folder, load(folder)
        weights = self.model.weights.items()
        self.operations = 2 * sum(w.size for name, w in weights if "W_" in name)  # for each token

    def __call__(
        self,
        title: str,
        ours: Callable[[], Any],
        theirs: tuple[Any, ...],
        tokens: int = 0,
        **more: Any,
    ) -> tuple[Row, Any, Any]:
        """`theirs` names a query of the peer's, and its arguments. Returns both results too."""
        seconds, found = timed(ours)
        other, plain, expected = self.peer(_time_peer, self.folder, theirs[0], theirs[1:])
        limit = tokens * self.operations / self.rate or None
        return (
            Row(title, seconds, "PyTorch", other, limit, linear_peer_value=plain, **more),
            found,
            expected,
        )


def _decode(model: Any, cases: Cases) -> np.ndarray:
    parts = map(cases.take, split_into_chunks(np.arange(len(cases)), len(model.vocabulary.names)))
    with create_thread_pool(THREADS) as run:
        return np.concatenate(run(partial(model.inquiry("numba").questions, k=K), parts))


def _asking(duel: Duel, scratch: Path) -> Iterator[Row]:
    model, data = duel.model, scratch / "test.jsonl"
    case = Cases.of(np.array([0]), Mentions.none(1))
    ask = partial(model.ask, model.vocabulary.diseases[0], top=K)
    row, ours, theirs = duel(
        f"`ask`, {K} questions at paper 1's size", ask, ("questions", case, K), K
    )
    assert ours == model.names_of(theirs[0])
    yield row

    lines = simulated(scratch, 40_000).read_text(encoding="utf-8").splitlines(keepends=True)
    for count, target in (200, None), (20_000, 2):
        data.write_text("".join(lines[:count]), encoding="utf-8")
        source = find_splits(str(data), ("test",), "utf-8")["test"]
        cases = model.vocabulary.encode(read_cases_for(Inquirer.case_usage, source, False))
        evaluate, title = partial(model.evaluate, data), f"`evaluate`, {count:,} cases to k = {K}"
        row, _, theirs = duel(title, evaluate, ("questions", cases, K), count * K, target=target)
        yield row
    seconds, ours = timed(partial(_decode, model, cases))
    assert (ours == theirs).mean() > 0.9  # near ties may go either way
    yield row._replace(title="Decoding those cases only", value=seconds, target=None)


def _diagnosing(duel: Duel) -> Iterator[Row]:
    for size in (len(RUSSIAN), 10_000):
        text = (RUSSIAN * size)[:size]
        case = Cases.of(np.array([0]), Mentions.none(1), texts=np.array([text], object))
        batch, diagnose = (
            duel.model.diagnosis_network.batch(case),
            partial(duel.model.diagnose, text),
        )
        yield duel(f"`diagnose`, {size:,} characters", diagnose, ("best", batch))[0]


def _tagging(duel: Duel) -> Iterator[Row]:
    model = duel.model
    for count in (1, 100):
        tokens = tokenise(text := ENGLISH * count, False)
        words = [[text[a:b] for a, b, _ in tokens[places]] for places in sentences_in(tokens)]
        corpus, tags = model.encode(words, "numpy"), len(model.network.tags)
        batch = make_batch(model.settings[TaggerSettings], tags, corpus, np.arange(len(words)))
        title = f"`tag`, {len(tokens):,} tokens"
        yield duel(title, partial(model.tag, text), ("best", batch), len(tokens))[0]


def _writing(duel: Duel) -> Iterator[Row]:
    model, start = duel.model, duel.model.alphabet.start
    for size in (len(RUSSIAN), 10_000):
        text, title = (RUSSIAN * size)[:size], f"`score`, {size:,} characters"
        ids = np.append(start, model.alphabet.encode(text))
        row, ours, theirs = duel(title, partial(model.score, text), ("log_probability", ids), size)
        np.testing.assert_allclose(ours["log_probability"], theirs, rtol=1e-4)
        yield row
    for size in (300, 10_000):
        sample = partial(model.sample, length=size)
        yield duel(f"`sample`, {size:,} characters", sample, ("sample", start, size), size)[0]


def rows(scratch: Path) -> Iterator[Row]:
    with create_thread_pool(THREADS) as run:
        rate = peak_rate(get_backend("numba"), run)
    with peer_process() as peer:

        def duel(*how: Any) -> Duel:
            return Duel(peer, rate, model_folder(scratch, *how))

        yield from _asking(duel("inquiry", simulated(scratch, 40_000), "paper"), scratch)
        yield from _diagnosing(duel("diagnosis", "rumedtop3", "paper"))
        yield from _tagging(duel("tagger", "ncbi-disease", "paper", "--bidirectional"))
        yield from _writing(duel("lm", "prose-ru"))
    for title, data in ("`demo`", "demo"), ("15,277 entities", simulated(scratch, 40_000)):
        yield from serve.rows(model_folder(scratch, "consult", data), title)
