import csv
import json
import subprocess
import sys
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from askdx import load
from askdx.errors import InputError
from askdx.models.cooccurrence import voting
from askdx.models.cooccurrence.settings import PAPER, CooccurrenceSettings
from askdx.models.cooccurrence.table import Table
from askdx.runner.train import train_model
from askdx.tasks.cooccurrence.icd_mapping import Coding
from askdx.tasks.cooccurrence.phrases import PhraseFinder
from askdx.tasks.training import TrainOptions
from tests.helpers import askdx, contents, read_lines, refusal, write_cases

TRAIN = "train", "diagnosis", "--model=cooccurrence"
SYMPTOMS = {
    "flu": ["fever", "chills"],
    "asthma": ["wheezing", "cough"],
    "gout": ["swelling"],
}
CASES = [
    {"text": f"{symptom}, {since}", "disease": disease}
    for disease, symptoms in SYMPTOMS.items()
    for symptom, since in product(symptoms, ["since monday", "at night", "all week"] * 2)
] + [{"text": f"=1+cmd [bold]rash\x1b[2J, {day}", "disease": "@pox"} for day in range(3)]


def trained(folder, data, *options):
    askdx(*TRAIN, "--data", data, "--out", folder, *options)
    return folder


def first(folder, text):
    return load(folder).diagnose(text)["diagnoses"][0]["disease"]


def rows_of(path):
    return list(csv.reader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("complaints") / "cases.jsonl", CASES)


@pytest.fixture(scope="module", params=["default", "paper"])
def folder(request, data):
    return trained(data.parent / request.param, data, "--preset", request.param)


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    """The options that train on unlabelled posts."""
    home = tmp_path_factory.mktemp("posts")
    pairs = [(symptom, disease) for disease, some in SYMPTOMS.items() for symptom in some]
    tags = ["O", "O", "B-Symptom", "O", "O", "B-Disease"]
    sentences = [{"tokens": f"i have {s} so maybe {d}".split(), "tags": tags} for s, d in pairs]
    sentences += [{"tokens": ["i", "have", "so", "maybe"], "tags": ["O"] * 4}]
    askdx(
        *("train", "tagger", "--data", write_cases(home / "tags.jsonl", sentences * 4)),
        *("--out", home / "tagger", "--backend=numpy", "--max-steps=40", "--learning-rate=0.03"),
        *("--recurrent-size=8", "--weight-average=1", "--dropout=0", "--word-dropout=0"),
    )
    posts = [f"i have {s} so maybe {d}\n" for s, d in pairs]
    (home / "posts.txt").write_text("".join("so " * n + post for n in range(4) for post in posts))
    return home / "posts.txt", "--tagger", home / "tagger"


@pytest.mark.parametrize("at_once", [1, 10**6])
def test_the_papers_score_is_the_sum_of_the_nearest_entries_cosines(monkeypatch, at_once):
    monkeypatch.setattr(voting, "NUMBERS_AT_ONCE", at_once)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(30, 4))

    def bags(count):
        return [*{tuple(sorted(rng.choice(30, rng.integers(1, 4)))) for _ in range(count)}]

    def direction(bag):
        return (total := vectors[[*bag]].sum(axis=0)) / np.linalg.norm(total)

    texts, complaints = [(bags(3), [n % 5]) for n in range(60)], [bags(3), [], bags(2)]
    expected = np.full((3, 5), voting.SUM_FLOOR / 5)
    for scores, symptoms in zip(expected, complaints, strict=True):
        for symptom in symptoms:
            cosines = {b: direction(b) @ direction(symptom) for some, _ in texts for b in some}
            for entry in sorted(cosines, key=cosines.get)[-40:]:
                for some, (disease,) in texts:
                    scores[disease] += cosines[entry] * (entry in some)
    base = voting.Voting(CooccurrenceSettings(**PAPER), vectors, Table.of(texts)[0], np.ones(5))
    np.testing.assert_allclose(np.exp(base.logits(complaints)), [expected])


def test_it_shows_the_entries_behind_its_answer(folder):
    line = json.loads(askdx("diagnose", folder, "Wheezing!", "--json").stdout)
    assert line == {"id": None, **load(folder).diagnose("Wheezing!")}
    assert line["diagnoses"][0]["disease"] == "asthma"
    assert sum(entry["probability"] for entry in line["diagnoses"]) == pytest.approx(1)
    strongest = {"symptom": "Wheezing", "entry": "wheezing", "count": 6}
    assert line["entries"]["asthma"][0] == strongest | {"similarity": pytest.approx(1)}


def test_a_stored_phrase_stays_text(folder):
    shown = askdx("diagnose", folder, "wheezing at night, wheezing, rash").stdout
    assert '~ "=1+cmd [bold]rash [2J"' in shown


@pytest.mark.parametrize("text", ["", "123, ...", "wheezingfever", "болит спина"])
def test_a_complaint_with_no_known_word_gets_no_diagnosis(folder, text):
    result = load(folder).diagnose(text)
    assert (result["diagnoses"], result["entries"]) == ([], {})


def test_evaluation_agrees_with_diagnose(folder, data, tmp_path):
    report = askdx("evaluate", folder, "--data", data, "--json", "--predictions", tmp_path / "p")
    assert json.loads(report.stdout)["top1"] > 0.7
    alone = load(folder).diagnose(CASES[0]["text"])["diagnoses"][0]
    alone["probability"] = pytest.approx(alone["probability"], rel=1e-4)
    assert read_lines(tmp_path / "p")[0]["diagnoses"][0] == alone


def test_export_holds_every_count_and_no_formula(folder, data, tmp_path):
    for _ in range(2):  # it may replace its own
        askdx("export", folder, "--out", tmp_path / "base.csv")
    rows = rows_of(tmp_path / "base.csv")
    assert ["at night", "gout", "", "2"] in rows
    assert ["'=1+cmd [bold]rash [2J", "'@pox", "", "3"] in rows
    assert sum(int(row[3]) for row in rows[1:]) == 2 * len(CASES) - 3
    assert "something other" in refusal("export", folder, "--out", data)
    with (tmp_path / "base.csv").open("a") as file:
        file.write("itch,pox,,4\n")
    assert "something other" in refusal("export", folder, "--out", tmp_path / "base.csv")


def test_a_seed_fixes_the_model(data, tmp_path):
    one, same, other = (trained(tmp_path / str(n), data, "--seed", n // 2) for n in range(3))
    assert contents(one) == contents(same)
    assert not np.array_equal(load(one).vectors, load(other).vectors)


def test_supplied_vectors_decide_what_is_near(data, tmp_path):
    (tmp_path / "vectors").write_text("fever 1 0\nwheezing 0 1\nswelling -1 0\nnight 0.1 1\n")
    options = "--vectors", tmp_path / "vectors", "--max-diagnoses=3"
    model = load(trained(tmp_path / "model", data, *options))
    assert model.vocabulary.diseases == [*SYMPTOMS]
    assert (len(model.word_hashes), model.settings[CooccurrenceSettings].vector_size) == (4, 2)
    assert model.diagnose("wheezing")["entries"]["gout"][0]["entry"] == "at night"


def test_a_dictionary_adds_synonyms_and_denials(data, tmp_path):
    (tmp_path / "names").write_text("swelling\tpuffiness\nfever\n")
    model = trained(tmp_path / "model", data, "--dictionary", tmp_path / "names")
    assert first(model, "puffiness, no fever") == "gout"


def test_unmatched_terms_can_be_filled_in_and_passed_back(tagged, tmp_path):
    (tmp_path / "codes").write_text("J45;Asthma (bronchial)\nJ11;Influenza\n")
    model = trained(tmp_path / "model", *tagged, "--codes", tmp_path / "codes")
    assert load(model).diagnose("i have cough")["names"] == {"J45": "Asthma (bronchial)"}
    terms = model / "terms.csv"
    assert rows_of(terms)[1:] == [["", "flu", "8"], ["", "gout", "4"], ["J45", "asthma", "8"]]
    terms.write_bytes(edited := terms.read_bytes().replace(b'"","flu"', b"j11,flu"))
    trained(model, *tagged, "--codes", terms, "--overwrite")
    assert terms.read_bytes() == edited
    assert (first(model, "i have fever"), first(model, "i have cough")) == ("J11", "J45")
    assert load(model).diagnose("i have so maybe")["diagnoses"] == []


def test_diagnosing_from_posts_needs_neither_numba_nor_gensim(tagged, tmp_path):
    (tmp_path / "list").write_text("Gout\nFLU\nplague\n")
    model = trained(tmp_path / "model", *tagged, "--candidates", tmp_path / "list")
    code = (
        "import sys, askdx; found = askdx.load(sys.argv[1]).diagnose('i have swelling')\n"
        "print(*(d['disease'] for d in found['diagnoses']), *{'numba', 'gensim'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code, model]).split() == [b"gout", b"flu"]


def test_posts_need_a_tagger_of_symptoms_and_diagnoses(tagged, tmp_path):
    posts, _, tagger = tagged
    assert "a --tagger must" in refusal(*TRAIN, "--data", posts, "--out", tmp_path)
    options = {"task": "diagnosis", "model": "cooccurrence", "data": str(posts)}
    with pytest.raises(InputError, match="--diagnosis-types from its own: Disease, Symptom"):
        train_model(TrainOptions(tmp_path, options | {"diagnosis_types": "x"}, {"tagger": tagger}))


def test_terms_take_their_body_parts_and_lose_what_is_denied():
    text = "Pain in my knee, no fever. Back itch. Lung cancer, rash and arm"
    kinds = {
        "Symptom": "Pain fever itch rash",
        "Disease": "cancer",
        "body_part": "knee Back Lung arm",
    }
    spans = [
        {"start": (start := text.index(word)), "end": start + len(word), "type": kind}
        for kind, words in kinds.items()
        for word in words.split()
    ]
    tagger = SimpleNamespace(tag_all=lambda texts: [spans])
    (ours,) = PhraseFinder(CooccurrenceSettings(), tagger).in_texts([text])
    assert ours == (["Pain in my knee", "Back itch", "rash"], ["Lung cancer"])
    (papers,) = PhraseFinder(CooccurrenceSettings(**PAPER), tagger).in_texts([text])
    assert papers == (["Pain", "fever", "itch", "rash"], ["cancer"])


def test_a_term_matches_a_name_whatever_its_inflection_and_order():
    coding = Coding([], [("K29", "Гастрит хронический"), ("E10", "Diabetes, type 1")])
    terms = "хронического гастрита", "type 1 diabetes", "type 2 diabetes", "гастрит"
    assert [*map(coding.diagnosis, terms)] == ["K29", "E10", None, None]
