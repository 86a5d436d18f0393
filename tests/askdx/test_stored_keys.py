"""Stored keys do not follow Python field names, and a key that is unknown is refused."""

import shutil
from dataclasses import fields, is_dataclass, make_dataclass

import numpy as np
import pytest

from askdx import load, stored_keys
from askdx.data.cases.vocabulary import Vocabulary
from askdx.errors import InputError
from askdx.io import serialization
from askdx.models.char_lm.adaptation import Adaptation
from askdx.models.common.counts import Counts
from askdx.models.common.hashing import hash_texts, index_hashes
from askdx.models.common.text_features import Lexicon
from askdx.models.cooccurrence.table import Table
from askdx.models.inquiry.settings import InquirySettings
from askdx.tasks import registry
from askdx.tasks.loading import from_saved
from askdx.tasks.settings import Settings
from askdx.tasks.spec import SettingsGroup
from tests.askdx.test_format_v1 import EXPECTED, FIXTURES, assert_close
from tests.fixtures.format_v1.predictions import compute_predictions
from tests.helpers import refusal

MODELS = FIXTURES / "models"
KEY_MAPS = {
    Settings: stored_keys.GENERAL_SETTINGS,
    **{group.settings_class: group.stored_keys for group in registry.list_settings_groups()},
    Vocabulary: stored_keys.VOCABULARY,
    Counts: stored_keys.COUNTS,
    Lexicon: stored_keys.LEXICON,
    Adaptation: stored_keys.ADAPTATION,
    Table: stored_keys.TABLE,
}
REMOVED_IN_V2 = {"digests", "words", "ngrams"}
ADDED_IN_V2 = {"split_version", "dataset_checksum", "word_hashes", "ngram_hashes", "hyphenated"}


def list_keys(saved):
    array_keys = [key for key in saved.arrays if not key.startswith("parts.")]
    return {*saved.header, *saved.header["settings"], *saved.header["vocabulary"], *array_keys}


def get_section(header, path):
    for key in path:
        header = header[key]
    return header


@pytest.mark.parametrize("cls", KEY_MAPS, ids=lambda cls: cls.__name__)
def test_every_field_has_exactly_one_key(cls):
    """After renaming a field, update its name in stored_keys.py and keep its key."""
    names = {field.name for field in fields(cls)} if is_dataclass(cls) else set(cls._fields)
    if cls is Settings:
        names.remove("groups")
    assert sorted(KEY_MAPS[cls].values()) == sorted(names)


@pytest.mark.parametrize("name", EXPECTED)
def test_written_keys_are_those_of_the_first_release(name, tmp_path):
    serialization.write_model(tmp_path, load(MODELS / name).to_saved())
    old_keys, new_keys = (list_keys(serialization.read_model(d)) for d in (MODELS / name, tmp_path))
    assert old_keys - REMOVED_IN_V2 == new_keys - ADDED_IN_V2
    assert_close(compute_predictions(load(tmp_path)), EXPECTED[name]["predictions"])


def test_word_hashes_are_those_of_format_v2():
    assert hash_texts(["fever", "migraine", "rash"]).tolist() == [
        2251267681,
        1118847864,
        3445826992,
    ]


def test_hash_collision_resolves_to_the_first_word():
    assert index_hashes([7, 8, 7]) == {7: 0, 8: 1}


def test_renamed_setting_keeps_its_key_and_value(monkeypatch):
    renamed = make_dataclass("ConsultSettings", [("policy", str, ""), ("renamed", float, 2.0)])
    group = SettingsGroup(renamed, {**stored_keys.CONSULT_SETTINGS, "gain_weight": "renamed"})
    groups = registry.INQUIRY, registry.DIAGNOSIS, group
    monkeypatch.setitem(vars(registry.get_task_spec("consult")), "settings_groups", groups)
    saved = serialization.read_model(MODELS / "consult")
    saved.header["settings"]["gain_weight"] = 0.5
    model = from_saved(saved)
    assert model.settings[renamed].renamed == 0.5
    assert model.to_saved().header["settings"]["gain_weight"] == 0.5


def test_setting_that_is_newer_than_the_file_gets_its_default():
    saved = serialization.read_model(MODELS / "inquiry")
    del saved.header["settings"]["augment"]  # as in the files of version 0.1.0
    assert from_saved(saved).settings[InquirySettings].augment is True


@pytest.mark.parametrize(
    ("name", "path", "key"),
    [
        *(
            (name, (section,), "extra")
            for name in EXPECTED
            for section in ("settings", "vocabulary")
        ),
        ("inquiry", (), "extra"),
        ("inquiry", ("settings",), "unroll"),  # another recipe's
        ("inquiry", ("parts",), "extra"),
        ("diagnosis", ("calibration",), "extra"),
        ("diagnosis", ("calibration", "recognition"), "extra"),
        ("tagger_features", ("parts", "features", "settings"), "extra"),
    ],
)
def test_unknown_header_key_is_refused(name, path, key, tmp_path):
    saved = serialization.read_model(MODELS / name)
    get_section(saved.header, path)[key] = 1
    serialization.write_model(tmp_path, saved)
    with pytest.raises(InputError, match=rf"model\.safetensors: unknown key '{key}'.*upgrade"):
        load(tmp_path)


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize(
    "prefix", ["", "counts.", "lexicon.", "weights.", "state.", "parts.hypothesis."]
)
def test_unknown_array_is_refused(name, prefix, tmp_path):
    saved = serialization.read_model(MODELS / name)
    saved.arrays[prefix + "extra"] = np.zeros(1)
    serialization.write_model(tmp_path, saved)
    with pytest.raises(InputError, match=r"unknown key '.*extra'"):
        load(tmp_path)


def test_missing_array_is_named(tmp_path):
    saved = serialization.read_model(MODELS / "diagnosis")
    del saved.arrays["lexicon.idf"]
    serialization.write_model(tmp_path, saved)
    with pytest.raises(InputError, match=r"the key 'lexicon\.idf' is missing"):
        load(tmp_path)


@pytest.mark.parametrize(
    "path", [(), ("settings",), ("run",), ("run", "history", 0, "calibration"), "state.", ""]
)
def test_unknown_checkpoint_key_is_refused(path, tmp_path):
    directory = shutil.copytree(MODELS / "diagnosis", tmp_path / "model")
    saved = serialization.read(directory / serialization.CHECKPOINT)
    if isinstance(path, str):
        saved.arrays[path + "extra"] = np.zeros(1)
    else:
        get_section(saved.header, path)["extra"] = 1
    serialization.write_checkpoint(directory, saved)
    message = refusal("train", "--out", directory, "--resume")
    assert "checkpoint.safetensors: unknown key 'extra'" in message


@pytest.mark.parametrize("key", ["task", "model", "preset"])
def test_unknown_recipe_says_to_upgrade(key, tmp_path):
    saved = serialization.read_model(MODELS / "inquiry")
    saved.header["settings"][key] = "future"
    serialization.write_model(tmp_path, saved)
    with pytest.raises(InputError, match=r"'future'.*upgrade askdx"):
        load(tmp_path)


def test_newer_format_version_says_to_upgrade(tmp_path, monkeypatch):
    version = serialization.FORMAT_VERSION + 1
    with monkeypatch.context() as patch:
        patch.setattr(serialization, "FORMAT_VERSION", version)
        serialization.write_model(tmp_path, serialization.read_model(MODELS / "inquiry"))
        serialization.write_checkpoint(
            tmp_path, serialization.read(MODELS / "inquiry" / serialization.CHECKPOINT)
        )
    for command in (["evaluate", tmp_path], ["train", "--out", tmp_path, "--resume"]):
        message = refusal(*command)
        assert f"format version {version}" in message and "upgrade askdx" in message
