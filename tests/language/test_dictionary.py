import pytest

from askdx.data.names import key_of
from askdx.errors import InputError
from askdx.language.dictionary import built_in, for_symptoms, read_dictionaries
from askdx.language.parser import Parser

TEXT = "发烧\t发热/高烧\nCough\thacking/dry cough\nкашель\n"
EXPECTED = {"发烧": ["发热", "高烧"], "Cough": ["hacking", "dry cough"], "кашель": []}


def read(tmp_path, *contents, encoding=None):
    paths = [tmp_path / f"{n}.txt" for n in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_dictionaries(paths, encoding)


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n\r\n"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\t\t\n"),
        TEXT.replace("高烧", "高烧/").replace("/", " / "),
        TEXT.replace("/", "\t"),
        TEXT.replace("hacking/dry cough", '"hacking/dry cough"'),
        "My symptoms\n\nName\tSynonyms\n" + TEXT,
        "# a note\n" + TEXT,
        "name\tsynonyms\tnotes\n" + TEXT.replace("高烧", "高烧\tchecked"),
        TEXT + "COUGH\tHacking/cough\n",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


def test_a_named_encoding(tmp_path):
    assert read(tmp_path, TEXT.encode("gb18030"), encoding="gb18030") == EXPECTED


def test_files_merge(tmp_path):
    assert read(tmp_path, "fever\thot", "Fever\tpyrexia\nrash") == {
        "fever": ["hot", "pyrexia"],
        "rash": [],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n\n", "0.txt has no names"),
        ("fever\n" + "x" * 300, "0.txt, line 2: .* over 200 characters"),
        ("fever\t" + "hot, " * 60, "0.txt, line 1: .* Put / between"),
        ("fever\nra\x01sh", "0.txt, line 2: .* control character"),
        ("fever,hot/pyrexia\ncough,hacking/barking\n", "0.txt, line 1: .* tab"),
        ("rash\ncough\nfever,pyrexia", "0.txt, line 3: .* tab"),
        ("rash\ncough\nfever    pyrexia", "0.txt, line 3: .* tab"),
        ("rash\ncough\nfever pyrexia/hot", "0.txt, line 3: .* tab"),
        ("皮疹\n咳嗽\n发烧 发热", "0.txt, line 3: .* tab"),
        ("rash\nfever, pyrexia\ncough: hacking", "0.txt, line 2: .* tab"),
        ("fever\thigh temp, pyrexia", "0.txt, line 1: .* has ',' in it. Put / between"),
        ("发烧\t发热、高烧", "0.txt, line 1: .* Put / between"),
        ("fever\thot\n\tpyrexia/burning up\n", "0.txt, line 2: .* no name"),
    ],
)
def test_bad_files_name_the_place_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_names_may_have_punctuation(tmp_path):
    names = ["Diabetes, type 2", "尺骨下1/3骨折", "胸、腰椎骨折", "nausea and/or vomiting"]
    names += ["fever", "sore throat", "咳嗽", "кашель"]
    assert list(read(tmp_path, "\n".join(names))) == names
    assert read(tmp_path, "pain in arm/leg\t\n") == {"pain in arm/leg": []}


@pytest.mark.parametrize(
    ("symptom", "phrase"),
    [
        ("稀便", "拉肚子"),
        ("稀便", "腹泻"),
        ("烦躁不安", "哭闹"),
        ("消化不良", "积食"),
        ("Burning sensation behind the breastbone", "heartburn"),
    ],
)
def test_the_public_datasets_names_get_lay_wording(symptom, phrase):
    assert Parser(for_symptoms([symptom], {})).name_of(phrase) == symptom


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="absent"):
        read_dictionaries([tmp_path / "absent"], None)


def test_an_entry_serves_the_model_name_among_its_synonyms():
    assert for_symptoms(["b", "z"], {"a": ["B", "c"]}) == {"b": ["a", "c"], "z": []}


def test_a_models_name_is_no_other_names_synonym():
    assert for_symptoms(["a", "b"], {"a": ["b", "c"]}) == {"a": ["c"], "b": []}


def test_a_shared_synonym_does_not_join_entries():
    supplied = {"a": ["shared", "a2"], "b": ["shared", "b2"]}
    assert for_symptoms(["a"], supplied) == {"a": ["shared", "a2"]}
    assert for_symptoms(["a", "b"], supplied) == {"a": ["shared", "a2"], "b": ["b2"]}


def test_a_supplied_phrase_wins_over_a_built_in_one():
    assert Parser(for_symptoms(["fever", "x"], {"x": ["feverish"]})).name_of("feverish") == "x"


def test_a_general_symptom_stands_in_for_a_specific_one():
    assert Parser(for_symptoms(["Joint pain"], {})).name_of("sore knee") == "Joint pain"
    assert Parser(for_symptoms(["Joint pain", "knee pain"], {})).name_of("sore knee") == "knee pain"


def test_rough_names_get_lay_wording_and_give_none(demo_parser):
    parser = Parser(for_symptoms(["Jealous", "Expectoration", "Stuffy nose", "Twitch"], {}))
    found = parser.find("bloodshot eyes, phlegm, blocked nose and a seizure")
    assert [f.name for f in found] == ["Jealous", "Expectoration", "Stuffy nose", "Twitch"]
    assert demo_parser.find("jealous and thin") == []


def test_every_demo_symptom_has_lay_wording(demo_dictionary):
    assert min(map(len, demo_dictionary.values())) >= 4
    assert len({key_of(p) for phrases in demo_dictionary.values() for p in phrases}) > 2500


def test_broader_names_exist():
    assert {name for entry in built_in().values() for name in entry.broader} <= set(built_in())
