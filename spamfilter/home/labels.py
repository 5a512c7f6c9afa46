"""The record of labels: which message, which label, whose it is, and how it is known.

`in_force` says what the model learns from it. Whatever counts, fits or exports the home's mail asks that.
"""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from spamfilter.config import DAY
from spamfilter.filter.corrections_file import RECORD
from spamfilter.home.database import Database, read_notes, save_notes
from spamfilter.home.schema import labels, messages, storable
from spamfilter.labels import Basis, Label, Verdict
from spamfilter.mail.authentication import Origin
from spamfilter.model.recipe import LEAST_QUOTA, MOST_OVERTURNED, QUOTA_SHARE
from spamfilter.sources.item import Mail
from spamfilter.users import SITE

_PAGE_ROWS = 200
_SET_ASIDE = "set aside"  # the scope of those notes
_is_stated = labels.c.basis == Basis.STATED
TRAFFIC = "traffic"  # the `via` of such a label, and the source of its message
is_from_traffic = labels.c.via == TRAFFIC
has_no_text = sa.func.length(messages.c.raw) == 0
_MAIL = sa.select(messages.c.source, messages.c.raw, messages.c.id, messages.c.vector)


class Correction(NamedTuple):
    """A stated label. A user's last one on a message is the one that holds."""

    id: int
    message: int
    user: str
    is_spam: bool
    time: float
    via: str
    was: str | None
    record: bytes

    @property
    def fingerprint(self) -> np.void:
        record: np.void = np.frombuffer(self.record, RECORD)[0]
        return record

    @property
    def overturns(self) -> bool:
        """Whether the model had firmly said the opposite."""
        return self.was not in (Label.of(self.is_spam), Verdict.UNSURE)


class Known(NamedTuple):
    label: Label
    basis: Basis

    def covers(self, other: "Known | Mail") -> bool:
        """Whether the other says nothing new: the same label, known no more firmly."""
        return self.label is other.label and list(Basis).index(self.basis) <= list(Basis).index(other.basis)


class InForce(NamedTuple):
    """By the id of the message."""

    learned: dict[int, Known]  # what the next fit takes
    set_aside: dict[int, Known]  # by a rollback, so that no refit brings the harm back
    corrections: int
    personal: int  # how many of them decide only for their own user

    @property
    def counts(self) -> tuple[int, int]:
        """Of the ham and of the spam that is learned."""
        counts = Counter(each.label for each in self.learned.values())
        return counts[Label.HAM], counts[Label.SPAM]

    def without(self, ids: Collection[int]) -> "InForce":
        return self._replace(learned={id: known for id, known in self.learned.items() if id not in ids})

    def totals(self) -> dict[str, int]:
        ham, spam = self.counts
        about = {"set_aside": len(self.set_aside), "corrections": self.corrections, "personal": self.personal}
        return {"ham": ham, "spam": spam, **about}


def in_force(connection: sa.Connection) -> InForce:
    """A correction outranks any other label. Of corrections, the site's come first and then the owner's."""
    rows = connection.execute(
        sa.select(labels.c.message, labels.c.is_spam, labels.c.basis).where(~_is_stated)
    )
    known = {message: Known(Label.of(is_spam), Basis(basis)) for message, is_spam, basis in rows}
    stated, trusted = latest(corrections(connection)), (owner(connection), SITE)
    # The model would hold a reported forgery against the real sender.
    forgeries = {each for each in stated if each.is_spam and each.fingerprint["origin"] == Origin.FORGED}
    usable = [each for each in stated if each not in forgeries]
    by_users = careful([each for each in usable if each.user not in trusted])
    watched = set(connection.scalars(sa.select(labels.c.user).where(is_from_traffic).distinct()))
    admitted = _fair_share(by_users, known, watched)
    admitted |= {each: Basis.STATED for user in trusted for each in usable if each.user == user}
    for each in (*by_users, *forgeries):  # a verdict that somebody corrected was not left alone
        if each.message in known and known[each.message].basis is Basis.LEFT_ALONE:
            del known[each.message]
    known |= {each.message: Known(Label.of(each.is_spam), basis) for each, basis in admitted.items()}
    for each in forgeries:
        if each.user in trusted:
            known.pop(each.message, None)
    aside = {
        id: known.pop(id)
        for id, label in set_aside(connection).items()
        if id in known and known[id].label is label
    }
    return InForce(known, aside, len(stated), len(stated) - len(admitted))


def careful(made: list[Correction]) -> list[Correction]:
    """Less those of a day on which their user mostly overturned firm verdicts, as by moving a folder."""
    days = _grouped(made, lambda each: (each.user, each.is_spam, each.time // DAY))
    return sorted(
        each
        for pile in days
        if sum(each.overturns for each in pile) <= max(MOST_OVERTURNED, len(pile) / 2)
        for each in pile
    )


def _fair_share(
    by_users: list[Correction], known: dict[int, Known], watched: set[str]
) -> dict[Correction, Basis]:
    """What the shared model takes from ordinary users, so that none can do the others much harm.

    `watched` are the users from whose traffic it learns too.
    """

    def sender(each: Correction) -> int:
        return int(each.fingerprint["author"]) or each.message

    voters: dict[tuple[int, bool], set[str]] = defaultdict(set)
    for each in by_users:
        voters[sender(each), each.is_spam].add(each.user)
    counts, admitted = Counter(each.label is Label.SPAM for each in known.values()), dict[Correction, Basis]()
    for pile in _grouped(by_users, lambda each: (each.user, each.is_spam)):
        is_spam, taken = pile[0].is_spam, []
        # One for each sender, and the newest: more would turn one reader's taste into everybody's.
        pile = list({sender(each): each for each in pile}.values())
        if not is_spam:  # the newest rescue is always taken; taking two lowered the others' catch by 5%
            admitted |= dict.fromkeys([each for each in pile if each.overturns][-1:], Basis.STATED)
        for each in pile:
            if is_spam and voters[sender(each), False]:
                continue
            # A report of mail that the model did not suspect may be of a newsletter that others want.
            is_safe = each.fingerprint["leaned"] if is_spam else not each.overturns
            if is_safe or len(voters[sender(each), is_spam]) > 1:
                taken.append((each, Basis.STATED))
            elif is_spam and each.user in watched:  # the others' ham is then there to contradict it
                taken.append((each, Basis.FILED))
        admitted |= dict(taken[-max(LEAST_QUOTA, int(QUOTA_SHARE * counts[is_spam])) :])
    return admitted


def _grouped(made: list[Correction], key: Callable[[Correction], object]) -> Iterable[list[Correction]]:
    groups = defaultdict(list)
    for each in made:
        groups[key(each)].append(each)
    return groups.values()


def owner(connection: sa.Connection) -> str:
    """The user whose mailbox gave most of the mail, if nobody else's gave any. The home is then their own."""
    query = sa.select(labels.c.user, sa.func.count()).filter_by(via=None).group_by(labels.c.user)
    counts: dict[str, int] = dict(connection.execute(query).all())
    user, *others = counts.keys() - {SITE} or [SITE]
    return SITE if others or counts.get(user, 0) <= counts.get(SITE, 0) else user


def without_text(connection: sa.Connection) -> set[int]:
    return set(connection.scalars(sa.select(messages.c.id).where(has_no_text)))


def claim_imap_mail(connection: sa.Connection, user: str) -> bool:
    from_imap = sa.select(messages.c.id).where(messages.c.source.startswith("imap:"))
    unclaimed = labels.update().where(~_is_stated, labels.c.user == SITE, labels.c.message.in_(from_imap))
    return connection.execute(unclaimed, {"user": user}).rowcount > 0


def corrections(
    connection: sa.Connection,
    user: str | None = None,
    message: int | None = None,
    since: float | None = None,
    after: int = 0,
) -> list[Correction]:
    """Oldest first, the replaced ones included. `after` is an id."""
    query = sa.select(*(labels.c[name] for name in Correction._fields)).where(_is_stated, labels.c.id > after)
    wanted = {name: value for name, value in (("user", user), ("message", message)) if value is not None}
    rows = connection.execute(
        query.filter_by(**wanted).where(labels.c.time >= (since or 0)).order_by(labels.c.id)
    )
    # The first release's records end before the fields about people.
    return [Correction._make((*row[:-1], row.record.ljust(RECORD.itemsize, b"\0"))) for row in rows]


def latest(found: list[Correction]) -> list[Correction]:
    return sorted({(each.user, each.message): each for each in found}.values())


def add_correction(connection: sa.Connection, mail: Mail, correction: Correction) -> None:
    _keep_mail(connection, [mail])
    connection.execute(labels.insert(), correction._asdict() | {"basis": Basis.STATED})
    take_back(connection, [correction.message])


def add_mail(connection: sa.Connection, mails: Iterable[Mail]) -> None:
    """Add or relabel distinct messages. Their corrections stay."""
    mails = iter(mails)
    while page := list(itertools.islice(mails, _PAGE_ROWS)):
        _keep_mail(connection, page)
        query = sa.select(labels.c.message, labels.c.is_spam, labels.c.basis).where(~_is_stated)
        found = connection.execute(query.where(labels.c.message.in_(mail.id for mail in page)))
        before = {message: Known(Label.of(is_spam), Basis(basis)) for message, is_spam, basis in found}
        if new := [mail for mail in page if not (mail.id in before and before[mail.id].covers(mail))]:
            connection.execute(
                labels.delete().where(~_is_stated, labels.c.message.in_(mail.id for mail in new))
            )
            rows = [
                {
                    "message": mail.id,
                    "is_spam": mail.label is Label.SPAM,
                    "user": mail.user,
                    "basis": mail.basis,
                    "via": None if mail.raw else TRAFFIC,
                }
                for mail in new
            ]
            connection.execute(labels.insert().values(time=time.time()), rows)


def remove(connection: sa.Connection, *which: sa.ColumnElement[bool]) -> list[int]:
    """Delete these labels, and the messages that are left without any. Gives the message of each label."""
    ids = list(connection.scalars(labels.delete().where(*which).returning(labels.c.message)))
    if keys := [{"key": id} for id in set(ids)]:
        is_named, is_labelled = messages.c.id == sa.bindparam("key"), labels.c.message == messages.c.id
        connection.execute(messages.delete().where(is_named, ~sa.exists().where(is_labelled)), keys)
        # The text came with a correction, and goes with it.
        needs_text = sa.exists().where(is_labelled, labels.c.via.is_distinct_from(TRAFFIC))
        connection.execute(
            messages.update().where(is_named, ~needs_text).values(raw=b"", source=TRAFFIC), keys
        )
    return ids


def expire(connection: sa.Connection, before: float) -> None:
    """What somebody corrected stays."""
    remove(
        connection,
        labels.c.time < before,
        labels.c.message.not_in(sa.select(labels.c.message).where(_is_stated)),
    )


def message(connection: sa.Connection, id: int) -> Mail | None:
    """None unless its text is kept."""
    row = connection.execute(_MAIL.filter_by(id=id).where(~has_no_text)).first()
    return Mail(row.source, row.raw, None, row.id, row.vector) if row else None


def label_of(connection: sa.Connection, id: int, user: str = SITE) -> Label | None:
    """As this user would have it: by their correction, else the site's, else its folder."""
    query = sa.select(labels.c.is_spam).where(
        labels.c.message == id, ~_is_stated | labels.c.user.in_((user, SITE))
    )
    is_spam = connection.scalar(query.order_by(_is_stated.desc(), labels.c.user.desc(), labels.c.id.desc()))
    return None if is_spam is None else Label.of(is_spam)


def stream(database: Database, known: dict[int, Known]) -> Iterator[Mail]:
    """These messages, oldest first. Each page is its own query, so a slow consumer holds nothing open."""
    query, after = _MAIL.add_columns(messages.c.position).order_by(messages.c.position).limit(_PAGE_ROWS), 0
    while True:
        with database.reading() as connection:
            rows = connection.execute(query.where(messages.c.position > after)).all()
        if not rows:
            return
        for source, raw, id, vector, after in rows:  # noqa: B007
            if id in known:
                yield Mail(source, raw, known[id].label, id, vector, known[id].basis)


def set_aside(connection: sa.Connection) -> dict[int, Label]:
    """Each is kept with its label, so a message that is relabelled is no longer set aside."""
    return {int(key): Label(label) for key, label in read_notes(connection, _SET_ASIDE).items()}


def change_set_aside(connection: sa.Connection, changes: dict[int, Label | None]) -> None:
    save_notes(connection, _SET_ASIDE, {str(id): label for id, label in changes.items()})


def take_back(connection: sa.Connection, ids: Collection[int]) -> None:
    change_set_aside(connection, dict.fromkeys(ids))


def _keep_mail(connection: sa.Connection, mails: list[Mail]) -> None:
    """A message that was known only by its hashes gets its text."""
    query = sa.select(messages.c.id, has_no_text).where(messages.c.id.in_(mail.id for mail in mails))
    lacks_text: dict[int, bool] = dict(connection.execute(query).all())
    rows = []
    for mail in mails:
        text = {"source": storable(mail.source), "raw": mail.raw}
        if mail.id not in lacks_text:
            rows.append(text | {"id": mail.id, "vector": mail.vector})
        elif mail.raw and lacks_text[mail.id]:
            connection.execute(messages.update().filter_by(id=mail.id), text)
    if rows:
        connection.execute(messages.insert(), rows)
