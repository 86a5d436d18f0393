import pytest

from askdx.language.questions import question, readable


@pytest.mark.parametrize(
    ("symptom", "expected"),
    [
        ("runny nose", "Any runny nose?"),
        ("Runny Nose", "Any runny nose?"),
        ("Jealous", "Any eye redness?"),
        ("Hard to swallow", "Any difficulty swallowing?"),
        ("skin_rash", "Any skin rash?"),
        ("Low vitamin D or HIV", "Any low vitamin D or HIV?"),
        ("Do you smoke?", "Do you smoke?"),
        ("发热", "有发热吗？"),
        ("Кашель", "Есть ли кашель?"),
    ],
)
def test_questions(symptom, expected):
    assert question(symptom) == expected


def test_the_demos_names_are_plain_already(demo_dictionary):
    assert [readable(name) for name in demo_dictionary] == list(demo_dictionary)
