"""spamfilter corrections"""

import json

import click

from spamfilter.cli import times
from spamfilter.cli.options import config_options, json_option, user_option
from spamfilter.cli.output import say, say_table
from spamfilter.config import Config
from spamfilter.errors import SpamFilterError
from spamfilter.home import teaching
from spamfilter.home.corrections import Correction
from spamfilter.home.database import Database
from spamfilter.home.kept import Kept
from spamfilter.home.retraining import refit

_ids = click.argument("ids", metavar="[ID]...", nargs=-1, type=int)


@click.group("corrections")
def command() -> None:
    """See who corrected what, or take corrections back.

    \b
    Example:
      spamfilter corrections list --since 2h
      spamfilter corrections undo --user ann@example.org --since 2h
    """


@command.command("list")
@_ids
@user_option
@times.since_option
@json_option
@config_options()
def list_corrections(
    ids: tuple[int, ...], user: str, since: float | None, as_json: bool, config: Config
) -> None:
    """List everybody's corrections, or one user's, oldest first.

    \b
    Example:
      spamfilter corrections list --user ann@example.org
    """
    kept = Kept(Database(config))
    rows = [kept.described(each) for each in _chosen(kept, ids, user or None, since)]
    if as_json:
        for row in rows:
            click.echo(json.dumps(row | {"time": times.iso(row["time"]) if row["time"] else None}))
    elif rows:
        table = [("id", "time", "user", "via", "label", "sender", "subject")]
        for row in rows:
            when = times.shown(row["time"]) if row["time"] else "unknown"
            about = (row["user"] or "(site)", row["via"], row["label"], row["sender"], row["subject"][:60])
            table.append((str(row["id"]), when, *about))
        say_table(table, "><<<<<<")
    else:
        say("There are no such corrections.")


@command.command()
@_ids
@user_option
@times.since_option
@config_options()
def undo(ids: tuple[int, ...], user: str, since: float | None, config: Config) -> None:
    """Take back these corrections, or a user's, or the site's since a time; and refit.

    What held before each of them holds again.

    \b
    Example:
      spamfilter corrections undo --user ann@example.org --since 10:15
      spamfilter corrections undo 17 18
    """
    if not (ids or user or since is not None):
        raise click.UsageError("say which: give ids, --user or --since")
    kept = Kept(Database(config))
    if not (chosen := _chosen(kept, ids, user if user or not ids else None, since)):
        raise SpamFilterError(
            f"{user or 'the site'} has no such corrections; see `spamfilter corrections list`"
        )
    teaching.undo(kept.database, chosen)
    say(f"Undid {len(chosen):,} correction{'s' * (len(chosen) > 1)}")
    if outcome := refit(kept.database, wait=True):
        say(f"{outcome[0].upper()}{outcome[1:]}.")


def _chosen(kept: Kept, ids: tuple[int, ...], user: str | None, since: float | None) -> list[Correction]:
    found = kept.corrections(user, since)
    if missing := set(ids) - {each.id for each in found}:
        raise SpamFilterError(f"there is no such correction with the id {min(missing)}")
    return [each for each in found if not ids or each.id in ids]
