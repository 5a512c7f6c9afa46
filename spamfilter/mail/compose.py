"""Plain text as a raw message."""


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
