"""A message's MIME tree, flattened to its leaves.

Parts are offsets into the raw bytes, so an attachment costs one search and no copy, and every
limit applies before the work is done. Whatever cannot be split is kept as text, never dropped.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import stringzilla as sz

from spamfilter.mail import limits
from spamfilter.mail.addresses import author_of
from spamfilter.mail.decoding import header_text, undo_transfer_encoding
from spamfilter.mail.headers import Fields, is_mail_head, normalised, parameters, read_head, without_comments
from spamfilter.mail.message import Defect
from spamfilter.patterns import lazy_pattern

ATTACHED_MESSAGE_TYPES = ("message/rfc822", "message/global")
# In a stored message, a digest stands for an attachment, with what was read from it.
OMITTED = lazy_pattern(rb"omitted:([0-9a-f]{32})\s*+(?:read:([\w+/=\s]*+))?")
_TYPE = lazy_pattern(r"""[\s"]*+([\w.+-]{1,40}/[\w.+-]{1,100})""", re.ASCII)
_KEYWORD = lazy_pattern(r"""[\s"']*+([^\s"';]{0,40})""")
_DELIMITER_END = lazy_pattern(rb"(--)?[ \t]*+\r?(?:\n|\Z)")
_MBOX_QUOTING = lazy_pattern(rb"\n>++(?=From )")
_ANY_DELIMITER = lazy_pattern(rb"\n--(\S{1,200}+)[ \t]*+\r?\n[\w-]++:")

_ANY_TAG_WORD = lazy_pattern("spam|junk|bulk|phishing|phish|unsure")
_TAG_WORD = rf"(?:(?:possible|probable|probably|suspected|likely|maybe) )?(?:{_ANY_TAG_WORD.pattern})"
_SUBJECT_TAG = (
    rf"(?i)(?:[\[{{(<]|(?<![*+])[*+])[ *+]{{0,20}}+{_TAG_WORD}\b[\d .,:/=?!*+()%-]{{0,20}}"
    rf"(?:[\]}})>]|(?<=[*+)])):?|^\s*{_TAG_WORD}:"
)


class Part(NamedTuple):
    type: str  # empty if the part declares none
    charset: str
    encoding: str
    name: str
    attached: bool
    in_alternative: bool
    forwarded_at: int  # where the attached message that it lies in starts, or 0
    start: int
    end: int

    @property
    def is_text(self) -> bool:
        return not self.type or self.type.startswith(("text/", "message/"))


_NO_PARENT = Part("", "", "", "", False, False, 0, 0, 0)


class Mime:
    def __init__(self, raw: bytes) -> None:
        self.raw = raw = normalised(raw[: limits.MAX_MESSAGE_BYTES + 1])
        self.leaves: list[Part] = []
        self.containers: list[Part] = []
        self.defects = {Defect.PAST_LIMIT} if len(raw) > limits.MAX_MESSAGE_BYTES else set()
        self._head_bytes_left = limits.MAX_HEAD_BYTES
        self._delimiters_left = limits.MAX_PARTS
        self._scan_bytes_left = limits.MAX_SCANNED_BYTES
        self.fields, body = self._read_head(0, len(raw))
        if not is_mail_head(self.fields, raw, 0, body):
            self.fields, body = {}, 0
        self._add(self.fields, body, len(raw), 0, _NO_PARENT)

    def payload(self, part: Part) -> bytes:
        data = self.raw[part.start : part.end]
        if sz.contains(data, b">From "):  # mbox quoting cannot always be undone, so it must not count
            data = _MBOX_QUOTING.sub(b"\n", b"\n" + data, limits.MAX_PARTS)[1:]
        return undo_transfer_encoding(data, part.encoding)

    def text_parts(self) -> list[Part]:
        """The parts whose text is read. Attached plain text counts only where there is no other."""
        parts = [part for part in self.leaves if part.is_text]
        if len(parts) == 1:
            return parts
        inline = [part for part in parts if not part.attached or part.type == "text/html"]
        if len(inline) < len(parts) and not any(self.raw[part.start : part.end].strip() for part in inline):
            return parts
        return inline

    def _read_head(self, start: int, end: int) -> tuple[Fields, int]:
        fields, body = read_head(self.raw, start, end, max(self._head_bytes_left, 256))
        self._head_bytes_left -= body - start
        if self._head_bytes_left < 0:
            self.defects.add(Defect.PAST_LIMIT)
        return fields, body

    def _add(self, fields: Fields, start: int, end: int, depth: int, parent: Part) -> None:
        default = ATTACHED_MESSAGE_TYPES[0] if parent.type == "multipart/digest" else ""
        content_type = without_comments(fields.get("content-type", default))
        disposition = without_comments(fields.get("content-disposition", ""))
        declared = _TYPE.match(content_type)
        options = parameters(f"{content_type};{disposition}")
        part = Part(
            declared[1].lower() if declared else "",
            _keyword(options.get("charset")),
            _keyword(without_comments(fields.get("content-transfer-encoding", ""))),
            options.get("filename") or options.get("name", ""),
            _keyword(disposition) == "attachment",
            parent.in_alternative or parent.type == "multipart/alternative",
            parent.forwarded_at or (parent.start if parent.type in ATTACHED_MESSAGE_TYPES else 0),
            start,
            end,
        )
        if part.type.startswith("multipart/"):
            children = self._children(part, options.get("boundary", "").encode("latin-1").rstrip(), depth)
        elif part.type in ATTACHED_MESSAGE_TYPES and part.encoding != "base64":
            children = [(start, end)] if self._may_open(part, depth) else []
        else:
            self.leaves.append(part)
            return
        self.containers.append(part)
        if not children:
            self.leaves.append(part._replace(type="", attached=False))
        for child_start, child_end in children:
            child_fields, body = self._read_head(child_start, child_end)
            if not is_mail_head(child_fields, self.raw, child_start, body):
                has_blank_line = part.type == "multipart/digest" and not child_fields
                child_fields, body = {}, body if has_blank_line else child_start
            self._add(child_fields, body, child_end, depth + 1, part)

    def _may_open(self, part: Part, depth: int) -> bool:
        self._scan_bytes_left -= part.end - part.start
        if depth < limits.MAX_DEPTH and self._scan_bytes_left > 0 and self._delimiters_left > 0:
            return True
        self.defects.add(Defect.PAST_LIMIT)
        return False

    def _children(self, part: Part, boundary: bytes, depth: int) -> list[tuple[int, int]]:
        if not self._may_open(part, depth):
            return []
        if boundary and (children := list(self._split(part, boundary))):
            return children
        self.defects.add(Defect.BROKEN_BOUNDARY)
        stop = min(part.end, part.start + limits.MAX_FIELD_BYTES)
        other = _ANY_DELIMITER.search(self.raw, part.start - 1, stop)
        return list(self._split(part, other[1])) if other else []

    def _split(self, part: Part, boundary: bytes) -> Iterator[tuple[int, int]]:
        delimiter = b"\n--" + boundary
        position, opened = part.start - 1, None
        while (found := self.raw.find(delimiter, position, part.end)) >= 0:
            self._delimiters_left -= 1
            if self._delimiters_left < 0:
                self.defects.add(Defect.PAST_LIMIT)
                break
            position = found + len(delimiter)
            if not (line_end := _DELIMITER_END.match(self.raw, position, part.end)):
                continue
            if opened is not None:
                yield opened, max(found, opened)
            if line_end[1]:
                return
            opened = line_end.end()
        if opened is not None:
            yield opened, part.end


def _keyword(value: str | None) -> str:
    found = value and _KEYWORD.match(value)
    return found[1].lower() if found else ""


def subject_of(mime: Mime, charset: str) -> str:
    field = mime.fields.get("subject", "")
    if len(field) >= limits.MAX_FIELD_BYTES:
        mime.defects.add(Defect.PAST_LIMIT)
    subject = header_text(field, charset)
    if _ANY_TAG_WORD.search(subject.lower()):
        subject = re.sub(_SUBJECT_TAG, " ", subject)
    return " ".join(subject.split())


def heading_of(raw: bytes) -> tuple[str, str]:
    """The author and the subject, without the work of reading the text."""
    parts = (mime := Mime(raw)).text_parts()
    return author_of(mime.fields.get("from", "")), subject_of(mime, parts[0].charset if parts else "")
