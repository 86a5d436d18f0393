"""What the API takes and gives. The specification is made from these."""

from codecs import BOM_UTF8
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from askdx.data.cases.reader import MAX_SYMPTOMS_IN_A_CASE, MAX_TEXT_LENGTH
from askdx.data.names import MAX_NAME_LENGTH
from askdx.errors import InputError

Answer = Literal["yes", "no", "unknown"]
Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
Answers = (
    Annotated[dict[Name, Answer], Field(max_length=MAX_SYMPTOMS_IN_A_CASE)]
    | Annotated[list[Name], Field(max_length=MAX_SYMPTOMS_IN_A_CASE, fail_fast=True)]
)

_ANSWERS = (
    f'a list of names or a map from names to "yes", "no" or "unknown", with at most '
    f"{MAX_SYMPTOMS_IN_A_CASE} names of at most {MAX_NAME_LENGTH} characters"
)
_EXPECTED = {
    "text": f"text of at most {MAX_TEXT_LENGTH:,} characters",
    "given": _ANSWERS,
    "asked": _ANSWERS,
}


class _Exact(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class Evidence(_Exact):
    """All that the patient has said so far. A list of names means yes, and null means nothing."""

    text: str | None = Field("", max_length=MAX_TEXT_LENGTH)
    """The complaint, in the patient's own words."""
    given: Answers | None = Field(default_factory=dict)
    """Volunteered symptoms. An entry overrides the text, and "unknown" withdraws a symptom."""
    asked: Answers | None = Field(default_factory=dict)
    """The answers to questions, in order."""

    @classmethod
    def read(cls, body: bytes) -> Self:
        """Pydantic's own messages quote the patient, so these say only what was expected."""
        try:
            return cls.model_validate_json(body.removeprefix(BOM_UTF8))
        except ValidationError as error:
            place = error.errors(include_url=False, include_input=False)[0]["loc"]
        if place and (field := str(place[0])) in _EXPECTED:
            raise InputError(f'"{field}" must be {_EXPECTED[field]}')
        raise InputError(
            'the body must be a JSON object in UTF-8 with no keys but "text", "given" and "asked"'
        )


class Diagnosis(_Exact):
    disease: str
    probability: float = Field(ge=0, le=1)


class Question(_Exact):
    symptom: str
    """The key for its answer in `asked`."""
    text: str


class Turn(_Exact):
    understood: dict[str, Answer]
    """What was found in `text` and `given`, under the model's names."""
    unrecognised: list[str]
    """Names that the model does not know."""
    diagnoses: list[Diagnosis]
    """Up to ten, best first. Empty with nothing understood and nothing answered."""
    question: Question | None
    """Null only when nothing is left to ask."""
    should_stop: bool
    """Advice that more questions are unlikely to help. False with `urgent`, if any is left."""
    urgent: list[str]
    """Emergency signs found, whatever the model knows, then likely emergency `diagnoses`."""
    notice: str
    """To be shown with any diagnosis. If `urgent` is not empty, it begins with urgent advice."""


class About(_Exact):
    symptoms: dict[str, str]
    """From each symptom's name to a readable label."""
    diseases: list[str]
    notice: str
    urgent_advice: str
    """To be shown ahead of any ranking when a turn's `urgent` is not empty."""


class Refusal(_Exact):
    detail: str
