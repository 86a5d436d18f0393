import numpy as np
import pytest

from askdx.engine.backends.cuda.launcher import Launcher
from tests.cuda import emulator_only
from tests.helpers import askdx, weights_in
from tests.tagged import SMALL, write_sentences

pytestmark = pytest.mark.filterwarnings("error:Going on more slowly")


@pytest.mark.parametrize("recipe", ["--batch-size=8", "--preset=paper"])
def test_the_tagger_trains_as_on_the_cpu(tmp_path, recipe):
    data = write_sentences(tmp_path / "sentences.jsonl", 30)
    train = "train", "tagger", "--data", data, *SMALL, recipe, "--no-word2vec", "--max-steps=6"
    for device in ("cuda", "cpu"):
        askdx(*train, "--precision=float64", "--device", device, "--out", tmp_path / device)
    gpu, cpu = weights_in(tmp_path / "cuda"), weights_in(tmp_path / "cpu")
    np.testing.assert_allclose(gpu, cpu, atol=1e-8)


@emulator_only
def test_both_directions_can_run_at_once(tmp_path, monkeypatch):
    capture, captures = Launcher.capture, []

    def record_capture(*arguments):
        captures.append(capture(*arguments))
        return captures[-1]

    monkeypatch.setattr(Launcher, "capture", record_capture)
    data = write_sentences(tmp_path / "sentences.jsonl", 12)
    askdx(
        "train",
        "tagger",
        "--data",
        data,
        *SMALL,
        "--max-steps=1",
        "--device=cuda",
        "--out",
        tmp_path / "m",
    )
    ancestors, loops = {}, []
    for node, (work, parents) in captures[0].graph.capture.nodes.items():
        ancestors[node] = set(parents).union(*(ancestors[parent] for parent in parents))
        if getattr(work, "kernel_name", "") == "run_recurrence":
            loops.append(node)
    # The forward passes wait for no other loop, and the backward passes only for those two.
    assert [len(ancestors[node].intersection(loops)) for node in loops] == [0, 0, 2, 2]
