import json
import shutil
import subprocess
import sys

import pytest
import safetensors.numpy

from askdx import load
from askdx.io import atomic, serialization
from tests.helpers import ROOT, askdx, contents, refusal


def test_ask_agrees_with_python_and_ignores_letter_case(model_folder):
    said = "--disease", "Common Cold", "--symptom", "FEVER", "--absent", "cough"
    line = json.loads(askdx("ask", model_folder, *said, "--top", 999, "--json").stdout)
    model = load(model_folder)
    assert line["questions"] == model.ask("common cold", ["fever"], ["cough"], top=999)
    assert sorted([*line["questions"], "fever", "cough"]) == sorted(model.vocabulary.symptoms)
    assert "simulated" in askdx("ask", model_folder, *said).stderr


def test_an_unknown_name_gets_the_nearest(model_folder):
    assert "'common cold'" in refusal("ask", model_folder, "--disease", "comon cold")
    ask = "ask", model_folder, "--disease", "common cold"
    assert "'fever'" in refusal(*ask, "--symptom", "feverr")
    assert "both" in refusal(*ask, "--symptom", "fever", "--absent", "Fever")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        (serialization.MODEL, lambda content: b""),
        (serialization.MODEL, lambda content: content[:-100]),
        (serialization.MODEL, lambda content: content[:-100] + b"x" * 100),
        (serialization.MODEL, lambda content: content.replace(b"fever", b"never")),
        (serialization.MODEL, lambda content: safetensors.numpy.save({})),
        ("vocabulary.json", lambda content: content[:-20]),
        ("settings.json", lambda content: b"{}"),
    ],
)
def test_a_damaged_model_is_named(model_folder, tmp_path, name, damage):
    copy = shutil.copytree(model_folder, tmp_path / "copy")
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    assert name in refusal("ask", copy, "--disease", "common cold")


def test_a_full_disk_leaves_the_previous_model(model_folder, cases_file, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    copy = shutil.copytree(model_folder, tmp_path / "copy")
    monkeypatch.setattr(atomic.os, "fsync", full)
    assert "No space" in refusal("train", "--data", cases_file, "--out", copy, "--overwrite")
    assert contents(copy) == contents(model_folder)
    assert not list(copy.glob(f".*{atomic.STAGING_SUFFIX}"))


def modules_after(arguments):
    script = (
        "import sys; from askdx.cli import main; main(standalone_mode=False); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, *arguments]
    return set(subprocess.check_output(command, cwd=ROOT, text=True).split())


def test_help_and_ask_import_nothing_heavy(model_folder):
    assert "numpy" not in modules_after(["--help"])
    used = modules_after(["ask", model_folder, "--disease", "common cold"])
    assert "numpy" in used
    assert not used & {"numba", "gensim", "matplotlib"}


def test_a_checkout_without_symbolic_links_works(tmp_path):
    for package in ("askdx", "engine", "models"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=lambda *_: ["engine", "models"])
    (tmp_path / "askdx" / "engine").write_text(
        "../engine"
    )  # as git writes a link that it cannot make
    script = "import askdx.models as m, askdx.engine as e; print(m.__file__, e.__file__)"
    output = subprocess.check_output([sys.executable, "-S", "-c", script], cwd=tmp_path, text=True)
    assert output.count(str(tmp_path)) == 2
