"""`askdx prepare`."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from askdx.cli.common import PATH, Command, column_option, json_line, json_option
from askdx.errors import InputError

if TYPE_CHECKING:
    from askdx.prepare.entities import Entities

MOST_WORKERS = 4  # by default, since each holds the dictionaries


def _entities(options: dict[str, Any]) -> "Entities":
    from askdx.data.formats.text import DecodingError
    from askdx.language.dictionary import built_in, for_symptoms, read_dictionaries
    from askdx.prepare.entities import Entities
    from askdx.prepare.reader import dictionary_path

    try:
        symptoms, diseases, ignored = (
            read_dictionaries([*map(dictionary_path, options[n])], options["dictionary_encoding"])
            for n in ("dictionary", "diseases", "ignore")
        )
    except DecodingError as error:  # a dump and its dictionaries seldom come from one place
        raise DecodingError(error.problem, "--dictionary-encoding") from None
    if not symptoms:
        symptoms = {name: entry.phrases[1:] for name, entry in built_in().items()}
    elif options["lay_wording"]:
        lay = for_symptoms([*symptoms], symptoms)
        symptoms = {name: phrases + lay[name] for name, phrases in symptoms.items()}
    return Entities(symptoms, diseases, [p for n, others in ignored.items() for p in (n, *others)])


def _files_option(name: str, meaning: str) -> Callable[[Any], Any]:
    return click.option(name, type=PATH, metavar="FILE", multiple=True, help=meaning)


@click.command(cls=Command)
@click.argument("raw", nargs=-1, required=True)
@_files_option("--dictionary", "Symptoms and their synonyms.  [default: the built-in ones]")
@_files_option("--diseases", "Diseases, to check labels with, or to take them from the answers.")
@_files_option("--ignore", "Names, synonyms and labels to pass over.")
@click.option("--lay-wording", is_flag=True, help="Add the built-in phrasings to --dictionary.")
@click.option(
    "--min-symptoms",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    help="Drop a row if both sides have fewer, or one has none. 0 turns the filter off.",
)
@click.option("--keep-duplicates", is_flag=True, help="Keep a row that repeats an earlier one.")
@click.option("--out", type=PATH, required=True, help="A JSON Lines file, or a folder of splits.")
@click.option("--split", is_flag=True, help="Write train, dev and test files into --out.")
@click.option(
    "--held-out",
    type=click.FloatRange(0, 0.5, max_open=True),
    default=0.1,
    show_default=True,
    help="The share of dev, and that of test.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the split.")
@click.option(
    "--workers",
    type=click.IntRange(1, 60),
    help=f"Processes that parse.  [default: one for each core, up to {MOST_WORKERS}]",
)
@column_option
@click.option("--encoding", help="Of RAW.  [default: detected]")
@click.option("--dictionary-encoding", help="Of the other files.  [default: detected]")
@json_option
def prepare(raw: tuple[str, ...], out: Path, split: bool, **options: Any) -> None:
    """Turn raw questions and answers, or dialogues, into cases.

    RAW is a table, a folder of tables or a dataset's name. Its columns are question, title, answer,
    dialogue, disease and id.
    """
    from askdx.data.directories import UNSPLIT
    from askdx.engine.threads import count_available_cores
    from askdx.io.console import plain_console
    from askdx.prepare.case_builder import Case, CaseMaker
    from askdx.prepare.pipeline import outcomes, record_of
    from askdx.prepare.progress import with_progress
    from askdx.prepare.reader import batches, raw_files
    from askdx.prepare.report import print_account
    from askdx.prepare.summary import Account
    from askdx.prepare.writer import case_files, split_of

    def report(summary: dict[str, Any]) -> None:
        if options["as_json"]:
            click.echo(json_line(summary), nl=False)
        else:
            print_account(plain_console(), summary)

    files, entities = raw_files(raw), _entities(options)
    console = plain_console(stderr=True, soft_wrap=True)
    can_infer = bool(options["diseases"])
    rows = batches(files, options["encoding"], options["columns"], can_infer)
    make = CaseMaker(entities, options["min_symptoms"])
    workers = options["workers"] or min(count_available_cores(), MOST_WORKERS)
    with (
        case_files(out, split) as outputs,
        closing(with_progress(rows, console)) as rows,
    ):
        account = Account([*outputs])
        for row, case in outcomes(make, rows, workers, options["keep_duplicates"]):
            if not isinstance(case, Case):
                account.drop(row, case)
                continue
            name = (
                split_of(case.text_hash, options["seed"], options["held_out"]) if split else UNSPLIT
            )
            outputs[name].write(json_line(record_of(row, case, name_file=len(files) > 1)))
            account.keep(row, case, name)
        if not account.kept.total():
            report(account.summary(entities))
            raise InputError(f"no row was kept, so {out} was not written")
    report(account.summary(entities))
    click.echo(f"\nWrote {out}. Next: askdx train inquiry --data {out} --out DIR", err=True)
