"""The first page: checking a message, and the model."""

import shlex

from spamfilter.deciding.policy import HAM_TO_REJECT
from spamfilter.fitting.threshold import MIN_PER_CLASS
from spamfilter.learning.status import FIRST_REFIT_HAM, FIRST_REFIT_SPAM
from spamfilter.servers.page import models
from spamfilter.servers.page.showing import part, show
from spamfilter.servers.page.submitted import asked
from spamfilter.servers.page.suspects import suspects
from spamfilter.servers.service import current_service
from spamfilter.training.forecast import describe


def home(checked: object = None, user: str | None = None) -> str:
    """The template gets no model: its variables linger, and would keep a replaced one in memory."""
    service = current_service()
    model, path = (active := service.filter).model, active.path
    about = {
        "id": model.id,
        "classifier": model.settings.classifier,
        "is_starter": model.is_starter,
        "path": path,
        "promises": describe(model),
        "is_fixed": bool(service.config.model),
        "trade_off": models.trade_off(model),
    }
    if not service.config.model:
        about["suspects"] = part(lambda: suspects(model, service.kept))
        about["history"] = part(lambda: models.history(service.kept))
    if model.is_starter and not service.config.model:
        about["first_steps"] = {
            "counts": part(service.kept.counts),
            "home": shlex.quote(service.config.home),
            "least": MIN_PER_CLASS,
            "by_itself": (FIRST_REFIT_HAM, FIRST_REFIT_SPAM),
            "to_reject": HAM_TO_REJECT,
        }
    return show("home.html", model=about, checked=checked, user=asked("user") if user is None else user)
