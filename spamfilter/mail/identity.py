"""What makes two copies the same message, and how little of one needs keeping."""

import hashlib

from spamfilter.mail.mime import ATTACHED_MESSAGE_TYPES, OMITTED, Mime, Part, subject_of
from spamfilter.mail.parse import kept_form, read_attachments
from spamfilter.patterns import lazy_pattern

# Relays change line ends and wrapping, and mbox quoting adds ">".
_CHANGED_IN_TRANSIT = b" \t\r\n>"
# Stored ids rest on this, so it stays as it is when addresses come to be read better.
_SENDER = lazy_pattern(r"""(?<![^\s<>,;:"'(@])[^\s<>,;:"'(@]++@[\w.-]++""")
_WRAPPED = lazy_pattern(rb"x-spam-type=original[^\n]*+\n(?>[^\r\n][^\n]*+\n)*+\r?\n")


def identity(raw: bytes) -> str:
    """A digest of the sender, the subject and every part. Message-ID is forgeable, and plays no part."""
    mime = Mime(raw)
    found = _SENDER.search(author := mime.fields.get("from", ""), max(author.rfind("<"), 0))
    sender = found[0].lower() if found else ""
    parts = mime.text_parts()
    read = set(parts)
    digests = [
        _digest(mime, part) if part in read else _attachment_digest(mime, part) for part in mime.leaves
    ]
    subject = subject_of(mime, parts[0].charset if parts else "")
    return _hash("\n".join([sender, subject, *digests]).encode(errors="replace"))


def id_of(raw: bytes) -> int:
    """The first 64 bits of its identity, by which models and the home know a message."""
    return int(identity(raw)[:16], 16)


def slim(raw: bytes) -> bytes:
    """The message with a digest and the text in place of each attachment: same identity, same features."""
    mime = Mime(raw)
    read = set(mime.text_parts())
    pieces, position, opened = [], 0, read_attachments(mime)
    for part in mime.leaves:
        if part not in read and mime.raw.endswith((b"\n\n", b"\n\r\n"), 0, part.start):
            pieces += [
                mime.raw[position : part.start],
                f"omitted:{_attachment_digest(mime, part)}\n".encode(),
                kept_form(opened[part]) if part in opened else b"",
            ]
            position = part.end
    return b"".join([*pieces, mime.raw[position:]])


def unwrapped(raw: bytes) -> bytes:
    """The original inside SpamAssassin's report. For labelled mail only, as a sender can fake that."""
    if not (wrapper := _WRAPPED.search(raw, 0, 1 << 17)):
        return raw
    mime = Mime(raw)
    start = wrapper.end() - (len(raw) - len(mime.raw))
    inside = (mime.payload(part) for part in mime.containers + mime.leaves if part.start == start > 0)
    return next(inside, b"") or raw


def attached_messages(raw: bytes) -> list[bytes]:
    """The messages forwarded as attachments, but not those attached to them in turn."""
    mime = Mime(raw)
    messages, done = [], 0
    for part in sorted(mime.containers + mime.leaves, key=lambda part: part.start):
        if part.type in ATTACHED_MESSAGE_TYPES and part.start >= done:
            messages.append(mime.payload(part))
            done = part.end
    return [each for each in messages if each.strip()]


def _attachment_digest(mime: Mime, part: Part) -> str:
    omitted = OMITTED.fullmatch(mime.raw, part.start, part.end)
    return omitted[1].decode() if omitted else _digest(mime, part)


def _digest(mime: Mime, part: Part) -> str:
    return _hash(mime.payload(part).translate(None, _CHANGED_IN_TRANSIT))


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
