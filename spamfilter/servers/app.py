"""The Flask app: blueprints around one context, with errors as JSON."""

from flask import Flask, Response, jsonify
from werkzeug.exceptions import BadRequest, HTTPException, ServiceUnavailable

from spamfilter.errors import SpamFilterError
from spamfilter.protocols.errors import ProtocolError
from spamfilter.servers import api, mail_servers
from spamfilter.servers.config import ServerConfig, config_from_environment
from spamfilter.servers.context import UNEXPLAINED_FAULT, Context, context
from spamfilter.servers.page import views as page
from spamfilter.servers.webhooks import routes as webhooks


def create_app(config: ServerConfig | None = None) -> Flask:
    """Without a config, the SPAMFILTER_ environment variables are read."""
    config = config or config_from_environment()
    app = Flask("spamfilter", static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = config.max_bytes
    app.extensions["spamfilter"] = Context(config)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.register_blueprint(api.blueprint)
    app.register_blueprint(mail_servers.blueprint)
    app.register_blueprint(page.blueprint)
    if config.webhooks:
        app.register_blueprint(webhooks.create_blueprint(config.webhooks, config.home))
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(ProtocolError, lambda error: _refusal(BadRequest(str(error))))
    app.register_error_handler(Exception, _fault)
    return app


def _refusal(error: HTTPException) -> Response:
    response = jsonify(error=error.description)
    response.status_code = error.code or 500
    response.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    return response


def _fault(error: Exception) -> Response:
    """503, because mail servers and providers try that again."""
    context().fault("http", error)
    reason = str(error) if isinstance(error, SpamFilterError) else UNEXPLAINED_FAULT
    return _refusal(ServiceUnavailable(reason))
