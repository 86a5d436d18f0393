import json
import os
import signal
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askdx import load
from askdx.io import atomic
from askdx.prepare.case_builder import Case, CaseMaker
from askdx.prepare.dialogue import Reason
from askdx.prepare.entities import Entities
from askdx.prepare.hpo import dictionaries
from tests.askdx.test_tables import delimited, saved, workbook
from tests.helpers import COMMAND, ROOT, askdx, contents, read_lines, refusal

SYMPTOMS = {name: [] for name in ["cough", "rash", "nausea", "migraine", "咳嗽", "呕吐", "鼻塞"]}
SYMPTOMS |= {"fever": ["high temperature"], "发烧": ["发热"]}
DISEASES = {"flu": ["influenza"], "measles": [], "migraine": []}
ENTITIES = Entities(SYMPTOMS, DISEASES, [])
QUESTION, ANSWER = "A rash and a high temperature, but no cough", "Any nausea?"
HEADER = ["question", "answer", "disease"]


def made(**row):
    return CaseMaker(ENTITIES, 3)({"question": QUESTION, "answer": ANSWER} | row)


def pairs(count):
    return [[f"{QUESTION}, day {n}", ANSWER, ["flu", "measles"][n % 2]] for n in range(count)]


@pytest.fixture
def prepare(tmp_path):
    lines = (f"{name}\t{'/'.join(others)}\n" for name, others in SYMPTOMS.items())
    return "prepare", "--dictionary", saved(tmp_path, "symptoms.txt", "".join(lines))


def test_a_pair_keeps_the_order_of_mention_and_invents_no_answer():
    case = made(disease="Influenza", answer="No nausea, I hope. The fever will pass.")
    assert case.disease == "flu"
    assert [*case.given.items()] == [("rash", "yes"), ("fever", "yes"), ("cough", "no")]
    assert [*case.asked.items()] == [("nausea", "unknown"), ("fever", "unknown")]


@pytest.mark.parametrize(
    ("row", "outcome"),
    [
        ({"question": "fever", "answer": "cough, rash or nausea?"}, "flu"),
        ({"question": "fever and cough", "answer": "rash or nausea?"}, Reason.TOO_FEW),
        ({"question": "hello", "answer": "cough, rash or nausea?"}, Reason.NONE_GIVEN),
        ({"answer": "Rest."}, Reason.NONE_ASKED),
        ({"answer": ""}, Reason.NO_ANSWER),
        ({"answer": "x" * 100_000}, Reason.TOO_LONG),
        ({"disease": "007"}, "007"),
        ({"disease": " "}, Reason.NO_LABEL),
        ({"answer": "Nausea means measles."}, Reason.CONTRADICTED),
        ({"answer": "Nausea means measles or influenza."}, "flu"),
        ({"answer": "Nausea means measles or pox.", "disease": "Pox"}, "Pox"),
        ({"answer": "Nausea. It is not measles."}, "flu"),
    ],
)
def test_the_filter_and_the_label_s_check(row, outcome):
    result = made(**{"disease": "flu"} | row)
    assert (result.disease if isinstance(result, Case) else result) == outcome


def test_without_a_label_the_answer_names_the_disease():
    assert made(answer="Nausea: measles or flu. Influenza, likely.").disease == "flu"
    assert made() == Reason.NO_DISEASE
    case = made(answer="Nausea comes with migraine.")
    assert (case.disease, case.asked) == ("migraine", {"nausea": "unknown"})


@pytest.mark.parametrize(
    ("doctor", "patient", "asked"),
    [
        ("Any cough?", "Yes", {"cough": "yes"}),
        ("Any cough or rash?", "No", {"cough": "no", "rash": "no"}),
        ("Any cough or rash?", "Yes", {"cough": "unknown", "rash": "unknown"}),
        ("Any cough or rash?", "Just a rash", {"cough": "unknown", "rash": "yes"}),
        ("Did you take anything for the cough?", "No", {"cough": "unknown"}),
        ("A cough may follow.", "Yes", {"cough": "unknown"}),
        ("有没有咳嗽、鼻塞？", "没有", {"咳嗽": "no", "鼻塞": "no"}),
        ("发热吗", "不发烧，就是呕吐", {"发烧": "no"}),
    ],
)
def test_the_patient_s_next_turn_answers(doctor, patient, asked):
    turns = ["Patient: nausea", "Patient: and migraine", f"Doctor: {doctor}", f"Patient: {patient}"]
    for dialogue in turns, "\n".join(turns):
        case = CaseMaker(ENTITIES, 1)({"dialogue": dialogue, "disease": "flu"})
        assert ([*case.given], case.asked) == (["nausea", "migraine"], asked)


words = st.sampled_from(
    [*SYMPTOMS, *DISEASES, "no", "or", "?", "\n", "Doctor:", "患者：", "<br>", "["]
)
texts = st.lists(words).map(" ".join)
cells = st.recursive(texts | st.none() | st.integers(), lambda inner: st.lists(inner, max_size=3))


@given(st.fixed_dictionaries(dict.fromkeys(HEADER, texts | cells), optional={"dialogue": cells}))
def test_any_row_is_a_case_or_has_a_reason(row):
    result = CaseMaker(ENTITIES, 0)(row)
    if not isinstance(result, Reason):
        assert {*result.given, *result.asked} <= SYMPTOMS.keys()
        assert row.get("dialogue") or set(result.asked.values()) <= {"unknown"}


def test_the_account_adds_up(tmp_path, prepare):
    rows = [
        *pairs(3),
        pairs(1)[0],
        ["my \x1b[2J ear, itchy toes", "?", "a"],
        ["Itchy toes", "?", "a"],
    ]
    raw, out = saved(tmp_path, "raw.csv", delimited([HEADER, *rows])), tmp_path / "cases.jsonl"
    account = json.loads(askdx(*prepare, raw, "--out", out, "--json").stdout)
    assert (account["read"], account["kept"], len(read_lines(out))) == (6, 3, 3)
    dropped = {d["reason"]: [e["line"] for e in d["examples"]] for d in account["dropped"]}
    assert dropped == {Reason.DUPLICATE: [5], Reason.NONE_GIVEN: [6, 7]}
    assert account["symptoms"]["fever"] == 3
    assert account["lacking"]["bodily"] == {"itchy toes": 2}
    said = askdx(*prepare, raw, "--out", out).stdout
    assert "kept 3, dropped 3" in said and "\x1b" not in said


def test_every_form_of_a_dump_gives_the_same_cases(tmp_path, prepare):
    rows = [[n, *row] for n, row in enumerate([*pairs(2), ["发热，咳嗽，鼻塞", "呕吐吗", "感冒"]])]
    forms = {
        "a.csv": delimited([["id", *HEADER], *rows]),
        "b.csv.gz": delimited([["编号", "问题", "回答", "疾病"], *rows], ";").encode("gb18030"),
        "c.xlsx": workbook(a=[["Export"], [], ["ID", "Вопрос", "Ответ", "Диагноз"], *rows]),
        "d.json": json.dumps([dict(zip(["id", *HEADER], row, strict=True)) for row in rows]),
    }
    results = set()
    for name, content in forms.items():
        askdx(*prepare, saved(tmp_path, name, content), "--out", out := tmp_path / "cases.jsonl")
        results.add(out.read_text(encoding="utf-8"))
    assert [text.count("\n") for text in results] == [3]


def test_splits_follow_the_seed_share_no_text_and_train(tmp_path, prepare):
    again = [[question.upper() + "!", "Any cough?", label] for question, _, label in pairs(60)]
    raw = saved(tmp_path, "raw.csv", delimited([HEADER, *pairs(60), *again]))
    for name, seed in ("a", 0), ("b", 0), ("c", 1):
        askdx(*prepare, raw, "--split", "--seed", seed, "--out", tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")
    splits = [read_lines(path) for path in (tmp_path / "a").glob("*.jsonl")]
    texts = [{case["text"].lower().rstrip("!") for case in split} for split in splits]
    assert (sum(map(len, splits)), sum(map(len, texts))) == (120, 60) and all(texts)
    askdx("train", "consult", "--data", tmp_path / "a", "--out", tmp_path / "m", "--max-steps", 2)
    assert load(tmp_path / "m").evaluate()["cases_seen_in_training"] == 0


def test_workers_change_nothing(tmp_path, prepare):
    raw = saved(tmp_path, "raw.csv", delimited([HEADER, *pairs(4500)]))
    for workers in 1, 2:
        askdx(*prepare, raw, "--workers", workers, "--out", tmp_path / f"{workers}.jsonl")
    assert read_lines(tmp_path / "1.jsonl") == read_lines(tmp_path / "2.jsonl")


@pytest.mark.parametrize("split", [(), ("--split",)])
def test_a_fault_leaves_the_previous_output(tmp_path, prepare, monkeypatch, split):
    def full(_):
        raise OSError(28, "No space left on device")

    folder, good = tmp_path / "out", delimited([HEADER, *pairs(600)])
    prepare = *prepare, *split, "--out", folder if split else folder / "cases.jsonl"
    askdx(*prepare, saved(tmp_path, "raw.csv", delimited([HEADER, *pairs(30)])))
    before = contents(folder)
    assert "line 602" in refusal(*prepare, saved(tmp_path, "raw.csv", good + '"open'))
    assert "no row was kept" in refusal(*prepare, saved(tmp_path, "a.csv", "q,a,label\nx,y,z"))
    assert "--diseases" in refusal(*prepare, saved(tmp_path, "a.csv", "q,a\nx,y"))
    monkeypatch.setattr(atomic.os, "fsync", full)
    assert "No space" in refusal(*prepare, saved(tmp_path, "raw.csv", good))
    assert contents(folder) == before


def test_a_second_run_is_refused_and_a_kill_loses_nothing(tmp_path, prepare):
    prepare = *prepare, "--split", "--workers=1", "--out", (out := tmp_path / "out")
    askdx(*prepare, small := saved(tmp_path, "small.csv", delimited([HEADER, *pairs(30)])))
    before, raw = contents(out), saved(tmp_path, "raw.csv", delimited([HEADER, *pairs(100_000)]))
    with subprocess.Popen([*COMMAND, *prepare, raw], cwd=ROOT) as process:
        while process.poll() is None and not (out / ".splits.askdx-staging" / "splits").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        try:
            assert "another run" in refusal(*prepare, small)
        finally:
            process.kill()
    assert contents(out) == before
    askdx(*prepare, small)
    assert sorted(os.listdir(out)) == [".lock", "dev.jsonl", "test.jsonl", "train.jsonl"]


def test_only_its_own_output_is_replaced(tmp_path, prepare):
    raw = saved(tmp_path, "raw.csv", delimited([HEADER, *pairs(3)]))
    assert "something other than prepared cases" in refusal(*prepare, raw, "--out", raw)


def test_the_ontology_gives_lay_symptoms_and_diseases(tmp_path):
    terms = [
        "HP:0000118\nname: Phenotypic abnormality",
        'HP:1\nname: Pyrexia\nsynonym: "Hot" EXACT layperson []\nsynonym: "P" EXACT abbreviation []'
        "\nis_a: HP:0000118 ! Phenotypic abnormality",
        "HP:2\nname: Otitis\nis_a: HP:1",
        'HP:3\nname: Left\nsynonym: "Port" EXACT layperson []',
    ]
    symptoms, diseases = dictionaries("".join(f"\n[Term]\nid: {term}\n" for term in terms))
    assert symptoms == {"Pyrexia": ["Hot"]} and "Otitis" in diseases
    askdx("hpo", "--out", tmp_path)
    raw = saved(tmp_path, "raw.csv", "q,a\nI have a runny nose,A headache means sinusitis")
    lists = "--dictionary", tmp_path / "symptoms.txt", "--diseases", tmp_path / "diseases.txt"
    askdx("prepare", raw, *lists, "--min-symptoms", 1, "--out", tmp_path / "cases.jsonl")
    (case,) = read_lines(tmp_path / "cases.jsonl")
    assert (case["disease"], case["given"]) == ("Sinusitis", {"Rhinorrhea": "yes"})


@pytest.mark.parametrize(("name", "rows"), [("dialmed", 2391), ("forum-zh", 7644)])
def test_the_public_dumps_are_read_whole(datasets, tmp_path, name, rows):
    lists = "--dictionary=dxy-text/norm_symptom_list.txt", "--diseases=dictionary-zh/disease.txt"
    account = json.loads(askdx("prepare", name, *lists, "--json", "--out", tmp_path / "a").stdout)
    assert account["kept"] + sum(d["rows"] for d in account["dropped"]) == account["read"] == rows
    assert account["kept"] > 100
