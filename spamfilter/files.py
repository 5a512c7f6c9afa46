"""Writing a file so that readers see all of it or none of it, and locks that die with their holder."""

import contextlib
import os
import stat
from collections.abc import Iterator


def write_atomically(path: str | os.PathLike[str], data: bytes, new_mode: int = 0o666) -> None:
    """Durably replace `path`, keeping its mode and owner. A new file gets `new_mode` less the umask."""
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    draft = os.path.join(folder, f".{name}.{os.urandom(6).hex()}.tmp")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, new_mode)
    try:
        with open(descriptor, "wb") as file:
            with contextlib.suppress(FileNotFoundError):
                _copy_permissions(os.stat(target), descriptor)
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise
    sync_folder(folder)


def sync_folder(folder: str | os.PathLike[str]) -> None:
    """Make a rename inside `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy_permissions(old: os.stat_result, descriptor: int) -> None:
    # Only root may give a file away, but its owner may still keep the group.
    for owner in (-1, old.st_uid):
        with contextlib.suppress(PermissionError):
            os.fchown(descriptor, owner, old.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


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
