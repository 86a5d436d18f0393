import os
import signal
import subprocess

import pytest
from click.testing import CliRunner

from askdx.cli import main
from askdx.cli.terminal import MISSED, NOTHING_LEFT, OPENING, STOP
from askdx.language.replies import read_reply
from askdx.tasks.consultation.model import Consultant
from askdx.tasks.diagnosis.advice import URGENT_ADVICE
from askdx.tasks.loading import load_as
from tests.helpers import COMMAND, EMERGENCY_COMPLAINTS, ROOT, refusal


@pytest.fixture(scope="module")
def model(consult_folder):
    return load_as(consult_folder, Consultant, "consult")


@pytest.fixture
def talk(consult_folder):
    """What is printed before the first line is read, after each line, and at the end of input."""

    def talk(*lines):
        typed = "".join(f"{line}\n" for line in lines)
        arguments, wide = ["consult", str(consult_folder)], {"COLUMNS": "500"}
        result = CliRunner().invoke(main, arguments, typed, wide, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout.split("\n> ")

    return talk


def after_echo(screen):
    return screen.partition("\n")[2]


@pytest.mark.parametrize(
    ("line", "meaning", "text"),
    [
        ("Y", "yes", ""),
        (" NO. ", "no", ""),
        ("ｙｅｓ！", "yes", ""),
        ("?", "unknown", ""),
        ("I don’t know", "unknown", ""),
        ("Да", "yes", ""),
        ("не знаю", "unknown", ""),
        ("没有。", "no", ""),
        ("不知道", "unknown", ""),
        ("Undo", "undo", ""),
        ("退出", "quit", ""),
        ("yes, and a rash", "yes", "and a rash"),
        ("yes a rash too", "yes", "a rash too"),
        ("no but I have a cough", "no", "but I have a cough"),
        ("not sure, no fever", "unknown", "no fever"),
        ("нет, но есть кашель", "no", "но есть кашель"),
        ("没有，但是咳嗽", "no", "但是咳嗽"),
        ("no thanks", "no", ""),
        ("no not really", "no", ""),
        ("I don't think so", "no", ""),
        ("I think so", "yes", ""),
        ("yeah a bit", "yes", ""),
        ("not sure really", "unknown", ""),
        ("нет не было", "no", ""),
        ("有啊", "yes", ""),
        ("是啊", "yes", ""),
        ("没有啊", "no", ""),
        ("no my chest hurts", "no", "my chest hurts"),
        ("I have the flu", None, "I have the flu"),
        ("sometimes my head hurts", None, "sometimes my head hurts"),
        ("не болит голова", None, "не болит голова"),
        ("нет у меня кашля", None, "нет у меня кашля"),
        ("just back", None, "just back"),
        ("no fever", None, "no fever"),
        ("no itching, but a rash", None, "no itching, but a rash"),
        ("нет аппетита", None, "нет аппетита"),
        ("没有咳嗽", None, "没有咳嗽"),
        ("back and neck pain", None, "back and neck pain"),
    ],
)
def test_replies(line, meaning, text):
    assert read_reply(line) == (meaning, text)


def test_a_piped_consultation(talk, model):
    complaint, lines = "fever, no rash", {"y": "yes", "нет": "no", "unsure": "unknown"}
    opening, *screens, end = talk(complaint, *lines)
    assert model.notice in opening
    asked = {}
    for screen, line, answer in zip(
        screens, [complaint, *lines], [*lines.values(), ""], strict=True
    ):
        turn = model.consult(complaint, asked=asked)
        assert screen.startswith(f"{line}\n")
        assert "Present: fever" in screen
        assert "Absent: rash" in screen
        assert turn["diagnoses"][0]["disease"] in screen
        assert turn["question"]["text"] in screen
        asked[turn["question"]["symptom"]] = answer
    assert turn["diagnoses"][0]["disease"] in end
    assert end.count(model.notice) == 1


def test_a_reply_can_answer_and_add_and_the_latest_word_stands(talk, model):
    first = model.consult("earache")["question"]["symptom"]
    _, _, added, changed, _ = talk("earache", "no, but I have a rash", f"actually {first}")
    assert f"Present: earache, rash\nAbsent: {first}\n" in added
    assert f"Present: earache, rash, {first}\n" in changed
    assert "Absent" not in changed


def test_undo_goes_back_to_the_opening_and_quit_reads_no_further(talk):
    _, first, _, undone, opening, idle, last = talk("fever", "y", *["undo"] * 3, "q", "rash")
    assert undone.endswith(after_echo(first))
    assert OPENING in opening
    assert "nothing to undo" in idle
    assert last == "q\n"


def test_nothing_recognised_gets_a_question_and_no_diagnosis(talk, model):
    _, screen, end = talk("qwerty zxcv")
    assert MISSED in screen
    assert model.consult()["question"]["text"] in screen
    assert "%" not in screen + end


def test_urgent_advice_comes_before_the_ranking(talk):
    for screen in talk("fever and chest pain", "no")[1:]:
        assert screen.index(URGENT_ADVICE) < screen.index("%")


def test_advice_to_stop_is_only_advice(talk, model, monkeypatch):
    consult = type(model).consult

    def soon_done(self, text="", given=(), asked=()):
        turn = consult(self, text, given, asked) | {"should_stop": len(asked) > 0}
        return turn | {"question": None} if len(asked) > 1 else turn

    monkeypatch.setattr(type(model), "consult", soon_done)
    _, first, second, third, more, _ = talk("fever", "n", "n", "earache")
    assert STOP not in first
    assert STOP in second
    assert NOTHING_LEFT in third
    assert "Present: fever, earache" in more


def test_text_stays_text_and_too_much_is_left_out(talk):
    screens = talk("[bold]fever[/link] :smile: \x1b[2J\x9b1m\x07\u202e", "rash " * 3000)
    assert screens[1].startswith("[bold]fever[/link] :smile:")
    assert "".join(screens).replace("\n", "").isprintable()
    assert "left out" in screens[2]
    assert "Present: fever\n" in screens[3]


def test_a_line_that_is_left_out_still_warns(talk):
    _, calm, refused, later, _ = talk("fever", "rash " * 3000 + "and chest pain", "no")
    assert URGENT_ADVICE not in calm
    assert URGENT_ADVICE in refused
    assert URGENT_ADVICE in later


def test_invalid_bytes_and_ctrl_c(consult_folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command, strict = [*COMMAND, "consult", consult_folder], {"PYTHONIOENCODING": "ascii:strict"}
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | strict, **pipes) as process:
        process.stdin.write(b"fever \xff\xfe " + "кашель 咳嗽\n".encode())
        process.stdin.flush()
        assert any(b"(yes, no, unsure)" in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        ending = process.stdout.read()
    assert process.returncode == 0, ending
    assert b"Present: fever" in ending


def test_a_model_that_cannot_consult_is_refused(model_folder):
    assert "consult" in refusal("consult", model_folder)


def test_a_likely_emergency_disease_warns_and_never_advises_stopping(talk):
    _, *screens = talk(EMERGENCY_COMPLAINTS["epiglottitis"], "unsure")
    for screen in screens:
        assert f"URGENT (possible epiglottitis): {URGENT_ADVICE}" in screen and STOP not in screen


def test_a_sign_in_a_rejected_line_suppresses_the_advice_to_stop(talk):
    complaint = "sneezing, itchy eyes, itchy nose, watery eyes and a runny nose"
    assert STOP in talk(complaint)[1]
    screen = talk("chest pain " + "x" * 10_000, complaint)[2]
    assert URGENT_ADVICE in screen and STOP not in screen
