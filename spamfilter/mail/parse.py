"""Raw bytes to a Message. Anything at all parses; damage is recorded, not raised."""

import re
from collections.abc import Iterator

from spamfilter.mail import limits
from spamfilter.mail.decoding import header_text, to_text
from spamfilter.mail.headers import SENDERS_HEADERS
from spamfilter.mail.message import Attachment, Defect, Message
from spamfilter.mail.mime import Mime, Part

_SENDERS_HEADERS = frozenset(SENDERS_HEADERS)
_ANY_TAG_WORD = re.compile("spam|junk|bulk|phishing|phish|unsure")
_TAG_WORD = rf"(?:(?:possible|probable|probably|suspected|likely|maybe) )?(?:{_ANY_TAG_WORD.pattern})"
_SUBJECT_TAG = (
    rf"(?i)(?:[\[{{(<]|(?<![*+])[*+])[ *+]{{0,20}}+{_TAG_WORD}\b[\d .,:/=?!*+()%-]{{0,20}}"
    rf"(?:[\]}})>]|(?<=[*+)])):?|^\s*{_TAG_WORD}:"
)
_HTML_START = re.compile(r"\s*+<(?:!doctype|html|head|body|table|div|p|center|font|meta)\b", re.IGNORECASE)
_TEXT_LINK = re.compile(r""":(//(?i:(?<=http://)|(?<=https://))[^\s<>"')\]]{1,500})""", re.ASCII)
_MIN_TEXT_BYTES = 256
_FEW_WORDS = 20


def parse(raw: bytes) -> Message:
    mime = Mime(raw)
    parts = mime.text_parts()
    charset = parts[0].charset if parts else ""
    body = _Body(mime)
    for part in _shown_first(parts, body):
        body.read(part)
    headers, structure = {}, []
    attachments: list[Attachment] = []
    for name, value in mime.fields.items():
        if name in _SENDERS_HEADERS:
            headers[name] = value if value.isascii() and "=?" not in value else header_text(value, charset)
    for part in mime.containers + mime.leaves:
        if part.type:
            structure.append(f"{part.type} {part.charset}".rstrip())
    for part in mime.leaves:
        if (part.name or not part.is_text) and len(attachments) < limits.MAX_ATTACHMENTS:
            attachments.append(Attachment(header_text(part.name, charset), part.type))
    return Message(
        headers,
        subject_of(mime, charset),
        "\n".join(body.texts),
        "\n".join(body.hidden_texts),
        body.links[: limits.MAX_LINKS],
        body.link_texts,
        body.images[: limits.MAX_LINKS],
        attachments,
        structure,
        mime.defects,
    )


def subject_of(mime: Mime, charset: str) -> str:
    field = mime.fields.get("subject", "")
    if len(field) >= limits.MAX_FIELD_BYTES:
        mime.defects.add(Defect.PAST_LIMIT)
    subject = header_text(field, charset)
    if _ANY_TAG_WORD.search(subject.lower()):
        subject = re.sub(_SUBJECT_TAG, " ", subject)
    return " ".join(subject.split())


def _shown_first(parts: list[Part], body: "_Body") -> Iterator[Part]:
    """A client shows the HTML alternative, so the plain one is a place to hide harmless words."""
    has_html = len(parts) > 1 and any(
        part.type == "text/html" and part.end > part.start + 2 for part in parts
    )
    unshown = []
    for part in parts:
        if has_html and part.in_alternative and part.type != "text/html":
            unshown.append(part)
        else:
            yield part
    if unshown and not any(map(str.strip, body.texts)):
        yield from unshown


class _Body:
    """What the text parts say, read within one budget."""

    def __init__(self, mime: Mime) -> None:
        self.mime = mime
        self.texts: list[str] = []
        self.hidden_texts: list[str] = []
        self.links: list[str] = []
        self.link_texts: list[tuple[str, str]] = []
        self.images: list[str] = []
        self._bytes_left = limits.MAX_TEXT_BYTES

    def read(self, part: Part) -> None:
        text = to_text(self._bounded(self.mime.payload(part)), part.charset)
        if part.type == "text/html" or (not part.type and _HTML_START.match(text)):
            text = self._read_html(text)
        self.texts.append(text)
        self.links += _TEXT_LINK.findall(text)[: limits.MAX_LINKS]

    def _bounded(self, data: bytes) -> bytes:
        """Within the budget, and the same whatever line ends its mailbox gave it."""
        data = (data.replace(b"\r\n", b"\n") if b"\r" in data else data).rstrip(b"\n")
        room = max(self._bytes_left, _MIN_TEXT_BYTES)
        if len(data) > room:
            # Both ends, since padding goes before the real text as often as after it.
            self.mime.defects.add(Defect.PAST_LIMIT)
            data = data[: room // 4] + b"  " + data[-room // 4 :]
        self._bytes_left -= len(data)
        return data

    def _read_html(self, source: str) -> str:
        from spamfilter.mail.markup import read_html  # its patterns take milliseconds to compile

        page = read_html(source)
        if page.hidden_text:
            self.hidden_texts.append(page.hidden_text)
        self.images += page.images
        self.links += [target for target, _ in page.links]
        self.link_texts += page.links
        if not (page.text.strip() or page.hidden_text or page.images) and len(source.split()) > _FEW_WORDS:
            self.mime.defects.add(Defect.BLANK_HTML)  # some client may still show it
            return source
        return page.text
