"""A message as its reader sees it, and plain text as a raw message."""

from enum import Enum, auto
from typing import NamedTuple

from spamfilter.mail.addresses import author_of, domain_of, hosts_of


class Defect(Enum):
    PAST_LIMIT = auto()
    BROKEN_BOUNDARY = auto()
    BLANK_HTML = auto()
    UNOPENED = auto()  # an attachment that could be read is past a limit


class Attachment(NamedTuple):
    name: str
    type: str


class Enclosure(NamedTuple):
    """What an attachment or a forwarded message says."""

    text: str
    links: list[str]
    is_message: bool


class Message(NamedTuple):
    headers: dict[str, str]  # allow-listed and decoded, by lower-case name
    subject: str  # without other filters' tags
    text: str
    hidden_text: str
    quotation: str  # how the text that HTML marks as quoted begins
    alternatives: list[str]  # the versions that most clients do not show
    enclosures: list[Enclosure]
    links: list[str]
    link_texts: list[tuple[str, str]]  # a target, and the text that stands for it
    images: list[str]
    attachments: list[Attachment]
    structure: list[str]  # the type and charset of each part
    defects: set[Defect]
    undecoded_from: str

    @property
    def author(self) -> str:
        """The real address in From. Once decoded, a display name could pass for it."""
        return author_of(self.undecoded_from)

    @property
    def sender_domain(self) -> str:
        return domain_of(self.headers.get("from", ""))

    @property
    def link_hosts(self) -> set[str]:
        return hosts_of(self.links)

    @property
    def truncated(self) -> bool:
        return bool(self.defects) and Defect.PAST_LIMIT in self.defects


def compose(text: str, subject: str = "") -> bytes:
    """The text stays the body, even if it looks like headers."""
    message = f"Subject: {' '.join(subject.split())}\n\n{text}"
    try:
        return message.encode(errors="surrogateescape")  # bytes from a command line in another locale
    except UnicodeEncodeError:  # half a surrogate pair, which JSON allows
        return message.encode(errors="replace")


def as_raw(message: bytes | str) -> bytes:
    """A string is a whole message, or else a text."""
    return message.encode(errors="replace") if isinstance(message, str) else bytes(memoryview(message))
