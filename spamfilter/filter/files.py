"""Where the home is, and the plain files in it that scoring reads. They are copies of its database."""

import contextlib
import os
import stat
from collections.abc import Iterator

from spamfilter.errors import ModelError, SpamFilterError
from spamfilter.files import locked, write_atomically
from spamfilter.model import container

_WRITTEN = ".expected"


class HomeError(SpamFilterError):
    """The home or its database cannot be read or written."""


class Home:
    """Naming a home creates nothing."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.model = os.path.join(self.folder, "active.model")
        self.corrections = os.path.join(self.folder, "corrections")
        self.rules = os.path.join(self.folder, "rules")
        self.correspondents = os.path.join(self.folder, "correspondents")
        self.summary = os.path.join(self.folder, "summary.json")
        self.spool = os.path.join(self.folder, "spool")
        self.config = os.path.join(self.folder, "config.toml")
        self.database = os.path.join(self.folder, "mail.sqlite")
        self.shared_mark = os.path.join(self.folder, "uses-shared-database")

    @property
    def is_writable(self) -> bool:
        return os.path.isdir(self.folder) and os.access(self.folder, os.W_OK)

    def expects(self, path: str) -> bool:
        """Whether the file has been written before. One that is lost must not pass for an empty one."""
        was_written = os.path.exists(path + _WRITTEN) or (
            path == self.corrections and os.path.exists(self.model)
        )
        return was_written and any(map(os.path.exists, (self.database, self.shared_mark)))

    def create(self) -> None:
        os.makedirs(self.folder, mode=0o700, exist_ok=True)

    def touch(self, path: str) -> None:
        if not os.path.exists(path):
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
                self._set_first_permissions(path)

    def write(self, path: str, data: bytes) -> None:
        """Replace a file whole. The caller holds `publishing`, so any draft here is from a killed process."""
        for name in os.listdir(self.folder):
            if name.startswith(f".{os.path.basename(path)}.") and name.endswith(".tmp"):
                os.unlink(os.path.join(self.folder, name))
        is_new = not os.path.exists(path)
        write_atomically(path, data, new_mode=0o600)
        if is_new:
            self._set_first_permissions(path)
        if path not in (self.model, self.summary):
            self.touch(path + _WRITTEN)

    def read_index(self, path: str) -> tuple[int, container.Arrays]:
        """The rules or the correspondents, with their table's version: 0 if there never were any."""
        try:
            with open(path, "rb") as file:
                header, arrays = container.unpack(file.read())
            return header["version"], arrays
        except FileNotFoundError:
            if not self.expects(path):
                return 0, {}
        except OSError as error:
            raise HomeError(f"cannot read {path}: {error.strerror}") from error
        except (ModelError, KeyError):
            pass
        raise HomeError(f"{path} is missing or damaged; `spamfilter models sync` writes it again")

    @contextlib.contextmanager
    def publishing(self, path: str) -> Iterator[None]:
        """The only right to copy from the database to the files."""
        try:
            with locked(self.folder, wait=True):
                yield
        except OSError as error:
            raise HomeError(
                f"cannot bring {path} up to date: {error.strerror}. "
                "The database has the change; `spamfilter models sync` finishes it"
            ) from error

    def lock(self, name: str, wait: bool) -> contextlib.AbstractContextManager[bool]:
        """The right to do the work called `name`. Yields whether it was had."""
        path = os.path.join(self.folder, f"{name}.lock")
        self.touch(path)
        return locked(path, wait)

    def _set_first_permissions(self, path: str) -> None:
        # Root often trains a home that belongs to the mail server's user.
        owner = os.stat(self.folder)
        with contextlib.suppress(PermissionError):
            os.chown(path, owner.st_uid, owner.st_gid)
        # Whoever the admin has let read the corrections needs the first model too, but not the mail.
        if path in (self.model, self.rules, self.correspondents) or path.endswith(".lock"):
            with contextlib.suppress(FileNotFoundError):
                os.chmod(path, stat.S_IMODE(os.stat(self.corrections).st_mode))


def file_version(path: str) -> tuple[int, ...] | None:
    """Changes when the file or its permissions do. None only if it is truly absent, not out of reach."""
    try:
        found = os.stat(path)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise HomeError(f"cannot read {path}: {error.strerror}") from error
    return found.st_ino, found.st_size, found.st_ctime_ns
