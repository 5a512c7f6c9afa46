"""The files of rules and of correspondents: arrays under a checksum, marked with the database's version."""

from pathlib import Path

from spamfilter.errors import ModelError
from spamfilter.scoring import container
from spamfilter.store.home import HomeError


def read(path: str) -> tuple[int, container.Arrays]:
    """Version 0 and no arrays if there is no file."""
    try:
        header, arrays = container.unpack(Path(path).read_bytes())
        return header["version"], arrays
    except FileNotFoundError:
        return 0, {}
    except OSError as error:
        raise HomeError(f"cannot read {path}: {error.strerror}") from error
    except (ModelError, KeyError):
        raise HomeError(f"{path} is damaged; `spamfilter models sync` writes it again") from None


def version_in(path: str) -> int | None:
    try:
        return read(path)[0]
    except HomeError:
        return None


def pack(version: int, arrays: container.Arrays) -> bytes:
    return container.pack({"version": version}, arrays)
