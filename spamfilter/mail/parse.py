"""Raw bytes to a Message. Anything at all parses; damage is recorded, not raised."""

import base64
import json
import re

from spamfilter.mail import limits
from spamfilter.mail.addresses import targets
from spamfilter.mail.decoding import header_text, to_text
from spamfilter.mail.headers import SENDERS_HEADERS
from spamfilter.mail.message import Attachment, Defect, Enclosure, Message
from spamfilter.mail.mime import ATTACHED_MESSAGE_TYPES, OMITTED, Mime, Part, subject_of
from spamfilter.patterns import lazy_pattern

_SENDERS_HEADERS = frozenset(SENDERS_HEADERS)
_HTML_START = lazy_pattern(r"\s*+<(?:!doctype|html|head|body|table|div|p|center|font|meta)\b", re.IGNORECASE)
_TEXT_LINK = lazy_pattern(r""":(//(?i:(?<=http://)|(?<=https://))[^\s<>"')\]]{1,500})""", re.ASCII)
_SHOWN_OF_AN_EVENT = lazy_pattern(
    r"""^(?:SUMMARY|DESCRIPTION|LOCATION|URL)(?>;(?>"[^"\n]*+"|[^":;\n])*+)*+:(.*)""", re.M | re.I
)
_ALTERNATIVE_BYTES = 8000
_MIN_TEXT_BYTES = 256
_FEW_WORDS = 20


def parse(raw: bytes) -> Message:
    return _parse(Mime(raw), _Budget())[0]


def read_attachments(mime: Mime) -> dict[Part, list[Enclosure]]:
    """What `parse` takes from each attachment that it opens."""
    return _parse(mime, _Budget())[1] if any(map(_may_be_opened, mime.leaves)) else {}


class _Budget:
    """For a message and all that it encloses."""

    text_bytes, enclosures, opened = limits.MAX_TEXT_BYTES, limits.MAX_ENCLOSURES, limits.MAX_OPENED
    left_some = False


def _parse(mime: Mime, budget: _Budget) -> tuple[Message, dict[Part, list[Enclosure]]]:
    parts = mime.text_parts()
    charset = parts[0].charset if parts else ""
    by_message: dict[int, list[Part]] = {0: []}
    for part in parts:
        if part.type not in ATTACHED_MESSAGE_TYPES:
            by_message.setdefault(part.forwarded_at, []).append(part)
    body, *forwarded = (_Body(mime, each, budget) for each in by_message.values())
    enclosures = [
        Enclosure("\n".join(each.texts), each.links[: limits.MAX_LINKS], True) for each in forwarded
    ]
    # A digest has more than are read one by one.
    if rest := enclosures[limits.MAX_ENCLOSURES :]:
        enclosures[limits.MAX_ENCLOSURES :] = [Enclosure("\n".join(each.text for each in rest), [], True)]
    unread = [
        part for part in mime.leaves if _may_be_opened(part) and (part not in parts or part.type[0] == "m")
    ]
    opened = {part: found for part in unread if (found := _open(mime, part, budget))}
    enclosures += [each for found in opened.values() for each in found]
    headers, structure = {}, []
    attachments: list[Attachment] = []
    for name, value in mime.fields.items():
        if name in _SENDERS_HEADERS:
            headers[name] = header_text(value, charset)
    for part in mime.containers + mime.leaves:
        if part.type:
            structure.append(f"{part.type} {part.charset}".rstrip())
    for part in mime.leaves:
        if (part.name or not part.is_text) and len(attachments) < limits.MAX_ATTACHMENTS:
            attachments.append(Attachment(header_text(part.name, charset), part.type))
    if budget.left_some:
        mime.defects.add(Defect.UNOPENED)
    message = Message(
        headers,
        subject_of(mime, charset),
        "\n".join(body.texts),
        "\n".join(body.hidden_texts),
        body.quotation,
        body.alternatives,
        enclosures,
        body.links[: limits.MAX_LINKS],
        body.link_texts,
        body.images[: limits.MAX_LINKS],
        attachments,
        structure,
        mime.defects,
        mime.fields.get("from", ""),
    )
    return message, opened


def _may_be_opened(part: Part) -> bool:
    if part.is_text:
        return bool(part.type) and (part.attached or part.type in ATTACHED_MESSAGE_TYPES)
    return "svg" in part.type or bool(part.name) or not part.type.startswith(("image/", "audio/", "video/"))


def _open(mime: Mime, part: Part, budget: _Budget) -> list[Enclosure]:
    if kept := OMITTED.fullmatch(mime.raw, part.start, part.end):
        budget.enclosures -= bool(kept[2])
        return restored(kept[2]) if kept[2] and budget.enclosures >= 0 else []
    from spamfilter.mail.documents import converter_for

    head = mime.payload(part._replace(end=min(part.end, part.start + 2000)))
    if not (converter := converter_for(head, part.type, header_text(part.name))):
        return []
    budget.enclosures -= 1
    budget.opened -= converter.is_isolated
    is_too_large = part.end - part.start > limits.MAX_DOCUMENT_BYTES
    if is_too_large or budget.enclosures < 0 or (converter.is_isolated and budget.opened < 0):
        budget.left_some = True
        return []
    if not (raw := converter.to_message(mime.payload(part))):
        return []
    inner, is_message = _parse(Mime(raw), budget)[0], converter.is_message or bool(part.forwarded_at)
    found = [(inner.text, inner.links, False), (inner.hidden_text, [], False), *inner.enclosures]
    return [
        Enclosure(text[: limits.MAX_ENCLOSED_CHARACTERS], links, is_message or was_forwarded)
        for text, links, was_forwarded in found
        if text.strip() or links
    ][: limits.MAX_ENCLOSURES]


class _Body:
    """What the text parts of one message say."""

    def __init__(self, mime: Mime, parts: list[Part], budget: _Budget) -> None:
        self.mime, self._budget, self.quotation = mime, budget, ""
        self.texts: list[str] = []
        self.hidden_texts: list[str] = []
        self.alternatives: list[str] = []
        self.links: list[str] = []
        self.link_texts: list[tuple[str, str]] = []
        self.images: list[str] = []
        # A client shows the HTML alternative, so the plain one is a place to hide harmless words.
        has_html = len(parts) > 1 and any(p.type == "text/html" and p.end > p.start + 2 for p in parts)
        unshown = [part for part in parts if has_html and part.in_alternative and part.type != "text/html"]
        for part in parts:
            if part not in unshown:
                self._read(part)
        is_blank = not any(map(str.strip, self.texts))
        for part in unshown[: limits.MAX_ENCLOSURES]:
            if is_blank:
                self._read(part)
            else:
                self.alternatives.append(
                    self._text(part._replace(end=min(part.end, part.start + _ALTERNATIVE_BYTES)))
                )
        if self.links:
            self.links = targets(self.links[: limits.MAX_LINKS])

    def _text(self, part: Part) -> str:
        text = to_text(self._bounded(self.mime.payload(part)), part.charset)
        return _invitation(text) if part.type == "text/calendar" else text

    def _read(self, part: Part) -> None:
        text = self._text(part)
        if part.type == "text/html" or (not part.type and _HTML_START.match(text)):
            text = self._read_html(text)
        self.texts.append(text)
        self.links += _TEXT_LINK.findall(text)[: limits.MAX_LINKS]

    def _bounded(self, data: bytes) -> bytes:
        """Within the budget, and the same whatever line ends its mailbox gave it."""
        data = (data.replace(b"\r\n", b"\n") if b"\r" in data else data).rstrip(b"\n")
        room = max(self._budget.text_bytes, _MIN_TEXT_BYTES)
        if len(data) > room:
            # Both ends, since padding goes before the real text as often as after it.
            self.mime.defects.add(Defect.PAST_LIMIT)
            data = data[: room // 4] + b"  " + data[-room // 4 :]
        self._budget.text_bytes -= len(data)
        return data

    def _read_html(self, source: str) -> str:
        from spamfilter.mail.markup import read_html  # 2 ms, which plain mail is spared

        page = read_html(source)
        if page.hidden_text:
            self.hidden_texts.append(page.hidden_text)
        self.images += page.images
        self.quotation = self.quotation or page.quotation
        self.links += [target for target, _ in page.links]
        self.link_texts += page.links
        if not (page.text.strip() or page.hidden_text or page.images) and len(source.split()) > _FEW_WORDS:
            self.mime.defects.add(Defect.BLANK_HTML)  # some client may still show it
            return source
        return page.text


def _invitation(calendar: str) -> str:
    """What a calendar shows of it."""
    shown = "\n".join(_SHOWN_OF_AN_EVENT.findall(re.sub(r"\n[ \t]", "", calendar)))
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] in "nN" else escape[1], shown)


def kept_form(enclosures: list[Enclosure]) -> bytes:
    """So that a stored message reads as it did when it came."""
    return b"read:" + base64.encodebytes(json.dumps(enclosures).encode())


def restored(kept: bytes) -> list[Enclosure]:
    """A sender can write this form too, so nothing about it is taken for granted."""
    try:
        found = json.loads(base64.b64decode(kept[: 2 * limits.MAX_TEXT_BYTES]))[: limits.MAX_ENCLOSURES]
        return [
            Enclosure(
                str(text)[: limits.MAX_ENCLOSED_CHARACTERS],
                list(map(str, links[: limits.MAX_LINKS])),
                bool(kind),
            )
            for text, links, kind in found
        ]
    except (ValueError, TypeError, LookupError, RecursionError):
        return []
