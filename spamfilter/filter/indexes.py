"""The files of rules and of correspondents: arrays under a checksum, marked with the database's version."""

from collections.abc import Callable
from pathlib import Path

from spamfilter.errors import ModelError
from spamfilter.filter.files import Home, HomeError
from spamfilter.model import container


def read(home: Home, path: str) -> tuple[int, container.Arrays]:
    """Version 0 and no arrays if there has never been a file."""
    try:
        header, arrays = container.unpack(Path(path).read_bytes())
        return header["version"], arrays
    except FileNotFoundError:
        if not home.expects(path):
            return 0, {}
    except OSError as error:
        raise HomeError(f"cannot read {path}: {error.strerror}") from error
    except (ModelError, KeyError):
        pass
    raise HomeError(f"{path} is missing or damaged; `spamfilter models sync` writes it again")


def version_in(home: Home, path: str) -> int | None:
    try:
        return read(home, path)[0]
    except HomeError:
        return None


def bring_to(version: int, home: Home, path: str, make: Callable[[], container.Arrays]) -> None:
    if version_in(home, path) != version:
        home.write(path, container.pack({"version": version}, make()))
