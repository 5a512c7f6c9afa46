"""The Flask app: blueprints around one service, with errors as JSON."""

from functools import partial

from flask import Flask, Response, request

from spamfilter.config import Config, load_config
from spamfilter.servers import api, webhooks
from spamfilter.servers.exchange import Reply, error_reply
from spamfilter.servers.monitoring import Metrics
from spamfilter.servers.page import routes as page
from spamfilter.servers.service import Service, Spare


def create_app(
    config: Config | None = None, spare: Spare | None = None, metrics: Metrics | None = None
) -> Flask:
    """Without a config, the environment and config.toml are read."""
    service = Service(config or load_config(), spare, metrics)
    app = Flask("spamfilter", static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=service.config.max_bytes, SECRET_KEY=service.token)
    app.config.update(SESSION_COOKIE_NAME="spamfilter_session", SESSION_COOKIE_SAMESITE="Strict")
    app.session_interface = page.Sessions()
    app.extensions["spamfilter"] = service
    app.json.sort_keys = False  # type: ignore[attr-defined]
    for path in api.VERDICT_ROUTES:
        app.add_url_rule(path, f"api.{path}", partial(_verdict, service, path), methods=["POST"])
    for blueprint in (api.blueprint, page.blueprint, webhooks.create_blueprint(service.config)):
        app.register_blueprint(blueprint)
    app.register_error_handler(Exception, lambda error: _response(error_reply(service, error)))
    return app


def _verdict(service: Service, path: str) -> Response:
    return _response(api.answer(service, path, request.environ))


def _response(reply: Reply) -> Response:
    return Response(reply[2], reply[0], reply[1])
