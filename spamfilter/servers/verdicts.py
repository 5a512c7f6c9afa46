"""The two routes that mail waits for. They need no Flask, whose dispatch costs nearly as much as scoring."""

import json
from collections.abc import Callable
from typing import Any

from spamfilter.errors import ProtocolError
from spamfilter.protocols import api, rspamd
from spamfilter.protocols.documents import read_object
from spamfilter.servers.access import require_access
from spamfilter.servers.exchange import (
    JSON,
    Environ,
    Reply,
    error_reply,
    is_json,
    posted_mail,
    query_of,
    read_body,
)
from spamfilter.servers.log import log
from spamfilter.servers.service import Service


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


ROUTES: dict[str, Callable[[Service, Environ], Any]] = {"/v1/score": _score, "/checkv2": _check}


def answer(service: Service, path: str, environ: Environ) -> Reply:
    try:
        require_access(service, environ)
        document = ROUTES[path](service, environ)
        return 200, JSON, json.dumps(document).encode() + b"\n"
    except Exception as error:
        return error_reply(service, error)
