"""Trying and applying another target, and the models that are kept."""

from functools import partial
from typing import Any

from flask import request
from werkzeug.exceptions import BadRequest, Conflict
from werkzeug.wrappers import Response

from spamfilter.errors import SpamFilterError
from spamfilter.fitting.threshold import retune
from spamfilter.learning import activation
from spamfilter.learning.changes import summary_of
from spamfilter.learning.kept import Kept
from spamfilter.scoring.model import Model
from spamfilter.servers.log import log
from spamfilter.servers.page.showing import VIA, go_to, part
from spamfilter.servers.service import current_service
from spamfilter.training.forecast import Forecast, short_percent
from spamfilter.training.reports.plots import tradeoff_plot

_LEAST_PERCENT, _MOST_PERCENT = 0.001, 10


def trade_off(model: Model) -> dict[str, Any]:
    """A second column shows what the target in the address would do. Nothing is changed."""
    typed = "" if model.is_starter else request.args.get("target", "")
    tried, problem = part(lambda: _retuned(model, typed)) if typed else (None, None)
    marks = {"proposed": tried.thresholds.spam} if tried else {}
    return {
        "typed": typed or f"{100 * model.settings.target.max_ham_loss:.10g}",
        "problem": problem,
        "columns": [(each.settings.target.max_ham_loss, Forecast(each)) for each in (model, tried) if each],
        "moves": tried and tried.thresholds != model.thresholds,
        "plot": tradeoff_plot(model.held_out.margins, model.held_out.is_spam, model.thresholds, **marks),
    }


def tune() -> Response:
    service = current_service()
    model = service.filter.model
    if service.config.model or model.is_starter:
        raise BadRequest("Only a model that the home has fitted can be tuned here.")
    if request.form.get("model") != model.id:
        raise Conflict("Another model has become active since that preview, so nothing was changed.")
    tuned = _retuned(model, request.form.get("target", ""))
    activation.activate_tuned(service.kept.database, model, tuned)
    log("tuned", via=VIA, model=tuned.id)
    target = short_percent(tuned.settings.target.max_ham_loss)
    return go_to("home", f"The target is now to lose at most {target} of ham. Model {tuned.id} is active.")


def history(kept: Kept) -> list[tuple[object, object]]:
    return [(each, part(partial(summary_of, kept, each))) for each in kept.models()]


def rollback() -> Response:
    version = activation.rollback(current_service().kept.database, request.form["model"])
    log("rolled-back", via=VIA, model=version.id)
    return go_to("home", f"Rolled back. Model {version.id} is active.")


def _retuned(model: Model, typed: str) -> Model:
    try:
        percent = float(typed.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        percent = 0
    if not _LEAST_PERCENT <= percent <= _MOST_PERCENT:
        raise SpamFilterError(f"Give a percentage from {_LEAST_PERCENT} to {_MOST_PERCENT}, such as 0.5.")
    return retune(model, model.settings.target._replace(max_ham_loss=round(percent / 100, 12)))
