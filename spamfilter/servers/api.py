"""Our own HTTP routes: scoring, learning, health, metrics and their description."""

from importlib.resources import files

from flask import Blueprint, Response, request
from werkzeug.exceptions import BadRequest

from spamfilter.labels import Label
from spamfilter.protocols.api import batch_from, message_from
from spamfilter.protocols.documents import read_object
from spamfilter.servers import metrics
from spamfilter.servers.access import has_access, require_access, require_token
from spamfilter.servers.bodies import read_body
from spamfilter.servers.context import Context, context

blueprint = Blueprint("api", __name__)

_LABELS = {"spam": Label.SPAM, "ham": Label.HAM, "forget": None}
_SWITCH = {"": True, "1": True, "true": True, "0": False, "false": False}


def scored(service: Context, raw: bytes, explain: bool = False, source: str = "request") -> dict[str, object]:
    return service.judge(raw, "http", explain=explain).result.to_json(source)


@blueprint.post("/v1/score")
def score() -> dict[str, object]:
    require_access()
    explain = _SWITCH.get(request.args.get("explain", "false").lower())
    if explain is None:
        raise BadRequest("explain must be true or false.")
    if not request.is_json:
        return scored(context(), _raw_message(), explain)
    document = read_object(read_body())
    explain = explain or document.get("explain") is True
    batch = batch_from(document)
    if batch is None:
        return scored(context(), message_from(document), explain)
    return {"results": [scored(context(), raw, explain, f"request#{n}") for n, raw in enumerate(batch, 1)]}


@blueprint.post("/v1/learn")
def learn() -> dict[str, object]:
    require_token()
    name = request.args.get("label")
    if request.is_json:
        document = read_object(read_body())
        name, raw = document.get("label", name), message_from(document)
    else:
        raw = _raw_message()
    if not isinstance(name, str) or name not in _LABELS:
        raise BadRequest("Give a label: spam, ham or forget.")
    return {"label": name, "changed": context().learn(raw, _LABELS[name], "http")}


@blueprint.get("/healthz")
def health() -> dict[str, object]:
    """Always 200: a service with a damaged model file still scores, and a restart would not."""
    service = context()
    active = service.active
    public = {"status": "degraded" if active.problem else "ok", "model": active.model.id}
    if not has_access():
        return {**public}
    rejecting = service.policy.rejects_with(active.model)
    return {**public, "path": active.path, "problem": active.problem, "rejecting": rejecting}


@blueprint.get("/metrics")
def exposition() -> Response:
    require_access()
    return Response(metrics.exposition(), content_type=metrics.CONTENT_TYPE)


@blueprint.get("/openapi.json")
def description() -> Response:
    document = files("spamfilter.servers").joinpath("openapi.json").read_bytes()
    return Response(document, content_type="application/json")


def _raw_message() -> bytes:
    if raw := read_body():
        return raw
    raise BadRequest("The body is empty. Send the message, with curl as --data-binary @FILE.")
