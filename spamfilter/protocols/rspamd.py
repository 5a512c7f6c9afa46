"""Rspamd's HTTP protocol, and a result as the named rules that its clients and SpamAssassin's expect."""

import re
from collections.abc import Callable
from typing import NamedTuple

from spamfilter.errors import ProtocolError, SourceError
from spamfilter.filter.decision import REJECTION, Decision, Envelope
from spamfilter.labels import Verdict
from spamfilter.mail.headers import BLANK_LINE
from spamfilter.mail.limits import MAX_HEAD_BYTES
from spamfilter.mail.stamp import is_verdict_header, without_smuggled
from spamfilter.model.result import verdict_headers
from spamfilter.sources.formats import as_mail
from spamfilter.users import MAX_RECIPIENTS

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# To Rspamd's clients `required_score` is the level for rejecting. This is its stock value, above any of ours.
_REQUIRED_SCORE = 15.0
_EXTENSION_NAME = re.compile(rb"\n([Xx]-[Ss][!-9;-~]++)[ \t]*+:")
_FIELD = re.compile(rb"^([!-9;-~]++):[ \t]*+([^\n]*+(?>\n[ \t][^\n]*+)*+)", re.MULTILINE)

_LONGEST_EXAMPLE = 40
_NO_LETTER = re.compile("[^A-Z]")


def message_from(body: bytes, max_bytes: int) -> bytes:
    try:
        return as_mail(body, max_bytes) if body.startswith(ZSTD_MAGIC) else body
    except SourceError as error:
        raise ProtocolError(f"The compressed message cannot be read: {error}.") from None


def envelope_from(header: Callable[[str], str | None]) -> Envelope:
    """`header` gives a request's header by its lower-case name, with commas between repeats."""
    recipients = tuple((header("deliver-to") or header("rcpt") or "").split(",")[:MAX_RECIPIENTS])
    sender = None if (given := header("from")) is None else given.strip("<> ")
    return Envelope(tuple(filter(None, recipients)), sender, header("ip"), header("user"), header("queue-id"))


def action(decision: Decision) -> str:
    # Some clients quarantine on "add header", so `unsure` must not be that.
    if decision.reject:
        return "reject"
    return "add header" if decision.result.verdict is Verdict.SPAM else "no action"


def check_reply(raw: bytes, decision: Decision | None) -> dict[str, object]:
    """`decision` is None if scoring failed: the message passes, marked as unscanned."""
    forged, mended = _forgeries(raw)
    ours = dict(verdict_headers(decision.result if decision else None))
    return {
        "is_skipped": False,  # some clients change no headers of mail that was skipped
        "score": decision.result.points if decision else 0.0,
        "required_score": _REQUIRED_SCORE,
        "action": action(decision) if decision else "no action",
        "symbols": {
            row.name: {"name": row.name, "score": row.points, "description": row.description}
            for row in (rows(decision) if decision else ())
        },
        "messages": {"smtp_message": REJECTION} if decision and decision.reject else {},
        "milter": {
            "remove_headers": dict.fromkeys([*forged, *mended] if raw else ours, 0),
            "add_headers": mended | ours,
        },
    }


def _forgeries(raw: bytes) -> tuple[list[str], dict[str, str]]:
    """Verdict headers, as the message spells them; and those that hid one, to be added again without it."""
    blank = BLANK_LINE.search(raw, 0, MAX_HEAD_BYTES)
    head = raw[: blank.start() if blank else MAX_HEAD_BYTES]
    names = [
        name for name in map(bytes.decode, _EXTENSION_NAME.findall(b"\n" + head)) if is_verdict_header(name)
    ]
    fields = _FIELD.findall(head) if without_smuggled(head) != head else []
    mended = {name.decode(): kept for name, value in fields if (kept := without_smuggled(value)) != value}
    return names, {
        name: " ".join(value.decode(errors="replace").split())
        for name, value in mended.items()
        if name not in names
    }


class Row(NamedTuple):
    name: str
    points: float
    description: str


def rows(decision: Decision) -> list[Row]:
    """A row for each part of the message among the reasons, after one for the verdict that holds the rest.

    Some clients ignore the total and add up the rows, so the rows always add up to the points.
    """
    result = decision.result
    weights: dict[str, float] = {}
    examples: dict[str, list[str]] = {}
    for reason in result.reasons or ():
        field, _, text = reason.feature.partition(":")
        name = "SPAMFILTER_" + _NO_LETTER.sub("_", field.upper())
        weights[name] = weights.get(name, 0.0) + reason.weight
        examples.setdefault(name, []).append(_plain(text[:_LONGEST_EXAMPLE]) or name)
    parts = [
        Row(name, _tenths(weight * decision.points_per_margin), ", ".join(examples[name]))
        for name, weight in weights.items()
    ]
    rest = _tenths(result.points - sum(part.points for part in parts))
    description = result.restraint or ("a user's correction" if result.learned else "the message as a whole")
    return [Row(f"SPAMFILTER_{result.verdict.upper()}", rest, description), *parts]


def _tenths(points: float) -> float:
    return round(points, 1) + 0.0  # adding zero turns -0.0 into 0.0


def _plain(text: str) -> str:
    """Reports end up in headers and logs, so text from the mail is one line of ASCII."""
    return text.strip().encode("unicode_escape").decode()
