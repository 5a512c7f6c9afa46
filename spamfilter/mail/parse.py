"""Raw bytes to a Message. Anything at all parses; damage is recorded, not raised."""

import re

from spamfilter.mail import limits
from spamfilter.mail.addresses import host_of, site_of
from spamfilter.mail.decoding import header_text, to_text
from spamfilter.mail.message import Attachment, Message
from spamfilter.mail.mime import Mime, Part

# Only what the sender wrote. Whatever is added on the way (routes, verdicts, mailbox state) differs
# between the mail server's copy and the delivered one, or gives the label away.
READ_HEADERS = (
    "from", "reply-to", "sender", "to", "cc", "message-id", "in-reply-to", "references",
    "x-mailer", "user-agent", "list-id", "list-unsubscribe", "precedence", "organization",
    "x-priority", "importance", "auto-submitted", "mime-version",
)  # fmt: skip
_READ_HEADERS = [(name, name.encode()) for name in READ_HEADERS]
_TAG_WORD = (
    r"(?:(?:possible|probable|probably|suspected|likely|maybe) )?(?:spam|junk|bulk|phish(?:ing)?|unsure)"
)
_SUBJECT_TAG = re.compile(
    rf"(?:[\[{{(<]|\*++|\+++)[ *]*+{_TAG_WORD}\b[\d .,:/=?!*+()%-]{{0,20}}"
    rf"(?:[\]}})>]|(?<=[*+)])):?|^\s*{_TAG_WORD}:",
    re.IGNORECASE,
)
_HTML_START = re.compile(r"\s*+<(?:!doctype|html|head|body|table|div|p|center|font|meta)\b", re.IGNORECASE)
_TEXT_LINK = re.compile(r"""://(?:(?<=http://)|(?<=https://))[^\s<>"')\]]{1,500}""", re.IGNORECASE)
_NAMED_HOST = re.compile(r"\s*+(?:https?://|(?=www\.))([\w-]++(?:\.[\w-]++)++)", re.IGNORECASE)
_MIN_TEXT_BYTES = 256


def parse(raw: bytes) -> Message:
    mime = Mime(raw)
    body = _Body(mime)
    parts = mime.text_parts()
    # A client shows the HTML alternative, so the plain one is a place to hide harmless words.
    has_html = any(part.type == "text/html" for part in parts)
    for part in parts:
        if not (has_html and part.in_alternative and part.type != "text/html"):
            body.read(part)
    if has_html and not any(map(str.strip, body.texts)):
        for part in parts:
            if part.type != "text/html":
                body.read(part)
    charset = parts[0].charset if parts else ""
    fields = mime.fields
    attached = [part for part in mime.leaves if part.name or not part.is_text][: limits.MAX_ATTACHMENTS]
    return Message(
        {
            name: header_text(fields[key][: limits.MAX_FIELD_BYTES], charset)
            for name, key in _READ_HEADERS
            if key in fields
        },
        subject_of(mime, charset),
        "\n".join(body.texts),
        "\n".join(body.hidden_texts),
        body.markup,
        body.links[: limits.MAX_LINKS],
        body.images[: limits.MAX_LINKS],
        [Attachment(header_text(part.name, charset), part.type) for part in attached],
        [f"{part.type} {part.charset}".strip() for part in mime.containers + mime.leaves if part.type],
        mime.defects,
    )


def subject_of(mime: Mime, charset: str) -> str:
    field = mime.fields.get(b"subject", b"").lstrip()
    if len(field) > limits.MAX_FIELD_BYTES:
        mime.defects.add(limits.PAST_LIMIT)
    return " ".join(_SUBJECT_TAG.sub(" ", header_text(field[: limits.MAX_FIELD_BYTES], charset)).split())


class _Body:
    """What the text parts say, read within one budget."""

    def __init__(self, mime: Mime) -> None:
        self.mime = mime
        self.texts: list[str] = []
        self.hidden_texts: list[str] = []
        self.markup = ""
        self.links: list[str] = []
        self.images: list[str] = []
        self._bytes_left = limits.MAX_TEXT_BYTES

    def read(self, part: Part) -> None:
        text = to_text(self._bounded(self.mime.payload(part)), part.charset)
        if part.type == "text/html" or (not part.type and _HTML_START.match(text)):
            text = self._read_html(text)
        self.texts.append(text)
        if "://" in text:
            self.links += [link[1:] for link in _TEXT_LINK.findall(text)[: limits.MAX_LINKS]]

    def _bounded(self, data: bytes) -> bytes:
        """Within the budget, and the same whatever line ends its mailbox gave it."""
        data = (data.replace(b"\r\n", b"\n") if b"\r" in data else data).rstrip(b"\n")
        room = max(self._bytes_left, _MIN_TEXT_BYTES)
        if len(data) > room:
            # Both ends, since padding goes before the real text as often as after it.
            self.mime.defects.add(limits.PAST_LIMIT)
            data = data[: room // 4] + b"  " + data[-room // 4 :]
        self._bytes_left -= len(data)
        return data

    def _read_html(self, source: str) -> str:
        from spamfilter.mail.markup import read_html  # its patterns take milliseconds to compile

        page = read_html(source)
        if page.hidden_text:
            self.hidden_texts.append(page.hidden_text)
        self.markup = self.markup or page.markup
        self.images += page.images
        for target, label in page.links:
            self.links.append(target)
            named = _NAMED_HOST.match(label)
            if named and site_of(named[1].lower()) != site_of(host_of(target)):
                self.mime.defects.add("link text names another host")
        return page.text
