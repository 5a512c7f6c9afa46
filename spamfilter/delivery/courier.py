"""Handing over webhook mail at least once, and as a rule only once."""

import os
from collections.abc import Callable

from spamfilter.config import Config
from spamfilter.delivery.parcel import Parcel
from spamfilter.delivery.record import DeliveryRecord
from spamfilter.delivery.targets import Target, open_target
from spamfilter.errors import ConfigError
from spamfilter.mail.stamp import stamp
from spamfilter.scoring.result import Result, verdict_headers
from spamfilter.store.home import Home

_UNNAMED_RECIPIENT = ""
_SCORE_ONLY = "score-only"


class Courier:
    def __init__(self, target: Target, record: DeliveryRecord) -> None:
        self._target = target
        self.record = record

    def deliver(self, key: str, parcel: Parcel, score: Callable[[bytes], Result]) -> Result | None:
        """Score, stamp and deliver to those who lack the message that `key` names. None if nobody does.

        A recipient is recorded after delivery, so a crash in between gives a second copy, never none.
        """
        with self.record.hold(key) as served:
            waiting = tuple(address for address in parcel.recipients if address not in served)
            if served and not waiting:
                return None
            result = score(parcel.raw)
            stamped = Parcel(stamp(parcel.raw, verdict_headers(result)), parcel.sender, waiting)
            self._target.deliver(
                stamped, result.verdict, lambda done: served.add(done or [_UNNAMED_RECIPIENT])
            )
            return result


def courier_for(config: Config) -> Courier | None:
    """None if mail is only scored. Half a set-up is refused, because SendGrid drops mail on a 404."""
    target, has_credential = (
        config.secret("deliver"),
        config.secret("webhook_secret") or config.secret("mailgun_key") or config.ses_topic,
    )
    if has_credential and not target:
        raise ConfigError(
            f"the webhooks have a credential but need --deliver TARGET or --deliver {_SCORE_ONLY}"
        )
    if target and not has_credential:
        raise ConfigError(
            "--deliver needs a credential: set SPAMFILTER_WEBHOOK_SECRET, SPAMFILTER_MAILGUN_KEY "
            "or --ses-topic"
        )
    if not target or target == _SCORE_ONLY:
        return None
    opened = open_target(target)
    Home(config.home).create()
    return Courier(opened, DeliveryRecord(os.path.join(config.home, "deliveries")))
