"""Mail on its way into the home. It waits in a nameless file until the model that it leads to is accepted."""

import itertools
import marshal
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import IO

from spamfilter.errors import TrainingError
from spamfilter.filter.fingerprints import text_key
from spamfilter.home.messages import Standing, StoredMail
from spamfilter.labels import Label
from spamfilter.mail.addresses import domain_of
from spamfilter.mail.headers import normalised, read_head
from spamfilter.mail.identity import id_of, slim, unwrapped
from spamfilter.parallel import batches, map_in_order
from spamfilter.sources.item import Mail


def for_keeping(mail: Mail) -> StoredMail:
    if mail.label is None:
        raise TrainingError(f"{mail.source} is labelled neither ham nor spam")
    raw = slim(unwrapped(mail.raw))
    plain = normalised(raw)
    fields, body = read_head(plain, 0, len(plain))
    sender = domain_of(fields.get("from", ""))
    return StoredMail(id_of(raw), mail.label, text_key(sender), len(plain) - body, mail.source, raw)


class Batch:
    """Iterating gives every message as it came, repeats included."""

    def __init__(self, spool: IO[bytes], mails: Iterable[Mail], jobs: int | None, owner: str) -> None:
        self.owner = owner  # the user whose account it is from, if any
        self.labels: dict[int, Label | None] = {}  # None for a message given both labels
        self._spool = spool
        groups = batches(mails, lambda mail: len(mail.raw))
        prepared = map_in_order(lambda group: [for_keeping(mail) for mail in group], groups, jobs)
        for mail in itertools.chain.from_iterable(prepared):
            agrees = self.labels.get(mail.id, mail.label) == mail.label
            self.labels[mail.id] = mail.label if agrees else None
            data = marshal.dumps((mail.id, mail.label.value, *mail[2:]))
            spool.write(len(data).to_bytes(8) + data)
        spool.flush()

    def __iter__(self) -> Iterator[StoredMail]:
        self._spool.seek(0)
        while size := self._spool.read(8):
            short_id, label, *rest = marshal.loads(self._spool.read(int.from_bytes(size)))
            yield StoredMail(short_id, Label(label), *rest)

    def distinct(self) -> Iterator[StoredMail]:
        waiting = {short_id for short_id, label in self.labels.items() if label}
        for mail in self:
            if mail.id in waiting:
                waiting.remove(mail.id)
                yield mail

    def describe(self, kept: Mapping[int, Standing]) -> str:
        """What storing it does to a home that holds `kept`."""
        tally: Counter[str] = Counter({"added": 0})
        for short_id, label in self.labels.items():
            if label is None:
                continue
            if short_id not in kept:
                tally["added"] += 1
            elif kept[short_id].label == label:
                tally["already there"] += 1
            elif kept[short_id].is_correction:
                tally["left as `learn` had labelled them"] += 1
            else:
                tally["relabelled"] += 1
        return "Messages for the home: " + ", ".join(f"{count:,} {what}" for what, count in tally.items())
