"""The options of `spamfilter serve` that turn the inbound webhooks on."""

import functools
from collections.abc import Callable
from typing import Any

import click

from spamfilter.servers.config import read_webhooks


def webhook_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes one keyword, `webhooks: WebhookConfig | None`."""

    @click.option(
        "--deliver",
        metavar="TARGET",
        help="Hand the mail of inbound webhooks to maildir:PATH, smtp://HOST:PORT, lmtp://HOST:PORT, "
        "lmtp:/SOCKET or a URL. score-only keeps no mail.  [default: $SPAMFILTER_DELIVER]",
    )
    @click.option(
        "--webhook-secret-file",
        metavar="FILE",
        help="Holds the password in the providers' URLs.  [default: $SPAMFILTER_WEBHOOK_SECRET]",
    )
    @click.option(
        "--mailgun-key-file",
        metavar="FILE",
        help="Holds Mailgun's signing key.  [default: $SPAMFILTER_MAILGUN_KEY]",
    )
    @functools.wraps(command)
    def with_webhooks(
        deliver: str | None, webhook_secret_file: str | None, mailgun_key_file: str | None, **others: Any
    ) -> None:
        command(webhooks=read_webhooks(deliver, webhook_secret_file, mailgun_key_file), **others)

    return with_webhooks
