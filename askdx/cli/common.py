"""What the commands share: options, and errors without tracebacks."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from askdx.data.formats.headers import SHEET
from askdx.engine.errors import DeviceError
from askdx.errors import InputError
from askdx.log import log_to_stderr

_JSON_ENCODER = json.JSONEncoder(ensure_ascii=False)  # `json.dumps` would build one for each call
PATH = click.Path(path_type=Path)
model_argument = click.argument("folder", metavar="DIR", type=PATH)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
encoding_option = click.option("--encoding", help="Of the files read.  [default: detected]")
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    envvar="ASKDX_DEVICE",
    help="`auto` uses a GPU if there is one: to evaluate, only for many cases with "
    "--cuda-kernels fused. `cuda` always does.",
)


def _select_cuda_kernels(context: click.Context, _: click.Parameter, kernels: str | None) -> None:
    """Set the engine's environment variable until the command ends."""
    if kernels:
        previous = os.environ.get("ASKDX_CUDA_KERNELS", "")
        context.call_on_close(lambda: os.environ.update(ASKDX_CUDA_KERNELS=previous))
        os.environ["ASKDX_CUDA_KERNELS"] = kernels


cuda_kernels_option = click.option(
    "--cuda-kernels",
    type=click.Choice(["unfused", "fused"]),
    expose_value=False,
    callback=_select_cuda_kernels,
    help="`fused` has not run on a real GPU: run `make gpu-check` first.  "
    "[default: $ASKDX_CUDA_KERNELS, or unfused]",
)
threads_option = click.option(
    "--threads", type=click.IntRange(1, 1024), help="CPU threads.  [default: one for each core]"
)


def _columns(context: click.Context, _: click.Parameter, named: tuple[str, ...]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for choice in named:
        field, header = (part.strip() for part in choice.partition("=")[::2])
        if not (field and header):
            raise click.BadParameter(f"{choice!r} is not FIELD=HEADER, such as disease=Outcome")
        if columns.setdefault(field.lower(), header) != header:
            raise click.BadParameter(f"{field!r} is named twice")
    return columns | ({SHEET: context.meta[SHEET]} if context.meta.get(SHEET) else {})


def column_option(command: Callable[..., Any]) -> Any:
    """Adds --column and --sheet, which reach the command together as `columns`."""
    column = click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="FIELD=HEADER",
        callback=_columns,
        help="The column that holds a field, such as disease=Outcome. Repeatable.",
    )
    sheet = click.option(
        SHEET,
        is_eager=True,
        expose_value=False,
        callback=lambda context, _, name: context.meta.update({SHEET: name}),
        help="The workbook's sheet to read, if several hold a table.",
    )
    return column(sheet(command))


# A GPU host with no network may lack these.
WAYS_AROUND = {
    "chardet": ", or name the encoding with --encoding",
    "gensim": ", or use --vectors FILE or --no-word2vec",
    "python_calamine": ", or save the sheet as CSV",
    "pooch": ", or set ASKDX_DATA to a folder that holds the dataset",
}
FIRST_PYTHON_WITHOUT_GENSIM = 3, 14  # as in setup.cfg
GENSIM_UNAVAILABLE = (
    "word2vec and Wikipedia dumps use it, and it is not installed on Python 3.14 or later. "
    "Run this command under Python 3.11 to 3.13"
)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, DeviceError) as error:
        raise click.ClickException(str(error)) from error
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise click.ClickException(f"{place}{error.strerror or error}") from error
    except MemoryError as error:  # CuPy's is one too
        advice = "Try a smaller --batch-size or a smaller model, or stop what else is running"
        raise click.ClickException(f"out of memory ({error}). {advice}") from error
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        package = "PyStemmer" if package == "Stemmer" else package
        remedy = f"pip install {package}"
        if package == "gensim" and sys.version_info >= FIRST_PYTHON_WITHOUT_GENSIM:
            remedy = GENSIM_UNAVAILABLE
        advice = remedy + WAYS_AROUND.get(package, "")
        raise click.ClickException(f"this needs {package}: {advice}") from error


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a name's script
            sys.stdout.reconfigure(errors="backslashreplace")
        with plain_errors(), log_to_stderr():
            return super().invoke(ctx)


def json_line(record: Any) -> bytes:
    return (_JSON_ENCODER.encode(record) + "\n").encode(errors="backslashreplace")
