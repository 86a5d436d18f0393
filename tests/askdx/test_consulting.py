import json

import pytest

from askdx import InputError, load
from askdx.tasks.diagnosis.advice import URGENT_ADVICE
from tests.helpers import askdx, contents, read_lines, refusal, simulate, write_cases

SMALL = "--filters=8", "--second-filters=8", "--ngram-size=8"
WORDS = {"发热": "发烧", "咳嗽": "有点咳", "腹泻": "拉肚子", "呕吐": "吐了"}


@pytest.fixture(scope="module")
def model(consult_folder):
    return load(consult_folder)


def chinese_cases(with_text):
    def case(disease, given, asked):
        text = {"text": f"宝宝{WORDS[given]}了"} if with_text else {}
        return {"disease": disease, "given": [given], "asked": asked, **text}

    return [
        case("感冒", "发热", {"咳嗽": "yes", "腹泻": "no"}),
        case("感冒", "咳嗽", {"发热": "yes"}),
        case("肠炎", "发热", {"腹泻": "yes", "咳嗽": "no"}),
        case("肠炎", "呕吐", {"腹泻": "yes"}),
    ] * 10


def test_a_turn_has_what_was_understood_a_ranking_and_a_new_question(model):
    turn = model.consult("I'm throwing up but have no fever", {"Wobbles": "yes"}, {"cough": "no"})
    assert turn["understood"] == {"vomiting": "yes", "fever": "no"}
    assert turn["unrecognised"] == ["Wobbles"]
    probabilities = [entry["probability"] for entry in turn["diagnoses"]]
    assert len(probabilities) == 10 and probabilities == sorted(probabilities, reverse=True)
    assert turn["question"]["symptom"] not in ("vomiting", "fever", "cough")
    assert "not medical advice" in turn["notice"] and "simulated" in turn["notice"]


def test_a_no_changes_the_ranking_and_given_corrects_the_text(model):
    def ranking(*evidence):
        return model.consult(*evidence)["diagnoses"]

    assert ranking("headache", (), {"nausea": "no"}) != ranking("headache")
    assert ranking("headache and a rash", {"rash": "no"}) == ranking("headache, no rash")
    assert ranking("headache and a rash", (), {"rash": "no"}) == ranking("headache, no rash")
    assert ranking("headache and a rash", (), {"rash": "unknown"}) == ranking(
        "", ["headache", "rash"]
    )


@pytest.mark.parametrize(
    "complaint, symptom, disease",
    [("headache", "stiff neck", "meningitis"), ("fever", "earache", "middle ear infection")],
)
def test_a_volunteered_denial_counts_against_its_disease(model, complaint, symptom, disease):
    def chance(text):
        ranking = model.diagnose(text)["diagnoses"]
        return sum(entry["probability"] for entry in ranking if entry["disease"] == disease)

    assert (
        chance(f"{complaint}, no {symptom}") < chance(complaint) < chance(f"{complaint}, {symptom}")
    )


def test_a_withdrawn_finding_leaves_no_trace(model):
    assert model.consult("fever, ear pain", {"earache": "unknown"}) == model.consult("fever")
    assert model.consult("a cough", {"cough": "unknown"})["diagnoses"] == []


@pytest.mark.parametrize("text", ["", "qwerty 123", "What a lovely day"])
def test_nothing_recognised_gets_no_diagnosis_but_still_a_question(model, text):
    turn = model.consult(text)
    assert turn["diagnoses"] == model.diagnose(text)["diagnoses"] == []
    assert not turn["should_stop"]
    assert model.consult(text, asked={turn["question"]["symptom"]: "unknown"})["diagnoses"]


def test_every_symptom_is_asked_once_and_then_nothing(model):
    asked = {}
    while question := (turn := model.consult("", ["fever"], asked))["question"]:
        assert question["symptom"] not in asked
        asked[question["symptom"]] = "no"
    assert {*asked, "fever"} == set(model.vocabulary.symptoms)
    assert turn["should_stop"]


@pytest.mark.parametrize(
    "evidence", [{"text": "我不想活了"}, {"text": "боль в груди"}, {"asked": ["chest pain"]}]
)
def test_emergency_signs_are_found_whatever_the_model_knows(model, evidence):
    turn = model.consult(**evidence)
    assert turn["urgent"] and turn["notice"].startswith(URGENT_ADVICE)


def test_diagnose_prints_urgent_advice_before_the_ranking(consult_folder):
    lines = askdx("diagnose", consult_folder, "crushing chest pain").stdout.splitlines()
    assert lines[0].startswith("URGENT") and any("1." in line for line in lines[1:])


@pytest.mark.parametrize(
    "evidence",
    [
        {"text": "a" * 10_001},
        {"text": 5},
        {"given": {"fever": "maybe"}},
        {"asked": [[]]},
        {"given": 5},
    ],
)
def test_bad_evidence_is_refused(model, evidence):
    with pytest.raises(InputError):
        model.consult(**evidence)


def test_a_command_that_the_model_lacks_says_what_to_train(model_folder):
    assert "Train one for diagnosis or consult" in refusal("diagnose", model_folder, "fever")
    assert "only to a consult model" in refusal("evaluate", model_folder, "--questions", 3)


@pytest.mark.parametrize("unrecorded", ["unknown", "no"])
def test_evaluate_plays_the_consultation_that_users_get(
    consult_folder, model, tmp_path, unrecorded
):
    cases = read_lines(simulate(tmp_path / "simulated.jsonl", 12))
    cases[0] |= {"disease": "dragon pox", "text": "I feel dizzy"}
    data, predictions = write_cases(tmp_path / "test.jsonl", cases), tmp_path / "predictions.jsonl"
    options = "--json", "--predictions", predictions, "--questions", 4, "--unrecorded", unrecorded
    report = json.loads(askdx("evaluate", consult_folder, "--data", data, *options).stdout)
    right = recalled = 0
    for case, line in zip(cases, read_lines(predictions), strict=True):
        asked = {}
        for _ in range(4):
            symptom = model.consult(case.get("text"), case["given"], asked)["question"]["symptom"]
            asked[symptom] = case["asked"].get(symptom, unrecorded)
        first = model.consult(case.get("text"), case["given"], asked)["diagnoses"][0]
        assert line["questions"] == list(asked)
        assert line["diagnoses"][0] == pytest.approx(first, abs=1e-4)
        right += first["disease"] == case["disease"]
        recalled += len(asked.keys() & case["asked"].keys())
    assert report["accuracy"] == right / 12 > 0.4
    assert report["symptom_recall"] == recalled / sum(len(case["asked"]) for case in cases)
    assert report["turns"] == 4


def test_the_report_has_both_manners_and_their_plots(consult_folder, cases_file, tmp_path):
    output = askdx("evaluate", consult_folder, "--data", cases_file, "--plots", tmp_path).stdout
    assert all(words in output for words in ('"unknown"', '"no"', "simulated", "fair frequency"))
    assert {path.name for path in tmp_path.iterdir()} == {"consultation.png", "reliability.png"}


@pytest.mark.parametrize("with_text", [False, True])
@pytest.mark.parametrize("recipe", ["--preset=default", "--preset=paper", "--model=frequency"])
def test_both_parts_train_with_or_without_text_and_resume_exactly(tmp_path, with_text, recipe):
    data = write_cases(tmp_path / "cases.jsonl", chinese_cases(with_text))
    options = (
        "--no-word2vec",
        "--learning-rate=0.02",
        "--decay=none",
        "--batch-size=18",
        "--shares=1",
    )
    train = "train", "consult", "--data", data, recipe, *SMALL[:2], *options, "--resume", "--out"
    askdx(*train, tmp_path / "whole", "--max-steps", 30)
    askdx(*train, tmp_path / "parts", "--max-steps", 7)
    askdx("train", "--resume", "--out", tmp_path / "parts", "--max-steps", 30)
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")

    model = load(tmp_path / "whole")
    assert model.ask("肠炎", ["呕吐"])
    for symptom, disease in (("咳嗽", "感冒"), ("腹泻", "肠炎")):
        assert model.consult("宝宝发烧了", asked=[symptom])["diagnoses"][0]["disease"] == disease
    ignored = (
        model.consult("发烧", asked={"咳嗽": "no"})["diagnoses"]
        == model.diagnose("发烧")["diagnoses"]
    )
    assert ignored == (recipe == "--preset=paper")


@pytest.mark.parametrize("task", ["inquiry", "consult"])
def test_a_model_carries_its_dictionary(tmp_path, task):
    data, words = write_cases(tmp_path / "c.jsonl", chinese_cases(False)), tmp_path / "words.txt"
    words.write_text("烫手\t发热/像火炉\n", encoding="gb18030")
    train = "train", task, "--data", data, "--out", tmp_path / "m", "--resume", "--epochs"
    askdx(*train, 1, "--dictionary", words)
    words.write_text("发热\t别的\n", encoding="utf-8")
    assert "another --dictionary" in refusal(*train, 2, "--dictionary", words)
    askdx(*train, 2)
    model = load(tmp_path / "m")
    assert model.ask("感冒", ["像火炉"]) == model.ask("感冒", ["发热"])
    assert task == "inquiry" or model.consult("额头烫手")["understood"] == {"发热": "yes"}
    both = [{"disease": "感冒", "given": ["烫手", "发热"], "asked": ["像火炉", "咳嗽"]}]
    plain = [{"disease": "感冒", "given": ["发热"], "asked": ["咳嗽"]}]
    assert model.evaluate(write_cases(data, both)) == model.evaluate(write_cases(data, plain))


@pytest.mark.parametrize("task", ["consult", "diagnosis"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_tiny_dataset_trains_though_a_disease_is_only_in_validation(tmp_path, task, count):
    cases = [case | {"disease": str(n)} for n, case in enumerate(chinese_cases(True)[:count])]
    data = write_cases(tmp_path / "cases.jsonl", cases)
    askdx("train", task, "--data", data, "--out", tmp_path / "m", "--epochs=2", *SMALL)
    assert 0 <= load(tmp_path / "m").evaluate(data)["top1"] <= 1
