"""spamfilter status"""

import json
from typing import TYPE_CHECKING

import click

from spamfilter.cli.options import home_option, json_option, model_option
from spamfilter.cli.output import EXIT_ERROR, say, warn
from spamfilter.cli.table import say_table

if TYPE_CHECKING:
    from spamfilter.service.status import Status


@click.command("status")
@home_option
@model_option
@json_option
def command(home: str | None, model_path: str | None, as_json: bool) -> None:
    """Show the active model, what it rests on, and what is lacking.

    Exits 2 if the home or its database has a fault.

    \b
    Example:
      spamfilter status
    """
    from spamfilter.service.status import status

    found = status(home, model_path)
    if as_json:
        click.echo(json.dumps(found._asdict() | {"home": found.home and found.home._asdict()}))
    else:
        _show(found)
    for problem in found.problems:
        warn(problem)
    if found.problems:
        click.get_current_context().exit(EXIT_ERROR)


def _show(found: "Status") -> None:
    kind = (
        "the bundled starter"
        if found.starter
        else f"{found.classifier}, fitted on {found.fitted_on:,} messages"
    )
    rows = [
        ("Model", f"{found.model} ({kind})"),
        ("Path", found.path),
        ("Margins", "unsure above {unsure:.3f}, spam above {spam:.3f}".format(**found.thresholds)),
    ]
    if home := found.home:
        rows += [
            ("Home", home.folder),
            ("Database", home.database),
            ("Mail", f"{home.ham:,} ham, {home.spam:,} spam"),
            (
                "Corrections",
                f"{home.corrections:,} in force, {home.corrections_since_fit:,} since the last fit",
            ),
        ]
    say_table(rows, "<<")
    say()
    for line in found.outlook:
        say(line)
    for line in found.lacking:
        say(f"Lacking: {line}")
