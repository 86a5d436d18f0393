"""A model that holds a consultation. The terminal, the page and the API all call `consult`."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, TypeAlias

from askdx.data.cases.reader import CaseUsage, checked_text, read_answers
from askdx.data.names import Names
from askdx.engine.types import Array
from askdx.language import questions
from askdx.models.common.cases import UNKNOWN, YES, Cases, Mentions
from askdx.models.consultation.policies import Policy, Separating, one_hypothesis, should_stop
from askdx.models.consultation.settings import ConsultSettings
from askdx.models.inquiry.ranking import NOTHING
from askdx.tasks.consultation.hypothesis import hypothesis_logits
from askdx.tasks.diagnosis.model import Diagnoser
from askdx.tasks.inquiry.model import Inquirer

Answers: TypeAlias = Mapping[str, str] | Iterable[str]
WORDS = "yes", "no", "unknown"


class Consultant(Inquirer, Diagnoser):
    """Computes one turn of a dialogue with `consult`."""

    case_usage = CaseUsage(reads_text=True, asks_questions=True)

    @property
    def hypothesis(self) -> Diagnoser | None:
        """The model of --hypothesis, which reads the text in place of the diagnosis network."""
        return self.get_part("hypothesis", Diagnoser)

    def _build_ensemble(self, backend: str) -> list[Callable[[Cases], Array]]:
        members = super()._build_ensemble(backend)
        if self.hypothesis:
            members.append(hypothesis_logits(self.hypothesis, self.vocabulary, backend))
        return members

    def _encode_answers(self, cases: Cases) -> Cases:
        """Flag each answer as given or asked, since this network was trained on both."""
        return Cases.of(cases.diseases, self.as_heard(cases).heard)

    def policy(self, backend: str) -> Policy:
        settings, inquiry = self.settings[ConsultSettings], self.inquiry(backend)
        if settings.policy == "hypothesis":
            return partial(one_hypothesis, inquiry)
        return Separating(inquiry, self.bayes, settings.gain_weight)

    @cached_property
    def _light_policy(self) -> Policy:
        return self.policy(self.backend_for(0))

    def _read(self, field: str, answers: Answers, strangers: dict[str, int]) -> dict[int, int]:
        """The answers by symptom. Those to names that the model lacks go into `strangers`."""
        listed: Any = [answers] if isinstance(answers, str) else answers
        if isinstance(listed, Iterable):
            listed = dict(listed) if isinstance(listed, Mapping) else list(listed)
        names, known = Names(), dict[int, int]()
        for number, answer in read_answers(field, listed, names).items():
            name = names.spellings[number]
            if (symptom := self.vocabulary.symptom_id(name)) is None:
                strangers[name] = answer
            elif answer != UNKNOWN or symptom not in known:
                known[symptom] = answer
        return known

    def consult(self, text: str = "", given: Answers = (), asked: Answers = ()) -> dict[str, Any]:
        """One turn, from all the evidence so far. Nothing is kept.

        `given` is what the patient volunteered, and corrects what is found in the text. `asked`
        is the answers to questions. Each is a list of names, or a map to yes, no or unknown.
        """
        text, names, strangers = checked_text(text), self.vocabulary.names, dict[str, int]()
        listed = self._read("given", given, strangers)
        corrected, understood = self.listener.hear(text, listed)
        volunteered, answers = dict(understood), self._read("asked", asked, strangers)
        for symptom in answers.keys() & volunteered.keys():  # the later yes or no stands
            if (answer := answers.pop(symptom)) != UNKNOWN:
                volunteered[symptom] = answer
        if volunteered != understood:
            corrected, _ = self.listener.hear(text, listed | volunteered)

        case = self._build_cases([(corrected, volunteered)], Mentions.of([answers]))
        p = self._get_classifier(self.backend_for(0))(case)
        choice = self._light_policy(case, p)
        question = None
        if (symptom := choice.questions[0]) != NOTHING:
            question = {"symptom": names[symptom], "text": questions.question(names[symptom])}
        unknown_confirmed = [name for name in strangers if strangers[name] == YES]
        (verdict,) = self._build_responses(case, p, [text], unknown_confirmed)
        # Advice to stop reads as reassurance, so it never accompanies the urgent advice.
        can_stop = should_stop(case, p, choice)[0] and not verdict["urgent"]
        return {
            "understood": {names[symptom]: WORDS[answer] for symptom, answer in understood.items()},
            "unrecognised": list(strangers),
            "diagnoses": verdict.pop("diagnoses"),
            "question": question,
            "should_stop": bool(can_stop or question is None),
            **verdict,
        }


MODEL_CLASS = Consultant
