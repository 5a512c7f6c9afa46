"""What a server notes of each decision for the database: the verdict, and whom outbound mail was for."""

import base64
import json
import time
from typing import Any

from spamfilter.config import Config
from spamfilter.filter import spool
from spamfilter.filter.active import Active
from spamfilter.filter.correspondents import message_ids
from spamfilter.filter.decision import Decision, Envelope
from spamfilter.mail.sent import Sent, as_sent
from spamfilter.users import LONGEST_ADDRESS, key_of

DAY = 24 * 3600
MAX_TEXT_BYTES = 10 << 20
_REPLY_DAYS = 60
_LONGEST = LONGEST_ADDRESS  # of any text


def note(raw: bytes, envelope: Envelope, decision: Decision, via: str, active: Active) -> None:
    config, line = active.config, dict[str, Any]()
    if envelope.login and (sent := as_sent(raw, envelope.sender, envelope.recipients)):
        line["correspondents"] = correspondents_in(sent, config)
    if config.history_days:
        result, message = decision.result, decision.message
        line["history"] = {
            "time": time.time(),
            "via": via,
            "sender": message.author[:_LONGEST],
            "envelope_sender": (envelope.sender or "")[:_LONGEST].lower(),
            "recipients": envelope.users,
            "subject": message.subject[:_LONGEST],
            "queue_id": (envelope.queue_id or "")[:_LONGEST],
            "message_id": message.headers.get("message-id", "")[:_LONGEST].strip("<> "),
            "verdict": result.verdict,
            "points": result.points,
            "rejected": decision.reject,
            "decided_by": result.decided_by,
            "why": result.why,
            "model": result.model,
        }
        if config.history_text and envelope.whole and len(raw) <= MAX_TEXT_BYTES and not envelope.login:
            line["raw"] = base64.b64encode(raw).decode()
    if line:
        spool.append(active.home, json.dumps(line).encode())


def correspondents_in(sent: Sent, config: Config) -> list[tuple[int, int, int]]:
    """The key of each addressee and of the Message-ID, with the user's key and when it expires."""
    days = dict.fromkeys(sent.addressees, config.correspondent_days)
    days |= dict.fromkeys(message_ids(sent.message_id)[:1], min(config.correspondent_days, _REPLY_DAYS))
    now = int(time.time())
    return [(key_of(name), key_of(sent.user), now + count * DAY) for name, count in days.items() if count]
