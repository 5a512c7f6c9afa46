"""Erasing a user from a home: its database, its files, and the models that learned from their mail."""

from collections import Counter

from spamfilter.errors import TrainingError
from spamfilter.home import erasure, notes, versions
from spamfilter.home.activation import activate_starter, sync
from spamfilter.home.database import Database, read_state
from spamfilter.home.recording import store_journal
from spamfilter.home.retraining import train_home
from spamfilter.home.teaching import withdraw

# The models still to be deleted are noted with the erasure, so that a second run can finish a first.
_SCOPE = "models to erase"


def erase_user(database: Database, user: str) -> Counter[str]:
    store_journal(database)
    if not database.exists():
        return Counter()
    with database.refitting(wait=True), database.writing() as connection:
        gone, mail = erasure.erase(connection, user)
        if mail:
            withdraw(connection)
        for version in versions.listing(connection):
            if mail.intersection(versions.kept_baseline(connection, version.id).ids.tolist()):
                notes.save(connection, _SCOPE, {version.id: ""})
        tainted, active = notes.read(connection, _SCOPE), read_state(connection).active
    sync(database)
    if active in tainted:
        try:
            train_home(database, None, lambda same: same, force=True, reason="erase")
        except TrainingError:
            activate_starter(database)
    with database.writing() as connection:
        gone["models"] = versions.delete(connection, tainted.keys() - {read_state(connection).active})
        notes.save(connection, _SCOPE, dict.fromkeys(tainted))
    database.erase_deleted(thorough=True)
    return gone
