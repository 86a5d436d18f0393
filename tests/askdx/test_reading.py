import json
import os
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askdx import InputError
from askdx.data.cases.reader import read_cases
from askdx.data.cases.symptom_columns import Source
from askdx.data.splits import find_splits, locate
from tests.helpers import refusal

LINE = '{"disease": "感冒", "given": ["发热"], "asked": {"咳嗽": "yes", "皮疹": "no"}}'
MEANING = [("感冒", {"发热": "yes"}, {"咳嗽": "yes", "皮疹": "no"})]


def meaning(path, split="train"):
    table = read_cases(find_splits(str(path), (split,), None)[split])

    def answers(mentions, case):
        span = slice(*mentions.starts[case : case + 2])
        pairs = zip(mentions.ids[span], mentions.answers[span], strict=True)
        return {table.names[n]: ["yes", "no", "unknown"][answer] for n, answer in pairs}

    return [
        (table.names[disease], answers(table.cases.given, n), answers(table.cases.asked, n))
        for n, disease in enumerate(table.cases.diseases)
    ]


def saved(tmp_path, content, name="cases.jsonl"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gb18030"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n \n"])
def test_encodings_and_line_ends(tmp_path, encoding, end):
    assert meaning(saved(tmp_path, ((LINE + end) * 5).encode(encoding))) == MEANING * 5


def test_a_long_ascii_opening_does_not_hide_utf_8(tmp_path):
    padded = json.dumps({"disease": "flu", "given": [], "text": "x" * 1_100_000})
    assert meaning(saved(tmp_path, f"{padded}\n{LINE}"))[1:] == MEANING


def test_the_public_formats_mean_the_same(tmp_path):
    dxformer = {"label": "感冒", "exp_sxs": {"发热": "1"}, "imp_sxs": {"咳嗽": "1", "皮疹": "0"}}
    slots = {
        "explicit_inform_slots": {"发热": True},
        "implicit_inform_slots": {"咳嗽": True, "皮疹": False},
    }
    goals = {"train": [{"disease_tag": "感冒", "goal": slots}], "validate": []}
    files = {
        "train_set.json": json.dumps([dxformer], indent=2),
        "Train.pk": pickle.dumps([{"disease_tag": "感冒"} | slots]),
        "goal_set.p": pickle.dumps(goals),
    }
    for number, (name, content) in enumerate(files.items()):
        (folder := tmp_path / str(number)).mkdir()
        assert meaning(saved(folder, content, name)) == meaning(folder) == MEANING


def test_the_later_yes_or_no_stands_and_spelling_does_not_split_a_name(tmp_path):
    asked = '{"Cough": "yes", "rash": "No", " cough": "no", "ＣＯＵＧＨ": "unknown", "rash": "yes"}'
    path = saved(tmp_path, f'{{"Disease": "flu", "ASKED": {asked}}}')
    assert meaning(path) == [("flu", {}, {"Cough": "no", "rash": "yes"})]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"disease": "flu", "given": [', "not valid JSON"),
        ('{"given": []}', 'no "disease"'),
        ('{"disease": "flu", "signs": ["a"]}', "none of"),
        ('{"disease": " ", "given": []}', "not empty"),
        ('{"disease": "flu", "given": 7}', "must be a list"),
        ('{"disease": "flu", "given": [["fever"]]}', "must be text"),
        ('{"disease": "flu", "asked": {"a": "perhaps"}}', "'perhaps', not yes, no or unknown"),
        ('{"disease": "\\u001b[2J", "given": []}', "control character"),
        ("17", "must be a map"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(json.dumps({"disease": "a", "asked": [*range(501)]}), "over 500", id="long"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(tmp_path, line, cause):
    path = saved(tmp_path, f"{LINE}\n\n{line}\n")
    message = refusal("train", "--data", path, "--out", tmp_path / "m")
    assert "cases.jsonl, line 3" in message
    assert cause in message
    assert "\x1b" not in message


@pytest.mark.parametrize("rest", [",\n{},\n]", ",\n{", "\n" + LINE + "]", "\n] more", "\n"])
def test_a_fault_in_a_json_list_is_given_its_line(tmp_path, rest):
    with pytest.raises(InputError, match="line 3"):
        meaning(saved(tmp_path, f"[\n{LINE}{rest}"))


@pytest.mark.parametrize("content", ["", "\n\n", "[]"])
def test_an_empty_file_is_refused(tmp_path, content):
    path = saved(tmp_path, content)
    assert "has no cases" in refusal("train", "--data", path, "--out", tmp_path / "m")


def test_a_pickle_that_names_a_global_is_not_executed(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(InputError, match=r"names the global .*mkdir"):
        meaning(saved(tmp_path, pickle.dumps([MakesAFolder()]), "train.pk"))
    assert not (tmp_path / "made").exists()


def test_two_candidates_for_a_split_are_refused(tmp_path):
    saved(tmp_path, LINE, "train.jsonl")
    saved(tmp_path, LINE, "train_old.jsonl")
    with pytest.raises(InputError, match="could each be the train split"):
        meaning(tmp_path)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("yes"),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@given(
    st.dictionaries(
        st.sampled_from(["id", "disease", "given", "asked", "goal", "symptoms", "x"]), values
    )
)
def test_any_record_is_read_or_refused_with_its_place(record):
    try:
        assert len(read_cases(Source("file", lambda: [(7, record)])).cases) == 1
    except InputError as error:
        assert str(error).startswith("file, line 7: ")


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("mz10", {"train": 3305, "test": 811}),
        ("dxy", {"train": 423, "test": 104}),
        ("gmd", {"train": 1912, "dev": 239, "test": 239}),
        ("symcat", {"train": 24000, "dev": 0, "test": 6000}),
    ],
)
def test_the_public_datasets_are_read_whole(datasets, name, sizes):
    splits = find_splits(name, ("train", "dev", "test"), None)
    tables = {split: read_cases(source) for split, source in splits.items()}
    assert {split: len(table.cases) for split, table in tables.items()} == sizes
    assert tables["train"].simulated == (name == "symcat")


def test_a_folder_of_data_wins_over_a_dataset_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (own := tmp_path / "demo").mkdir()
    assert locate("demo") == "demo"
    (own / "train.csv").touch()
    assert locate("demo") == str(own)
    assert locate("demo", from_a_model=True) == "demo"
    (own / "model.safetensors").touch()
    assert locate("demo") == "demo"
