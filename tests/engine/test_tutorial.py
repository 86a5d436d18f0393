"""The tutorial and the checker's page do what they say. tests/cuda has the tutorial's GPU part."""

from tests.transcripts import run_page


def test_the_tutorial_on_the_cpu(tmp_path):
    commands = run_page("tutorial.md", tmp_path, lambda command: "cuda" not in command)
    assert {"python train_gru.py numpy", "python train_gru.py numba"} < set(commands)


def test_the_checkers_page(tmp_path):
    assert run_page("checker.md", tmp_path)
