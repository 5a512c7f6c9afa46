"""A message as its reader sees it."""

from typing import NamedTuple

from spamfilter.mail.addresses import domain_of, hosts_of
from spamfilter.mail.limits import PAST_LIMIT


class Attachment(NamedTuple):
    name: str
    type: str


class Message(NamedTuple):
    headers: dict[str, str]  # allow-listed and decoded, by lower-case name
    subject: str  # without other filters' tags
    text: str
    hidden_text: str
    links: list[str]
    images: list[str]
    attachments: list[Attachment]
    structure: list[str]  # the type and charset of each part
    defects: set[str]

    @property
    def sender_domain(self) -> str:
        return domain_of(self.headers.get("from", ""))

    @property
    def link_hosts(self) -> set[str]:
        return hosts_of(self.links)

    @property
    def truncated(self) -> bool:
        return PAST_LIMIT in self.defects
