"""`spamfilter serve`."""

import click

from spamfilter.cli.options import config_options
from spamfilter.config import Config

_SETTINGS = (
    "http", "spamd", "milter", "workers", "token", "allow", "allow_tell", "reject_at", "max_size",
    "timeout", "deliver", "webhook_secret", "mailgun_key", "ses_topic",
    "authserv_id", "authserv_methods",
    "judge_outbound", "history_days", "history_text", "traffic_days", "model",
)  # fmt: skip


@click.command("serve")
@config_options(*_SETTINGS)
def serve_command(config: Config) -> None:
    """Run the service that mail servers ask for verdicts.

    An ADDRESS is HOST:PORT or unix:PATH; with none, HTTP is served on 127.0.0.1:8783. New models and
    corrections are picked up without a restart. Each option can also go into the home's config.toml.

    \b
    Example:
      spamfilter serve --http 127.0.0.1:8783 --milter 127.0.0.1:8784
      curl --data-binary @message.eml http://127.0.0.1:8783/v1/score
    """
    from spamfilter.servers.supervisor import serve

    serve(config)
