"""The HTTP routes that mail servers already know how to call: Rspamd's, and Stalwart's hook."""

from collections.abc import Mapping

from flask import Blueprint, Response, request

from spamfilter.labels import Label
from spamfilter.protocols import rspamd, stalwart
from spamfilter.protocols.documents import read_object
from spamfilter.servers.access import require_access, require_token
from spamfilter.servers.bodies import read_body
from spamfilter.servers.context import Context, context

blueprint = Blueprint("mail_servers", __name__)


def checked(service: Context, raw: bytes, queue_id: str | None) -> Mapping[str, object]:
    return rspamd.check_reply(raw, service.judge(raw, "rspamd", explain=True, queue_id=queue_id))


@blueprint.get("/ping")
def ping() -> Response:
    return Response("pong\r\n", content_type="text/plain")


@blueprint.post("/checkv2")
def check() -> Mapping[str, object]:
    require_access()
    return checked(context(), _rspamd_message(), request.headers.get("Queue-Id"))


@blueprint.post("/learnspam", defaults={"label": Label.SPAM})
@blueprint.post("/learnham", defaults={"label": Label.HAM})
def learn(label: Label) -> Mapping[str, object]:
    require_token()
    context().learn(_rspamd_message(), label, "rspamd")
    return {"success": True}


@blueprint.post("/hooks/stalwart")
def stalwart_hook() -> Mapping[str, object]:
    require_access()
    hook = stalwart.read_hook(read_object(read_body()))
    if hook is None:
        return stalwart.ACCEPT
    return stalwart.reply(hook, context().try_to_judge(hook.raw, "stalwart", queue_id=hook.queue_id))


def _rspamd_message() -> bytes:
    return rspamd.message_from(read_body(), context().config.max_bytes)
