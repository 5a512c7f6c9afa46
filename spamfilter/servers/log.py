"""The service's log: a line of key=value pairs on standard error for each event."""

import contextlib
import json
import os
import time

_LONGEST_VALUE = 300


def log(event: str, **fields: object) -> None:
    """Values are quoted where needed, so that none can forge a line or a field."""
    pairs = "".join([f" {key}={_quoted(str(value))}" for key, value in fields.items() if value is not None])
    line = f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {event}{pairs}\n"
    # One write keeps the lines of several workers apart. A full disk must not stop mail.
    with contextlib.suppress(OSError):
        os.write(2, line.encode())


def _quoted(value: str) -> str:
    value = value[:_LONGEST_VALUE]
    is_plain = value.isprintable() and " " not in value and '"' not in value
    return value if is_plain else json.dumps(value)
