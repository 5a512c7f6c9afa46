"""What the names of folders and mailboxes, and the marks that mail programs leave, say about a label."""

import os
import re
from collections.abc import Collection
from enum import Enum
from functools import cache
from typing import NamedTuple

from spamfilter.labels import Basis, Label
from spamfilter.patterns import lazy_pattern
from spamfilter.sources.mbox import header_end

_ACCOUNT_MARKS = ("Inbox", "INBOX", "inbox", "Inbox.mbox", "INBOX.mbox", "inbox.mbox", "INBOX.msf")
_CONTAINER_SUFFIXES = lazy_pattern(r"(?:\.(?:mbox|mbx|mbs|sbd|txt|tar|t?gz|t?bz2?|t?xz|zst|lz4|zip))+$")
_NAME_FILLER = lazy_pattern(r"[\s\d_-]+")
# Enron-Spam, then Ling-Spam.
_CORPUS_NAME = lazy_pattern(r"(?:.*\.(ham|spam)|(spmsg)[a-z]?\d+|\d+-\d+msg\d+)\.txt")
_MAILBOX_MARKS = lazy_pattern(
    rb"\nX-(?:Gmail-Labels:(?P<labels>.*(?:\n[ \t].*)*)"
    rb"|Mozilla-Status: [0-9a-fA-F]{3}[89a-fA-F]|Status: [A-Z]*D|IMAP: \d)"
)
_ACTED_ON = lazy_pattern(rb"\nX-(?:Status: [A-Z]*[AF]|Mozilla-Status: [0-9a-fA-F]{3}[2-7])")
_HOUSEKEEPING = (
    r"\..*|dovecot[-.].*|courier(?:imap|pop3).*|cyrus\..*|maildir(?:folder|size)|subscriptions|cmds|table_of_contents"
    r"|thumbs\.db|desktop\.ini|summary\.txt|(?:readme|licen[cs]e|copying)(?:\.\w+)?"
    r"|.*\.(?:msf|dat|plist|emlxpart|lock|sieve|svbin|metadata\.json)|labels\.json"
)

_ENGLISH_LABELS = {"Archived", "Important", "Starred", "Unread", "Opened", "Sent", "Trash"}
DELETED = "marked as deleted, or as a mailbox's own record"
NO_LABEL = "with no label (use --ham or --spam, or folders named ham and spam)"


class Role(Enum):
    HAM = "ham"
    SPAM = "spam"
    JUNK = "junk"  # Spam in an account, where a filter may have put it.
    INBOX = "inbox"
    LEFT_OUT = "in Trash, Drafts or Sent"
    SENT = "sent"
    ARCHIVE = "archive"
    UNCLEAR = "in a mailbox whose name mentions spam (give it with --ham or --spam)"


class Place(NamedTuple):
    """Where mail lies, as far as its label goes."""

    where: str  # The source, or the folder in it that gave the label.
    label: Label | None = None
    given: bool = False  # The user gave the label. Layout may then leave mail out, but not relabel it.
    left_out: str | None = None  # Why mail here is not learned.
    in_account: bool = False
    among_mailboxes: bool = False  # At the top of an account, where any other file is a program's own.
    in_maildir: bool = False  # In cur/ or new/, where every file is one message.
    maildir: str = ""  # The top folder of the user's Maildir that it is in.
    guess: str = ""  # The folder that is taken for ham only because its name says nothing else.
    is_sent: bool = False
    basis: Basis = Basis.FILED


def folder_role(name: str) -> Role | None:
    """Dates, numbers and suffixes do not count: 20030228_easy_ham_2.tar.bz2 is ham."""
    if (words := _words(name)) in (roles := _roles()):
        return roles[words]
    return Role.UNCLEAR if any(word in words for word in ("spam", "junk", "phish", "quarantine")) else None


def _words(name: str) -> str:
    if not name.isascii() or "&" in name:
        name = _readable(name)
    return _NAME_FILLER.sub(" ", _CONTAINER_SUFFIXES.sub("", name.lower())).strip()


@cache
def _roles() -> dict[str, Role]:
    with open(os.path.join(os.path.dirname(__file__), "folder_names.txt"), encoding="utf-8") as file:
        lines = [line.split(":") for line in file if line[0].isalpha()]
    return {_words(name): Role[role.upper()] for role, names in lines for name in names.split(",")}


def is_maildir(children: Collection[str]) -> bool:
    # Archives and copies often lose the empty ones.
    return "cur" in children or ("new" in children and ("tmp" in children or "maildirfolder" in children))


def is_housekeeping(name: str) -> bool:
    return re.fullmatch(_HOUSEKEEPING, name, re.IGNORECASE) is not None


def enter(place: Place, name: str, where: str, children: Collection[str] = ()) -> Place:
    """The place inside the folder, mailbox or archive `name`."""
    maildir = is_maildir(children)
    account = maildir or any(mark in children for mark in _ACCOUNT_MARKS)
    if maildir and not place.in_account:
        place = place._replace(maildir=where)
    elif (
        place.among_mailboxes and name not in ("cur", "new") and _words(name).strip(". ")
    ):  # a year is an archive
        place = place._replace(guess=where)
    # Maildir++ writes its nesting with dots: .INBOX.Junk
    parts = name.split(".") if maildir else [name]
    for part in parts:
        role = folder_role(part)
        if role and (role is not Role.UNCLEAR or maildir or place.in_account):
            place = _take_role(place, role, where)
            if role is not Role.INBOX or part == parts[-1]:
                place = place._replace(guess="")
    if account:
        return place._replace(label=place.label or Label.HAM, in_account=True, among_mailboxes=True)
    return place._replace(among_mailboxes=False) if place.among_mailboxes else place


def of_file(place: Place, name: str) -> Place:
    """The place of a file that holds one message, given its name."""
    if place.in_maildir:
        flags = name.rpartition("2,")[2] if "2," in name[-32:] else ""
        if "T" in flags and place.label is Label.HAM:
            return place._replace(left_out=DELETED)
        if "D" in flags:
            return place._replace(left_out=Role.LEFT_OUT.value)
        return place._replace(basis=basis_of(place.label, "S" in flags, "R" in flags or "F" in flags))
    if not place.given and name.endswith(".txt") and (match := _CORPUS_NAME.fullmatch(name)):
        label = Label.of(match[1] == "spam" or match[2])
        return place if label is place.label else place._replace(label=label)
    return place


def basis_of(label: Label | None, is_read: bool, is_acted_on: bool) -> Basis:
    """Mail that nobody has read lies where a filter put it. `is_acted_on` is for answered or flagged."""
    if is_acted_on and label is Label.HAM:
        return Basis.ANSWERED
    return Basis.FILED if is_read else Basis.LEFT_ALONE


def of_mbox_message(place: Place, raw: bytes, labels: "GmailLabels") -> Place:
    """The place of a message in an mbox, given the headers that Gmail or a mail program added."""
    if place.given and place.label is Label.SPAM:
        return place
    head = b"\n" + raw[: header_end(raw)]
    if place.label is Label.HAM and _ACTED_ON.search(head):
        place = place._replace(basis=Basis.ANSWERED)
    for mark in _MAILBOX_MARKS.finditer(head):
        if mark["labels"] is None:
            return place._replace(left_out=DELETED)
        # Gmail's own header comes first. One that a sender wrote must not make spam into ham.
        if place.label is not Label.SPAM or raw.startswith((b"X-GM-THRID:", b"X-Gmail-Labels:")):
            return labels.place(place, mark["labels"].decode(errors="replace"))
    return place


def contradicted(label: Label) -> str:
    return f"filed as {label} inside a source given as {Label.of(label is Label.HAM)}"


def _take_role(place: Place, role: Role, where: str) -> Place:
    if role in (Role.HAM, Role.SPAM, Role.JUNK):
        label = Label.HAM if role is Role.HAM else Label.SPAM
        if not place.given:
            # Outside an account, a corpus may well lie in a folder called "drafts".
            left_out = place.left_out if place.in_account else None
            in_account = place.in_account or role is Role.JUNK
            return Place(where, label, left_out=left_out, in_account=in_account, maildir=place.maildir)
        return place if label is place.label else place._replace(left_out=contradicted(label))
    is_left_out = role in (Role.LEFT_OUT, Role.SENT)
    if role is Role.ARCHIVE or (place.label is Label.SPAM and (place.given or not is_left_out)):
        return place
    if role is Role.INBOX:
        return place._replace(label=Label.HAM)
    return place._replace(left_out=(Role.LEFT_OUT if is_left_out else role).value, is_sent=role is Role.SENT)


class GmailLabels:
    """One Takeout's labels. Until one shows that we know its language, any other may mean spam or sent."""

    def __init__(self, spam_labels: Collection[str]) -> None:
        self._spam = {label.casefold() for label in spam_labels}
        self._is_understood = bool(spam_labels)
        self.unknown: dict[str, None] = {}

    def place(self, place: Place, header: str) -> Place:
        if "=?" in header:
            from email.policy import default

            header = str(default.header_factory("X-Gmail-Labels", " ".join(header[:4096].split())))
        names = [name.strip(' "\r\n\t') for name in header.split(",")]
        roles = {Role.SPAM if name.casefold() in self._spam else folder_role(name) for name in names}
        self._is_understood |= Role.INBOX in roles or not _ENGLISH_LABELS.isdisjoint(names)
        if self._is_understood:
            self.unknown.clear()
        elif roles == {None}:
            self.unknown |= dict.fromkeys(filter(None, names))
        place = place._replace(label=Label.HAM, in_account=True, guess="")
        ranked = (Role.JUNK, Role.SPAM, Role.LEFT_OUT, Role.SENT, Role.UNCLEAR)
        role = next((role for role in ranked if role in roles), None)
        return _take_role(place, role, place.where) if role else place

    def question(self) -> str:
        return (
            f"Gmail's labels are in a language that is not known ({', '.join(list(self.unknown)[:8])}): "
            "say which means spam with --spam-label, or export spam and inbox apart for --spam and --ham"
        )


def _readable(name: str) -> str:
    """Undoes macOS's split accents and the UTF-7 that IMAP servers use on disk."""
    import unicodedata

    def decode(match: re.Match[str]) -> str:
        return f"+{match[1].replace(',', '/')}-".encode().decode("utf-7", "replace")

    return unicodedata.normalize("NFC", re.sub(r"&([A-Za-z0-9+,]+)-", decode, name))
