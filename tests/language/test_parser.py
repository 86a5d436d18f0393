import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askdx.language.dictionary import built_in, for_symptoms
from askdx.language.parser import Finding, Parser
from tests.helpers import lines_run

CHINESE = ["发热", "咳嗽", "鼻流涕", "腹泻", "腹痛", "乏力", "呕吐", "食欲不振", "头痛"]
RUSSIAN = ["температура", "кашель", "насморк", "головная боль", "рвота", "боль в горле"]


def read(parser, text):
    """The findings as "cough; -fever", where a minus means denied."""
    return "; ".join(f.name if f.present else f"-{f.name}" for f in parser.find(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("no fever", "-fever"),
        ("cough but no fever", "cough; -fever"),
        ("cough no fever", "cough; -fever"),
        ("no fever or rash", "-fever; -rash"),
        ("no fever, cough or rash", "-fever; -cough; -rash"),
        ("no fever, chills, or rash. Cough.", "-fever; -chills; -rash; cough"),
        ("no fever, just a cough", "-fever; cough"),
        ("no fever, cough and runny nose", "-fever; cough; runny nose"),
        ("no fever and a bad cough", "-fever; cough"),
        ("no fever and I have a cough", "-fever; cough"),
        ("no fever and no cough", "-fever; -cough"),
        ("neither fever nor rash", "-fever; -rash"),
        ("no fever\ncough", "-fever; cough"),
        ("No, I have a cough", "cough"),
        ("I don’t have a fever", "-fever"),
        ("I don't think I have a fever", "-fever"),
        ("he hasn't been vomiting", "-vomiting"),
        ("denies chest pain", "-chest pain"),
        ("denied fever, chills, cough", "-fever; -chills; -cough"),
        ("fever: no, cough: yes", "-fever; cough"),
        ("the fever has gone but I still cough", "-fever; cough"),
        ("the fever has gone up", "fever"),
        ("the fever has not gone", "fever"),
        ("my throat is not sore", "-sore throat"),
        ("no trouble breathing", "-shortness of breath"),
        ("no appetite", "loss of appetite"),
        ("no appetite or energy", "loss of appetite; tiredness"),
        ("no fever and no appetite", "-fever; loss of appetite"),
        ("can't sleep", "trouble sleeping"),
        ("can't stop coughing", "cough"),
        ("can't eat without throwing up", "loss of appetite; vomiting"),
        ("not sure why I have a cough", "cough"),
        ("cough that won't go away", "cough"),
        ("my knee doesn't stop hurting", "knee pain"),
        ("the pills did not help my headache", "headache"),
        ("not only a cough", "cough"),
        ("never had a headache like this", "headache"),
        ("never had such a headache", "headache"),
        ("I have never been so tired", "tiredness"),
        ("I never get headaches", "-headache"),
        ("fever-free for two days", "-fever"),
        ("not fever-free yet", "fever"),
        ("fever? no. cough? yes", "-fever; cough"),
        ("fever? no cough? yes", "-fever; cough"),
        ("fever? no cough", "fever; -cough"),
        ("no fever and cough", "-fever; -cough"),
        ("no fever and headache is bad", "-fever; headache"),
        ("no fever and throat is sore", "-fever; sore throat"),
        ("no my head hurts", "headache"),
    ],
)
def test_english_negation(demo_parser, text, expected):
    assert read(demo_parser, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my throat has been really sore", "sore throat"),
        ("pain in my lower right belly", "pain in the lower right abdomen"),
        ("my left knee is killing me", "knee pain"),
        ("pain in the back of my knee", "knee pain"),
        ("pain in my knees and shoulders", "knee pain; shoulder pain"),
        ("her eyes are red, itchy and watery", "eye redness; itchy eyes; watery eyes"),
        ("I hurt my knee and it is swollen", "knee pain; joint swelling"),
        ("it burns whenever I urinate", "pain when urinating"),
        ("temp was 102.4 last night", "fever"),
        ("sore throat and itchy eyes", "sore throat; itchy eyes"),
        ("itchy eyes and knee pain", "itchy eyes; knee pain"),
        ("cough, headache, bloody stools", "cough; headache; blood in the stool"),
        ("a dry cough and diarrea", "cough; diarrhoea"),
        ("coughing up green mucus", "cough; phlegm"),
        ("I lost 12 pounds", "weight loss"),
        ("ＦＥＶＥＲ, Coughed, HEADACHES", "fever; cough; headache"),
        ("my knee. Pain is a word", ""),
        ("the pain came back", ""),
        ("a brash driver runs to the gas station", ""),
        ("I take cough syrup for hay fever", ""),
        ("I am fit and I run", ""),
    ],
)
def test_wording_that_is_not_listed(demo_parser, text, expected):
    assert read(demo_parser, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("宝宝发烧，流鼻涕，拉肚子", "发热; 鼻流涕; 腹泻"),
        ("不发烧", "-发热"),
        ("没有咳嗽", "-咳嗽"),
        ("没有发烧和咳嗽", "-发热; -咳嗽"),
        ("无发热、咳嗽，有点拉肚子", "-发热; -咳嗽; 腹泻"),
        ("没有发烧但是咳嗽", "-发热; 咳嗽"),
        ("咳嗽不发烧", "咳嗽; -发热"),
        ("不发烧咳嗽厉害", "-发热; 咳嗽"),
        ("咳嗽不止", "咳嗽"),
        ("不停地咳嗽", "咳嗽"),
        ("无力", "乏力"),
        ("没有食欲", "食欲不振"),
        ("肚子有点疼，头不疼", "腹痛; -头痛"),
        ("吃了退烧药", ""),
        ("没有发烧，咳嗽和流鼻涕", "-发热; 咳嗽; 鼻流涕"),
        ("发烧吗？没有", "-发热"),
    ],
)
def test_chinese(text, expected):
    assert read(Parser(for_symptoms(CHINESE, {})), text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("кашля нет", "-кашель"),
        ("без температуры", "-температура"),
        ("нет кашля и насморка", "-кашель; -насморк"),
        ("кашля и насморка нет", "-кашель; -насморк"),
        ("нет кашля, насморка", "-кашель; -насморк"),
        ("нет кашля, насморк", "-кашель; насморк"),
        ("кашель, температуры нет", "кашель; -температура"),
        ("кашля нет насморк есть", "-кашель; насморк"),
        ("голова не болит, но горло очень болит", "-головная боль; боль в горле"),
        ("Жалобы на головные боли; её рвёт", "головная боль; рвота"),
        ("кашель не проходит", "кашель"),
        ("голова более ясная", ""),
    ],
)
def test_russian(text, expected):
    assert read(Parser(for_symptoms(RUSSIAN, {})), text) == expected


def test_offsets_are_those_of_the_original_text():
    text = "İß ﬁne… no Ｆｅｖｅｒ"
    assert Parser({"fever": []}).find(text) == [Finding("fever", False, 11, 16)]


def test_the_longest_match_wins():
    parser = Parser({"咳嗽": [], "过敏": [], "过敏性咳嗽": [], "pain": [], "chest pain": []})
    assert read(parser, "过敏性咳嗽 chest pain, pain") == "过敏性咳嗽; chest pain; pain"


def test_a_phrase_does_not_hide_one_that_skips_its_next_word():
    assert read(Parser({"头痛": [], "头一侧麻": []}), "头一直痛") == "头痛"


def test_a_name_wins_over_a_synonym_and_over_a_name_with_its_stem():
    parser = Parser({"Dizzy": ["vertigo", "woozy"], "Dizziness": [], "Vertigo": []})
    assert read(parser, "dizziness, dizzy, vertigo") == "Dizziness; Dizzy; Vertigo"
    names = [parser.name_of(phrase) for phrase in (" VERTIGO", "Woozy", "a bit woozy", "")]
    assert names == ["Vertigo", "Dizzy", None, None]


def test_every_built_in_phrase_is_found_as_what_it_stands_for():
    dictionary = for_symptoms(list(built_in()), {})
    parser = Parser(dictionary)
    for name, phrases in dictionary.items():
        for phrase in (name, *phrases):
            assert read(parser, phrase) == name, phrase


PIECES = ["no", "pain", "knee", "and", ",", "or", "нет", "不", "cough", "very", "'", "\u0301", "5"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map(" ".join))
def test_any_text_gives_ordered_findings_inside_it(demo_parser, text):
    findings = demo_parser.find(text)
    assert all(0 <= f.start < f.end <= len(text) for f in findings)
    assert [f.start for f in findings] == sorted(f.start for f in findings)


@pytest.mark.parametrize(
    "piece", ["no ", "a ", "knee pain ", "cough or ", "no cough, ", "кашля нет и "]
)
def test_work_is_linear(demo_parser, piece):
    short, long = (lines_run(demo_parser.find, f"cough {piece * n}no") for n in (100, 1000))
    assert long < 12 * short


def test_parsing_does_not_import_numpy():
    code = (
        "import sys, askdx.language.urgent as u; u.urgent_signs('a'); print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("phrase", ["fever 🤒", "\ufefffever", "fever\ufe0f"])
def test_a_symbol_in_a_phrase_does_not_hide_it_from_plain_text(phrase):
    assert Parser({"发热": [phrase]}).find("a fever") == [Finding("发热", True, 2, 7)]
