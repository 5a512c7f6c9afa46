"""Deleting every row that is from or about one user."""

import contextlib
import re
from collections import Counter

import sqlalchemy as sa

from spamfilter.home import corrections, correspondents, messages, rules, schema, set_aside
from spamfilter.home.messages import ID_OFFSET
from spamfilter.mail.headers import normalised, read_head
from spamfilter.mail.parse import parse
from spamfilter.users import key_of, user_of

_NOBODY = "erased@erased.invalid"
_TEXTS = ("sender", "envelope_sender", "subject", "message_id", "why")  # of a verdict
_SENDERS_FIELD = re.compile(
    rb"^(?:from|subject|date|list-id|mime-version|content-[\w-]++):.*+\n(?:[ \t].*+\n)*+",
    re.IGNORECASE | re.MULTILINE,
)


def erase(connection: sa.Connection, user: str) -> tuple[Counter[str], set[int]]:
    """How many of each kind of thing went, and the ids of the mail that models may have learned of them."""
    mention = _Mention(user)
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
    table = schema.messages
    query = sa.select(table.c.id, table.c.owner, table.c.source, table.c.raw).execution_options(yield_per=200)
    ids = {
        row.id + ID_OFFSET
        for row in connection.execute(query)
        if row.owner == user or mention.is_in_mail(row.raw) or mention.is_in(row.source)
    }
    for mail in filter(None, (messages.get(connection, short_id) for short_id in ids)):
        is_needed = any(each.user for each in corrections.find(connection, message=mail.id))
        may_stay = is_needed and user_of(parse(mail.raw).author) != user
        if may_stay and not mention.is_in_mail(raw := mention.taken_from(mail.raw)):
            kept = {"raw": raw, "source": "", "owner": "", "trained_as_spam": None, "vector": None}
            connection.execute(table.update().where(table.c.id == mail.id - ID_OFFSET), kept)
            messages.settle(connection, mail.id)
        else:
            messages.delete(connection, mail.id)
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
