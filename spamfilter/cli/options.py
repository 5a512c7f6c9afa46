"""Options that several commands share."""

import functools
import os
from collections.abc import Callable, Collection, Sequence
from typing import Any, cast

import click

from spamfilter.config import DECLARED, SECRETS, flag_of, load_config
from spamfilter.errors import SpamFilterError
from spamfilter.users import SITE, named_user

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
user_option = click.option(
    "--user",
    metavar="ADDRESS",
    callback=lambda _context, _parameter, given: SITE if given is None else _user(given),
    help="Whose mail this is about.  [default: the site's]",
)
AUTHENTICATION = ("authserv_id", "authserv_methods")
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Processes to use.  [default: one for each core]"
)


def gathered(
    options: Sequence[Decorator], names: Collection[str], into: Callable[..., dict[str, Any]]
) -> Decorator:
    """Adds the options. In place of the arguments called `names`, the command gets what `into` makes."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapped(**arguments: Any) -> Any:
            given = {name: arguments.pop(name) for name in names if name in arguments}
            return command(**into(**given), **arguments)

        return functools.reduce(
            lambda inner, option: option(inner), reversed(options), cast(Command, wrapped)
        )

    return decorate


def config_options(*names: str) -> Decorator:
    """Flags for these settings and the home. Passes the command a `config`."""
    return gathered(flags_for(*names, "home"), [*DECLARED, *(f"{name}_file" for name in SECRETS)], _config)


def flags_for(*names: str) -> list[Decorator]:
    return [_flag(name) for name in names]


def _flag(name: str) -> Decorator:
    default, about = DECLARED[name].default, DECLARED[name].metadata
    key = f"{name}_file" if name in SECRETS and about["metavar"] == "FILE" else name  # `ps` shows flags
    flag, text = flag_of(key), about["help"] + f"  [default: {default}]" * bool(default)
    if default is False:
        return click.option(f"{flag}/--no-{flag[2:]}", key, default=None, help=text)
    return click.option(flag, key, metavar=about["metavar"], multiple=default == (), help=text)


def _user(given: str) -> str:
    try:
        return named_user(given)
    except SpamFilterError as error:
        raise click.BadParameter(str(error)) from None


def _config(**flags: object) -> dict[str, Any]:
    return {"config": load_config(**flags)}


def require_writable_folder(path: str) -> None:
    """For an option's callback, so that the user hears of it before the work and not after."""
    folder = os.path.dirname(os.path.realpath(path))
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise click.BadParameter(f"the folder of {path} is missing or cannot be written to")
