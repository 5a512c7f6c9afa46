"""Handing over webhook mail at least once, and as a rule only once."""

import os
from collections.abc import Callable

from spamfilter.mail.stamp import stamp
from spamfilter.scoring.result import Result, verdict_headers
from spamfilter.service.delivery.parcel import Parcel
from spamfilter.service.delivery.record import DeliveryRecord
from spamfilter.service.delivery.targets import Target, open_target
from spamfilter.store.home import Home

_UNNAMED_RECIPIENT = ""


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


def open_courier(target: str, home: str | None) -> Courier:
    """Raises if the target is malformed, or a folder cannot be made."""
    opened, place = open_target(target), Home(home)
    place.create()
    return Courier(opened, DeliveryRecord(os.path.join(place.folder, "deliveries")))
