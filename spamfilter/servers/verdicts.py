"""The two routes that mail waits for. They need no Flask, whose dispatch costs nearly as much as scoring."""

import json
from collections.abc import Callable
from typing import Any

from werkzeug.exceptions import BadRequest

from spamfilter.deciding.decision import NO_ENVELOPE
from spamfilter.protocols import api, rspamd
from spamfilter.protocols.documents import read_object
from spamfilter.servers.access import require_access
from spamfilter.servers.exchange import (
    JSON,
    Environ,
    Reply,
    error_reply,
    is_json,
    query_of,
    read_body,
    uploaded,
)
from spamfilter.servers.service import Service

_SWITCH = {"": True, "1": True, "true": True, "0": False, "false": False}


def _score(service: Service, environ: Environ, body: bytes) -> dict[str, object]:
    def scored(raw: bytes, source: str = "request") -> dict[str, object]:
        return service.decide(raw, "http", envelope, bool(explain)).result.to_json(source)

    query = query_of(environ)
    document = read_object(body) if is_json(environ) else {}
    envelope = api.envelope_from(query, document) if query or document else NO_ENVELOPE
    if (explain := _SWITCH.get(dict(query).get("explain", "0").lower())) is None:
        raise BadRequest("explain must be true or false.")
    explain = explain or document.get("explain") is True
    if not is_json(environ):
        return scored(uploaded(service, body))
    if (batch := api.batch_from(document)) is None:
        return scored(api.message_from(document))
    return {"results": [scored(raw, f"request#{number}") for number, raw in enumerate(batch, 1)]}


def _check(service: Service, environ: Environ, body: bytes) -> dict[str, object]:
    raw = rspamd.message_from(body, service.config.max_bytes)
    envelope = rspamd.envelope_from(lambda name: environ.get(f"HTTP_{name.upper().replace('-', '_')}"))
    return rspamd.check_reply(raw, service.decide(raw, "rspamd", envelope, explain=True))


ROUTES: dict[str, Callable[[Service, Environ, bytes], Any]] = {"/v1/score": _score, "/checkv2": _check}


def answer(service: Service, path: str, environ: Environ) -> Reply:
    try:
        require_access(service, environ)
        document = ROUTES[path](service, environ, read_body(service, environ))
        return 200, JSON, json.dumps(document).encode() + b"\n"
    except Exception as error:
        return error_reply(service, error)
