"""A JSON Lines file that is parsed by several processes gives what the serial reader gives."""

import gzip
import json
import os
import signal
import subprocess
import sys
from functools import partial
from itertools import pairwise
from logging.handlers import BufferingHandler

import pytest

from askdx import InputError
from askdx.data import names
from askdx.data.cases import simulator
from askdx.data.cases.reader import read_cases
from askdx.data.formats import partitions
from askdx.data.processes import run_in_processes
from askdx.data.splits import find_splits
from askdx.log import logger

PROCESS_COUNT = 3
# Every partition spells the names differently, and the first spelling in the file must win.
IRREGULAR_RECORDS = [
    '{"disease": "Flu", "given": ["Fever", "fever"], "asked": {"咳嗽": "no", "咳嗽": "unknown"}}',
    '{"diagnosis": "FLU", "id": 7, "asked": {"FEVER": true, "rash": "?"}, "given": ["Rash"]}',
    '{"disease": 12, "given": []}',
    '  {"disease": "flu ", "text": "发热\u2028 a fever", "id": "", "given": null}',
    '{"disease_tag": "flu", "goal": {"explicit_inform_slots": {"fever": true}}}',
]


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(partitions, "MIN_PARTITION_BYTES", 100)


def make_lines(count=90):
    records = simulator.simulate(simulator.demo_table(), count, 0)
    return [json.dumps(record | {"simulated": record["id"] == "50"}) for record in records]


def write_lines(path, lines, line_end="\n", encoding="utf-8"):
    path.write_bytes(line_end.join(lines).encode(encoding))
    return path


def read_file(path, process_count, encoding="utf-8", columns=None, **options):
    """Return everything that a read produces, and whether the serial reader opened the file."""
    log, serial_reads = BufferingHandler(capacity=1000), []
    source = find_splits(str(path), ("train",), encoding, columns or {})["train"]

    def read_records():
        serial_reads.append(path)
        return source.records()

    observed = source._replace(records=read_records)
    logger.addHandler(log)
    try:
        table = read_cases(observed, True, True, process_count=process_count, **options)
    except InputError as error:
        return {"error": str(error)}, bool(serial_reads)
    finally:
        logger.removeHandler(log)
    cases = table.cases
    arrays = cases.diseases, *cases.given, *cases.asked, cases.repeats
    return {
        "arrays": [(array.dtype, array.tolist()) for array in arrays],
        "texts": None if cases.texts is None else cases.texts.tolist(),
        "names": table.names,
        "ids": table.ids,
        "simulated": table.simulated,
        "messages": [record.getMessage() for record in log.buffer],
    }, bool(serial_reads)


def assert_matches_serial(path, expect_parallel, **options):
    actual, was_serial = read_file(path, PROCESS_COUNT, **options)
    assert actual == read_file(path, 1, **options)[0]
    assert was_serial != expect_parallel
    return actual


@pytest.mark.parametrize(
    ("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r \n\n", "gb18030")]
)
def test_parallel_read_matches_serial_read(tmp_path, line_end, encoding):
    lines = make_lines()
    lines[80:80] = IRREGULAR_RECORDS
    lines[45:45] = IRREGULAR_RECORDS[::-1]
    path = write_lines(tmp_path / "cases.jsonl", lines, line_end, encoding)
    result = assert_matches_serial(path, expect_parallel=True, encoding=encoding)
    assert len(result["ids"]) == len(lines) and result["simulated"]
    first_empty_line = 47 * (3 if encoding == "gb18030" else 1) + 1
    assert result["messages"][0].endswith(f"the first at line {first_empty_line}.")


def test_complaints_for_diagnosis_are_read_in_parallel(tmp_path):
    texts = [f"fever for {days} days" for days in range(30)]
    lines = [json.dumps({"disease": "flu", "text": text}) for text in texts]
    path = write_lines(tmp_path / "cases.jsonl", lines)
    assert assert_matches_serial(path, expect_parallel=True, dividing=False)["texts"] == texts


def test_column_option_applies_to_every_partition(tmp_path):
    lines = [line.replace('"disease"', '"Outcome"') for line in make_lines()]
    path = write_lines(tmp_path / "cases.jsonl", lines)
    result = assert_matches_serial(path, expect_parallel=True, columns={"disease": "outcome"})
    assert len(result["ids"]) == len(lines)


@pytest.mark.parametrize(
    ("invalid_line", "cause"),
    [
        ('{"disease": "flu", "given": [', "not valid JSON"),
        ('{"disease": "flu", "asked": {"rash": "maybe"}}', "not yes, no or unknown"),
        ('[{"disease": "flu", "given": []}]', "a row must be a map"),
    ],
)
def test_first_invalid_line_is_reported(tmp_path, invalid_line, cause):
    lines = make_lines()
    lines[44] = lines[85] = invalid_line
    path = write_lines(tmp_path / "cases.jsonl", lines)
    error = assert_matches_serial(path, expect_parallel=False)["error"]
    assert "line 45: " in error and cause in error


def test_undecodable_bytes_are_reported(tmp_path):
    path = write_lines(tmp_path / "cases.jsonl", [*make_lines(), '"é"'], encoding="cp1252")
    assert "not utf-8 text" in assert_matches_serial(path, expect_parallel=False)["error"]


def test_name_limit_applies_to_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(names, "MAX_NAMES", 60)
    lines = [json.dumps({"disease": f"disease {index}", "given": []}) for index in range(90)]
    path = write_lines(tmp_path / "cases.jsonl", lines)
    assert "line 61: there are over" in assert_matches_serial(path, expect_parallel=False)["error"]


def test_note_in_last_row_is_rejected_before_a_blank_partition(tmp_path):
    lines = [*make_lines(), '{"disease": "Total: 90", "text": ""}', *[" " * 99] * 200]
    path = write_lines(tmp_path / "cases.jsonl", lines)
    error = assert_matches_serial(path, expect_parallel=True, dividing=False)["error"]
    assert "line 91: 'Total: 90'" in error


@pytest.mark.parametrize(
    "fields",
    [{"symptoms": list("abcdefg")}, {"given": "fever, cough"}, {"fever": 1, "cough": 0}],
    ids=["divided at random", "list in a string", "column for each symptom"],
)
def test_rows_that_depend_on_other_rows_are_read_serially(tmp_path, fields):
    lines = make_lines()
    lines[10] = lines[80] = json.dumps({"disease": "flu"} | fields)
    path = write_lines(tmp_path / "cases.jsonl", lines)
    assert len(assert_matches_serial(path, expect_parallel=False)["ids"]) == len(lines)


def test_text_made_of_symptoms_uses_the_first_spelling(tmp_path):
    lines = [json.dumps({"disease": "flu", "given": [name]}) for name in ["Rash", *["rash"] * 20]]
    path = write_lines(tmp_path / "cases.jsonl", lines)
    result = assert_matches_serial(path, expect_parallel=False, own_words=True)
    assert set(result["texts"]) == {"Rash"}


def test_partitions_cover_the_file_and_start_at_lines(tmp_path):
    path = write_lines(tmp_path / "cases.jsonl", make_lines())
    byte_ranges = [part.byte_range for part in partitions.partition_file(path, {}, None, {}, 7)]
    content = path.read_bytes()
    assert (len(byte_ranges), byte_ranges[0].start, byte_ranges[-1].stop) == (7, 0, len(content))
    for previous, following in pairwise(byte_ranges):
        assert previous.stop == following.start and content[: previous.stop].endswith(b"\n")


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("small.jsonl", lambda lines: b'{"disease": "flu", "given": []}\n' * 6),
        ("utf16.jsonl", lambda lines: "\n".join(lines).encode("utf-16")),
        ("cases.jsonl.gz", lambda lines: gzip.compress("\n".join(lines).encode())),
        ("list.json", lambda lines: ("[" + ",\n".join(lines) + "]").encode()),
        ("wrapped.json", lambda lines: ('{"data": [' + ",\n".join(lines) + "]}").encode()),
        ("one_line.jsonl", lambda lines: "\r".join(lines).encode()),
    ],
)
def test_other_files_are_not_partitioned(tmp_path, name, encode):
    (tmp_path / name).write_bytes(encode(make_lines()))
    assert partitions.partition_file(tmp_path / name, {}, None, {}, PROCESS_COUNT) == []


def test_read_is_serial_if_workers_cannot_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    path = write_lines(tmp_path / "cases.jsonl", make_lines())
    assert len(assert_matches_serial(path, expect_parallel=False)["ids"]) == 90


def test_worker_that_exits_raises_and_the_others_are_killed():
    calls = [partial(abs, -1), partial(os._exit, 1), signal.pause]
    with run_in_processes(calls) as results:
        assert next(results) == 1
        with pytest.raises(ChildProcessError, match="returned no result"):
            next(results)


def test_script_without_a_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from functools import partial\n"
        "from askdx.data.processes import run_in_processes\n"
        "open('runs.txt', 'a').write('run')\n"
        "with run_in_processes([partial(abs, -1), partial(abs, -2)]) as results:\n"
        "    print(*results)\n"
    )
    output = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True)
    assert (output, (tmp_path / "runs.txt").read_text()) == ("1 2\n", "run")
