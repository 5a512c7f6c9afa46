"""spamfilter models"""

import json

import click

from spamfilter.cli import times
from spamfilter.cli.options import config_options, json_option
from spamfilter.cli.output import say, say_table
from spamfilter.config import Config
from spamfilter.filter.filter import Filter
from spamfilter.home import activation
from spamfilter.home.database import Database
from spamfilter.home.kept import Kept


@click.group("models")
def command() -> None:
    """List the home's models, or go back to one.

    \b
    Example:
      spamfilter models list
      spamfilter models rollback
    """


@command.command("list")
@config_options()
@json_option
def list_models(config: Config, as_json: bool) -> None:
    """List the kept models, newest first. The active one is starred.

    \b
    Example:
      spamfilter models list --json
    """
    versions = Kept(Database(config)).models()
    if as_json:
        for version in versions:
            click.echo(json.dumps(version._asdict()))
    elif not versions:
        say("No model has been trained in this home yet.")
    else:
        rows = [("", "model", "made", "by", "classifier", "ham", "spam")]
        for version in versions:
            made = times.shown(version.created)
            about = (version.reason, version.classifier, f"{version.ham:,}", f"{version.spam:,}")
            rows.append(("*" if version.active else "", version.id, made, *about))
        say_table(rows, "<<<<<>>")


@command.command()
@click.argument("model_id", metavar="[MODEL]", required=False)
@config_options()
def rollback(model_id: str | None, config: Config) -> None:
    """Go back to the model that the active one replaced.

    MODEL names any kept model by its id, or "starter". Mail that only the active one learned is set aside.

    \b
    Example:
      spamfilter models rollback
    """
    say(f"Model {activation.rollback(Database(config), model_id).id} is now active.")


@command.command()
@config_options()
def sync(config: Config) -> None:
    """Copy the active model, corrections, rules and correspondents from the database.

    A running server does this by itself. Use it from cron on a host that shares a database but runs no
    server, or to replace a damaged file.

    \b
    Example:
      SPAMFILTER_DATABASE=postgresql://spamfilter@db/spamfilter spamfilter models sync
    """
    activation.sync(Database(config))
    say(f"Model {Filter(config).model.id} is active.")
