"""Where the cases go: one file, or a folder of splits. What is there stays until they are whole."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from askdx.data.case_writer import (
    CaseWriter,
    open_case_writer,
    replace_case_file,
    require_unmodified,
)
from askdx.data.directories import ARRIVING, UNSPLIT, splits_named
from askdx.errors import InputError
from askdx.io import atomic
from askdx.prepare.case_builder import hash_of

MARK = "prepared"  # a key of every case, by which a later run knows that it may replace the file
SPLIT_FILE_NAMES = {split: f"{split}.jsonl" for split in ("train", "dev", "test")}


def split_of(text_hash: int, seed: int, held_out: float) -> str:
    """By the text alone, so that its repeats stay together, here and when rows are added."""
    place = hash_of(f"{seed} {text_hash}") / 2**64
    return "test" if place < held_out else "dev" if place < 2 * held_out else "train"


@contextmanager
def _one_file(out: Path) -> Iterator[dict[str, CaseWriter]]:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file, or add --split")
    with replace_case_file(out, MARK) as writer:
        yield {UNSPLIT: writer}


def _require_replaceable_splits(out: Path) -> None:
    for path in sorted(out.glob("[!.]*")):
        if path.name in SPLIT_FILE_NAMES.values():
            if not path.is_file():
                raise InputError(f"{path} is not a regular file. Choose another --out")
            require_unmodified(path, MARK)
        elif path.is_file() and splits_named(path):
            raise InputError(f"{path} would be taken for a split too. Choose another folder")


def _require_own_arriving_directory(directory: Path) -> None:
    for path in [*directory.iterdir()] if directory.exists() else []:
        if directory.is_symlink() or not (
            path.name in SPLIT_FILE_NAMES.values() and path.is_file()
        ):
            raise InputError(f"prepare did not write {path}. Move it, or choose another --out")
        require_unmodified(path, MARK)


def _move_in(out: Path) -> None:
    if (directory := out / ARRIVING).exists():
        for path in sorted(directory.iterdir()):
            path.replace(out / path.name)
        directory.rmdir()
        atomic.sync_directory(out)


@contextmanager
def _splits(out: Path) -> Iterator[dict[str, CaseWriter]]:
    """One rename makes all three current, so that old and new splits are never read together."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and --split writes a folder")
    with atomic.locked(out):
        _require_replaceable_splits(out)
        _require_own_arriving_directory(out / ARRIVING)
        _move_in(out)
        with atomic.open_staging_directory(out / "splits") as staging_directory:
            draft = staging_directory / "splits"
            with ExitStack() as stack:
                yield {
                    split: stack.enter_context(open_case_writer(draft / name))
                    for split, name in SPLIT_FILE_NAMES.items()
                }
            _require_replaceable_splits(out)  # again, since a run may take minutes
            for name in SPLIT_FILE_NAMES.values():
                atomic.copy_permissions(out / name, draft / name)
            draft.rename(out / ARRIVING)
            atomic.sync_directory(out)
        _move_in(out)


def case_files(out: Path, split: bool) -> AbstractContextManager[dict[str, CaseWriter]]:
    """The writer of each split."""
    return _splits(out) if split else _one_file(out)
