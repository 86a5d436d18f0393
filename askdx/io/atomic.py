"""Writes files atomically, and deletes or replaces only what askdx created."""

import errno
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from askdx.errors import InputError
from askdx.io.locks import LEASE_SUFFIX, acquire_lock

LOCK = ".lock"
STAGING_SUFFIX = ".askdx-staging"
STAGING_LOCK = ".askdx-staging.lock"  # also the proof that askdx created the directory
MAX_LINE_BYTES = 2**24


@contextmanager
def _naming(output: Path) -> Iterator[None]:
    """An error names what the user asked for, and not a draft or a lock."""
    try:
        yield
    except OSError as error:
        raise InputError(f"could not write {output}: {error.strerror or error}") from error


def sync_directory(directory: Path) -> None:
    """Make the renames in `directory` survive a power failure, where the platform can."""
    # Windows opens no directory, and POSIX none that is write-only.
    with suppress(PermissionError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP, errno.ENOSYS):
                raise
        finally:
            os.close(descriptor)


def copy_permissions(source: Path, destination: Path) -> None:
    """Give `destination` the mode and, where permitted, the owner and group of `source`, if any."""
    with suppress(FileNotFoundError):
        _set_permissions(destination, source.stat())


def _set_permissions(path: Path, status: os.stat_result) -> None:
    if hasattr(os, "chown"):
        for user_id, group_id in (-1, status.st_gid), (status.st_uid, -1):
            with suppress(OSError):
                os.chown(path, user_id, group_id)
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_IMODE(path.stat().st_mode) != mode:  # some file systems reject every chmod
        path.chmod(mode)


@contextmanager
def _create_directory(directory: Path, output_path: Path, mode: int = 0o777) -> Iterator[None]:
    """Create `directory` and its parents. Those that are new and stay empty are removed."""
    with _naming(output_path):
        created = [*takewhile(lambda path: not path.exists(), [directory, *directory.parents])]
    try:
        with _naming(output_path):
            directory.mkdir(mode, parents=True, exist_ok=True)
        yield
        with _naming(output_path):
            for path in filter(Path.exists, created):
                sync_directory(path.parent)
    finally:
        for path in created:
            with suppress(OSError):
                path.rmdir()


def _clear_staging_directory(directory: Path) -> None:
    for path in directory.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif not path.name.startswith(STAGING_LOCK):
            path.unlink()


def _is_staging_directory(path: Path) -> bool:
    names = STAGING_LOCK, STAGING_LOCK + LEASE_SUFFIX
    return not path.is_symlink() and any(os.path.isfile(path / name) for name in names)


@contextmanager
def open_staging_directory(output_path: Path) -> Iterator[Path]:
    """Yield an empty, private, locked directory beside `output_path`, and delete it afterwards."""
    directory = output_path.with_name(f".{output_path.name}{STAGING_SUFFIX}")
    with _naming(output_path), _create_directory(directory, output_path, 0o700):
        if any(directory.iterdir()) and not _is_staging_directory(directory):
            raise InputError(f"askdx did not create {directory}, and needs its name. Move it")
        try:
            with acquire_lock(directory / STAGING_LOCK, output_path):
                try:
                    _clear_staging_directory(directory)  # of a run that was killed
                    yield directory
                finally:
                    with suppress(OSError):
                        _clear_staging_directory(directory)
                        (directory / STAGING_LOCK).unlink()
        finally:
            with suppress(OSError):
                directory.rmdir()


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to write a file that replaces `path` only once it is complete and on the disk.

    An existing file's permissions are kept, even if the caller unlinks it meanwhile.
    """
    path = path.resolve()
    # In a directory, so that the temporary files of whatever writes it are deleted too.
    with open_staging_directory(path) as directory:
        draft = directory / path.name
        draft.touch()  # for the default mode, since safetensors creates its files with 0o600
        status = (path if path.exists() else draft).stat()
        yield draft
        with draft.open("r+b") as file:
            _set_permissions(draft, path.stat() if path.exists() else status)
            os.fsync(file.fileno())
        draft.replace(path)
        sync_directory(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    special = path.exists() and not path.is_file()  # such as /dev/stdout, which must stay as it is
    with nullcontext(path) if special else drafting(path) as place, place.open("wb") as file:
        yield file


def read_lines(path: Path) -> Iterator[bytes]:
    """Yield the lines that are not blank, if `path` is a regular file. Memory is bounded."""
    if path.is_file():
        with path.open("rb") as file:
            yield from filter(bytes.strip, iter(lambda: file.readline(MAX_LINE_BYTES), b""))


def require_replaceable(path: Path, mark: bytes, kind: str, row_mark: bytes | None = None) -> None:
    """Reject a file that holds anything but the command's own kind of output.

    Every line must match the pattern `mark`, or after the first `row_mark`, if that is given.
    """
    first_pattern, row_pattern = re.compile(mark), re.compile(row_mark or mark)
    for index, line in enumerate(read_lines(path)):
        if not (row_pattern if index else first_pattern).search(line):
            raise InputError(f"{path} holds something other than {kind}. Choose another file")


def write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _remove_stale_staging_directories(directory: Path) -> None:
    for path in filter(_is_staging_directory, [*directory.glob(f".?*{STAGING_SUFFIX}")]):
        output_path = path.with_name(path.name[1:].removesuffix(STAGING_SUFFIX))
        with suppress(InputError), open_staging_directory(output_path):  # unless it is in use
            pass


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other runs out of a directory, and deletes the staging directories of killed runs."""
    with _create_directory(folder, folder), ExitStack() as stack:
        with _naming(folder):
            initial_names = set(os.listdir(folder))
            stack.enter_context(acquire_lock(folder / LOCK, folder))
            _remove_stale_staging_directories(folder)
        try:
            yield
        finally:
            # The lock file marks a directory as askdx's output, so a rejected run removes its own.
            with suppress(OSError):
                if set(os.listdir(folder)) - initial_names - {LOCK + LEASE_SUFFIX} == {LOCK}:
                    (folder / LOCK).unlink()
