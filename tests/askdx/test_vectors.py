import pytest

from askdx.data.formats.word_vectors import read_vectors
from askdx.errors import InputError

NAMES = ["sore throat", "fever"]
TEXT = "sore throat 1 2\nfever 3 4\nother 5 6\n"


def read(tmp_path, content):
    path = tmp_path / "vectors.txt"
    path.write_text(content)
    return {place: vector.tolist() for place, vector in read_vectors(path, NAMES, "utf-8").items()}


@pytest.mark.parametrize(
    "start",
    [
        "",
        "3 2\n",
        "My symptom vectors\n\n",
        "Vectors of 2024\n3 2\n",
        "Vectors of 2024\n",
        "# sizes 1 2 3\n",
        "covid 19 7 8\n",
    ],
)
def test_whatever_comes_first(tmp_path, start):
    assert read(tmp_path, start + TEXT) == {0: [1, 2], 1: [3, 4]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("fever 3 x\n" + TEXT, "line 1: expected a name and 2 finite numbers"),
        ("other 1 2\nfever 3 nan\n", "line 2: expected"),
        ("fever,3,4\n", "line 1: expected a name and some finite numbers"),
        ("3 5\nother 1 2\n", "expected lines with a name and 5"),
        ("other 1 2\n", "no vector for any name"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
