"""Compressed files, tar and zip, read in place and within limits."""

import bz2
import contextlib
import gzip
import io
import lzma
import posixpath
import stat
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, cast

import lz4.frame

from spamfilter.errors import SourceError
from spamfilter.sources.formats import Kind
from spamfilter.sources.item import LimitError
from spamfilter.sources.trees import MAX_FOLDER_DEPTH

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FREE_BYTES = 256 << 20
MAX_EXPANSION = 100
MAX_MEMBERS = 2_000_000
MAX_NESTING = 4

_FREE_TABLE_BYTES, _MAX_TABLE_EXPANSION = 16 << 20, 50
_HELD_BYTES = 128 << 20
_TRIAL_BYTES = 4 << 20
_BLOCK_BYTES = 1 << 20
_DECOMPRESSORS: dict[Kind, Callable[[IO[bytes]], Any]] = {
    Kind.GZIP: gzip.open,
    Kind.BZIP2: bz2.open,
    Kind.XZ: lzma.open,
    Kind.ZSTD: zstd.open,
    Kind.LZ4: lz4.frame.open,
}
# zipfile raises RuntimeError for a password or an unknown method, and ValueError for a bad offset.
_DAMAGE = (
    EOFError, RuntimeError, ValueError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error,
    zstd.ZstdError,
)  # fmt: skip


@contextlib.contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = "needs a password" if "password" in str(error) else f"damaged or cut short ({error})"
        raise SourceError(cause) from error


class Allowance:
    """What one file may expand to, with all that is nested in it.

    It grows with the part of the file read so far, so that a bomb of any size is refused early.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._consumed = 0
        self._expanded = 0
        self._members = 0

    def spend(self, size: int, members: int = 0) -> None:
        self._expanded += size
        self._members += members
        if self._members > MAX_MEMBERS:
            raise LimitError(f"holds more than the limit of {MAX_MEMBERS:,} files; unpack it")
        if self.is_exceeded(FREE_BYTES):
            raise LimitError(
                f"expands past the limit of {FREE_BYTES >> 20} MB plus {MAX_EXPANSION} times its size;"
                " unpack it if you trust it"
            )

    def check_table(self) -> None:
        """A table is held whole, at many times its size, so it may expand less than mail does."""
        if self.is_exceeded(_FREE_TABLE_BYTES, _MAX_TABLE_EXPANSION):
            raise LimitError(
                f"the table expands past the limit of {_FREE_TABLE_BYTES >> 20} MB plus "
                f"{_MAX_TABLE_EXPANSION} times its size; unpack it or save it as CSV if you trust it"
            )

    def is_exceeded(self, free_bytes: int, expansion: int = MAX_EXPANSION) -> bool:
        if self._expanded <= free_bytes:
            return False
        self._consumed = max(self._consumed, self._file.tell())
        return self._expanded > free_bytes + expansion * self._consumed


class _Unpacked(io.RawIOBase):
    """A library's stream, with its faults made ours and its output charged to an allowance."""

    def __init__(self, stream: IO[bytes], allowance: Allowance | None = None) -> None:
        self._stream = stream
        self._allowance = allowance
        self._position = 0
        self._charged = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        block = self._read(len(buffer))
        buffer[: len(block)] = block
        is_new = block and self._position == self._charged
        if is_new and self._allowance and self._allowance.is_exceeded(_TRIAL_BYTES):
            # Find out now whether this is a bomb, rather than after scoring all that it is allowed.
            position = self._position
            self.seek(0, io.SEEK_END)
            self.seek(position)
        return len(block)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            while self._read(_BLOCK_BYTES):
                pass
        target = offset + (0 if whence == io.SEEK_SET else self._position)
        if target < self._position:
            with _reporting_damage():
                self._position = self._stream.seek(max(target, 0))
        # Going forward means decompressing, which has to be charged.
        while self._position < target and self._read(target - self._position):
            pass
        return self._position

    def _read(self, size: int) -> bytes:
        with _reporting_damage():
            block = self._stream.read(min(size, _BLOCK_BYTES))
        self._position += len(block)
        if self._allowance and self._position > self._charged:
            self._allowance.spend(self._position - self._charged)
            self._charged = self._position
        return block


def decompress(kind: Kind, file: IO[bytes], allowance: Allowance) -> IO[bytes]:
    return io.BufferedReader(_Unpacked(_DECOMPRESSORS[kind](file), allowance))


class Archive:
    """A tar or zip file as a tree. Links in it are not followed, and nothing is written to disk."""

    def __init__(self, kind: Kind, file: IO[bytes], source: str, allowance: Allowance, packed: bool) -> None:
        """`packed` says that `file` is itself being decompressed, so that going back in it is slow."""
        self._source = source
        self._allowance = allowance
        self._members: dict[str, Any] = {}
        self._folders: dict[str, dict[str, bool | None]] = {"": {}}
        self._one_pass = False
        if packed:
            held = file.read(_HELD_BYTES + 1)
            self._one_pass = len(held) > _HELD_BYTES
            file = file if self._one_pass else io.BytesIO(held)
            del held
            file.seek(0)
        if self._one_pass and kind is Kind.ZIP:
            raise SourceError(f"a zip file inside another is over the limit of {_HELD_BYTES >> 20} MB")
        self.file = file
        self.size = 0
        with _reporting_damage():
            self._open_member = self._list_zip(file) if kind is Kind.ZIP else self._list_tar(file)

    def __contains__(self, path: str) -> bool:
        return path in self._members

    def in_reading_order(self, files: Iterable[tuple[str, Any]]) -> Iterable[tuple[str, Any]]:
        if not self._one_pass:
            return files
        return sorted(files, key=lambda file: getattr(self._members.get(file[0]), "offset", 0))

    def children(self, folder: str) -> dict[str, bool | None]:
        return self._folders.get(folder, {})

    def open(self, path: str) -> IO[bytes]:
        if path not in self._members:
            raise SourceError("not in the archive")
        with _reporting_damage():
            return io.BufferedReader(_Unpacked(self._open_member(self._members[path])))

    def source(self, path: str) -> str:
        return f"{self._source}:{path}" if path else self._source

    def real_path(self, path: str) -> str:
        return posixpath.normpath("/" + path)

    def _list_zip(self, file: IO[bytes]) -> Callable[[Any], IO[bytes]]:
        archive = zipfile.ZipFile(file)
        for member in archive.infolist():
            # zipfile gives no more of a member than its declared size.
            self._allowance.spend(member.file_size, members=1)
            self.size += member.file_size
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            name = member.filename.replace("\\", "/")
            self._add(name, member, None if is_link else name.endswith("/"))
        return archive.open

    def _list_tar(self, file: IO[bytes]) -> Callable[[Any], IO[bytes]]:
        archive = tarfile.TarFile(fileobj=file)
        regular: dict[str, tarfile.TarInfo] = {}
        for entry in archive:
            # Mail servers store a message that is in two folders as a hard link.
            member = regular.get(entry.linkname, entry) if entry.islnk() else entry
            if entry.isfile():
                regular[entry.name] = entry
            # Other members take up the room that they give.
            self._allowance.spend(member.size if entry.issparse() or entry.islnk() else 0, members=1)
            self._add(entry.name, member, False if member.isfile() else member.isdir() or None)
        return cast(Callable[[Any], IO[bytes]], archive.extractfile)

    def _add(self, name: str, member: object, is_folder: bool | None) -> None:
        parts = [part for part in name.split("/") if part not in ("", ".", "..")]
        if len(parts) > MAX_FOLDER_DEPTH:
            raise LimitError(f"folders are nested over the limit of {MAX_FOLDER_DEPTH}")
        if is_folder is False:
            self._members["/".join(parts)] = member
        while parts:
            child = parts.pop()
            siblings = self._folders.setdefault("/".join(parts), {})
            if siblings.get(child):
                break
            siblings[child] = is_folder
            is_folder = True
