"""What the names of folders and mailboxes, and the marks that mail programs leave, say about a label."""

import re
from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

from spamfilter.labels import Label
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
    UNCLEAR = "in a mailbox whose name mentions spam (give it with --ham or --spam)"


def _names(role: Role, names: str) -> dict[str, Role]:
    return dict.fromkeys(names.split(","), role)


ROLES = {
    **_names(Role.HAM, "ham,hams,easy ham,hard ham,not spam,non spam,notspam,nonspam,no spam,nospam"),
    **_names(Role.HAM, "not junk,legit,legitimate"),
    **_names(Role.SPAM, "spam,spams"),
    **_names(Role.JUNK, "junk,junk mail,junkmail,junk email,junk e mail,bulk,bulk mail,spamverdacht"),
    **_names(Role.JUNK, "courrier indésirable,indésirables,pourriel,correo no deseado,posta indesiderata"),
    **_names(
        Role.JUNK, "lixo eletrônico,ongewenste e mail,skräppost,спам,迷惑メール,垃圾邮件,垃圾郵件,스팸함"
    ),
    **_names(Role.INBOX, "inbox,posteingang,boîte de réception,bandeja de entrada,posta in arrivo,входящие"),
    **_names(Role.LEFT_OUT, "trash,bin,deleted,deleted items,deleted messages,draft,drafts,templates"),
    **_names(Role.LEFT_OUT, "sent,sent mail,sent items,sent messages,outbox,unsent messages,chat,chats"),
    **_names(Role.LEFT_OUT, "papierkorb,gelöschte elemente,entwürfe,gesendet,gesendete elemente"),
    **_names(Role.LEFT_OUT, "corbeille,éléments supprimés,brouillons,envoyés,messages envoyés"),
    **_names(Role.LEFT_OUT, "éléments envoyés,papelera,borradores,enviados,cestino,bozze,posta inviata"),
    **_names(Role.LEFT_OUT, "lixeira,rascunhos,prullenbak,concepten,verzonden,kosz,wysłane,корзина"),
    **_names(Role.LEFT_OUT, "черновики,отправленные,ゴミ箱,下書き,送信済み,已删除邮件,草稿,已发邮件"),
    # Gmail's labels in more languages. A language is listed only with all of its inbox, spam, sent and trash.
    **_names(Role.INBOX, "recibidos,caixa de entrada,inkorgen,indbakke,innboks,postilaatikko,odebrane"),
    **_names(
        Role.INBOX, "doručená pošta,beérkező levelek,gelen kutusu,вхідні,受信トレイ,收件箱,收件匣,받은편지함"
    ),
    **_names(Role.JUNK, "roskaposti,søppelpost"),
    **_names(Role.LEFT_OUT, "envoyé,brouillon,enviado,borrador,rascunho,lixo,inviati,inviato,bozza,entwurf"),
    **_names(Role.LEFT_OUT, "skickat,skickade,papperskorgen,papperskorg,utkast,sendt,papirkurv,kladder"),
    **_names(Role.LEFT_OUT, "lähetetyt,lähetetty,roskakori,luonnokset,wersje robocze,odesláno,odeslané,koš"),
    **_names(Role.LEFT_OUT, "koncepty,elküldött levelek,elküldve,kuka,piszkozatok,gönderilmiş postalar"),
    **_names(Role.LEFT_OUT, "gönderildi,gönderilenler,çöp kutusu,taslaklar,надіслані,кошик,чернетки"),
    **_names(Role.LEFT_OUT, "已发送,寄件備份,垃圾桶,보낸편지함,휴지통,임시보관함"),
}


class Place(NamedTuple):
    """Where mail lies, as far as its label goes."""

    where: str  # The source, or the folder in it that gave the label.
    label: Label | None = None
    given: bool = False  # The user gave the label. Layout may then leave mail out, but not relabel it.
    left_out: str | None = None  # Why mail here is not learned.
    in_account: bool = False
    among_mailboxes: bool = False  # At the top of an account, where any other file is a program's own.
    in_maildir: bool = False  # In cur/ or new/, where every file is one message.


def folder_role(name: str) -> Role | None:
    """Dates, numbers and suffixes do not count: 20030228_easy_ham_2.tar.bz2 is ham."""
    if not name.isascii() or "&" in name:
        name = _readable(name)
    words = _NAME_FILLER.sub(" ", _CONTAINER_SUFFIXES.sub("", name.lower())).strip()
    if words in ROLES:
        return ROLES[words]
    return Role.UNCLEAR if any(word in words for word in ("spam", "junk", "phish", "quarantine")) else None


def is_maildir(children: Collection[str]) -> bool:
    # Archives and copies often lose the empty ones.
    return "cur" in children or ("new" in children and ("tmp" in children or "maildirfolder" in children))


def is_housekeeping(name: str) -> bool:
    return re.fullmatch(_HOUSEKEEPING, name, re.IGNORECASE) is not None


def enter(place: Place, name: str, where: str, children: Collection[str] = ()) -> Place:
    """The place inside the folder, mailbox or archive `name`."""
    maildir = is_maildir(children)
    account = maildir or any(mark in children for mark in _ACCOUNT_MARKS)
    # Maildir++ writes its nesting with dots: .INBOX.Junk
    for part in name.split(".") if maildir else (name,):
        role = folder_role(part)
        if role and (role is not Role.UNCLEAR or maildir or place.in_account):
            place = _take_role(place, role, where)
    if account:
        return place._replace(label=place.label or Label.HAM, in_account=True, among_mailboxes=True)
    return place._replace(among_mailboxes=False) if place.among_mailboxes else place


def of_file(place: Place, name: str) -> Place:
    """The place of a file that holds one message, given its name."""
    if place.in_maildir:
        flags = name.rpartition("2,")[2] if "2," in name[-32:] else ""
        if "T" in flags and place.label is Label.HAM:
            return place._replace(left_out=DELETED)
        return place._replace(left_out=Role.LEFT_OUT.value) if "D" in flags else place
    if not place.given and name.endswith(".txt") and (match := _CORPUS_NAME.fullmatch(name)):
        label = Label.of(match[1] == "spam" or match[2])
        return place if label is place.label else place._replace(label=label)
    return place


def of_mbox_message(place: Place, raw: bytes, labels: "GmailLabels") -> Place:
    """The place of a message in an mbox, given the headers that Gmail or a mail program added."""
    if place.given and place.label is Label.SPAM:
        return place
    for mark in _MAILBOX_MARKS.finditer(b"\n" + raw[: header_end(raw)]):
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
            return Place(where, label, left_out=left_out, in_account=place.in_account or role is Role.JUNK)
        return place if label is place.label else place._replace(left_out=contradicted(label))
    if place.label is Label.SPAM and (place.given or role is not Role.LEFT_OUT):
        return place
    if role is Role.INBOX:
        return place._replace(label=Label.HAM)
    return place._replace(left_out=role.value)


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
        place = place._replace(label=Label.HAM, in_account=True)
        role = next(
            (role for role in (Role.JUNK, Role.SPAM, Role.LEFT_OUT, Role.UNCLEAR) if role in roles), None
        )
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
