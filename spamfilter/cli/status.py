"""spamfilter status"""

import json
from typing import Any

import click

from spamfilter.cli.options import AUTHENTICATION, config_options, json_option
from spamfilter.cli.output import EXIT_ERROR, say, say_table, warn
from spamfilter.config import DECLARED, SECRETS, Config
from spamfilter.home.status import Status


@click.command("status")
@config_options("model", *AUTHENTICATION)
@json_option
def command(config: Config, as_json: bool) -> None:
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
    own = f"{found.classifier}, fitted on {found.fitted_on:,} messages"
    rows = [
        ("Model", f"{found.model} ({'the bundled starter' if found.starter else own})"),
        ("Path", found.path),
        ("Margins", "unsure above {unsure:.3f}, spam above {spam:.3f}".format(**found.thresholds)),
    ]
    if home := found.home:
        rows += [("Home", home["folder"]), ("Database", home["database"])]
        rows += [("Mail", "{ham:,} ham, {spam:,} spam".format(**home))]
        rows += [
            (
                "Corrections",
                "{corrections:,} in force, {corrections_since_fit:,} since the last fit".format(**home),
            )
        ]
        rows += [
            ("People", "{rules:,} rules, {correspondents:,} correspondents and sent messages".format(**home))
        ]
    say_table(rows, "<<")
    say()
    for line in found.outlook:
        say(line)
    if traffic := found.traffic:
        days = traffic["days"]
        say()
        say_table([list(days[0]), *([str(cell) for cell in day.values()] for day in days)], "<>>>>>")
        say(
            "Ham lost, going by rescues: {ham_lost:.2%}. Promised: at most {ham_lost_bound:.2%}.".format(
                **traffic
            )
        )
    for line in found.lacking:
        say(f"Lacking: {line}")
