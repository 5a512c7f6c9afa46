"""The HTTP routes for verdicts, learning, Stalwart's hook, health, metrics and their description."""

import json
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any

from flask import Blueprint, Response, request
from werkzeug.exceptions import BadRequest

from spamfilter.errors import ProtocolError
from spamfilter.filter.filter import may_reject
from spamfilter.labels import Label
from spamfilter.protocols import api, rspamd, stalwart
from spamfilter.protocols.api import read_object
from spamfilter.servers.exchange import (
    JSON,
    Environ,
    Reply,
    error_reply,
    is_json,
    posted_mail,
    query_of,
    read_body,
    refusal,
    require_access,
    require_token,
)
from spamfilter.servers.monitoring import log
from spamfilter.servers.service import Service, current_service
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
    problem, (summary, is_poor) = service.problem, service.summary
    problem = problem or ("it catches too little spam" if is_poor else None)
    public: dict[str, object] = {"status": "degraded" if problem else "ok", "model": active.model.id}
    rejecting = may_reject(active.model, service.config.reject_at)
    private = {"summary": summary, "path": active.path, "problem": problem, "rejecting": rejecting}
    return public if refusal(service, request.environ) else public | private


@blueprint.get("/metrics")
def exposition() -> Response:
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

    require_access(service := current_service(), request.environ)
    return Response(generate_latest(service.metrics), content_type=CONTENT_TYPE_PLAIN_0_0_4)


@blueprint.get("/openapi.json")
def description() -> Response:
    return Response(files(__package__).joinpath("openapi.json").read_bytes(), content_type="application/json")


def _lesson() -> bytes:
    require_token(current_service(), request.environ)
    return read_body(current_service(), request.environ)


def _score(service: Service, environ: Environ) -> dict[str, object]:
    def scored(raw: bytes, source: str = "request") -> dict[str, object]:
        return service.decide(raw, "http", envelope, explain).result.to_json(source)

    body, has_json = read_body(service, environ), is_json(environ)
    fields = api.fields_of(query_of(environ), read_object(body) if has_json else {}, api.TO_SCORE)
    envelope, explain = api.envelope_from(fields), api.is_on(fields, "explain")
    if (batch := api.batch_from(fields)) is None:
        raw = api.message_from(fields) if has_json else posted_mail(service, environ, body)
        if not api.is_on(fields, "attached"):
            return scored(raw)
        batch = api.attached_to(raw)
    return {"results": [scored(raw, f"request#{number}") for number, raw in enumerate(batch, 1)]}


def _check(service: Service, environ: Environ) -> dict[str, object]:
    """Rspamd's clients deliver mail as it came on any error, forged verdicts and all. So we give none."""
    limit, body = service.config.max_bytes, read_body(service, environ, may_cut=True)
    envelope = rspamd.envelope_from(lambda name: environ.get(f"HTTP_{name.upper().replace('-', '_')}"))
    try:
        raw = rspamd.message_from(body, limit)
    except ProtocolError as error:
        log("refused", via="rspamd", reason=error)
        return rspamd.check_reply(b"", None)
    envelope = envelope._replace(whole=len(raw) <= limit)
    return rspamd.check_reply(raw, service.try_to_decide(raw[:limit], "rspamd", envelope, explain=True))


VERDICT_ROUTES: dict[str, Callable[[Service, Environ], Any]] = {"/v1/score": _score, "/checkv2": _check}


def answer(service: Service, path: str, environ: Environ) -> Reply:
    """Mail waits for these routes, so they need no Flask, whose dispatch costs nearly as much as scoring."""
    try:
        require_access(service, environ)
        document = VERDICT_ROUTES[path](service, environ)
        return 200, JSON, json.dumps(document).encode() + b"\n"
    except Exception as error:
        return error_reply(service, error)
