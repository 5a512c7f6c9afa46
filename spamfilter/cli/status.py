"""`spamfilter status`, `maintain` and `models`: looking after a home and its models."""

import json
from typing import Any

import click

from spamfilter.cli.options import AUTHENTICATION, config_options, json_option
from spamfilter.cli.output import EXIT_ERROR, local_time, say, say_outcome, say_table, warn
from spamfilter.config import DECLARED, SECRETS, Config
from spamfilter.filter.filter import Filter
from spamfilter.home import models
from spamfilter.home.database import Database
from spamfilter.home.status import Status
from spamfilter.home.upkeep import maintain


@click.command("status")
@config_options("model", *AUTHENTICATION)
@json_option
def status_command(config: Config, as_json: bool) -> None:
    """Show the active model, what it rests on, what is lacking, and the config in force.

    Exits 2 if the home or its database has a fault.

    \b
    Example:
      spamfilter status
    """
    found, values = Status(config), _values(config)
    if as_json:
        click.echo(json.dumps(vars(found) | {"config": values}))
    else:
        _show(found)
        say()
        say_table([(name, str(each["value"]), each["from"]) for name, each in values.items()], "<<<")
    for problem in found.problems:
        warn(problem)
    if found.problems:
        click.get_current_context().exit(EXIT_ERROR)


def _values(config: Config) -> dict[str, dict[str, Any]]:
    """Each setting that has a value, and where that is from. Of a secret, only that it is set."""
    values = {name: getattr(config, name) for name in DECLARED}
    values |= {name: " ".join(map(str, each)) or None for name, each in values.items() if type(each) is tuple}
    return {
        name: {"value": "(secret)" if name in SECRETS else value, "from": config.origins.get(name, "default")}
        for name, value in values.items()
        if value is not None
    }


def _show(found: Status) -> None:
    say("It catches too little spam. " * found.catches_too_little + found.summary)
    say()
    own = f"{found.classifier}, fitted on {found.fitted_on:,} messages"
    rows = [
        ("Model", f"{found.model} ({'the bundled starter' if found.starter else own})"),
        ("Path", found.path),
        ("Margins", "unsure above {unsure:.3f}, spam above {spam:.3f}".format(**found.thresholds)),
    ]
    if home := found.home:
        rows += [("Home", home["folder"]), ("Database", home["database"])]
        mail = "{ham:,} ham, {spam:,} spam to fit on" + "; {set_aside:,} more set aside" * bool(
            home["set_aside"]
        )
        corrections = "{corrections:,} in force, {corrections_since_fit:,} since the last fit"
        corrections += "; {personal:,} hold only for their own users, and are not fitted" * bool(
            home["personal"]
        )
        people = "{rules:,} rules, {correspondents:,} correspondents and sent messages"
        rows += [
            (name, text.format(**home))
            for name, text in (("Mail", mail), ("Corrections", corrections), ("People", people))
        ]
    say_table(rows, "<<")
    say()
    for line in found.outlook:
        say(line)
    if traffic := found.traffic:
        days = traffic["days"]
        say()
        say_table([list(days[0]), *([str(cell) for cell in day.values()] for day in days)], "<>>>>>")
        lost, promised = traffic["ham_lost"], traffic["ham_lost_bound"]
        say(f"Ham lost, going by rescues: {lost:.2%}. Promised: at most {promised:.2%}.")
    for line in found.lacking:
        say(f"Lacking: {line}")


@click.command("maintain")
@config_options()
def maintain_command(config: Config) -> None:
    """Do one round of the upkeep that `serve` and `imap --watch` do by themselves.

    It stores what was noted of verdicts, deletes what has expired, learns from the verdicts that users
    let stand, and refits if that is due. Run it from cron where neither of those runs.

    \b
    Example:
      spamfilter maintain
    """
    models.sync(database := Database(config))
    say_outcome(maintain(database) or "up to date")


@click.group("models")
def models_command() -> None:
    """List the home's models, or go back to one.

    \b
    Example:
      spamfilter models list
      spamfilter models rollback
    """


@models_command.command("list")
@config_options()
@json_option
def list_models(config: Config, as_json: bool) -> None:
    """List the kept models, newest first. The active one is starred.

    \b
    Example:
      spamfilter models list --json
    """
    versions = Database(config).read(models.listing)
    if as_json:
        for version in versions:
            click.echo(json.dumps(version._asdict()))
    elif not versions:
        say("No model has been trained in this home yet.")
    else:
        rows = [("", "model", "made", "by", "classifier", "ham", "spam")]
        for version in versions:
            made = local_time(version.created)
            about = (version.reason, version.classifier, f"{version.ham:,}", f"{version.spam:,}")
            rows.append(("*" if version.active else "", version.id, made, *about))
        say_table(rows, "<<<<<>>")


@models_command.command()
@click.argument("model_id", metavar="[MODEL]", required=False)
@config_options()
def rollback(model_id: str | None, config: Config) -> None:
    """Go back to the model that the active one replaced.

    MODEL names any kept model by its id, or "starter". Mail that only the active one learned is set aside.

    \b
    Example:
      spamfilter models rollback
    """
    say(f"Model {models.rollback(Database(config), model_id).id} is now active.")


@models_command.command()
@config_options()
def sync(config: Config) -> None:
    """Copy the active model, corrections, rules and correspondents from the database.

    A running server does this by itself. Use it from cron on a host that shares a database but runs no
    server, or to replace a damaged file.

    \b
    Example:
      SPAMFILTER_DATABASE=postgresql://spamfilter@db/spamfilter spamfilter models sync
    """
    models.sync(Database(config))
    say(f"Model {Filter(config).model.id} is active.")
