"""What the page says about the filter: its model, its doubtful labels and its history."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from spamfilter.errors import SpamFilterError
from spamfilter.labels import Label
from spamfilter.mail.parse import parse
from spamfilter.scoring.model import Model
from spamfilter.servers.context import Context
from spamfilter.servers.page.examined import tidy
from spamfilter.training.metrics import likely_mislabelled
from spamfilter.training.outlook import describe, holding_up
from spamfilter.training.reports.plots import Plot, tradeoff_plot

if TYPE_CHECKING:
    from spamfilter.service.learning import Learner
    from spamfilter.store.versions import ModelVersion

_LINE_CHARACTERS = 200
_EXCERPT_CHARACTERS = 3000


class Suspect(NamedTuple):
    """`label` differs from `trained_as` once the message is relabelled."""

    id: int
    source: str
    sender: str
    subject: str
    excerpt: str
    label: Label
    trained_as: Label
    probability: float
    holds_threshold_up: bool


class Overview(NamedTuple):
    """Not the model itself: a template's variables linger, and would keep a replaced model in memory."""

    model_id: str
    classifier: str
    is_starter: bool
    path: str
    promises: list[str]
    plot: Plot | None
    can_learn: bool
    suspects: list[Suspect]
    history: list[tuple[ModelVersion, datetime]]
    problems: list[str]


def overview(context: Context) -> Overview:
    active = context.active
    model = active.model
    can_learn = not context.config.model_path
    problems = [active.problem] if active.problem else []
    suspects, history = [], []
    if can_learn:
        try:
            suspects = list(_suspects(model, context.learner))
            history = [(kept, datetime.fromtimestamp(kept.created, UTC)) for kept in context.learner.models()]
        except SpamFilterError as error:
            # Scoring needs no database, so the rest of the page still works.
            problems.append(str(error))
    plot = tradeoff_plot(model.held_out.margins, model.held_out.is_spam, model.thresholds)
    return Overview(
        model_id=model.id,
        classifier=model.settings.classifier,
        is_starter=model.is_starter,
        path=active.path,
        promises=describe(model),
        plot=plot,
        can_learn=can_learn,
        suspects=suspects,
        history=history,
        problems=problems,
    )


def _suspects(model: Model, learner: Learner) -> Iterator[Suspect]:
    held_out, holding = model.held_out, holding_up(model)
    for row in dict.fromkeys(holding + likely_mislabelled(model)):
        if stored := learner.message(int(held_out.ids[row])):
            message = parse(stored.raw)
            yield Suspect(
                id=stored.id,
                source=stored.source,
                sender=message.headers.get("from", "")[:_LINE_CHARACTERS],
                subject=message.subject[:_LINE_CHARACTERS],
                excerpt=tidy(message.text, _EXCERPT_CHARACTERS),
                label=stored.label,
                trained_as=Label.SPAM if held_out.is_spam[row] else Label.HAM,
                probability=model.probability(float(held_out.margins[row])),
                holds_threshold_up=row in holding,
            )
