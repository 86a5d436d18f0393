"""Excludes other processes from a directory, also on file systems that have no native locks."""

import errno
import sys
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import filelock

from askdx.errors import InputError

# NFS without its lock daemon, Lustre without the flock mount option, and some FUSE file systems.
NO_LOCK_SUPPORT_ERRNOS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP}
LEASE_SUFFIX = ".lease"
LEASE_DURATION_SECONDS = 30.0
HEARTBEAT_SECONDS = 1.0


def _supports_native_lock(lock_path: Path) -> bool:
    with lock_path.open("ab") as file:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                return error.errno not in NO_LOCK_SUPPORT_ERRNOS
    return True


def _acquire_lease(lease_path: Path) -> AbstractContextManager[object]:
    """Wait until the owner renews its lease, which shows that it is alive, or the lease expires."""
    modification_times = set()

    def is_renewed() -> bool:
        with suppress(FileNotFoundError):
            modification_times.add(lease_path.stat().st_mtime_ns)
        return len(modification_times) > 1

    lease = filelock.SoftFileLease(
        lease_path, lease_duration=LEASE_DURATION_SECONDS, heartbeat_interval=HEARTBEAT_SECONDS
    )
    return lease.acquire(timeout=2 * LEASE_DURATION_SECONDS, cancel_check=is_renewed)


def acquire_lock(lock_path: Path, output_path: Path) -> AbstractContextManager[object]:
    """Return a context that releases the lock. If it is taken, the error names `output_path`."""
    try:
        if _supports_native_lock(lock_path):
            return filelock.FileLock(lock_path).acquire(timeout=0)
        # filelock's own fallback covers only ENOSYS, and never expires: a job that was killed on
        # one node could not resume on another.
        return _acquire_lease(lock_path.with_name(lock_path.name + LEASE_SUFFIX))
    except filelock.Timeout as error:
        raise InputError(f"{output_path}: another run is writing to it") from error
