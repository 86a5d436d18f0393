import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askdx import InputError, load
from askdx.data.cases.reader import read_cases
from askdx.data.cases.symptom_lists import ListStyle
from askdx.data.documents import find_documents
from askdx.data.labels import is_labelled
from askdx.data.splits import find_splits
from tests.askdx.test_reading import meaning
from tests.askdx.test_tables import delimited, saved, workbook
from tests.helpers import askdx, refusal, weights_in

SYMPTOMS = ["fever", "cough", "skin rash", "nausea"]
CASES = [("007", SYMPTOMS[:3]), ("NA", SYMPTOMS[1:]), ("flu", SYMPTOMS[:2]), ("flu", SYMPTOMS)] * 3


def marked(yes, no):
    rows = ([*(yes if name in names else no for name in SYMPTOMS), label] for label, names in CASES)
    return [[*SYMPTOMS, "prognosis"], *rows]


def in_a_cell(join, header=("Disease", "Symptoms")):
    return [header, *([label, join(names)] for label, names in CASES)]


NUMBERED = [["Disease", *(f"Symptom_{n}" for n in range(1, 6))], *([d, *s] for d, s in CASES)]
LAYOUTS = {
    "a.jsonl": "\n".join(json.dumps({"disease": d, "symptoms": s}) for d, s in CASES),
    "b.csv": delimited(in_a_cell(", ".join)),
    "c.csv": delimited(in_a_cell(";".join, ("Диагноз", "Симптомы")), ";"),
    "d.csv": delimited(in_a_cell(repr)),
    "e.xlsx": workbook(a=in_a_cell("、".join, ("疾病", "症状"))),
    "f.xlsx": workbook(a=marked(1, 0)),
    "g.csv": delimited([[str(n or ""), *row, ""] for n, row in enumerate(marked("Да", "нет"))]),
    "h.tsv": delimited(marked("x", ""), "\t"),
    "i.csv.gz": delimited(NUMBERED),
}
QUICK = "--max-steps", 2, "--backend", "numpy", "--threads", 1


@pytest.mark.parametrize("task", [("consult", "--no-word2vec"), ("diagnosis",)])
def test_every_layout_gives_the_same_model(tmp_path, task):
    models = set()
    for name, content in LAYOUTS.items():
        data, out = saved(tmp_path, name, content), tmp_path / name[0]
        said = askdx("train", *task, "--data", data, "--out", out, *QUICK).stderr
        assert ("which symptoms were volunteered" in said) == (task[0] == "consult")
        models.add((*load(out).vocabulary.names, weights_in(out).tobytes()))
    assert len(models) == 1
    assert load(out).vocabulary.diseases == ["flu", "007", "NA"]
    assert load(out).diagnose("I have nausea")["diagnoses"]


def test_a_divided_list_keeps_every_symptom(tmp_path):
    cases = meaning(saved(tmp_path, "b.csv", LAYOUTS["b.csv"]))
    for (_, names), (_, volunteered, asked) in zip(CASES, cases, strict=True):
        assert volunteered and asked and sorted([*volunteered, *asked]) == sorted(names)


@pytest.mark.parametrize(
    "cell",
    [
        "cough: yes; pain, chest: no",
        "cough (YES)\npain, chest = 0",
        "cough|pain, chest：否",
        'cough, "pain, chest": нет',
        '{"cough": true, "pain, chest": "no"}',
        "{'cough': 'yes', 'pain, chest': False}",
    ],
)
def test_a_list_in_a_cell_may_have_answers(tmp_path, cell):
    path = saved(tmp_path, "a.csv", delimited([["disease", "given", "asked"], ["flu", "-", cell]]))
    assert meaning(path) == [("flu", {}, {"cough": "yes", "pain, chest": "no"})]


names = st.lists(st.from_regex(r"[a-eя]{2,5}( [a-e]{2,5})?", fullmatch=True), max_size=4)


@given(st.lists(st.tuples(names, st.sampled_from([", ", ";", " | ", "\n", "、"]))))
def test_any_list_is_read_back_in_its_file_s_style(lists):
    mark = lists[0][1] if lists else ""
    style = ListStyle(mark.join(names) for names, _ in lists)
    for names, _ in lists:
        assert [name for name, _ in style.read(mark.join(names))] == names


@given(st.text(st.sampled_from("ab []{}()'\",;:=感1")))
def test_any_cell_is_read_or_refused_with_its_line(tmp_path, cell):
    path = saved(tmp_path, "a.csv", delimited([["disease", "given"], ["flu", cell]]))
    try:
        assert len(meaning(path)) == 1
    except InputError as error:
        assert "a.csv, line 2: " in str(error)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("disease,given\nflu,a\n,b\n", 'line 3: the case has no "disease"'),
        ("kind,text\nflu,hot\n", "line 2: .*'kind'.*--column disease=HEADER"),
        ("disease,asked\nflu,a: yes; b: perhaps\n", "line 2: .*'perhaps', not yes, no or unknown"),
        ("disease,a,b\nflu,1,1\ncold,0,2\n", "line 3: the column 'b' has '2'.*--column ignore="),
        ("disease,a,b\nflu,1,1\nSource: a clinic\n", "line 3: .* If it is a note"),
    ],
)
def test_a_doubtful_row_stops_the_reading(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        meaning(saved(tmp_path, "a.csv", content))


def test_columns_that_are_no_symptoms_are_named(tmp_path, caplog):
    path = saved(tmp_path, "a.csv", "disease,Sex,town,paid,a,b\nflu,1,Omsk,1,1,1E+00\n")
    source = find_splits(str(path), ("train",), None, {"ignore": "Paid"})["train"]
    assert read_cases(source).names == ["flu", "a", "b"]
    assert "not read as symptoms: 'Sex', 'town', 'paid'" in caplog.messages[0]


def test_sentences_under_symptoms_are_text_in_every_split(tmp_path):
    text = "I have had a fever since Monday, and my throat hurts when I swallow anything."
    saved(tmp_path, "train.csv", delimited([["symptoms", "code"], [text, "J11"], ["Hot", "J06"]]))
    saved(tmp_path, "test.csv", 'symptoms,code\n"fever, throat",J11\n')
    askdx("train", "diagnosis", "--data", tmp_path, "--out", tmp_path / "m", *QUICK)
    assert load(tmp_path / "m").settings.own_words
    assert load(tmp_path / "m").evaluate()["cases"] == 1


def test_a_model_remembers_its_columns(tmp_path):
    table = delimited(in_a_cell(";".join, ("Outcome", "Signs")))
    (data := tmp_path / "data").mkdir()
    for name in ("Training.csv", "Testing.csv.gz", "~$train.xlsx"):
        saved(data, name, table)
    train = "train", "inquiry", "--no-word2vec", "--out", tmp_path / "m", *QUICK
    assert "--column FIELD=HEADER" in refusal(*train, "--data", data)
    askdx(*train, "--data", data, "--column", "disease=outcome", "--column", "symptoms=Signs")
    askdx(*train, "--resume", "--max-steps", 3)
    for test in (None, data / "Testing.csv.gz", saved(tmp_path, "f.xlsx", LAYOUTS["f.xlsx"])):
        assert load(tmp_path / "m").evaluate(test)["cases"] == len(CASES)


def test_posts_and_labels_are_found_in_tables(tmp_path):
    path = saved(tmp_path, "a.xlsx", workbook(a=[["Ответ", "Вопрос", "Kind"], ["b", "a", "flu"]]))
    assert [*find_documents(str(path), None)["train"].posts()] == ["a\nb"]
    assert [*find_documents(str(path), None, {"title": "kind"})["train"].posts()] == ["flu\na\nb"]
    assert not is_labelled(str(path), None)
    assert is_labelled(str(path), None, {"disease": "kind"})
    assert not is_labelled(str(saved(tmp_path, "a.txt", "Diagnosis\nIt was flu\n")), None)
