import pytest

from askdx.data.icd_codes import read_candidates, read_code_names, read_codes
from askdx.data.labels import is_labelled
from askdx.errors import InputError
from tests.helpers import write_cases

NAMES = {"J06.9": "Cold, common", "M54": "Боль в спине"}


def written(folder, text, encoding="utf-8"):
    (folder / "file.txt").write_bytes(text.encode(encoding))
    return folder / "file.txt"


@pytest.mark.parametrize(
    "text",
    [
        'J06.9,"Cold, common"\nM54,Боль в спине',
        "Code;Name\r\nj06.9;Cold, common\r\n;\r\n\r\nМ54*; Боль  в спине\r\n",
        "Disease names, 2024\n\nNAME\tCODE\nCold, common\tJ06.9\nБоль в спине\tM54\n",
        "id;code;name;note\n1;X;Chapter;\n2;J00-J06;Block;\n3;J06.9;Cold, common;seen\n"
        "4;M54;Боль в спине;seen\n5;M55;;\n",
        'code,term,posts\n,b12,9\n,t34,9\n,h20,9\n,p53,3\nJ06.9,"Cold, common",2\n'
        "M54,Боль в спине,1\n" + ",unassigned,1\n" * 30,
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert read_codes(written(tmp_path, text, encoding), None) == NAMES


def test_a_code_may_have_several_names_of_which_the_first_is_its_own(tmp_path):
    path = written(tmp_path, "J11,Influenza\nJ11,flu\n")
    assert read_code_names(path, None) == [("J11", "Influenza"), ("J11", "flu")]
    assert read_codes(path, None) == {"J11": "Influenza"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no row has an ICD-10 code"),
        ("code,term\n,flu\n", "no row has an ICD-10 code"),
        ("J11,Influenza,Грипп\n", "columns 2 and 3 could each hold the names"),
        ("J11,J10,Influenza\n", "columns 1 and 2 both hold codes"),
        ("J11,Flu\nJ45,Asthma\nJ06,Cold, common\n", "line 3: too many cells"),
        ("code,name\nJ4,Asthma\nJ11,Flu\n", "line 2: 'J4' is not an ICD-10 code"),
        ("J45,Asthma\nJ11,\x1b[2JFlu\n", "line 2: .* has a control character"),
        ('J45,Asthma\nJ11,"Flu\nJ06,Cold\n', "line 2: a quotation mark is not closed"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_codes(written(tmp_path, text), None)


def test_the_public_table(datasets):
    codes = read_codes(datasets / "icd10-ru" / "codes.csv", None)
    assert len(codes) == 14_742
    assert "A00-A09" not in codes


def test_candidates_are_listed_once(tmp_path):
    path = written(tmp_path, 'Flu\n\n FLU \n"Cold, common"\nJ45\tAsthma\n007\n')
    assert read_candidates(path, None) == ["Flu", "Cold, common", "J45", "007"]
    for text, cause in [("\n", "no diagnosis"), ("flu\n" + "x" * 201, "line 2: .*over 200")]:
        with pytest.raises(InputError, match=cause):
            read_candidates(written(tmp_path, text), None)


def test_labels_tell_complaints_from_posts(tmp_path):
    written(tmp_path, "[sic] a disease\n")
    write_cases(tmp_path / "test.jsonl", [{"text": "cough", "Disease": "flu"}])
    write_cases(tmp_path / "posts.jsonl", [{"question": "cough?", "answer": "flu"}])
    assert not is_labelled(str(tmp_path), None)  # a test split is never read
    assert is_labelled(str(tmp_path / "test.jsonl"), None)
    write_cases(tmp_path / "train.jsonl", [{"symptoms": "cough", "code": "J11"}])
    assert is_labelled(str(tmp_path), None)
