"""Python 3.14 has no gensim. Only word2vec and Wikipedia dumps may need it."""

import sys

import pytest

from askdx.cli import common
from tests.helpers import ROOT, askdx, refusal

DATA = ROOT / "tests" / "fixtures" / "format_v1" / "data"
DATA_BY_TASK = dict.fromkeys(["inquiry", "diagnosis", "consult"], "cases") | {
    "lm": "prose",
    "tagger": "sentences",
}


@pytest.fixture(autouse=True)
def block_gensim(monkeypatch):
    for name in ["gensim", *(name for name in sys.modules if name.startswith("gensim."))]:
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.parametrize(("task", "data"), DATA_BY_TASK.items())
def test_default_recipes_train_and_evaluate(tmp_path, task, data):
    askdx(
        "train", task, "--data", DATA / data, "--out", tmp_path, "--max-steps=1", "--backend=numpy"
    )
    askdx("evaluate", tmp_path, "--data", next((DATA / data).iterdir()))


@pytest.mark.parametrize(
    ("first_python", "remedy"), [((3, 0), "under Python 3.11 to 3.13"), ((4, 0), "pip install")]
)
def test_word2vec_error_names_a_working_remedy(tmp_path, monkeypatch, first_python, remedy):
    monkeypatch.setattr(common, "FIRST_PYTHON_WITHOUT_GENSIM", first_python)
    train = "train", "--data", DATA / "cases", "--out", tmp_path, "--preset=paper", "--max-steps=1"
    message = refusal(*train)
    assert remedy in message and "--no-word2vec" in message
    askdx(*train, "--no-word2vec", "--backend=numpy")
