import pytest

from askdx.data.cases.simulator import demo_table
from askdx.language.dictionary import Dictionary, for_symptoms
from askdx.language.parser import Parser


@pytest.fixture(scope="session")
def demo_dictionary() -> Dictionary:
    return for_symptoms(demo_table().symptoms, {})


@pytest.fixture(scope="session")
def demo_parser(demo_dictionary: Dictionary) -> Parser:
    return Parser(demo_dictionary)
