"""The inbound webhooks. A 200 tells the provider that the mail is ours, so it is sent only after delivery."""

from collections.abc import Callable
from functools import partial

from flask import Blueprint, Response, jsonify, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import BadRequest, HTTPException, ServiceUnavailable, Unauthorized

from spamfilter.config import Config
from spamfilter.errors import ProtocolError
from spamfilter.filter.decision import Envelope
from spamfilter.model.result import Result
from spamfilter.protocols.webhooks import providers, sns
from spamfilter.protocols.webhooks.courier import courier_for, fingerprint
from spamfilter.servers.exchange import read_body, same_secret
from spamfilter.servers.monitoring import log
from spamfilter.servers.service import current_service

_DROPS_MAIL_ON_4XX = {"sendgrid", "ses"}


def create_blueprint(config: Config) -> Blueprint:
    """Only a provider with a credential has routes. Mailgun posts raw mail to a URL ending in "mime"."""
    receive = _Receiver(config).receive
    blueprint = Blueprint("webhooks", __name__, url_prefix="/webhooks")
    secret = config.secret("webhook_secret")
    paths = (
        *(("mailgun", "mailgun/mime") if secret or config.secret("mailgun_key") else ()),
        *(("sendgrid", "postmark") if secret else ()),
        *(("ses",) if secret or config.ses_topic else ()),
    )
    for path in paths if config.secret("deliver") else ():
        blueprint.add_url_rule(
            f"/{path}",
            path.replace("/", "_"),
            receive,
            methods=["POST"],
            defaults={"provider": path.partition("/")[0]},
            strict_slashes=False,  # providers do not follow redirects
        )
    return blueprint


class _Receiver:
    def __init__(self, config: Config) -> None:
        self._secret, self._courier = config.secret("webhook_secret"), courier_for(config)
        self._topics = config.ses_topic
        self._readers: dict[str, Callable[[str, bytes], providers.Post | None]] = {
            "mailgun": partial(providers.read_mailgun, key=config.secret("mailgun_key")),
            "sendgrid": providers.read_sendgrid,
            "postmark": providers.read_postmark,
            "ses": self._read_ses,
        }

    def receive(self, provider: str) -> Response:
        try:
            post = self._read(provider)
            return jsonify(self._accept(provider, post) if post else {"delivery": "none"})
        except HTTPException as refusal:
            log("webhook refused", via=provider, status=refusal.code, error=refusal.description)
            # SNS sends its password only after a 401.
            is_challenge = provider == "ses" and refusal.code == 401 and not request.authorization
            if provider in _DROPS_MAIL_ON_4XX and not is_challenge:
                raise ServiceUnavailable(refusal.description) from None
            raise
        except Exception as error:
            current_service().fault(provider, error)
            raise ServiceUnavailable("The message was not delivered; the log says why.") from None

    def _read(self, provider: str) -> providers.Post | None:
        password = request.authorization.get("password") if request.authorization else None
        # A subscription made without the secret would lose mail to the 401 once a secret was set.
        is_pinned = provider == "ses" and self._topics
        if self._secret and not is_pinned and not same_secret(password or "", self._secret):
            raise _unauthorized("The webhook secret is wrong or missing.")
        try:
            return self._readers[provider](
                request.content_type or "", read_body(current_service(), request.environ)
            )
        except providers.SignatureError as error:
            raise _unauthorized(str(error)) from None
        except ProtocolError as error:
            raise BadRequest(str(error)) from None

    def _read_ses(self, _content_type: str, body: bytes) -> providers.Post | None:
        kind, topic, message, url = sns.read_notification(body, self._topics)
        if url:
            # As a field, the URL would be cut short.
            log(f"webhook subscription url={url}", via="ses", type=kind, topic=topic)
            return None
        if not (post := providers.read_ses(message)):
            log("webhook set up", via="ses", topic=topic)
        return post

    def _accept(self, provider: str, post: providers.Post) -> dict[str, object]:
        def score(raw: bytes) -> Result:
            return current_service().decide(raw, provider, envelope).result

        parcel, queue_id = post.parcel, post.provider_id or None
        envelope = Envelope(
            parcel.recipients, parcel.sender, post.client, None, queue_id, True, post.authentication
        )
        if self._courier is None:
            return {**score(parcel.raw).to_json(provider), "delivery": "none"}
        key = fingerprint(provider.encode(), parcel.sender.encode(), post.provider_id.encode() or parcel.raw)
        if post.signature and not self._secret:
            # The signature alone vouches for this post, so it is tied to the first message that it brought.
            with self._courier.record.hold(fingerprint(post.signature)) as brought:
                if brought and key not in brought:
                    raise _unauthorized("This signature already came with another message.")
                result = self._courier.deliver(key, parcel, score)
                brought.add([key])
        else:
            result = self._courier.deliver(key, parcel, score)
        log("webhook retried" if result is None else "webhook delivered", via=provider, key=key[:12])
        if result is None:
            return {"delivery": "earlier"}
        return {**result.to_json(provider), "delivery": "done"}


def _unauthorized(reason: str) -> Unauthorized:
    return Unauthorized(reason, www_authenticate=WWWAuthenticate("basic", {"realm": "webhooks"}))
