"""Changing the rules and the correspondents. Each change is durable and in force on return."""

from collections.abc import Collection, Iterable

from spamfilter.errors import SpamFilterError
from spamfilter.filter.journal import correspondents_in
from spamfilter.filter.rules import Rule
from spamfilter.home import correspondents, rules
from spamfilter.home.database import Database
from spamfilter.home.kept import Kept
from spamfilter.home.publishing import publish_people
from spamfilter.mail.sent import as_sent
from spamfilter.users import key_of


def add_rules(database: Database, new: Collection[Rule]) -> None:
    with database.writing() as connection:
        rules.put(connection, new)
    publish_people(database)


def remove_rules(database: Database, user: str, patterns: Collection[str]) -> None:
    """All of them, or none if one is not there."""
    known = {rule.pattern: rule for rule in Kept(database).rules(user)}
    if missing := [pattern for pattern in patterns if pattern not in known]:
        raise SpamFilterError(
            f"{user or 'the site'} has no rule for {missing[0]}; see `spamfilter rules list`"
        )
    with database.writing() as connection:
        rules.remove(connection, [known[pattern] for pattern in patterns])
    publish_people(database)


class Addressees:
    """Whom some sent mail was for. `user` counts as its sender too, beside the address in From."""

    def __init__(self, database: Database, raws: Iterable[bytes], user: str | None = None) -> None:
        self._database, self._rows, self.people = database, list[tuple[int, int, int]](), set[int]()
        for sent in filter(None, map(as_sent, raws)):
            self.people.update(map(key_of, sent.addressees))
            for sender in {sent.user, user or sent.user}:
                own = sent._replace(user=sender, addressees=sent.addressees - {sender})
                self._rows += correspondents_in(own, database.config)

    def store(self) -> None:
        if self._rows:
            with self._database.writing() as connection:
                correspondents.put(connection, self._rows)
            publish_people(self._database)
