"""Opening a source layer by layer, down to its messages."""

import io
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import IO, TYPE_CHECKING, NamedTuple

from spamfilter.errors import SourceError
from spamfilter.labels import Basis, Label, Verdict
from spamfilter.mail.limits import MAX_MESSAGE_BYTES
from spamfilter.mail.stamp import is_flagged_as_spam, stamped_verdict
from spamfilter.sources import accounts, layout
from spamfilter.sources.formats import (
    COMPRESSED,
    CONVERTED,
    HEAD_BYTES,
    UNSUPPORTED,
    Kind,
    converted,
    emlx_message,
    kind_of,
)
from spamfilter.sources.item import AmbiguousSourceError, LimitError, Mail, ReadOptions, Tally
from spamfilter.sources.layout import Place
from spamfilter.sources.mbox import read_mbox, sole_message
from spamfilter.sources.trees import NOT_MAIL, Disk, Tree, Walk, is_index
from spamfilter.users import SITE

if TYPE_CHECKING:
    from spamfilter.sources.archives import Allowance, Archive
    from spamfilter.sources.tables.grids import Grid

STANDARD_INPUT = "-"
NOT_SAMPLED = "beyond an even sample of the largest Maildirs"
OWN_VERDICT = "filed as spam by this filter (--include-filtered takes them)"

_BLOCK_BYTES = 1 << 20
_MOST_WAITING = 2000  # messages of a Takeout, for one whose label shows that we know its language


class _File(NamedTuple):
    source: str
    name: str
    place: Place
    named: bool = False  # By the user, rather than found in a folder.
    allowance: "Allowance | None" = None  # Set inside a compressed file or an archive.
    nesting: int = 0


class Opener:
    """With `labelled`, yields only the mail to learn from. Without, yields all of it."""

    def __init__(
        self,
        options: ReadOptions,
        tally: Tally,
        labelled: bool,
        named: Iterable[tuple[str, Label | None]] = (),
    ) -> None:
        self._options = options
        self._tally = tally
        self._labelled, self._named = labelled, named
        self._guessed: list[tuple[Mail, Place]] = []  # the start of a folder whose role is a guess
        self._is_ham: dict[str, bool] = {}  # of each such folder that is large

    @cached_property
    def _sample(self) -> accounts.SiteSample:
        return accounts.SiteSample((path, Place(path, label, bool(label))) for path, label in self._named)

    def source(self, path: str, label: Label | None) -> Iterator[Mail]:
        place = Place(path, label, given=label is not None)
        try:
            if path == STANDARD_INPUT:
                yield from self._contents(sys.stdin.buffer, _File(path, "", place, named=True))
            else:
                yield from self._path(path, place)
        except AmbiguousSourceError as error:
            # To go on would be to train without the table.
            if self._labelled:
                raise SourceError(f"{path}: {error}") from None
            self._tally.fail(path, error)
        except (OSError, SourceError) as error:
            self._tally.fail(path, error)
        yield from self._release()

    def _path(self, path: str, place: Place) -> Iterator[Mail]:
        disk = Disk()
        is_folder = os.path.isdir(path)
        if self._labelled:
            place = _surroundings(path, place, is_folder)
        name = os.path.basename(os.path.abspath(path))
        if is_folder:
            files = Walk(disk, self._tally, self._labelled).files(path, "" if place.given else name, place)
            yield from self._files(disk, files)
        else:
            with disk.open(path) as stream:
                yield from self._contents(stream, _File(path, name, place, named=True))

    def _files(
        self,
        tree: Tree,
        files: Iterable[tuple[str, Place]],
        allowance: "Allowance | None" = None,
        nesting: int = 0,
    ) -> Iterator[Mail]:
        for path, place in files:
            file = _File(tree.source(path), path.rpartition("/")[2], place, False, allowance, nesting)
            if self._labelled and place.maildir and not (nesting or self._sample.takes(file.name, place)):
                self._tally.skip(file.source, NOT_SAMPLED)
                continue
            try:
                with tree.open(path) as stream:
                    yield from self._contents(stream, file)
            except (OSError, SourceError) as error:
                if nesting and isinstance(error, LimitError):
                    raise
                if layout.is_housekeeping(file.name):
                    self._tally.skip(file.source, NOT_MAIL)
                else:
                    self._tally.fail(file.source, error)

    def _contents(self, stream: IO[bytes], file: _File) -> Iterable[Mail]:
        head = stream.read(HEAD_BYTES)
        kind = kind_of(head, file.name)
        if kind is Kind.MAIL or (kind is Kind.MBOX and file.place.in_maildir):
            return self._single(_message(head, stream, file), file)
        if kind is Kind.MBOX:
            return self._mbox(head, stream, file)
        if kind is Kind.EMLX:
            raw = _message(head, stream, file)
            return self._single(raw if len(raw) > MAX_MESSAGE_BYTES else emlx_message(raw), file)
        if kind in COMPRESSED or kind in (Kind.TAR, Kind.ZIP):
            return self._packed(kind, _from_the_start(head, stream), file)
        if kind in CONVERTED and (kind is not Kind.OLE or file.named or file.name.lower().endswith(".msg")):
            if len(data := _message(head, stream, file)) > MAX_MESSAGE_BYTES:
                raise SourceError(f"a file in this form is over the limit of {MAX_MESSAGE_BYTES >> 20} MB")
            if file.nesting < 4:
                return self._contents(
                    io.BytesIO(converted(kind, data)), file._replace(nesting=file.nesting + 1)
                )
        return self._other(kind, head, stream, file)

    def _other(self, kind: Kind, head: bytes, stream: IO[bytes], file: _File) -> Iterable[Mail]:
        """A file that does not start as mail does."""
        place = file.place
        if file.named and kind in UNSUPPORTED:
            raise SourceError(f"this is {kind.value}")
        if file.named and self._labelled and kind is Kind.BINARY:
            raise SourceError("this is not mail: it is binary, or encrypted")
        if file.named and not file.nesting and os.path.isfile(file.source) and is_index(head):
            return self._files(Disk(), Walk(Disk(), self._tally, self._labelled).indexed(file.source, place))
        if not file.named or self._labelled:
            foreign = place.among_mailboxes or kind in (Kind.BINARY, *CONVERTED, *UNSUPPORTED)
            housekeeping = (kind is not Kind.TABLE or file.name.endswith(".json")) and layout.is_housekeeping(
                file.name
            )
            if housekeeping or (foreign and not file.named):
                self._tally.skip(
                    file.source, f"unsupported, being {kind.value}" if kind in UNSUPPORTED else NOT_MAIL
                )
                return ()
        options = self._options
        told = options.text_column or options.label_column or (options.spam_label and not place.given)
        if (file.named and told) or (kind is Kind.TABLE and (file.named or not place.in_maildir)):
            from spamfilter.sources.tables import grids

            if file.allowance is None and stream.seekable():
                grids.check_size(stream.seek(0, io.SEEK_END))
                stream.seek(len(head))
            data = io.BytesIO()
            for block in itertools.chain([head], iter(lambda: stream.read(1 << 20), b"")):
                grids.check_size(data.tell() + data.write(block))
                if file.allowance:
                    file.allowance.check_table()
            return self._tables([grids.text_grid(data.getvalue(), options.encoding)], file)
        return self._single(_message(head, stream, file), file)

    def _single(self, raw: bytes, file: _File) -> Iterable[Mail]:
        place = file.place
        if self._labelled and not (file.named and place.given):
            place = layout.of_file(place, file.name)
        return self._accept(file.source, raw, place)

    def _mbox(self, head: bytes, stream: IO[bytes], file: _File) -> Iterable[Mail]:
        place = self._inside(file)
        raw = sole_message(head) if len(head) < HEAD_BYTES else None
        if raw is None:
            messages = read_mbox(head, stream.read)
            raw, second = next(messages), next(messages, None)
            if second is not None:
                return self._numbered(itertools.chain((raw, second), messages), file.source, place)
        # One message with the user's label on it is a correction, whatever its headers say.
        if self._labelled and not place.given:
            place = layout.of_mbox_message(place, raw, layout.GmailLabels(self._options.spam_label))
        return self._accept(file.source, raw, place)

    def _numbered(self, messages: Iterable[bytes], source: str, mailbox: Place) -> Iterator[Mail]:
        labels = layout.GmailLabels(self._options.spam_label)
        waiting: list[tuple[str, bytes, Place]] = []
        for number, raw in enumerate(messages, 1):
            place = layout.of_mbox_message(mailbox, raw, labels) if self._labelled else mailbox
            waiting.append((f"{source}:{number}", raw, place))
            if not labels.unknown or mailbox.given:
                for each in waiting:
                    yield from self._accept(*each)
                waiting.clear()
            elif len(waiting) > _MOST_WAITING:
                break
        if waiting:
            raise AmbiguousSourceError(labels.question())

    def _packed(self, kind: Kind, stream: IO[bytes], file: _File) -> Iterable[Mail]:
        from spamfilter.sources import archives

        allowance = file.allowance or archives.Allowance(stream)
        inner = file._replace(allowance=allowance, nesting=file.nesting + 1)
        if inner.nesting > archives.MAX_NESTING:
            raise LimitError(f"archives are nested over the limit of {archives.MAX_NESTING} layers")
        if kind in COMPRESSED:
            stem, suffix = os.path.splitext(file.name)
            name = stem if suffix.lower() in (".gz", ".bz2", ".xz", ".zst", ".lz4") else file.name
            return self._contents(archives.decompress(kind, stream, allowance), inner._replace(name=name))
        archive = archives.Archive(kind, stream, file.source, allowance, packed=bool(file.nesting))
        if "[Content_Types].xml" in archive:
            return self._office_file(archive, file, allowance)
        files = Walk(archive, self._tally, self._labelled).files("", "", self._inside(file))
        return self._files(archive, archive.in_reading_order(files), allowance, inner.nesting)

    def _office_file(self, archive: "Archive", file: _File, allowance: "Allowance") -> Iterable[Mail]:
        if "xl/workbook.xml" in archive and not file.place.among_mailboxes:
            from spamfilter.sources.tables import grids

            grids.check_size(archive.size)
            allowance.check_table()
            return self._tables(grids.workbook_grids(archive.file), file)
        if file.named:
            raise SourceError("this is an Office document, not mail or an .xlsx table")
        self._tally.skip(file.source, NOT_MAIL)
        return ()

    def _tables(self, grids: "list[Grid]", file: _File) -> Iterable[Mail]:
        from spamfilter.sources.tables.rows import read_tables

        if self._labelled and file.place.left_out:
            self._tally.skip(file.source, file.place.left_out)
            return ()
        place = file.place if self._labelled else None
        return read_tables(grids, file.source, file.named, place, self._options, self._tally)

    def _inside(self, file: _File) -> Place:
        """The place inside a mailbox or an archive, whose name counts unless the user gave it a label."""
        if not self._labelled or (file.named and file.place.given) or file.name.endswith(".eml"):
            return file.place
        return layout.enter(file.place, file.name, file.source)

    def _accept(self, source: str, raw: bytes, place: Place) -> Iterable[Mail]:
        if not self._labelled:
            return [self._counted(Mail(source, raw), place)]
        user = accounts.owner_of(place.maildir) if place.maildir else SITE
        if place.is_sent and place.in_account:
            from spamfilter.mail.sent import sent_by

            self._tally.sent += sent_by(raw, user)
        if reason := self._reason_to_skip(raw, place):
            self._tally.skip(source, reason)
            return ()
        is_filtered = place.label is Label.SPAM and place.in_account and is_flagged_as_spam(raw)
        mail = Mail(
            source, raw, place.label, basis=Basis.LEFT_ALONE if is_filtered else place.basis, user=user
        )
        earlier = self._release() if self._guessed and self._guessed[0][1].guess != place.guess else []
        self._guessed.append((mail, place))
        if place.guess and place.label is Label.HAM and place.guess not in self._is_ham:
            if len(self._guessed) < accounts.LARGE_FOLDER:
                return earlier
            self._is_ham[place.guess] = accounts.is_conversation([mail for mail, _ in self._guessed])
        return earlier + self._release()

    def _release(self) -> list[Mail]:
        """The mail that waited, unless its folder has turned out to be large and perhaps Junk."""
        waiting, self._guessed = self._guessed, []
        if not waiting or self._is_ham.get(folder := waiting[0][1].guess, True):
            return [self._counted(*each) for each in waiting]
        for mail, _ in waiting:
            self._tally.skip(mail.source, f"in {folder} (is it ham or spam? Give it with --ham or --spam)")
        return []

    def _counted(self, mail: Mail, place: Place) -> Mail:
        self._tally.read[place.where, mail.label] += 1
        return mail

    def _reason_to_skip(self, raw: bytes, place: Place) -> str | None:
        if place.left_out:
            return place.left_out
        if not raw or raw.isspace():
            return "empty"
        if place.label is None:
            return layout.NO_LABEL
        filed = place.label is Label.SPAM and place.in_account and not place.given
        if filed and not self._options.include_filtered and stamped_verdict(raw) is Verdict.SPAM:
            return OWN_VERDICT
        return None


def _surroundings(path: str, place: Place, is_folder: bool) -> Place:
    """What the folder that a path names it in says: `corpus/spam/*` is spam, as is `Maildir/.Junk/cur`."""
    folder = os.path.normpath(path) if is_folder else os.path.dirname(path)
    parent, name = os.path.split(folder)
    if name in ("cur", "new") and os.path.isdir(os.path.join(parent, "cur")):
        name = "" if place.given else os.path.basename(os.path.abspath(parent))
        place = layout.enter(place, name, folder, ("cur",))
        return place._replace(where=folder, among_mailboxes=False, in_maildir=True)
    return place if is_folder or place.given else layout.enter(place, name, folder)


def _message(head: bytes, stream: IO[bytes], file: _File) -> bytes:
    if len(head) < HEAD_BYTES:
        return head
    message = io.BytesIO()
    message.write(head)
    while block := stream.read(min(_BLOCK_BYTES, MAX_MESSAGE_BYTES + 1 - message.tell())):
        message.write(block)
    # Reading on shows up a bomb or a bad checksum, and spares a mail server a broken pipe.
    while (file.allowance or file.source == STANDARD_INPUT) and stream.read(_BLOCK_BYTES):
        pass
    return message.getvalue()


def _from_the_start(head: bytes, stream: IO[bytes]) -> IO[bytes]:
    if stream.seekable():
        stream.seek(0)
        return stream
    data = head + stream.read(MAX_MESSAGE_BYTES)
    if len(data) > MAX_MESSAGE_BYTES:
        raise SourceError(f"a piped archive is over the limit of {MAX_MESSAGE_BYTES >> 20} MB; name the file")
    return io.BytesIO(data)
