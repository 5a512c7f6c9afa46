"""The mbox format."""

import re
from collections.abc import Iterable
from typing import BinaryIO


def write_mbox(file: BinaryIO, raws: Iterable[bytes]) -> None:
    for raw in raws:
        body = re.sub(rb"(?m)^(?=>*From )", b">", raw)
        file.write(b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n" + body.removesuffix(b"\n") + b"\n\n")
