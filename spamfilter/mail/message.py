"""A message as its reader sees it."""

from enum import Enum, auto
from typing import NamedTuple

from spamfilter.mail.addresses import domain_of, hosts_of


class Defect(Enum):
    PAST_LIMIT = auto()
    BROKEN_BOUNDARY = auto()
    BLANK_HTML = auto()


class Attachment(NamedTuple):
    name: str
    type: str


class Message(NamedTuple):
    headers: dict[str, str]  # allow-listed and decoded, by lower-case name
    subject: str  # without other filters' tags
    text: str
    hidden_text: str
    links: list[str]
    link_texts: list[tuple[str, str]]  # a target, and the text that stands for it
    images: list[str]
    attachments: list[Attachment]
    structure: list[str]  # the type and charset of each part
    defects: set[Defect]

    @property
    def sender_domain(self) -> str:
        return domain_of(self.headers.get("from", ""))

    @property
    def link_hosts(self) -> set[str]:
        return hosts_of(self.links)

    @property
    def truncated(self) -> bool:
        return bool(self.defects) and Defect.PAST_LIMIT in self.defects
