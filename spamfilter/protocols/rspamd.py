"""Rspamd's HTTP protocol: compressed requests, and the reply to /checkv2."""

import contextlib
import re

from spamfilter.deciding.decision import REJECTION, Decision
from spamfilter.errors import ProtocolError
from spamfilter.labels import Verdict
from spamfilter.mail.headers import BLANK_LINE
from spamfilter.mail.limits import MAX_HEAD_BYTES
from spamfilter.mail.stamp import is_verdict_header
from spamfilter.protocols.rows import rows
from spamfilter.scoring.result import verdict_headers

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# To Rspamd's clients `required_score` is the level for rejecting. This is its stock value, above any of ours.
_REQUIRED_SCORE = 15.0
_EXTENSION_NAME = re.compile(rb"^x-[!-9;-~]++(?=[ \t]*+:)", re.IGNORECASE | re.MULTILINE)


def message_from(body: bytes, max_bytes: int) -> bytes:
    if not body.startswith(ZSTD_MAGIC):
        return body
    import zstandard

    # The library's reader is bounded but overlooks a missing end, and its decompressor is the reverse.
    with contextlib.suppress(zstandard.ZstdError):
        if len(zstandard.ZstdDecompressor().stream_reader(body).read(max_bytes + 1)) > max_bytes:
            raise ProtocolError("The message is over the size limit once it is decompressed.")
        decompressor = zstandard.ZstdDecompressor().decompressobj()
        message = decompressor.decompress(body)
        if decompressor.eof:
            return message
    raise ProtocolError("The compressed message is damaged.")


def action(decision: Decision) -> str:
    # Some clients quarantine on "add header", so `unsure` must not be that.
    if decision.reject:
        return "reject"
    return "add header" if decision.result.verdict is Verdict.SPAM else "no action"


def check_reply(raw: bytes, decision: Decision) -> dict[str, object]:
    result = decision.result
    headers = dict(verdict_headers(result))
    return {
        "is_skipped": False,
        "score": result.points,
        "required_score": _REQUIRED_SCORE,
        "action": action(decision),
        "symbols": {
            row.name: {"name": row.name, "score": row.points, "description": row.description}
            for row in rows(decision)
        },
        "messages": {"smtp_message": REJECTION} if decision.reject else {},
        "milter": {"remove_headers": dict.fromkeys(_forged_names(raw), 0), "add_headers": headers},
    }


def _forged_names(raw: bytes) -> list[str]:
    """As the message spells them, because not every client ignores case."""
    blank = BLANK_LINE.search(raw, 0, MAX_HEAD_BYTES)
    names = _EXTENSION_NAME.findall(raw, 0, blank.start() if blank else MAX_HEAD_BYTES)
    return [name for name in map(bytes.decode, names) if is_verdict_header(name)]
