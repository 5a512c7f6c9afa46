"""Deleting every row that is from or about one user."""

import re
from collections import Counter

import sqlalchemy as sa

from spamfilter.mail.addresses import mailbox_of
from spamfilter.mail.headers import first_fields
from spamfilter.store import corrections, correspondents, messages, rules, schema, set_aside
from spamfilter.store.messages import ID_OFFSET
from spamfilter.users import key_of, user_of

_NOBODY = b"erased@erased.invalid"


def erase(connection: sa.Connection, user: str) -> tuple[Counter[str], set[int]]:
    """How many of each kind of thing went, and the ids of the mail that models may have learned of them."""
    local, _, domain = map(re.escape, user.encode().rpartition(b"@"))
    mention = re.compile(
        rb"(?<![\w.+-])%b(?:\+[^\s@<>]*+)?@%b(?![\w-]|\.\w)" % (local, domain), re.IGNORECASE
    )
    theirs = corrections.find(connection, user)
    corrections.remove(connection, theirs)
    mail = _erase_mail(connection, user, mention) | {each.message for each in theirs}
    set_aside.take_back(connection, mail)
    old_rules = [rule for rule in rules.listing(connection) if user in (rule.user, user_of(rule.pattern))]
    rules.remove(connection, old_rules)
    notes = schema.notes.c
    accounts = sa.select(notes.scope).where(notes.key == "user", notes.value == str(key_of(user)))
    connection.execute(schema.notes.delete().where(notes.scope.in_(accounts)))
    gone = {
        "messages": len(mail),
        "corrections": len(theirs),
        "rules": len(old_rules),
        "correspondents": correspondents.erase(connection, key_of(user)),
        "verdicts": _erase_history(connection, user, mention),
    }
    return Counter(gone), mail


def _erase_mail(connection: sa.Connection, user: str, mention: re.Pattern[bytes]) -> set[int]:
    """What another user corrected stays for them, without the address, unless this user wrote it."""
    table = schema.messages
    query = sa.select(table.c.id, table.c.owner, table.c.source, table.c.raw).execution_options(yield_per=200)
    ids = {
        row.id + ID_OFFSET
        for row in connection.execute(query)
        if row.owner == user or mention.search(row.raw) or mention.search(row.source.encode())
    }
    for mail in filter(None, (messages.get(connection, short_id) for short_id in ids)):
        is_needed = any(each.user for each in corrections.find(connection, message=mail.id))
        if is_needed and user_of(mailbox_of(*first_fields(mail.raw, "from"))) != user:
            kept = {"raw": mention.sub(_NOBODY, mail.raw), "source": "", "owner": "", "trained_as_spam": None}
            connection.execute(table.update().where(table.c.id == mail.id - ID_OFFSET), kept)
            messages.settle(connection, mail.id)
        else:
            messages.delete(connection, mail.id)
    return ids


def _erase_history(connection: sa.Connection, user: str, mention: re.Pattern[bytes]) -> int:
    """A verdict stays for its other recipients, without its text."""
    table, changes = schema.history, dict[int, str | None]()
    for row in connection.execute(sa.select(table).execution_options(yield_per=200)):
        others = [each for each in row.recipients.split() if each != user]
        is_theirs = user in row.recipients.split()
        if mention.search(
            f"{row.sender} {row.envelope_sender} {row.subject} {row.message_id} {row.why}".encode()
        ):
            changes[row.id] = None
        elif is_theirs or mention.search(row.raw or b""):
            changes[row.id] = None if is_theirs and not others else f" {' '.join(others)} "
    for row_id, recipients in changes.items():
        change = (
            table.delete() if recipients is None else table.update().values(recipients=recipients, raw=None)
        )
        connection.execute(change.where(table.c.id == row_id))
    return len(changes)
