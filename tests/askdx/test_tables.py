import csv
import gzip
import io
import json
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askdx import InputError
from askdx.data.formats.csv_writer import csv_bytes
from askdx.data.formats.tables import read_rows
from askdx.data.icd_codes import read_candidates, read_codes
from askdx.language.dictionary import read_dictionaries

FIELDS = {"disease": ["disease", "диагноз", "诊断", "label"], "text": ["text", "жалобы", "主诉"]}
ROWS = [["007", 'Said "ouch",\nthen; left'], ["NA", "tired"]]
EXPECTED = [dict(zip(FIELDS, row, strict=True)) for row in ROWS]


def delimited(rows, delimiter=",", end="\r\n"):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue().replace("\r\n", end)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def saved(folder, name, content):
    content = content.encode() if isinstance(content, str) else content
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder / name


def read(folder, name, content, **columns):
    return [row for _, row in read_rows(saved(folder, name, content), FIELDS, None, columns)]


TABLE = [[*FIELDS], *ROWS]
FORMS = {
    "a.csv": delimited(TABLE).encode("utf-8-sig"),
    "b.CSV.gz": delimited([[" Диагноз", "ЖАЛОБЫ"], *ROWS], ";").encode("cp1251"),
    "c.txt": delimited(TABLE, "\t", "\r").encode("utf-16"),
    "d.csv": delimited([["Text"], [], ["Disease, 2024", ""], *TABLE, ["", ""], []], ";"),
    "e.csv": delimited([*TABLE[:2], TABLE[0], TABLE[2]]),
    "f.xlsx": workbook(about=[["Notes"]], cases=[["Title"], [], ["诊断", "主诉"], *ROWS]),
    "g.xlsx.gz": workbook(cases=TABLE),
    "h.json.gz": json.dumps(EXPECTED, indent=1),
    "i.json": json.dumps({"data": EXPECTED}, indent=1),
    "j": "\n".join(json.dumps({"Label": label, "TEXT": text}) for label, text in ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, name):
    assert read(tmp_path, name, FORMS[name]) == EXPECTED


def test_rows_have_their_first_line_and_a_title_is_mentioned(tmp_path, caplog):
    path = saved(tmp_path, "a.csv", "Title\n\n" + delimited(TABLE))
    assert [line for line, _ in read_rows(path, FIELDS, None, log_skipped=True)] == [4, 6]
    assert "header is on line 3" in caplog.messages[0]


def test_a_named_column_wins_and_no_other_is_lost(tmp_path):
    rows = read(tmp_path, "a.csv", "disease,Outcome,x,x\na,b,c,d\n", disease="outcome")
    assert rows == [{"disease ": "a", "disease": "b", "x": "c", "x ": "d"}]


def test_commas_in_a_lone_column_and_quotes_in_a_plain_tsv_are_text(tmp_path):
    assert read(tmp_path, "a.csv", "text\nhot, tired\n") == [{"text": "hot, tired"}]
    assert read(tmp_path, "a.tsv", 'text\tlabel\n"Ow" he said\tflu\n')[0]["text"] == '"Ow" he said'


def test_a_workbook_gives_its_cells_as_typed(tmp_path):
    cells = [7, 0.1 + 0.2, True, date(2024, 1, 2), "#N/A", "007"]
    rows = read(tmp_path, "a.xlsx", workbook(a=[["disease"], *([cell] for cell in cells)]))
    assert [row["disease"] for row in rows] == ["7", "0.3", "TRUE", "2024-01-02", "#N/A", "007"]


def test_of_two_sheets_one_must_be_chosen(tmp_path):
    content = workbook(old=TABLE[:2], new=TABLE)
    with pytest.raises(InputError, match=r"'old', 'new' each hold a table.*--sheet"):
        read(tmp_path, "a.xlsx", content)
    assert read(tmp_path, "a.xlsx", content, **{"--sheet": "NEW"}) == EXPECTED


REFUSED = {
    "found no header.*--column": ("a.csv", "flu,hot\ncold,wet\n"),
    "line 3: 3 cells, but the header has 2": ("a.csv", "label,text\na,b\nflu,hot, wet\n"),
    "line 2: a quotation mark is not closed": ("a.csv", 'label,text\na,"b\nc,d\ne,"f"\n'),
    "line 1: columns 1 and 3 are both headed": ("a.csv", "label,text,Label\na,b,c\n"),
    "line 4: .* has rows above it": ("a.csv", "a,b\nc,d\ne,f\nlabel,text\ng,h\n"),
    "line 1: .* over 50 levels": ("a.jsonl", '{"text": ' + "[" * 50 + "]" * 50 + "}"),
    "line 2: .* over 50 levels": ("a.json", "[\n" + '{"text": ' * 51 + "1" + "}" * 51 + "]"),
    "line 2: a row must be a map": ("a.jsonl", "{}\n7\n"),
    "line 2: a cell has over 1,000,000": ("a.csv", "text\n" + "x" * 1_000_001),
    "line 1: over 20,000 columns": ("a.csv", "text,label" + ",x" * 20_000 + "\n"),
    "unpacks to over 500 times": ("a.csv.gz", b"x" * 20_000_000),
    "not a whole xlsx": ("a.xlsx", FORMS["f.xlsx"][:-50]),
    "Save it as xlsx or CSV": ("a.xls", b"\xd0\xcf"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_doubtful_or_oversized_table_is_refused_with_its_cause(tmp_path, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, *REFUSED[cause])


@pytest.mark.parametrize("name", ["a.csv", "j"])
def test_a_named_column_must_exist(tmp_path, name):
    with pytest.raises(InputError, match="'Outcome' for disease, but the columns are"):
        read(tmp_path, name, FORMS[name], disease="Outcome")
    with pytest.raises(InputError, match="'desease', not one of disease, text"):
        read(tmp_path, name, FORMS[name], desease="text")


def test_a_cut_off_gzip_file_is_refused(tmp_path):
    path = saved(tmp_path, "a.csv.gz", FORMS["a.csv"])
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="not a whole gzip file"):
        list(read_rows(path, FIELDS, None))


def test_a_workbook_is_measured_before_it_is_loaded(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="span over 50,000,000 cells"):
        list(read_rows(tmp_path / "far.xlsx", FIELDS, None))
    monkeypatch.setattr("askdx.data.formats.xlsx.MAX_BYTES", 100_000)
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_001)
    with pytest.raises(InputError, match="unpacks to over 100,000 bytes"):
        read(tmp_path, "a.xlsx", content.getvalue())


def forms_of(rows):
    return {
        "a.xlsx": workbook(a=[[None, *row] for row in rows]),
        "a.tsv.gz": delimited(rows, "\t"),
        "a.csv": delimited(rows, ";"),
    }


def test_codes_candidates_and_dictionaries_come_in_the_same_forms(tmp_path):
    codes = {"J11": "Flu", "M54": "Pain, back"}
    forms = forms_of([["Code", "Name"], *codes.items()])
    forms["a.json"] = json.dumps([{"code": code, "name": name} for code, name in codes.items()])
    for name, content in forms.items():
        assert read_codes(saved(tmp_path, name, content), None) == codes
        assert read_candidates(tmp_path / name, None) == [*codes]
    for name, content in forms_of([["Name", "Synonyms"], ["fever", "hot/pyrexia"]]).items():
        paths = [saved(tmp_path, name, content)]
        assert read_dictionaries(paths, None) == {"fever": ["hot", "pyrexia"]}


def test_stray_quotation_marks_cannot_swallow_a_code(tmp_path):
    path = saved(tmp_path, "a.csv", 'code,name\nA00,"Cholera\nA01,Typhoid"\nA02,Other\n')
    with pytest.raises(InputError, match="line 2: a quotation mark is not closed"):
        read_codes(path, None)


cells = st.text(st.sampled_from('ab7 ,;\t"\n=é感я'), max_size=6).map(str.strip)


@given(st.lists(st.tuples(cells, cells)), st.sampled_from(",;\t"), st.sampled_from(["", ".gz"]))
def test_whatever_is_written_is_read_back(tmp_path, rows, delimiter, packing):
    path = saved(tmp_path, "a.csv" + packing, delimited([[*FIELDS], *rows], delimiter))
    found = [tuple(row.values()) for _, row in read_rows(path, FIELDS, "utf-8")]
    assert found == [row for row in rows if any(row)]


@pytest.mark.parametrize("name", ["a.csv", "c.txt", "f.xlsx", "i.json", "j"])
@given(st.integers(0, 10_000), st.integers(0, 20), st.binary(max_size=8))
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, name, place, length, noise):
    content = saved(tmp_path, name, FORMS[name]).read_bytes()
    place %= len(content)
    try:
        rows = read(tmp_path, name, content[:place] + noise + content[place + length :])
        assert all(isinstance(row, dict) for row in rows)
    except InputError as error:
        assert str(error).startswith(str(tmp_path / name))


@given(st.text(" \t\r\n=+-@＝", max_size=3), st.text(max_size=5))
def test_exported_text_is_never_a_formula(opening, rest):
    content = csv_bytes(["name"], [[opening + rest]]).decode("utf-8-sig")
    _, (cell,) = csv.reader(io.StringIO(content, newline=""))
    assert not cell.lstrip().startswith(tuple("=+-@＝"))
