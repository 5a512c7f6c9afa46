"""Which labels the shared model learns. The site's all count, and no single user can do much harm."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from spamfilter.filter.corrections_file import RECORD
from spamfilter.home import corrections, messages
from spamfilter.home.corrections import Correction
from spamfilter.home.messages import Standing
from spamfilter.labels import Label
from spamfilter.mail.authentication import Origin
from spamfilter.users import SITE

# Of each label, one user gives this many, or this share of the home's if that is more.
_LEAST_QUOTA, _QUOTA_SHARE = 50, 0.1
# More overturned verdicts than this, if they are most of a user's corrections, are a folder moved by mistake.
_CARELESS = 10


class _Vote(NamedTuple):
    message: int
    user: str
    label: Label
    author: int
    overturns: bool  # the model had firmly said the opposite
    needs_another: bool  # one user's word is not enough for it


def standings(connection: Connection) -> dict[int, Standing]:
    known, owner = messages.standings(connection), messages.main_owner(connection)
    votes = []
    for each in corrections.in_force(corrections.find(connection)):
        record = np.frombuffer(each.record, RECORD)[0]
        if not (each.is_spam and record["origin"] == Origin.FORGED):
            votes.append(_vote(each, int(record["author"]), bool(record["leaned"])))
        elif each.user == SITE:
            known.pop(each.message, None)  # the model would hold it against the real sender
    quotas = {
        label: max(_LEAST_QUOTA, int(_QUOTA_SHARE * sum(each.label is label for each in known.values())))
        for label in Label
    }
    own = [vote for vote in votes if vote.user == owner != SITE]
    admitted = [*_bounded([vote for vote in votes if vote.user not in (SITE, owner)], quotas), *own]
    by_site = {vote.message for vote in votes if vote.user == SITE}
    return known | {
        vote.message: Standing(vote.label, True) for vote in admitted if vote.message not in by_site
    }


def _vote(correction: Correction, author: int, leaned: bool) -> _Vote:
    label = Label.of(correction.is_spam)
    overturns = correction.was not in (label, "unsure")
    needs_another = overturns or (correction.is_spam and not leaned)  # it may be ham of an unfamiliar kind
    return _Vote(
        correction.message, correction.user, label, author or correction.message, overturns, needs_another
    )


def _bounded(votes: list[_Vote], quotas: dict[Label, int]) -> Iterable[_Vote]:
    piles: dict[tuple[str, Label], list[_Vote]] = defaultdict(list)
    for vote in votes:
        piles[vote.user, vote.label].append(vote)
    piles = {key: pile for key, pile in piles.items() if not _is_careless(pile)}
    voters: dict[tuple[int, Label], set[str]] = defaultdict(set)
    for vote in (vote for pile in piles.values() for vote in pile):
        voters[vote.author, vote.label].add(vote.user)
    for (_, label), pile in piles.items():
        # One for each sender, and the newest: more would turn one reader's taste into everybody's.
        pile = list({vote.author: vote for vote in pile}.values())
        if label is Label.SPAM:
            pile = [vote for vote in pile if not voters[vote.author, Label.HAM]]
        else:
            yield from [vote for vote in pile if vote.overturns][-1:]  # two can cost others 5% of their catch
        yield from [v for v in pile if not v.needs_another or len(voters[v.author, label]) > 1][
            -quotas[label] :
        ]


def _is_careless(pile: list[_Vote]) -> bool:
    overturned = sum(vote.overturns for vote in pile)
    return overturned > max(_CARELESS, len(pile) / 2)
