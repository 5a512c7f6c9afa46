"""The HTTP routes for learning, Stalwart's hook, health, metrics and their description."""

from collections.abc import Mapping
from importlib.resources import files

from flask import Blueprint, Response, request
from werkzeug.exceptions import BadRequest

from spamfilter.deciding.policy import may_reject
from spamfilter.labels import Label
from spamfilter.protocols import rspamd, stalwart
from spamfilter.protocols.api import message_from, user_from
from spamfilter.protocols.documents import read_object
from spamfilter.servers import metrics
from spamfilter.servers.access import refusal, require_access, require_token
from spamfilter.servers.exchange import is_json, query_of, read_body, uploaded
from spamfilter.servers.service import current_service
from spamfilter.users import user_of

blueprint = Blueprint("api", __name__)

_LABELS = {"spam": Label.SPAM, "ham": Label.HAM, "forget": None}


@blueprint.post("/v1/learn")
def learn() -> dict[str, object]:
    body, query = _lesson(), dict(query_of(request.environ))
    name, user = query.get("label"), query.get("user")
    if is_json(request.environ):
        document = read_object(body)
        name, user, raw = document.get("label", name), document.get("user", user), message_from(document)
    else:
        raw = uploaded(current_service(), body)
    if not isinstance(name, str) or name not in _LABELS:
        raise BadRequest("Give a label: spam, ham or forget.")
    return {"label": name, "changed": current_service().learn(raw, _LABELS[name], "http", user_from(user))}


@blueprint.post("/learnspam", defaults={"label": Label.SPAM})
@blueprint.post("/learnham", defaults={"label": Label.HAM})
def learn_as_rspamd(label: Label) -> dict[str, object]:
    service = current_service()
    raw = rspamd.message_from(_lesson(), service.config.max_bytes)
    service.learn(raw, label, "rspamd", user_of(request.headers.get("Deliver-To", "")))
    return {"success": True}


@blueprint.post("/hooks/stalwart")
def stalwart_hook() -> Mapping[str, object]:
    require_access(service := current_service(), request.environ)
    if (hook := stalwart.read_hook(read_object(read_body(service, request.environ)))) is None:
        return stalwart.ACCEPT
    return stalwart.reply(hook, service.try_to_decide(hook.raw, "stalwart", hook.envelope))


@blueprint.get("/ping")
def ping() -> Response:
    return Response("pong\r\n", content_type="text/plain")


@blueprint.get("/healthz")
def health() -> dict[str, object]:
    """Always 200: a service with a damaged model file still scores, and a restart would not."""
    active = (service := current_service()).filter
    problem = service.problem
    public: dict[str, object] = {"status": "degraded" if problem else "ok", "model": active.model.id}
    rejecting = may_reject(active.model, service.config.reject_at)
    private = {"path": active.path, "problem": problem, "rejecting": rejecting}
    return public if refusal(service, request.environ) else public | private


@blueprint.get("/metrics")
def exposition() -> Response:
    require_access(current_service(), request.environ)
    return Response(metrics.exposition(), content_type=metrics.CONTENT_TYPE)


@blueprint.get("/openapi.json")
def description() -> Response:
    return Response(files(__package__).joinpath("openapi.json").read_bytes(), content_type="application/json")


def _lesson() -> bytes:
    require_token(current_service(), request.environ)
    return read_body(current_service(), request.environ)
