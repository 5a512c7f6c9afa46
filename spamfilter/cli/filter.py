"""`spamfilter filter`: a message passes through, whatever else goes wrong."""

import contextlib
import os
import sys

import click

from spamfilter.cli.options import AUTHENTICATION, flags_for, gathered
from spamfilter.cli.output import warn
from spamfilter.config import load_config
from spamfilter.errors import SpamFilterError
from spamfilter.mail.stamp import stamp
from spamfilter.model.result import Result, verdict_headers

EXIT_TRY_LATER = 75


class _Deferring(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Mail servers bounce on most exit codes, and a typing error in a recipe must not lose mail.
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            _complain(error.format_message())
            ctx.exit(EXIT_TRY_LATER)


@click.command("filter", cls=_Deferring)
@click.option("--user", "users", metavar="ADDRESS", multiple=True, help="A recipient. May be repeated.")
@gathered(flags_for("model", *AUTHENTICATION, "home"), (), dict)
def filter_command(users: tuple[str, ...], **flags: str | None) -> None:
    """Copy a message from standard input to standard output, with verdict headers added.

    Exits with 0 whenever the whole message was written, unscanned if need be, and with 75 otherwise.

    \b
    Example:
      spamfilter filter < message.eml
    """
    try:
        raw = sys.stdin.buffer.read()
        rest = memoryview(stamp(raw, verdict_headers(_score(raw, users, flags))))
        while rest:  # unbuffered, so that no write is left to fail after we have exited
            rest = rest[os.write(sys.stdout.fileno(), rest) :]
    except (Exception, KeyboardInterrupt) as error:
        _complain(f"the message was not passed on: {error!r}")
        sys.exit(EXIT_TRY_LATER)


def _score(raw: bytes, users: tuple[str, ...], flags: dict[str, str | None]) -> Result | None:
    try:
        from spamfilter.filter.decision import Envelope
        from spamfilter.filter.filter import Filter  # even a broken NumPy must not stop mail

        active, envelope = Filter(load_config(**flags)), Envelope(users)
        decision = active.decide(raw, envelope)
    except Exception as error:
        _complain(f"passed on unscanned: {error if isinstance(error, SpamFilterError) else repr(error)}")
        return None
    if users and (active.corrections or active.correspondents) and active.home.is_writable:
        try:
            from spamfilter.filter import journal

            journal.note(raw, envelope, decision, None, active)
        except Exception as error:
            _complain(f"the verdict was not noted for learning: {error}")
    return decision.result


def _complain(line: str) -> None:
    with contextlib.suppress(OSError):
        warn(line)
