"""spamfilter models"""

import json
import time

import click

from spamfilter.cli.options import home_option, json_option
from spamfilter.cli.output import say
from spamfilter.cli.table import say_table


@click.group("models")
def command() -> None:
    """List the home's models, or go back to one.

    \b
    Example:
      spamfilter models list
      spamfilter models rollback
    """


@command.command("list")
@home_option
@json_option
def list_models(home: str | None, as_json: bool) -> None:
    """List the kept models, newest first. The active one is starred.

    \b
    Example:
      spamfilter models list --json
    """
    from spamfilter.service.learning import Learner

    versions = Learner(home).models()
    if as_json:
        for version in versions:
            click.echo(json.dumps(version._asdict()))
    elif not versions:
        say("No model has been trained in this home yet.")
    else:
        rows = [("", "model", "made", "by", "classifier", "ham", "spam")]
        for version in versions:
            made = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(version.created))
            about = (version.reason, version.classifier, f"{version.ham:,}", f"{version.spam:,}")
            rows.append(("*" if version.active else "", version.id, made, *about))
        say_table(rows, "<<<<<>>")


@command.command()
@click.argument("model_id", metavar="[MODEL]", required=False)
@home_option
def rollback(model_id: str | None, home: str | None) -> None:
    """Go back to the model that the active one replaced.

    MODEL names any kept model by its id, or "starter". Labelled mail and corrections stay as they are.

    \b
    Example:
      spamfilter models rollback
    """
    from spamfilter.service.learning import Learner

    say(f"Model {Learner(home).rollback(model_id).id} is now active.")


@command.command()
@home_option
def sync(home: str | None) -> None:
    """Copy the active model and the corrections from the database.

    A running server does this by itself. Use it from cron on a host that shares a database but runs no
    server, or to replace a damaged file.

    \b
    Example:
      SPAMFILTER_DATABASE=postgresql://spamfilter@db/spamfilter spamfilter models sync
    """
    from spamfilter.service.active import ActiveFilter
    from spamfilter.service.learning import Learner

    Learner(home).sync()
    say(f"Model {ActiveFilter(home).model.id} is active.")
