"""The `askdx` logger, for messages to the user.

INFO is progress. WARNING is a decision about the user's data that they may want to override.
"""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

logger = logging.getLogger("askdx")


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print every message, INFO included, inside the block."""
    handler, previous_level = _StderrHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.setLevel(previous_level)
        logger.removeHandler(handler)


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, because a progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


@contextmanager
def _filter_logs(accept: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    logger.addFilter(accept)
    try:
        yield
    finally:
        logger.removeFilter(accept)


def suppress_logs(is_suppressed: bool = True) -> AbstractContextManager[None]:
    """Drop every message inside the block, if `is_suppressed`."""
    return _filter_logs(lambda _: not is_suppressed)


def deduplicate_logs() -> AbstractContextManager[None]:
    """Drop any message that was already logged inside the block."""
    seen_messages: set[str] = set()

    def accept(record: logging.LogRecord) -> bool:
        is_new = (message := record.getMessage()) not in seen_messages
        seen_messages.add(message)
        return is_new

    return _filter_logs(accept)
