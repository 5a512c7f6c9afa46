"""The subject as its sender wrote it, without the tags of other filters."""

import re

from spamfilter.mail import limits
from spamfilter.mail.addresses import author_of
from spamfilter.mail.decoding import header_text
from spamfilter.mail.message import Defect
from spamfilter.mail.mime import Mime
from spamfilter.patterns import lazy_pattern

_ANY_TAG_WORD = lazy_pattern("spam|junk|bulk|phishing|phish|unsure")
_TAG_WORD = rf"(?:(?:possible|probable|probably|suspected|likely|maybe) )?(?:{_ANY_TAG_WORD.pattern})"
_SUBJECT_TAG = (
    rf"(?i)(?:[\[{{(<]|(?<![*+])[*+])[ *+]{{0,20}}+{_TAG_WORD}\b[\d .,:/=?!*+()%-]{{0,20}}"
    rf"(?:[\]}})>]|(?<=[*+)])):?|^\s*{_TAG_WORD}:"
)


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
