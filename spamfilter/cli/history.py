"""spamfilter history"""

import json
from typing import Any

import click

from spamfilter.cli.options import config_options, json_option, user_option
from spamfilter.cli.output import When, iso_time, local_time, say, say_table, since_option, warn
from spamfilter.config import Config
from spamfilter.home import history
from spamfilter.home.database import Database
from spamfilter.home.history import store_journal
from spamfilter.labels import Verdict

_SHOWN = 100


@click.command("history")
@user_option
@click.option("--sender", metavar="TEXT", help="Any part of the sender's address.")
@click.option("--subject", metavar="TEXT", help="Any part of the subject.")
@click.option("--verdict", type=click.Choice([each.value for each in Verdict], case_sensitive=False))
@click.option("--queue-id", metavar="ID", help="The mail server's id for the message.")
@click.option("--message-id", metavar="ID")
@since_option
@click.option("--until", type=When(is_end=True), help="Up to this time.")
@click.option(
    "--limit", type=click.IntRange(1, 10**9), metavar="N", help=f"[default: {_SHOWN}; with --json, all]"
)
@json_option
@config_options()
def history_command(limit: int | None, as_json: bool, config: Config, **wanted: Any) -> None:
    """Show the verdicts that `serve` gave, newest first.

    \b
    Example:
      spamfilter history --user ann@example.org --since 10:00 --until 10:30
      spamfilter history --queue-id 4F2A81C0D3 --json
    """
    database, limit = Database(config), limit or (None if as_json else _SHOWN)
    store_journal(database)
    rows = database.read(history.search, history.Search(**wanted), limit)
    if as_json:
        for row in rows:
            click.echo(json.dumps(row | {"time": iso_time(row["time"])}))
    elif rows:
        heading = ("id", "time", "verdict", "points", "decided by", "queue id", "sender", "recipients")
        say_table([(*heading, "subject"), *map(_cells, rows)], "><<><<<<<")
        if len(rows) == limit:
            warn(f"these are the newest {limit:,}; narrow the search, or raise --limit")
    else:
        say("The history has no such verdicts.")


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    first, *others = row["recipients"] or ["-"]
    return (
        str(row["id"]),
        local_time(row["time"]),
        "rejected" if row["rejected"] else row["verdict"],
        f"{row['points']:.1f}",
        row["decided_by"] + f" ({row['why']})" * bool(row["why"]),
        row["queue_id"] or "-",
        row["sender"][:50] or "-",
        first + f" and {len(others)} more" * bool(others),
        row["subject"][:60],
    )
