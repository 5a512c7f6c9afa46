"""What the page says about the filter: its model, its doubtful labels and its history."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from spamfilter.errors import SpamFilterError
from spamfilter.labels import Label
from spamfilter.mail.parse import parse
from spamfilter.scoring.model import Model
from spamfilter.servers.page.examined import tidy
from spamfilter.servers.service import Service
from spamfilter.training.forecast import describe, holding_up
from spamfilter.training.metrics import likely_mislabelled
from spamfilter.training.reports.plots import tradeoff_plot

_LINE_CHARACTERS = 200
_EXCERPT_CHARACTERS = 3000


def overview(service: Service) -> dict[str, Any]:
    """Not the model itself: a template's variables linger, and would keep a replaced model in memory."""
    active = service.filter
    model, can_learn = active.model, not service.config.model
    problems, suspects, history = [active.problem] if active.problem else [], [], []
    if can_learn:
        try:
            suspects = list(_suspects(model, service))
            history = [(kept, datetime.fromtimestamp(kept.created, UTC)) for kept in service.kept.models()]
        except SpamFilterError as error:
            # Scoring needs no database, so the rest of the page still works.
            problems.append(str(error))
    return {
        "model_id": model.id,
        "classifier": model.settings.classifier,
        "is_starter": model.is_starter,
        "path": active.path,
        "promises": describe(model),
        "plot": tradeoff_plot(model.held_out.margins, model.held_out.is_spam, model.thresholds),
        "can_learn": can_learn,
        "suspects": suspects,
        "history": history,
        "problems": problems,
    }


def _suspects(model: Model, service: Service) -> Iterator[dict[str, Any]]:
    """`label` differs from `trained_as` once the message is relabelled."""
    held_out, holding = model.held_out, holding_up(model)
    for row in dict.fromkeys(holding + likely_mislabelled(model)):
        if stored := service.kept.message(int(held_out.ids[row])):
            message = parse(stored.raw)
            yield {
                "id": stored.id,
                "source": stored.source,
                "sender": message.headers.get("from", "")[:_LINE_CHARACTERS],
                "subject": message.subject[:_LINE_CHARACTERS],
                "excerpt": tidy(message.text, _EXCERPT_CHARACTERS),
                "label": stored.label,
                "trained_as": Label.SPAM if held_out.is_spam[row] else Label.HAM,
                "probability": model.calibration.probability(float(held_out.margins[row])),
                "holds_threshold_up": row in holding,
            }
