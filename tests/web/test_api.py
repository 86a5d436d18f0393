import json
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from askdx.data.cases.reader import MAX_TEXT_LENGTH
from askdx.web import middleware
from askdx.web.schemas import Turn
from tests.helpers import COMMAND, EMERGENCY_COMPLAINTS, ROOT, refusal

SECRET = "my private trouble"


def call(url, path, body=None, headers=()):
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=20)) as connection:
        connection.request("GET" if body is None else "POST", path, body, dict(headers))
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def consult(url, **evidence):
    status, body, _ = call(url, "/v1/consult", json.dumps(evidence))
    assert status == 200, body
    return json.loads(body)


@pytest.mark.parametrize(
    "evidence",
    [
        {},
        {"text": "chest pain, fever, no rash. 咳嗽, кашель"},
        {"text": "fever", "given": {"fever": "no"}, "asked": {"rash": "unknown", "wings": "yes"}},
        {"given": ["fever"], "asked": []},
        {"text": "😷" * MAX_TEXT_LENGTH},
    ],
)
def test_a_turn_is_the_models_and_is_as_specified(url, model, evidence):
    turn = consult(url, **evidence)
    assert turn == model.consult(**evidence) == Turn(**turn).model_dump()


def test_a_likely_emergency_disease_is_urgent(url):
    turn = consult(url, text=EMERGENCY_COMPLAINTS["appendicitis"])
    assert turn["urgent"] == ["appendicitis"] and not turn["should_stop"]


def test_null_is_nothing_and_a_byte_order_mark_is_skipped(url, model):
    assert consult(url, text=None, given=None, asked=None) == model.consult()
    _, body, _ = call(url, "/v1/consult", '{"text": "fever"}'.encode("utf-8-sig"))
    assert json.loads(body) == model.consult("fever")


def test_clients_at_once_do_not_mix(url, model):
    symptoms = model.vocabulary.symptoms[:32]
    with ThreadPoolExecutor(32) as pool:
        turns = list(pool.map(lambda name: consult(url, given=[name]), symptoms))
    assert turns == [model.consult(given=[name]) for name in symptoms]


MALFORMED = {
    "empty": b"",
    "cut short": b'{"text": "SECRET',
    "not an object": b'["SECRET"]',
    "text of the wrong type": b'{"text": ["SECRET"]}',
    "names of the wrong type": b'{"given": "SECRET"}',
    "wrong answer": b'{"asked": {"SECRET": "SECRET"}}',
    "unknown field": b'{"SECRET": 1}',
    "deep": b'{"given": ' + b"[" * 50_000 + b"]" * 50_000 + b"}",
    "not UTF-8": b'{"text": "SECRET \xff"}',
    "lone surrogate": b'{"given": ["SECRET \\ud800"]}',
    "NaN": b'{"text": NaN}',
    "long number": b'{"text": ' + b"9" * 50_000 + b"}",
    "long text": b'{"text": "' + b"SECRET" * 2000 + b'"}',
    "long name": b'{"given": ["' + b"SECRET" * 50 + b'"]}',
    "many names": json.dumps({"asked": {f"SECRET {n}": "no" for n in range(501)}}).encode(),
}


@pytest.mark.parametrize("body", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_request_is_refused_without_being_quoted(url, body):
    status, reply, _ = call(url, "/v1/consult", body)
    assert status == 422
    assert "must be" in json.loads(reply)["detail"]
    assert "SECRET" not in reply


@pytest.mark.parametrize(
    ("body", "headers", "expected"),
    [
        (b" " * 20_000_000, {"Connection": "close"}, 413),
        ([b" " * 100_000] * 30, {}, 413),
        (b"{}", {"Content-Length": str(10**15)}, 413),
        (b"{}", {"Content-Length": "50"}, 408),
        (b'{"text": "fever"}', {"Content-Length": "5"}, 422),
        (b"", {"Content-Length": "-2"}, 400),
    ],
    ids=["large", "chunked", "said to be large", "shorter", "longer", "negative"],
)
def test_a_body_of_the_wrong_size_is_refused(url, monkeypatch, body, headers, expected):
    if expected == 408:
        monkeypatch.setattr(middleware, "BODY_SECONDS", 0.1)
    assert call(url, "/v1/consult", body, headers)[0] == expected


def test_a_failure_is_logged_without_its_message(url, model, monkeypatch, caplog):
    monkeypatch.setattr(type(model), "consult", lambda _, text, *answers: {}[text])
    status, reply, _ = call(url, "/v1/consult", json.dumps({"text": SECRET}))
    assert status == 500
    assert "KeyError" in caplog.text
    assert SECRET not in caplog.text + reply


def test_the_specification_describes_both_directions(url):
    text = call(url, "/openapi.json")[1]
    specification = json.loads(text)
    operation = specification["paths"]["/v1/consult"]["post"]
    request = operation["requestBody"]["content"]["application/json"]["schema"]
    schemas = specification["components"]["schemas"]
    assert set(request["properties"]) == {"text", "given", "asked"}
    assert set(operation["responses"]) == {"200", "408", "413", "422"}
    assert set(schemas["Turn"]["required"]) == set(consult(url))
    assert set(re.findall(r'"\$ref":"[^"]*/(\w+)"', text)) == set(schemas)


@pytest.mark.parametrize(
    ("path", "expected"),
    [("/", 200), ("/v1/consult", 405), ("/docs", 404), ("/page/..%2Fapp.py", 404)],
)
def test_every_answer_forbids_storing_and_foreign_content(url, path, expected):
    status, _, headers = call(url, path)
    assert status == expected
    assert headers["Cache-Control"] == "no-store"
    assert "default-src 'none'" in headers["Content-Security-Policy"]


def test_the_command_prints_its_address_and_nothing_else(consult_folder):
    command = [*COMMAND, "serve", consult_folder, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            assert consult(url, text=f"fever, {SECRET}")["understood"]["fever"] == "yes"
            assert call(url, "/v1/consult?text=private", SECRET)[0] == 422
            server.send_signal(signal.SIGINT)
            assert server.communicate(timeout=20)[0] == ""
        finally:
            server.kill()
    assert server.returncode == 0


def test_a_busy_port_is_explained(consult_folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = refusal("serve", consult_folder, "--port", port)
    assert f"port {port}: Address already in use" in message
