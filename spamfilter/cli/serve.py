"""`spamfilter serve`."""

import click

from spamfilter.cli.options import home_option, model_option
from spamfilter.cli.webhook_options import webhook_options
from spamfilter.servers.config import (
    DEFAULT_MAX_MEGABYTES,
    DEFAULT_TIMEOUT,
    MEGABYTE,
    ServerConfig,
    parse_networks,
    read_token,
)
from spamfilter.servers.webhooks.config import WebhookConfig

_DEFAULT_HTTP = "127.0.0.1:8783"
_MOST_DEFAULT_WORKERS = 4


@click.command()
@click.option(
    "--http",
    metavar="ADDRESS",
    help=f"Serve the HTTP API, Rspamd's protocol and the page.  [with no address given: {_DEFAULT_HTTP}]",
)
@click.option("--spamd", metavar="ADDRESS", help="Serve SpamAssassin's protocol, for Exim and spamc.")
@click.option("--milter", metavar="ADDRESS", help="Serve as a milter, for Postfix and Sendmail.")
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    metavar="N",
    help=f"Processes to use.  [default: one for each core, up to {_MOST_DEFAULT_WORKERS}]",
)
@click.option(
    "--token-file", metavar="FILE", help="Holds the token for HTTP clients.  [default: $SPAMFILTER_TOKEN]"
)
@click.option(
    "--allow", multiple=True, metavar="NETWORK", help="Let clients on this network score without the token."
)
@click.option("--allow-tell", is_flag=True, help="Let spamd clients teach the filter (spamc -L).")
@click.option(
    "--reject-at",
    type=click.FloatRange(5.0, 9.9),
    metavar="POINTS",
    help="Reject spam from this many points, once tuned on 299 of your ham.  [default: only tag]",
)
@click.option(
    "--max-size",
    type=click.IntRange(min=1),
    default=DEFAULT_MAX_MEGABYTES,
    show_default=True,
    metavar="MB",
    help="The most that is kept of one request.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(1, 3600),
    default=DEFAULT_TIMEOUT,
    show_default=True,
    metavar="SECONDS",
    help="The longest that a client may take to send one request.",
)
@webhook_options
@home_option
@model_option
def command(
    http: str | None,
    spamd: str | None,
    milter: str | None,
    workers: int | None,
    token_file: str | None,
    allow: tuple[str, ...],
    allow_tell: bool,
    reject_at: float | None,
    max_size: int,
    timeout: float,
    webhooks: WebhookConfig | None,
    home: str | None,
    model_path: str | None,
) -> None:
    """Run the service that mail servers ask for verdicts.

    An ADDRESS is HOST:PORT or unix:PATH. New models and corrections are picked up without a restart.

    \b
    Example:
      spamfilter serve --http 127.0.0.1:8783 --milter 127.0.0.1:8784
      curl --data-binary @message.eml http://127.0.0.1:8783/v1/score
    """
    from spamfilter.parallel import core_count
    from spamfilter.servers.addresses import parse_address
    from spamfilter.servers.supervisor import serve

    config = ServerConfig(
        home=home,
        model_path=model_path,
        token=read_token(token_file),
        allowed=parse_networks(allow),
        reject_at=reject_at,
        allow_tell=allow_tell,
        max_bytes=max_size * MEGABYTE,
        timeout=timeout,
        webhooks=webhooks,
    )
    given = {name: text for name, text in {"http": http, "spamd": spamd, "milter": milter}.items() if text}
    addresses = {name: parse_address(text) for name, text in (given or {"http": _DEFAULT_HTTP}).items()}
    serve(config, addresses, workers or min(core_count(), _MOST_DEFAULT_WORKERS))
