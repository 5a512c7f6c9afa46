"""What training works out about accounts: whose each is, how much to take, and which folders are ham."""

import contextlib
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from spamfilter.labels import Basis, Label
from spamfilter.mail.headers import first_fields
from spamfilter.sources.item import Mail, Tally
from spamfilter.sources.layout import Place
from spamfilter.sources.trees import Disk, Walk
from spamfilter.users import SITE, user_of

MOST_OF_A_LABEL = 20_000  # from all of a site's Maildirs
LARGE_FOLDER = 50
_LEAST_CONVERSATION = 0.1  # of a folder; hardly any spam is a reply, or is answered
_PEEKED_FILES, _PEEKED_BYTES = 20, 4096


@lru_cache(10_000)
def owner_of(maildir: str) -> str:
    """From ann@example.org/, example.org/ann/, or ann/ and the domain at which her mail names her."""
    names = re.sub(r"(?:/(?:\.[^/]*|[Mm]aildir|[Mm]ail))+$", "", os.path.abspath(maildir)).split("/")
    if "@" in names[-1]:
        return user_of(names[-1])
    if len(names) > 1 and re.fullmatch(r"(?:[a-z\d-]+\.)+[a-z]{2,}", names[-2]):
        return user_of(f"{names[-1]}@{names[-2]}")
    address = re.compile(rf"(?<![\w.+-]){re.escape(names[-1])}@[\w.-]+", re.IGNORECASE)
    found = Counter[str]()
    for folder in ("cur", "new"):
        with contextlib.suppress(OSError), os.scandir(os.path.join(maildir, folder)) as entries:
            for entry in islice(filter(os.DirEntry.is_file, entries), _PEEKED_FILES):
                with open(entry, "rb") as file:
                    fields = first_fields(file.read(_PEEKED_BYTES), "delivered-to", "x-original-to", "to")
                found.update(map(user_of, address.findall(" ".join(fields))))
    return max(sorted(found), key=found.__getitem__, default=SITE)


class SiteSample:
    """Of several Maildirs with more mail than a fit can use, the large ones all give the same number."""

    def __init__(self, sources: Iterable[tuple[str, Place]]) -> None:
        walk = Walk(Disk(), Tally(), labelled=True)
        places = (
            place for path, top in sources if os.path.isdir(path) for _, place in walk.files(path, "", top)
        )
        self._sizes = Counter((p.maildir, p.label) for p in places if p.in_maildir and not p.left_out)
        is_site = len({maildir for maildir, _ in self._sizes}) > 1
        self._most = {label: self._quota(label) for label in Label if is_site}

    def takes(self, name: str, place: Place) -> bool:
        """By the file's name less its flags, so the sample is even over time, and the same each run."""
        size = self._sizes[place.maildir, place.label]
        if place.left_out or place.label not in self._most or size <= self._most[place.label]:
            return True
        return zlib.crc32(os.fsencode(name.partition(":")[0])) / 2**32 < self._most[place.label] / size

    def _quota(self, label: Label) -> float:
        sizes, room = sorted(size for key, size in self._sizes.items() if key[1] is label), MOST_OF_A_LABEL
        for done, size in enumerate(sizes):
            if size > (share := room / (len(sizes) - done)):
                return share
            room -= size
        return MOST_OF_A_LABEL


def is_conversation(mails: list[Mail]) -> bool:
    """Whether a folder whose name says nothing holds mail that people exchange, and so is no Junk folder."""
    personal = sum(
        mail.basis is Basis.ANSWERED or any(first_fields(mail.raw, "in-reply-to")) for mail in mails
    )
    return personal >= _LEAST_CONVERSATION * len(mails)
