"""The HTTP routes for learning, Stalwart's hook, health, metrics and their description."""

from collections.abc import Mapping
from importlib.resources import files

from flask import Blueprint, Response, request
from werkzeug.exceptions import BadRequest

from spamfilter.filter.policy import may_reject
from spamfilter.labels import Label
from spamfilter.protocols import api, rspamd, stalwart
from spamfilter.protocols.documents import read_object
from spamfilter.servers import metrics
from spamfilter.servers.access import refusal, require_access, require_token
from spamfilter.servers.exchange import is_json, posted_mail, query_of, read_body
from spamfilter.servers.service import current_service
from spamfilter.users import SITE, user_of

blueprint = Blueprint("api", __name__)

_LABELS = {"spam": Label.SPAM, "ham": Label.HAM, "forget": None}


@blueprint.post("/v1/learn")
def learn() -> dict[str, object]:
    service, body = current_service(), _lesson()
    fields = api.fields_of(
        query_of(request.environ), read_object(body) if is_json(request.environ) else {}, api.TO_LEARN
    )
    raw = (
        api.message_from(fields) if is_json(request.environ) else posted_mail(service, request.environ, body)
    )
    if not isinstance(name := fields.get("label"), str) or name not in _LABELS:
        raise BadRequest("Give a label: spam, ham or forget.")
    user, *others = api.envelope_from(fields).recipients or [SITE]
    if others:
        raise BadRequest("A correction is one user's.")
    raws = api.attached_to(raw) if api.is_on(fields, "attached") else [raw]
    changed = [service.learn(each, _LABELS[name], "http", user) for each in raws]
    return {"label": name, "changed": any(changed)}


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
    """200 if it can score: with a damaged model file it still can, and after a restart it could not."""
    active = (service := current_service()).check()
    problem = service.problem
    public: dict[str, object] = {"status": "degraded" if problem else "ok", "model": active.model.id}
    rejecting = may_reject(active.model, service.config.reject_at)
    private = {"path": active.path, "problem": problem, "rejecting": rejecting}
    return public if refusal(service, request.environ) else public | private


@blueprint.get("/metrics")
def exposition() -> Response:
    require_access(current_service(), request.environ)
    return Response(current_service().metrics.exposition(), content_type=metrics.CONTENT_TYPE)


@blueprint.get("/openapi.json")
def description() -> Response:
    return Response(files(__package__).joinpath("openapi.json").read_bytes(), content_type="application/json")


def _lesson() -> bytes:
    require_token(current_service(), request.environ)
    return read_body(current_service(), request.environ)
