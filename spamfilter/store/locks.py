"""Locks that die with their holder."""

import contextlib
import os
from collections.abc import Iterator


@contextlib.contextmanager
def locked(path: str, wait: bool) -> Iterator[bool]:
    """Hold a lock on a file or folder, against threads and processes alike. Yields whether it was had."""
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        except BlockingIOError:
            held = False
        yield held
    finally:
        # Closing is not enough if a forked child has a copy of the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
