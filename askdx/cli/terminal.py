"""Asks, reads a reply and shows the ranking, round after round."""

import io
import sys
from contextlib import suppress
from typing import Any, NamedTuple

from askdx.errors import InputError, plain
from askdx.io.console import plain_console
from askdx.language.questions import readable
from askdx.language.replies import Reply, read_reply
from askdx.language.urgent import urgent_signs
from askdx.tasks.consultation.model import Consultant
from askdx.tasks.diagnosis.console import print_diagnoses

HELP = "Answer yes, no or unsure, or say more in your own words. You can also undo or quit."
OPENING = "What is troubling you?"
NOTHING_LEFT = "Nothing is left to ask. Say more, undo or quit."
MISSED = "The model recognised nothing in that. Try other words, or answer the questions."
STOP = "You can stop here: more questions are unlikely to change the ranking. Type quit, or go on."
HEADINGS = {"yes": "Present", "no": "Absent", "unknown": "Unsure"}


class Evidence(NamedTuple):
    """The arguments of a turn. The latest word on a symptom stands, be it text or an answer."""

    text: str
    given: dict[str, str]
    asked: dict[str, str]

    def told(self, text: str, found: dict[str, str]) -> "Evidence":
        asked = {name: answer for name, answer in self.asked.items() if name not in found}
        return Evidence(f"{self.text}\n{text}".strip(), self.given | found, asked)

    def answered(self, symptom: str, answer: str) -> "Evidence":
        return self._replace(asked=self.asked | {symptom: answer})


class Round(NamedTuple):
    evidence: Evidence
    turn: dict[str, Any]


class Dialogue:
    def __init__(self, model: Consultant) -> None:
        self.model = model
        self.console = plain_console()
        self.rounds: list[Round] = []
        self.left_out_signs: list[str] = []  # emergency signs in lines that were refused

    def run(self) -> None:
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(errors="replace")
        if sys.stdin.isatty():
            with suppress(ImportError):  # gives `input` line editing that knows wide characters
                import readline  # noqa: F401
        self.say(self.model.notice, "dim")
        self.say(HELP, "dim")
        try:
            while self.take(self.ask()):
                pass
        except (EOFError, KeyboardInterrupt):
            self.say("")
        if self.rounds:
            self.say("")
            self.say("In summary", "bold")
            self.show()

    def say(self, text: str, style: str | None = None) -> None:
        self.console.print(plain(text), style=style, soft_wrap=not self.console.is_terminal)

    @property
    def question(self) -> dict[str, str] | None:
        return self.rounds[-1].turn["question"] if self.rounds else None

    def ask(self) -> str:
        self.say("")
        if self.question:
            self.say(f"{self.question['text']} (yes, no, unsure)", "bold")
        else:
            self.say(NOTHING_LEFT if self.rounds else OPENING, "bold")
        line = input("> ").removeprefix("\N{BYTE ORDER MARK}")
        if not sys.stdin.isatty():  # nothing has echoed it
            self.say(line)
        return line.strip()

    def take(self, line: str) -> bool:
        """Acts on a line. False ends the consultation."""
        reply = read_reply(line)
        if reply.meaning == "quit":
            return False
        if reply.meaning == "undo":
            self.undo()
        elif self.rounds and not line:
            self.say(HELP, "dim")
        else:
            try:
                self.advance(reply if self.question else Reply(None, line))
            except InputError as error:
                self.say(f"That was left out: {error}.", "yellow")
                self.warn_about(line)
        return True

    def warn_about(self, line: str) -> None:
        signs = urgent_signs(line)
        self.left_out_signs += signs
        print_diagnoses(self.console, {"urgent": signs, "diagnoses": []})

    def undo(self) -> None:
        self.say("Undone." if self.rounds else "There is nothing to undo.")
        del self.rounds[-1:]
        if self.rounds:
            self.show()

    def advance(self, reply: Reply) -> None:
        evidence = self.rounds[-1].evidence if self.rounds else Evidence("", {}, {})
        if reply.meaning and self.question:
            evidence = evidence.answered(self.question["symptom"], reply.meaning)
        found = self.model.consult(reply.text)["understood"] if reply.text else {}
        evidence = evidence.told(reply.text, found)
        self.rounds.append(Round(evidence, self.model.consult(*evidence)))
        self.show()
        if reply.text and not (found or reply.meaning):
            self.say(MISSED, "yellow")
        if self.question and self.rounds[-1].turn["should_stop"] and not self.left_out_signs:
            self.say(STOP, "green")

    def show(self) -> None:
        evidence, turn = self.rounds[-1]
        answers = turn["understood"] | evidence.asked
        self.say("")
        for answer, heading in HEADINGS.items():
            if names := [readable(name) for name in answers if answers[name] == answer]:
                self.say(f"{heading}: {', '.join(names)}")
        diagnoses = [entry | {"disease": plain(entry["disease"])} for entry in turn["diagnoses"]]
        urgent = list(dict.fromkeys([*map(plain, turn["urgent"]), *self.left_out_signs]))
        print_diagnoses(self.console, {"urgent": urgent, "diagnoses": diagnoses})
        if diagnoses:
            self.say(self.model.notice, "dim")
