"""Writing a verdict into a message's headers, and leaving every other byte alone."""

import re
from collections.abc import Iterable

from spamfilter.labels import Verdict
from spamfilter.mail.headers import (
    BLANK_LINE,
    first_fields,
    has_cr_line_ends,
    looks_like_mail,
    preamble_length,
)
from spamfilter.patterns import lazy_pattern

VERDICT_HEADER = "X-Spamfilter-Verdict"
_NAME = r"x-spam(?:(?:filter)?-[!-9;-~]*+)?"
_VERDICT_NAME = lazy_pattern(_NAME, re.IGNORECASE)
_VERDICT_FIELD = lazy_pattern(rf"^{_NAME}[ \t]*+:[^\n]*+\n?(?>[ \t][^\n]*+\n?)*+".encode(), re.I | re.M)
_AFTER_BARE_CR = lazy_pattern(rf"\r(?={_NAME}[ \t]*+:)[^\r\n]*+".encode(), re.IGNORECASE)


def without_smuggled(header: bytes) -> bytes:
    """Some mail readers end a line at a bare CR, so a verdict can be forged inside another header."""
    return _AFTER_BARE_CR.sub(b"", header)


def is_verdict_header(name: str) -> bool:
    return bool(_VERDICT_NAME.fullmatch(name.strip()))


def stamp(raw: bytes, headers: Iterable[tuple[str, str]]) -> bytes:
    """Put `headers` on top, and remove the verdict headers that came in, which anyone can forge."""
    if has_cr_line_ends(raw) and b"\n" not in raw:
        return stamp(raw.replace(b"\r", b"\n"), headers).replace(b"\n", b"\r")
    start = preamble_length(raw)
    first_line = raw[start : raw.find(b"\n", start) + 1]
    line_end = b"\r\n" if first_line.endswith(b"\r\n") else b"\n"
    ours = b"".join(f"{name}: {value}".encode() + line_end for name, value in headers)
    if first_line == line_end:
        return b"".join((raw[:start], ours, memoryview(raw)[start:]))
    blank = BLANK_LINE.search(raw, start)
    end = blank.start() + 1 if blank else len(raw)
    head, forged = _VERDICT_FIELD.subn(b"", without_smuggled(raw[start:end]))
    if head.startswith((b" ", b"\t")) or not (forged or looks_like_mail(raw[: end + 2])):
        ours += line_end  # bare text becomes the body, not a part of our last header
    return b"".join((raw[:start], ours, head, memoryview(raw)[end:]))


def is_flagged_as_spam(raw: bytes) -> bool:
    """By this filter or another."""
    return any(value.lower().startswith("yes") for value in first_fields(raw, "x-spam-flag", "x-spam"))


def stamped_verdict(raw: bytes) -> Verdict | None:
    (value,) = first_fields(raw, VERDICT_HEADER.lower())
    return Verdict(value) if value in tuple(Verdict) else None
