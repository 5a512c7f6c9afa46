"""The training mail whose labels the model doubts, and relabelling it."""

from typing import Any

from werkzeug.exceptions import NotFound
from werkzeug.wrappers import Response

from spamfilter.labels import Label
from spamfilter.learning.kept import Kept
from spamfilter.mail.parse import parse
from spamfilter.scoring.model import Model
from spamfilter.servers.page.marking import tidy
from spamfilter.servers.page.showing import VIA, go_to
from spamfilter.servers.page.submitted import submitted_label
from spamfilter.servers.service import current_service
from spamfilter.training.forecast import holding_up
from spamfilter.training.metrics import likely_mislabelled
from spamfilter.users import SITE

_LINE_CHARACTERS = 200
_EXCERPT_CHARACTERS = 3000


def suspects(model: Model, kept: Kept) -> dict[str, Any]:
    """`absent` counts those that the home lacks. One that was relabelled since the fit has a `correction`."""
    held_out, holding, listed = model.held_out, holding_up(model), []
    rows = {} if model.is_starter else dict.fromkeys(holding + likely_mislabelled(model))
    for row in rows:
        if stored := kept.message(int(held_out.ids[row])):
            message, is_relabelled = parse(stored.raw), stored.label != Label.of(held_out.is_spam[row])
            made = kept.corrections(SITE, message=stored.id) if is_relabelled else []
            listed.append(
                {
                    "id": stored.id,
                    "source": stored.source,
                    "sender": message.headers.get("from", "")[:_LINE_CHARACTERS],
                    "subject": message.subject[:_LINE_CHARACTERS],
                    "excerpt": tidy(message.text, _EXCERPT_CHARACTERS),
                    "label": stored.label,
                    "correction": made[-1].id if made else None,
                    "probability": model.calibration.probability(float(held_out.margins[row])),
                    "holds_threshold_up": row in holding,
                }
            )
    return {"listed": listed, "absent": len(rows) - len(listed)}


def relabel(message_id: int) -> Response:
    if (stored := current_service().kept.message(message_id)) is None:
        raise NotFound("That message is no longer kept.")
    current_service().learn(stored.raw, label := submitted_label(), VIA)
    return go_to("home", f"Relabelled as {label}. Undo it below, or after the next refit under Corrections.")
