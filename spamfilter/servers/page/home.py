"""The first page: the active model, its target, the labels that it doubts, and the models that are kept."""

import shlex
from functools import partial
from typing import Any

from flask import request
from sqlalchemy import Connection
from werkzeug.exceptions import BadRequest, Conflict, NotFound
from werkzeug.wrappers import Response

from spamfilter.errors import SpamFilterError
from spamfilter.home import labels, models
from spamfilter.home.database import Database
from spamfilter.home.history import store_journal
from spamfilter.home.models import summary_of
from spamfilter.home.status import summary
from spamfilter.labels import Label
from spamfilter.mail.parse import parse
from spamfilter.model.model import Model
from spamfilter.model.recipe import HAM_TO_REJECT
from spamfilter.servers.monitoring import log
from spamfilter.servers.page.forms import ROWS, VIA, asked, go_to, section, show, submitted_label, tidy
from spamfilter.servers.service import current_service
from spamfilter.training.forecast import Forecast, Summary, describe, holding_up, short_percent
from spamfilter.training.measures import doubted_rows, likely_mislabelled
from spamfilter.training.report import tradeoff_plot
from spamfilter.training.threshold import lacking, retune
from spamfilter.users import SITE

_LEAST_PERCENT, _MOST_PERCENT = 0.001, 10

_LINE_CHARACTERS = 200
_EXCERPT_CHARACTERS = 3000


def home(checked: object = None, user: str | None = None) -> str:
    """The template gets no model: its variables linger, and would keep a replaced one in memory."""
    service = current_service()
    model, path = (active := service.filter).model, active.path
    about = {
        "id": model.id,
        "classifier": model.settings.classifier,
        "is_starter": model.is_starter,
        "path": path,
        "summary": Summary.of(model),
        "promises": describe(model),
        "is_fixed": bool(service.config.model),
        "trade_off": trade_off(model),
    }
    if not service.config.model:
        about["summary"] = section(lambda: _summary(service.database, model)).value or about["summary"]
        about["suspects"] = section(lambda: service.database.read(suspects, model))
        about["history"] = section(lambda: _kept_models(service.database))
    if model.is_starter and not service.config.model:
        about["first_steps"] = {
            "found": section(lambda: service.database.read(labels.in_force)),
            "lacking": lacking,
            "home": shlex.quote(service.config.home),
            "to_reject": HAM_TO_REJECT,
        }
    return show("home.html", model=about, checked=checked, user=asked("user") if user is None else user)


def _summary(database: Database, model: Model) -> Summary:
    store_journal(database)
    return database.read(summary, model)


def trade_off(model: Model) -> dict[str, Any]:
    """A second column shows what the target in the address would do. Nothing is changed."""
    typed = "" if model.is_starter else request.args.get("target", "")
    tried, problem = section(lambda: _retuned(model, typed)) if typed else (None, None)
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
    models.activate_tuned(service.database, model, tuned)
    log("tuned", via=VIA, model=tuned.id)
    target = short_percent(tuned.settings.target.max_ham_loss)
    return go_to("home", f"The target is now to lose at most {target} of ham. Model {tuned.id} is active.")


def _kept_models(database: Database) -> list[tuple[object, object]]:
    return [(each, section(partial(summary_of, database, each))) for each in database.read(models.listing)]


def rollback() -> Response:
    version = models.rollback(current_service().database, request.form["model"])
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


def suspects(connection: Connection, model: Model) -> dict[str, Any]:
    """`absent` counts those that the home lacks. One that was settled since the fit has a `correction`."""
    held_out, holding, listed = model.held_out, holding_up(model), []
    hashed_only = labels.without_text(connection)  # nobody can read those, so nobody can settle them
    doubted = [row for row in doubted_rows(model) if int(held_out.ids[row]) not in hashed_only]
    rows = (
        [] if model.is_starter else list(dict.fromkeys(holding + likely_mislabelled(model) + doubted[:ROWS]))
    )
    rows = [row for row in rows if int(held_out.ids[row]) not in hashed_only]
    for row in rows:
        if stored := labels.message(connection, int(held_out.ids[row])):
            message, label = (
                parse(stored.raw),
                labels.label_of(connection, stored.id) or Label.of(held_out.is_spam[row]),
            )
            is_relabelled = label != Label.of(held_out.is_spam[row])
            made = labels.corrections(connection, SITE, stored.id) if is_relabelled or row in doubted else []
            listed.append(
                {
                    "id": stored.id,
                    "source": stored.source,
                    "sender": message.headers.get("from", "")[:_LINE_CHARACTERS],
                    "subject": message.subject[:_LINE_CHARACTERS],
                    "excerpt": tidy(message.text, _EXCERPT_CHARACTERS),
                    "label": label,
                    "is_relabelled": is_relabelled,
                    "correction": made[-1].id if made else None,
                    "probability": model.calibration.probability(float(held_out.margins[row])),
                    "holds_threshold_up": row in holding,
                }
            )
    return {"listed": listed, "absent": len(rows) - len(listed), "more": len(set(doubted) - set(rows))}


def relabel(message_id: int) -> Response:
    if (stored := current_service().database.read(labels.message, message_id)) is None:
        raise NotFound("That message is no longer kept.")
    current_service().learn(stored.raw, label := submitted_label(), VIA)
    return go_to("home", f"Labelled as {label}. Undo it below, or after the next refit under Corrections.")
