"""The public datasets: where their authors keep them, and a verified download."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from askdx.engine.cache import get_cache_directory
from askdx.errors import InputError

HOST = "https://raw.githubusercontent.com"


class File(NamedTuple):
    name: str
    sha256: str
    address: str  # repository, commit and path


def _datasets() -> dict[str, list[File]]:
    datasets: dict[str, list[File]] = {}
    for line in Path(__file__).with_name("sources.tsv").read_text("utf-8").splitlines()[1:]:
        match line.split("\t"):
            case [dataset, commit]:
                files = datasets[dataset] = []
            case [_, name, sha256, path]:
                files.append(File(name, sha256, f"{commit}/{path}"))
    return datasets


DATASETS = _datasets()


def fetch(name: str) -> Path:
    """The dataset's folder in the cache. A file is downloaded only if missing or changed."""
    import pooch

    folder = get_cache_directory() / "data" / name
    for file, digest, address in DATASETS[name]:
        url = f"{os.environ.get('ASKDX_MIRROR') or HOST}/{quote(address)}"
        try:
            pooch.retrieve(url, f"sha256:{digest}", file, folder)
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
            raise InputError(
                f"could not download {url}: {cause}. To work offline, put the dataset's files "
                f"in a folder called {name}, and set ASKDX_DATA to the folder above it"
            ) from error
    return folder
