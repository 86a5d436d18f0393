"""The page in Chromium, against the real server."""

import shutil
from importlib.util import find_spec
from itertools import pairwise

import pytest

from askdx.tasks.diagnosis.advice import URGENT_ADVICE
from tests.helpers import EMERGENCY_COMPLAINTS, require

COMPLAINT = "fever, cough, no rash"


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


@pytest.fixture(scope="module")
def context():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium and find_spec("playwright"), "playwright, and chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser.new_context(viewport={"width": 340, "height": 700}, reduced_motion="reduce")
        browser.close()


@pytest.fixture
def page(context, url):
    """Whatever a test does, nothing may fail, spill sideways, leave the server or be stored."""
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
    page.goto(url)
    yield page
    assert not faults
    assert page.url == f"{url}/"
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie") == "0"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.close()


def settle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def say(page, text):
    page.keyboard.insert_text(text)
    press(page, "Enter")


def assert_shows(page, turn):
    settle(page)
    leaders = turn["diagnoses"][:5]
    expect(page.locator("#question")).to_have_text(turn["question"]["text"])
    expect(page.locator(".disease")).to_have_text([entry["disease"] for entry in leaders])
    widths = page.locator(".bar").evaluate_all("bars => bars.map(b => parseFloat(b.style.width))")
    assert widths == pytest.approx([100 * entry["probability"] for entry in leaders], abs=0.01)
    assert page.locator("#stop").is_visible() == turn["should_stop"]


def assert_course(page, turns):
    """The chart and the moves follow the leader of the last turn."""
    leader = turns[-1]["diagnoses"][0]["disease"]
    shares = [{entry["disease"]: entry["probability"] for entry in t["diagnoses"]} for t in turns]
    points = [round(100 * share.get(leader, min(share.values()))) for share in shares]
    moves = page.locator("#deltas .points").all_text_contents()[1:]
    moves = [int(move.removesuffix(" points").replace("−", "-")) for move in moves]
    assert moves == [after - before for before, after in pairwise(points)]
    expect(page.locator("#chart .selected circle")).to_have_count(len(turns))


def test_a_consultation_by_keyboard_alone(page, model):
    say(page, COMPLAINT)
    asked, turns = {}, [model.consult(COMPLAINT)]
    for key, answer in {"y": "yes", "N": "no", "u": "unknown"}.items():
        assert_shows(page, turns[-1])
        press(page, key)
        asked[turns[-1]["question"]["symptom"]] = answer
        turns.append(model.consult(COMPLAINT, asked=asked))
    assert_shows(page, turns[-1])
    assert_course(page, turns)
    expect(page.locator("#results .notice")).to_have_text(model.notice)
    expect(page.locator("#announcement")).to_contain_text(turns[-1]["question"]["text"])

    press(page, "z")
    assert_shows(page, turns[-2])
    assert_course(page, turns[:-1])
    page.locator("#ranking button").nth(1).press("Enter")
    expect(page.locator("#history-title")).to_contain_text(turns[-2]["diagnoses"][1]["disease"])
    expect(page.locator("#ranking button").nth(1)).to_be_focused()
    for _ in range(3):
        press(page, "z")
    expect(page.locator("#complaint")).to_have_value(COMPLAINT)


def test_a_correction_rewrites_every_round(page, model):
    say(page, COMPLAINT)
    press(page, "n")
    asked = {model.consult(COMPLAINT)["question"]["symptom"]: "no"}
    page.get_by_role("button", name="rash no").click()
    settle(page)
    page.get_by_role("button", name="Remove fever", exact=True).click()
    given = {"rash": "yes", "fever": "unknown"}
    turns = [model.consult(COMPLAINT, given), model.consult(COMPLAINT, given, asked)]
    assert_shows(page, turns[-1])
    assert_course(page, turns)
    expect(page.locator(".chip")).to_have_count(3)

    press(page, "/")
    say(page, "I do have a fever")
    assert_shows(page, model.consult(f"{COMPLAINT}\nI do have a fever", {"rash": "yes"}, asked))
    press(page, "/")
    say(page, "earache")
    expect(page.locator(".chip.yes").last).to_contain_text("earache")

    page.get_by_role("button", name="Start again").click()
    expect(page.locator("#complaint")).to_be_focused()
    expect(page.locator("#ranking")).to_be_hidden()


def test_nothing_recognised_gives_no_ranking_and_markup_stays_text(page, model):
    text = "<img src=x onerror=alert(1)><b>" + "q" * 80
    say(page, text)
    expect(page.locator("#no-symptoms-found")).to_be_visible()
    expect(page.locator("#messages")).to_have_text(text)
    expect(page.locator("#ranking li")).to_have_count(0)
    assert_shows(page, model.consult(text))

    press(page, "/")
    say(page, "a rash")
    expect(page.locator("#ranking li")).to_have_count(5)
    page.get_by_role("button", name="Remove rash").click()
    expect(page.locator("#ranking li")).to_have_count(0)
    settle(page)

    press(page, "/")
    say(page, "and chest pain")
    expect(page.locator("#urgent")).to_contain_text(URGENT_ADVICE)
    expect(page.locator("#urgent")).to_be_in_viewport(ratio=1)
    assert (
        page.locator("#urgent").bounding_box()["y"] < page.locator("#results").bounding_box()["y"]
    )


def test_composing_does_not_send_and_a_double_press_answers_once(page):
    page.keyboard.insert_text("fever")
    page.dispatch_event("#complaint", "keydown", {"key": "Enter", "isComposing": True})
    assert page.locator("body").get_attribute("aria-busy") is None
    press(page, "Enter")
    page.evaluate("""async () => {
        const press = key => document.body.dispatchEvent(new KeyboardEvent("keydown", key));
        press({key: "y", bubbles: true});
        await new Promise(resolve => setTimeout(resolve, 100));
        press({key: "y", bubbles: true});
    }""")
    settle(page)
    page.dispatch_event("body", "keydown", {"key": "y", "repeat": True})
    settle(page)
    expect(page.locator("#progress")).to_have_text("Question 2")
    page.dispatch_event("body", "keydown", {"key": "т", "code": "KeyN"})
    expect(page.locator(".chip.no")).to_have_count(1)


def test_a_failed_request_loses_nothing(page, model):
    say(page, "fever " * 2000)
    expect(page.locator("#failure")).to_contain_text("at most 10,000 characters")
    page.fill("#complaint", COMPLAINT)
    press(page, "Enter")
    first = model.consult(COMPLAINT)
    page.route("**/v1/consult", lambda route: route.abort(), times=1)
    press(page, "y")
    expect(page.locator("#failure")).to_contain_text("The server did not answer")
    assert_shows(page, first)
    page.get_by_role("button", name="Try again").click()
    assert_shows(page, model.consult(COMPLAINT, asked=[first["question"]["symptom"]]))
    expect(page.locator("#failure")).to_be_hidden()


def test_advice_to_stop_and_the_end_of_the_questions(page, model):
    turn = model.consult("fever") | {"should_stop": True}
    page.route("**/v1/consult", lambda route: route.fulfill(json=turn))
    say(page, "fever")
    assert_shows(page, turn)
    turn["question"] = None
    press(page, "n")
    expect(page.locator("#question")).to_have_text("Nothing is left to ask.")
    press(page, "y")
    expect(page.locator("#failure")).to_be_hidden()


def test_a_likely_emergency_disease_shows_the_banner_and_no_advice_to_stop(page):
    say(page, EMERGENCY_COMPLAINTS["epiglottitis"])
    expect(page.locator("#urgent")).to_be_in_viewport()
    expect(page.locator("#urgent-signs")).to_have_text("possible epiglottitis")
    expect(page.locator("#urgent-advice")).to_have_text(URGENT_ADVICE)
    expect(page.locator("#stop")).to_be_hidden()
