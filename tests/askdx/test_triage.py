"""A likely emergency disease raises the urgent advice."""

import json
import tomllib

import pytest

from askdx import load
from askdx.data.icd_codes import code_of
from askdx.language.emergencies import QUALIFIER_SECTIONS, is_emergency_disease
from askdx.language.urgent import phrases_of, urgent_signs
from askdx.language.word_lists import sections
from askdx.tasks.diagnosis.advice import URGENT_ADVICE
from askdx.tasks.diagnosis.triage import find_likely_emergencies
from tests.helpers import EMERGENCY_COMPLAINTS, ROOT, askdx, write_cases


@pytest.fixture(scope="module")
def model(consult_folder):
    return load(consult_folder)


@pytest.mark.parametrize(
    "label",
    [
        *("Acute Appendicitis", "heart_attack", "HeartAttack", "Possible NSTEMI / STEMI"),
        *("Paralysis (brain hemorrhage)", "Guillain-Barré syndrome", "Ludwig’s angina"),
        *("acute on chronic pancreatitis", "chronic kidney disease with sepsis"),
        *("post-operative sepsis", "appendicitis without peritonitis"),
        *("Pregnancy, Ectopic", "Infarction, Myocardial, Acute", "Strokes", "heart attacks"),
        *("Ruptured appendix", "collapsed lung", "Torsion of spermatic cord"),
        *("急性阑尾炎", "小儿肠套叠", "慢性肾病伴脓毒症", "ОТЁК КВИНКЕ", "Острый аппендицит"),
        *("K35", "k35.8", "I219", "К35.8", "E10.1 type 1 diabetes", "wyrostek (K35.8)"),
    ],
)
def test_emergency_diseases_are_matched(label):
    assert is_emergency_disease(label)


@pytest.mark.parametrize(
    "label",
    [
        *("panic attack", "heartburn", "dementia", "food poisoning", "chronic pancreatitis"),
        *("history of stroke", "Old myocardial infarction", "post-stroke depression"),
        *("gallstones without acute cholecystitis", "vitamin B12 deficiency", "慢性阑尾炎"),
        *("Pancreatitis, Chronic", "gallstones without obstruction, sepsis", "sun poisoning"),
        *(
            "脑梗死后遗症",
            "Последствия инфаркта мозга",
            "E11",
            "E11.9",
            "I20",
            "I25.2",
            "I69.3",
            "",
        ),
    ],
)
def test_other_diseases_are_not_matched(label):
    assert not is_emergency_disease(label)


def test_every_listed_code_and_phrase_matches():
    for section, items in sections("emergencies").items():
        if section not in QUALIFIER_SECTIONS:
            labels = [label for item in items for label in phrases_of(item)]
            assert any(map(code_of, labels)), section
            assert [label for label in labels if not is_emergency_disease(label)] == []


def test_the_demos_acute_must_not_miss_diseases_are_the_emergencies():
    diseases = tomllib.loads((ROOT / "askdx/data/cases/demo.toml").read_text())["diseases"]
    expected = {name for name, disease in diseases.items() if disease["must_not_miss"]}
    expected -= {"pneumonia", "lung cancer", "bowel cancer", "tuberculosis"}
    assert set(filter(is_emergency_disease, diseases)) == expected


@pytest.mark.parametrize(
    "probabilities, has_complaint, expected",
    [
        ({"flu": 0.85, "sepsis": 0.15}, True, ["sepsis"]),
        ({"flu": 0.85, "sepsis": 0.15}, False, []),
        ({"flu": 0.95, "sepsis": 0.05}, True, []),
        ({"flu": 0.8, "sepsis": 0.06, "stroke": 0.05, "A39": 0.01}, True, ["sepsis", "stroke"]),
        ({"sepsis": 0.03, "flu": 0.02}, False, ["sepsis"]),
        ({"A02.1": 0.9, "flu": 0.1}, True, ["A02.1"]),
        ({}, True, []),
    ],
)
def test_likely_emergencies(probabilities, has_complaint, expected):
    diagnoses = [{"disease": name, "probability": p} for name, p in probabilities.items()]
    code_names = {"A02.1": "Salmonella sepsis"}
    assert find_likely_emergencies(diagnoses, code_names, has_complaint) == expected


@pytest.mark.parametrize("disease, text", EMERGENCY_COMPLAINTS.items())
def test_consult_and_diagnose_warn_without_an_emergency_sign(model, consult_folder, disease, text):
    assert urgent_signs(text) == []
    turn, printed = model.consult(text), askdx("diagnose", consult_folder, text, "--json").stdout
    for result in (turn, model.diagnose(text), json.loads(printed)):
        assert result["urgent"] == [disease] and result["notice"].startswith(URGENT_ADVICE)
    assert turn["question"] and not turn["should_stop"]
    assert askdx("diagnose", consult_folder, text).stdout.startswith(f"URGENT (possible {disease})")


def test_a_harmless_complaint_is_not_warned_and_may_stop(model):
    turn = model.consult("sneezing, itchy eyes, itchy nose, watery eyes and a runny nose")
    assert turn["urgent"] == [] and turn["should_stop"]


@pytest.mark.parametrize("recipe", ["consult", "diagnosis --model=cooccurrence"])
@pytest.mark.parametrize("label", ["Acute_Appendicitis", "K35.8"])
def test_a_users_own_model_warns(tmp_path, recipe, label):
    symptoms = {label: ["belly ache", "nausea"], "J00": ["sneezing"], "gout": ["toe pain"]}
    rows = [{"disease": name, "symptoms": listed} for name, listed in symptoms.items()]
    data = write_cases(tmp_path / "cases.jsonl", rows * 10)
    options = ["--epochs=10"] if recipe == "consult" else []
    askdx("train", *recipe.split(), "--data", data, "--out", tmp_path / "model", *options)
    model = load(tmp_path / "model")
    assert model.diagnose("belly ache and nausea")["urgent"] == [label]
    if recipe == "consult":
        assert model.consult("sneezing", asked={"nausea": "no"})["urgent"] == []
