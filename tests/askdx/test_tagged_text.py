"""Reading CoNLL, JSON Lines and brat, and cutting raw text into sentences of tokens."""

import json

import pytest

from askdx.data.tagged.reader import USUAL_TYPES, find_sentences
from askdx.data.tokenizer import LONGEST_SENTENCE, sentences_in, tokenise
from askdx.errors import InputError

CONLL = "Болит\tB-sign\nгорло\tI-sign\n#\tO\n\nСильный\tO\nкашель\tB-sign\n"
SENTENCES = [(["Болит", "горло", "#"], [(0, 2, "sign")]), (["Сильный", "кашель"], [(1, 2, "sign")])]
RECORDS = [
    {"tokens": ["Болит", "горло", "#"], "tags": ["B-sign", "I-sign", "O"]},
    {"idx": "b", "Tokens": ["Сильный", "кашель"], "ner_tags": ["O", "S-sign"]},
]
REPORT = "Severe chest pain.\nHis left and upper arm hurt"
TERMS = """T1\tPart 7 12\tchest
T2\tSign 7 17\tchest pain
R1\tMODIFY Arg1:T1 Arg2:T2
T3\tPart {0} {1};{2} {3}\tleft upper arm
#1\tAnnotatorNotes T1\ta note
"""


def read(path, types="all"):
    return [s[1:] for s in find_sentences(str(path), "train")["train"].read(None, types)]


@pytest.mark.parametrize(
    "text, encoding",
    [
        (CONLL, "cp1251"),
        (CONLL.replace("\n", "\r\n"), "utf-16"),
        ("-DOCSTART- -X- O\n\n" + CONLL.replace("\t", "  NN ") + "\n\n", "utf-8-sig"),
        ("Word\tTag\n# a comment\n" + CONLL.replace("\n\n", "\n\t\n"), "utf-8"),
        (CONLL.replace("B-", "I-"), "utf-8"),
        (CONLL.replace("I-", "E-").replace("кашель\tB", '"кашель"\tS'), "utf-8"),
        ("1 Болит B-sign\n2 горло I-sign\n3 # O\n\n1 Сильный O\n2 кашель B-sign", "utf-8"),
        ("\n".join(map(json.dumps, RECORDS)), "utf-8"),
        (json.dumps(RECORDS, ensure_ascii=False, indent=1), "utf-8-sig"),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text, encoding):
    (tmp_path / "train.txt").write_bytes(text.encode(encoding))
    assert read(tmp_path) == SENTENCES


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("a.conll", "a O\n\nb\n", "a.conll, line 3: expected a token and its tag"),
        ("a.conll", "a O\nb 0\n", "line 2: '0' is not a tag"),
        ("a.conll", "a O\n" * 2001, "line 2001: no blank line"),
        ("a.jsonl", '\n{"tokens": ["a"], "tags": []}', "line 2: 1 tokens have 0 tags"),
        ("a.jsonl", '{"tokens": ["a"], "tags": [1]}', "line 1: 1 is not a tag"),
        ("a.jsonl", '{"tokens": [null], "tags": ["O"]}', "a token must be text"),
        ("a.jsonl", '{"text": "a"}', "line 1: expected a sentence"),
        ("b.ann", "", "has no b.txt"),
        ("a.ann", "\nT1\tSign 0\tSevere", "a.ann, line 2: expected"),
        ("a.ann", "T1\tSign 7 11\tchest", "line 1: the text has 'ches' at those offsets"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_place_and_the_cause(tmp_path, name, text, message):
    (tmp_path / "a.txt").write_text(REPORT)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize("newline, shift", [("\n", 0), ("\r\n", 0), ("\r\n", 1)])
def test_in_brat_the_longest_kept_term_wins(tmp_path, newline, shift):
    (tmp_path / "a.txt").write_text(REPORT, newline=newline)
    (tmp_path / "a.ann").write_text(TERMS.format(*(n + shift for n in (23, 27, 32, 41))))
    second = ["His", "left", "and", "upper", "arm", "hurt"], [(3, 5, "Part")]
    first = ["Severe", "chest", "pain", "."]
    assert read(tmp_path) == read(tmp_path / "a.txt") == [(first, [(1, 3, "Sign")]), second]
    assert read(tmp_path, "part") == [(first, [(1, 2, "Part")]), second]


def test_a_brat_term_is_never_cut_by_a_sentence_s_end(tmp_path):
    (tmp_path / "a.txt").write_text("St. Vitus\ndance. Yes")
    (tmp_path / "a.ann").write_text("T1\tSign 0 9;10 14\tSt. Vitus danc")
    assert read(tmp_path) == [(["St", ".", "Vitus", "dance", "."], [(0, 4, "Sign")]), (["Yes"], [])]


def test_splits_are_files_or_folders_and_never_a_guess(tmp_path):
    for name in ("train/a.ann", "train/a.txt", "train/blood-test.ann", "devel.tsv", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def names(path, wanted="train"):
        splits = find_sentences(str(path), wanted)
        return {key: [file.name for file in split.files] for key, split in splits.items()}

    assert names(tmp_path) == {"train": ["a.ann", "blood-test.ann"], "dev": ["devel.tsv"]}
    assert names(tmp_path / "train")["train"] == ["a.ann", "blood-test.ann"]
    with pytest.raises(InputError, match="has no test split"):
        names(tmp_path, "test")
    (tmp_path / "valid.jsonl").touch()
    with pytest.raises(InputError, match="could each be the dev split"):
        names(tmp_path)


def test_maccrobat_is_split_by_document(datasets):
    splits = find_sentences("maccrobat", "test")
    files = {key: set(split.files) for key, split in splits.items()}
    assert {key: len(some) for key, some in files.items()} == {"train": 160, "dev": 20, "test": 20}
    assert len(set.union(*files.values())) == 200
    sentences = splits["dev"].read("utf-8", types := USUAL_TYPES["maccrobat"])
    assert {span.type for s in sentences for span in s.spans} == set(types.split(","))


def test_raw_text_is_cut_into_sentences_of_tokens():
    def cut(text, **options):
        tokens = tokenise(text, **options)
        return ["|".join(text[t.start : t.end] for t in tokens[s]) for s in sentences_in(tokens)]

    assert cut(" E. coli at 38.5! x-ray.\n\nбо\u0301ль 发热。咳") == [
        "E|.|coli|at|38|.|5|!",
        "x|-|ray|.",
        "бо\u0301ль|发|热|。",
        "咳",
    ]
    assert cut("x-ray - ok", hyphenated=True) == ["x-ray|-|ok"]
    assert cut("a " * (LONGEST_SENTENCE + 1))[1:] == ["a"]
    assert cut(" \n") == []
