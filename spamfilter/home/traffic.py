"""The verdicts of each day, and how often users overturned them."""

import time
from collections import Counter, defaultdict
from typing import Any

from spamfilter.home import corrections, history
from spamfilter.home.database import Database
from spamfilter.home.kept import Kept
from spamfilter.home.recording import store_journal
from spamfilter.labels import Verdict
from spamfilter.model.model import Model
from spamfilter.training.forecast import Forecast

_COLUMNS = (*Verdict, "rescued", "reported")


def traffic(database: Database, model: Model) -> dict[str, Any] | None:
    """None without a history. `rescued` is ham that the model called spam, and `reported` the reverse."""
    store_journal(database)
    if not (counts := database.read(history.counts, Counter[tuple[float, str]]())):
        return None
    days: dict[str, Counter[str]] = defaultdict(Counter)
    for (moment, verdict), count in counts.items():
        days[_day(moment)][verdict] += count
    made = corrections.in_force(Kept(database).corrections(since=min(counts)[0]))
    for each in {(each.message, each.is_spam): each for each in made}.values():
        if each.is_spam != (each.was == Verdict.SPAM):
            days[_day(each.time)]["reported" if each.is_spam else "rescued"] += 1
    total = sum(days.values(), Counter[str]())
    ham = max(total[Verdict.HAM] + total[Verdict.UNSURE] - total["reported"], 0) + total["rescued"]
    return {
        "days": [{"day": day, **{name: days[day][name] for name in _COLUMNS}} for day in sorted(days)],
        "ham_lost": total["rescued"] / (ham or 1),
        "ham_lost_bound": Forecast(model).ham_loss_bound,
    }


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))
