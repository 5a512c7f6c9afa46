"""What the admin chose for the inbound webhooks."""

from typing import NamedTuple

from spamfilter.errors import SpamFilterError

SCORE_ONLY = "score-only"
_SHORTEST_SECRET = 8


class WebhookConfig(NamedTuple):
    target: str | None  # None: mail is only scored
    secret: str | None = None
    mailgun_key: str | None = None

    def __repr__(self) -> str:
        return "WebhookConfig(...)"  # It holds secrets.


def webhook_config(deliver: str | None, secret: str | None, mailgun_key: str | None) -> WebhookConfig | None:
    """None turns the webhooks off. Half a set-up is refused, because SendGrid drops mail on a 404."""
    if not (deliver or secret or mailgun_key):
        return None
    if not deliver:
        raise SpamFilterError(
            f"the webhooks have a credential but need --deliver TARGET or --deliver {SCORE_ONLY}"
        )
    if not (secret or mailgun_key):
        raise SpamFilterError(
            "--deliver needs a credential: set SPAMFILTER_WEBHOOK_SECRET or SPAMFILTER_MAILGUN_KEY"
        )
    if secret and len(secret) < _SHORTEST_SECRET:
        raise SpamFilterError(f"the webhook secret must have at least {_SHORTEST_SECRET} characters")
    return WebhookConfig(None if deliver == SCORE_ONLY else deliver, secret, mailgun_key)
