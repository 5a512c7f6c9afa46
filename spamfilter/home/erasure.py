"""Erasing a user from a home: its database, its files, and the models that learned from their mail."""

import contextlib
import re
from collections import Counter

import sqlalchemy as sa

from spamfilter.errors import TrainingError
from spamfilter.home import labels, models, people, schema, traffic
from spamfilter.home.database import Database, read_notes, read_state, save_notes
from spamfilter.home.history import store_journal
from spamfilter.home.retraining import train_home
from spamfilter.home.teaching import note_withdrawal
from spamfilter.mail.headers import normalised, read_head
from spamfilter.mail.parse import parse
from spamfilter.users import key_of, user_of

# The models still to be deleted are noted with the erasure, so that a second run can finish a first.
_SCOPE = "models to erase"
_NOBODY = "erased@erased.invalid"
_TEXTS = ("sender", "envelope_sender", "subject", "message_id", "why")  # of a verdict
_SENDERS_FIELD = re.compile(
    rb"^(?:from|subject|date|list-id|mime-version|content-[\w-]++):.*+\n(?:[ \t].*+\n)*+",
    re.IGNORECASE | re.MULTILINE,
)


def erase_user(database: Database, user: str) -> Counter[str]:
    store_journal(database)
    if not database.revision():
        return Counter()
    with database.refitting(wait=True), database.writing() as connection:
        gone, mail = _erase_rows(connection, user)
        if mail:
            note_withdrawal(connection)
        for version in models.listing(connection):
            if mail.intersection(models.kept_baseline(connection, version.id).ids.tolist()):
                save_notes(connection, _SCOPE, {version.id: ""})
        tainted, active = read_notes(connection, _SCOPE), read_state(connection).active
    models.sync(database)
    if active in tainted:
        try:
            train_home(database, force=True, reason="erase")
        except TrainingError:
            with database.writing() as connection:
                models.activate_starter(connection)
            models.sync(database)
    with database.writing() as connection:
        gone["models"] = models.delete(connection, tainted.keys() - {read_state(connection).active})
        save_notes(connection, _SCOPE, dict.fromkeys(tainted))
    database.erase_deleted(thorough=True)
    return gone


def _erase_rows(connection: sa.Connection, user: str) -> tuple[Counter[str], set[int]]:
    """How many of each kind of thing went, and the ids of the mail that models may have learned of them."""
    mention = _Mention(user)
    theirs = labels.remove(connection, schema.labels.c.user == user, schema.labels.c.id.is_not(None))
    mail = _erase_mail(connection, user, mention) | set(theirs)
    labels.take_back(connection, mail)
    old_rules = [rule for rule in people.find_rules(connection) if user in (rule.user, user_of(rule.pattern))]
    people.delete_rules(connection, old_rules)
    keys = (schema.correspondents.c.user, schema.correspondents.c.key)
    notes = schema.notes.c
    accounts = sa.select(notes.scope).where(notes.key == "user", notes.value == str(key_of(user)))
    connection.execute(schema.notes.delete().where(notes.scope.in_(accounts)))
    gone = {
        "messages": len(mail),
        "corrections": len(theirs),
        "rules": len(old_rules),
        "correspondents": people.delete_correspondents(
            connection, sa.literal(key_of(user), sa.BigInteger).in_(keys)
        ),
        "verdicts": _erase_history(connection, user, mention),
    }
    return Counter(gone), mail


class _Mention:
    """A user's address, also as links and bounce addresses spell it."""

    def __init__(self, user: str) -> None:
        local, _, domain = user.rpartition("@")
        spellings = {domain}
        with contextlib.suppress(UnicodeError):
            spellings.add(domain.encode().decode("idna"))
        domains = "|".join(map(re.escape, spellings))
        name = rf"(?<![\w.+]){re.escape(local)}(?:\+[^\s@<>]{{0,64}}?)?"
        self._pattern = re.compile(rf"(?:(?<!-){name}(?:@|%40)|{name}=)(?:{domains})(?![\w-]|\.\w)", re.I)
        self._local, self._domains = local.casefold(), [each.casefold() for each in spellings]

    def is_in(self, text: str) -> bool:
        folded = text.casefold()  # looking for the pieces is many times quicker than the pattern
        has_pieces = self._local in folded and any(map(folded.__contains__, self._domains))
        return has_pieces and bool(self._pattern.search(text))

    def is_in_mail(self, raw: bytes) -> bool:
        message = parse(raw)
        decoded = (message.subject, message.text, *message.headers.values(), *message.links)
        return self.is_in("\n".join((raw.decode(errors="replace"), *decoded)))

    def taken_from(self, raw: bytes) -> bytes:
        """Without the headers that say whom it reached and how, and with another address in its text."""
        _, body = read_head(raw := normalised(raw), 0, len(raw))
        rest = b"".join(_SENDERS_FIELD.findall(raw, 0, body)) + b"\n" + raw[body:]
        return self._pattern.sub(_NOBODY, rest.decode(errors="surrogateescape")).encode(
            errors="surrogateescape"
        )


def _erase_mail(connection: sa.Connection, user: str, mention: _Mention) -> set[int]:
    """What another user corrected stays for them, unless this user wrote it or cannot be taken out of it."""
    table, columns = schema.messages, schema.labels.c
    rows = connection.execute(
        sa.select(table.c.id, table.c.source, table.c.raw).execution_options(yield_per=200)
    )
    ids = {row.id for row in rows if mention.is_in_mail(row.raw) or mention.is_in(row.source)}
    ids.update(connection.scalars(sa.select(columns.message).filter_by(user=user)))
    ids |= traffic.erase(connection, user)
    for id in ids & labels.without_text(connection):
        labels.remove(connection, columns.message == id)
    for mail in filter(None, (labels.message(connection, id) for id in ids)):
        is_needed = any(each.user for each in labels.corrections(connection, message=mail.id))
        may_stay = is_needed and user_of(parse(mail.raw).author) != user
        if may_stay and not mention.is_in_mail(raw := mention.taken_from(mail.raw)):
            connection.execute(
                table.update().filter_by(id=mail.id), {"raw": raw, "source": "", "vector": None}
            )
            labels.remove(connection, columns.message == mail.id, columns.id.is_(None))
        else:
            labels.remove(connection, columns.message == mail.id)
    return ids


def _erase_history(connection: sa.Connection, user: str, mention: _Mention) -> int:
    """A verdict stays for its other recipients, without its text."""
    table, changes = schema.history, dict[int, str | None]()
    columns = (table.c[name] for name in ("id", "raw", "recipients", *_TEXTS))
    for row_id, raw, listed, *texts in connection.execute(
        sa.select(*columns).execution_options(yield_per=200)
    ):
        is_theirs = f" {user} " in listed
        if mention.is_in(" ".join(texts)):
            changes[row_id] = None
        elif is_theirs or (raw and mention.is_in_mail(raw)):
            others = [each for each in listed.split() if each != user]
            changes[row_id] = None if is_theirs and not others else f" {' '.join(others)} "
    for row_id, recipients in changes.items():
        change = (
            table.delete() if recipients is None else table.update().values(recipients=recipients, raw=None)
        )
        connection.execute(change.where(table.c.id == row_id))
    return len(changes)
