"""From records to cases: ours, and those of the public datasets as their authors ship them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any, NamedTuple, NoReturn

from askdx.data.cases.answer_aliases import ANSWERS
from askdx.data.cases.buffers import Answers, CaseArrays
from askdx.data.cases.symptom_columns import Layout, LookaheadError, Source
from askdx.data.column_aliases import CASE_FIELDS
from askdx.data.formats.headers import listed
from askdx.data.formats.partitions import Partition
from askdx.data.formats.text import composed
from askdx.data.names import Names, key_of
from askdx.data.processes import run_in_processes
from askdx.engine.threads import count_available_cores
from askdx.errors import InputError, quoted
from askdx.log import deduplicate_logs, logger
from askdx.models.common.cases import UNKNOWN, YES, Cases

MAX_SYMPTOMS_IN_A_CASE = 500
MAX_TEXT_LENGTH = 10_000
MOST_GIVEN = 3  # of a list that is divided
MAX_PROCESS_COUNT = 32  # bounds the memory of the workers' interpreters

_ID_TYPES = (str, int, float, type(None))
_TRUE = True, "True", "TRUE", "true"
GOAL = {"explicit_inform_slots": "given", "implicit_inform_slots": "asked"}


@dataclass(frozen=True)
class CaseTable:
    """Cases whose ids are places in `names`, before any model's vocabulary is applied."""

    source: str
    cases: Cases
    names: list[str]
    ids: list[Any]
    simulated: bool


def _pairs(value: Any, expected: str) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, tuple):
        for pair in value:
            if type(pair) is not tuple or len(pair) != 2:
                break
        else:
            return value
    raise InputError(f"{expected}, not {quoted(value)}")


def _goal(goal: Any) -> dict[str, Any]:
    """Where the dialogue datasets keep a case's symptoms."""
    pairs = _pairs(goal, '"goal" must be a map') if isinstance(goal, tuple | dict) else ()
    return {GOAL.get(key, key): value for key, value in pairs if isinstance(key, str)}


def checked_text(text: Any) -> str:
    if not isinstance(text, str | None):
        raise InputError(f'"text" must be text, not {quoted(text)}')
    if text and len(text) > MAX_TEXT_LENGTH:
        raise InputError(f'"text" has over {MAX_TEXT_LENGTH:,} characters')
    return composed(text or "")


def _answer(name: Any, answer: Any) -> int:
    code = ANSWERS.get(str(answer).strip().lower()) if isinstance(answer, str | int) else None
    if code is None:
        raise InputError(
            f"the answer to {quoted(name)} is {quoted(answer)}, not yes, no or unknown"
        )
    return code


def read_answers(field: str, value: Any, names: Names) -> dict[int, int]:
    """Symptoms in order of first mention. Of two answers, the later yes or no stands."""
    answers = {}
    if value is None or isinstance(value, list):
        for name in value or ():
            answers[names.number(name)] = YES
    else:
        numbers = names.by_text
        for name, answer in _pairs(value, f'"{field}" must be a list of names or a map of answers'):
            try:  # nearly always a known name and a plain answer, which need no function call
                number, code = numbers[name], ANSWERS[answer]
            except (KeyError, TypeError):
                number, code = names.number(name), _answer(name, answer)
            if code != UNKNOWN or number not in answers:
                answers[number] = code
    if len(answers) > MAX_SYMPTOMS_IN_A_CASE:
        raise InputError(f'"{field}" has over {MAX_SYMPTOMS_IN_A_CASE} symptoms')
    return answers


def _others(row: dict[str, Any]) -> str:
    return listed(header for header in row if header not in CASE_FIELDS)


def _lacking(field: str, row: dict[str, Any]) -> str:
    """Where the likely cause is a header that is not among the usual ones."""
    if not (others := _others(row)):
        return ""
    return f". If one of {others} holds it, say so with --column {field}=HEADER"


class _ReadOptions(NamedTuple):
    keep_ids: bool
    keep_texts: bool
    dividing: bool
    own_words: bool


class _CaseReader:
    """Takes each row to its text and its answers, whatever the table's layout."""

    def __init__(self, source: Source, options: _ReadOptions) -> None:
        self.source, self.options, self.arrays = source, options, CaseArrays()
        self.names, self.layout, self.chance = self.arrays.names, Layout(source), Random(0)
        self.dividing, self.own_words = options.dividing, options.own_words
        self.divided = self.in_prose = self.in_columns = False

    def _answers(self, field: str, row: dict[str, Any]) -> Answers:
        return read_answers(field, self.layout.as_list(field, row.get(field)), self.names)

    def _divided(self, answers: Answers) -> tuple[Answers, Answers]:
        """By lot, since a table's columns are in no order that a patient or a doctor chose."""
        self.divided, spellings = True, self.names.spellings
        order = sorted(answers, key=lambda number: key_of(spellings[number]))
        order.sort(key=lambda _: self.chance.random())
        count = min(1 + int(MOST_GIVEN * self.chance.random()), max(len(order) // 2, 1))
        given = dict.fromkeys([number for number in order if answers[number] == YES][:count], YES)
        return given, {number: answers[number] for number in order if number not in given}

    def _is_prose(self, beside_lists: bool) -> bool:
        layout = self.layout
        return self.own_words or layout.has_prose or (not beside_lists and layout.has_lone_names)

    def _sole_list(self, row: dict[str, Any]) -> tuple[Answers, Answers]:
        if "symptoms" not in row and (self.dividing or "text" not in row):
            if (symptoms := self.layout.from_columns(row)) is not None:
                self.in_columns, row = True, {"symptoms": symptoms}
            elif "text" not in row:
                lacking = _lacking("symptoms" if self.dividing else "text", row)
                raise InputError(
                    f'the case has none of "given", "asked", "symptoms", "text"{lacking}'
                )
        if not (answers := self._answers("symptoms", row)) or not self.dividing:
            return answers, {}
        return self._divided(answers)

    def read(self, row: dict[str, Any]) -> tuple[Any, Answers, Answers]:
        divided = "given" in row or "asked" in row
        if isinstance(cell := row.get("symptoms"), str) and self._is_prose(divided):
            self.in_prose = self.in_prose or not (self.own_words or "text" in row)
            row = {"text": cell} | {key: row[key] for key in row if key != "symptoms"}
        text = row.get("text")
        if divided:  # `symptoms` stands in for the one that is missing
            given = self._answers("given" if "given" in row else "symptoms", row)
            asked = self._answers("asked" if "asked" in row else "symptoms", row)
        else:
            given, asked = self._sole_list(row)
        if self.own_words and text is None:
            text = ", ".join(self.names.spellings[n] for n in given if given[n] == YES)
        return text, given, asked

    def read_rows(self, rows: Iterable[tuple[int, dict[str, Any]]]) -> None:
        """Append a case to `arrays` for each row."""
        source, arrays, (keep_ids, keep_texts, *_) = self.source, self.arrays, self.options
        for line, row in rows:
            try:
                if "goal" in row:
                    row = _goal(row["goal"]) | row
                if (disease_name := row.get("disease")) in (None, ""):
                    lacking = "" if "disease" in row else _lacking("disease", row)
                    raise InputError(f'the case has no "disease"{lacking}')
                disease = self.names.number(disease_name)
                text, given, asked = self.read(row)
                if keep_texts:
                    arrays.texts.append(checked_text(text).strip())
                if not isinstance(case_id := row.get("id"), _ID_TYPES):
                    raise InputError('"id" must be text or a number')
            except LookaheadError:
                raise
            except InputError as error:  # not `locate_errors`, which would slow this loop
                raise InputError(f"{source.name}, {source.unit} {line}: {error}") from None
            arrays.append(disease, given, asked)
            if not (given or asked or text):
                arrays.empty_lines.append(line)
            # `askdx simulate` marks its cases, and only SymCat's have a group.
            if not arrays.simulated:
                arrays.simulated = row.get("simulated") in _TRUE or _is_symcat(row)
            if keep_ids:
                arrays.case_ids.append(case_id)
            arrays.last_line, arrays.last_row = line, row


def _require_serial_read() -> NoReturn:
    raise InputError("the case depends on rows outside its partition")


class _PartitionReader(_CaseReader):
    """Rejects rows that need the file's layout, or its one sequence of random numbers."""

    def __init__(self, partition: Partition, options: _ReadOptions) -> None:
        super().__init__(Source(str(partition.path), _require_serial_read), options)

    def _divided(self, answers: Answers) -> NoReturn:
        _require_serial_read()


def _read_partition(partition: Partition, options: _ReadOptions) -> tuple[CaseArrays, int] | None:
    """Return the partition's cases and line count, or None if it has a row that was rejected."""
    reader = _PartitionReader(partition, options)
    try:
        reader.read_rows(partition.read_rows())
    except InputError:
        return None
    return reader.arrays, partition.line_count


def _read_in_parallel(
    source: Source, options: _ReadOptions, process_count: int
) -> CaseArrays | None:
    """Return None if the source must be read serially.

    That includes every failure, so errors and their line numbers come from the serial read alone.
    """
    if options.own_words:  # a text made of symptoms uses their first spellings in the whole file
        return None
    arrays, line_offset = CaseArrays(), 0
    try:
        partitions = source.get_partitions(min(process_count, MAX_PROCESS_COUNT))
        with run_in_processes(
            [partial(_read_partition, p, options) for p in partitions]
        ) as results:
            for result in results:
                if result is None:
                    return None
                arrays.extend(result[0], line_offset)
                line_offset += result[1]
    except (InputError, OSError):
        return None
    return arrays if partitions else None


def read_cases(
    source: Source,
    keep_ids: bool = False,
    keep_texts: bool = False,
    dividing: bool = True,
    own_words: bool = False,
    process_count: int | None = None,
) -> CaseTable:
    """Streams the records into compact arrays.

    A row's only list of symptoms is all `given`, unless `dividing`. For a model that reads
    patients' `own_words`, symptoms stand in for a text that the row lacks. A large JSON Lines
    file is parsed by up to `process_count` processes, by default one for each core.
    """
    options = _ReadOptions(keep_ids, keep_texts, dividing, own_words)
    reader = _CaseReader(source, options)
    if not (arrays := _read_in_parallel(source, options, process_count or count_available_cores())):
        with deduplicate_logs():  # looking ahead opens the file again
            reader.read_rows(source.records())
        arrays = reader.arrays
    _reject_final_note(source, arrays)
    _log_read_summary(source, reader, arrays)
    numbered_ids = enumerate(arrays.case_ids, start=1)
    ids = [str(number) if case_id in (None, "") else case_id for number, case_id in numbered_ids]
    return CaseTable(source.name, arrays.build(), arrays.names.spellings, ids, arrays.simulated)


class CaseUsage(NamedTuple):
    """Which parts of a case a model uses."""

    reads_text: bool
    asks_questions: bool


def read_cases_for(
    usage: CaseUsage,
    source: Source,
    own_words: bool = False,
    keep_ids: bool = False,
    process_count: int | None = None,
) -> CaseTable:
    """`own_words` is whether the model's training cases had text."""
    own_words = own_words and not usage.asks_questions
    return read_cases(
        source, keep_ids, usage.reads_text, usage.asks_questions, own_words, process_count
    )


def _reject_final_note(source: Source, arrays: CaseArrays) -> None:
    line, row, diseases = arrays.last_line, arrays.last_row, arrays.diseases
    if line in arrays.empty_lines[-1:] and diseases.count(diseases[-1]) == 1 and _is_note(row):
        raise InputError(
            f"{source.name}, {source.unit} {line}: {quoted(row['disease'])} stands alone in the "
            "last row. If it is a note, delete it"
        )


def _is_note(row: dict[str, Any]) -> bool:
    return len(row) > 1 and all(cell == "" for key, cell in row.items() if key != "disease")


def _log_read_summary(source: Source, reader: _CaseReader, arrays: CaseArrays) -> None:
    empty, row = arrays.empty_lines, arrays.last_row
    is_flat = all(isinstance(cell, str) for cell in row.values())
    if is_flat and not reader.in_columns and (unused := _others(row)):
        logger.warning(f"{source.name}: columns not read: {unused}. --column can give one a use.")
    if reader.in_prose:
        logger.warning(
            f"{source.name}: its symptoms are read as the patient's own words. "
            "If they are lists of names, say so with --column symptoms=HEADER."
        )
    if reader.divided:
        logger.warning(
            f"{source.name} does not say which symptoms were volunteered, so up to {MOST_GIVEN} "
            'of each case, drawn with a fixed seed, are "given", and the rest "asked".'
        )
    if empty:
        logger.warning(
            f"{source.name}: kept {len(empty):,} cases that have no text and no symptom, "
            f"the first at {source.unit} {empty[0]}."
        )


def _is_symcat(fields: dict[str, Any]) -> bool:
    return "group_id" in fields and "request_slots" in fields
