"""spamfilter rules"""

import json
from typing import IO

import click

from spamfilter.cli.options import config_options, json_option, user_option
from spamfilter.cli.output import say, say_table, warn
from spamfilter.cli.reading import EXIT_UNREAD
from spamfilter.config import Config
from spamfilter.errors import SpamFilterError
from spamfilter.filter.rules import ALLOW, ALLOW_AUTHENTIC, BLOCK, Rule, pattern_of
from spamfilter.home import people
from spamfilter.home.database import Database
from spamfilter.home.rule_import import UnclearList, read_rules

_patterns = click.argument(
    "patterns",
    metavar="PATTERN...",
    nargs=-1,
    required=True,
    callback=lambda _context, _parameter, given: list(dict.fromkeys(map(pattern_of, given))),
)


@click.group("rules")
def rules_command() -> None:
    """Always let some senders through, or never.

    A PATTERN is an address, an @domain, or a glob with * and ?. It is matched with the address in From, and
    never the name. A user's rules come before the site's, and then the more specific first.

    \b
    Example:
      spamfilter rules allow @supplier.example
      spamfilter rules block 'offers@*.shop.example' --user ann@example.org
    """


@rules_command.command()
@_patterns
@click.option("--authenticated", is_flag=True, help="Only if DKIM, SPF or DMARC shows that it is from there.")
@user_option
@config_options()
def allow(patterns: list[str], authenticated: bool, user: str, config: Config) -> None:
    """Call mail from these senders ham, unless it is shown to be forged.

    \b
    Example:
      spamfilter rules allow accounts@supplier.example
    """
    _add([Rule(user, pattern, ALLOW_AUTHENTIC if authenticated else ALLOW) for pattern in patterns], config)


@rules_command.command()
@_patterns
@user_option
@config_options()
def block(patterns: list[str], user: str, config: Config) -> None:
    """Call mail from these senders spam. The envelope's sender counts too.

    \b
    Example:
      spamfilter rules block @offers.example
    """
    _add([Rule(user, pattern, BLOCK) for pattern in patterns], config)


@rules_command.command()
@_patterns
@user_option
@config_options()
def remove(patterns: list[str], user: str, config: Config) -> None:
    """Remove the rules for these patterns.

    \b
    Example:
      spamfilter rules remove @offers.example
    """
    people.remove_rules(Database(config), user, patterns)
    say(f"Removed for {user or 'the site'}: {', '.join(patterns)}")


@rules_command.command("list")
@user_option
@json_option
@config_options()
def list_rules(user: str, as_json: bool, config: Config) -> None:
    """List everybody's rules, or one user's.

    \b
    Example:
      spamfilter rules list --user ann@example.org
    """
    found = sorted(Database(config).read(people.find_rules, user or None))
    if as_json:
        click.echo(
            "".join(json.dumps(r._asdict() | {"user": r.user or None}) + "\n" for r in found), nl=False
        )
    elif found:
        say_table([(rule.action, rule.pattern, rule.user or "(site)") for rule in found], "<<<")
    else:
        say("There are no rules.")


@rules_command.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--allow", "listed", flag_value=ALLOW, help="The file is a map or list of senders to allow.")
@click.option("--block", "listed", flag_value=BLOCK, help="The file is a map or list of senders to block.")
@user_option
@config_options()
def import_rules(file: IO[bytes], listed: str | None, user: str, config: Config) -> None:
    """Add the senders in a SpamAssassin file, an Rspamd map or a plain list.

    Each line that cannot be carried over is named, and the exit code is then 3.

    \b
    Example:
      spamfilter rules import /etc/spamassassin/local.cf
      spamfilter rules import --allow /etc/rspamd/local.d/senders.map
    """
    data = file.read()
    try:
        found = read_rules(data.decode(json.detect_encoding(data), "replace"), user, listed)
    except UnclearList as first:
        raise click.UsageError(
            f"say with --allow or --block what is to be done with {first} and the rest"
        ) from None
    for line in found.refused:
        warn(f"not carried over: {line}")
    if not found.rules:
        raise SpamFilterError(f"found no senders in {file.name}")
    people.add_rules(Database(config), found.rules)
    blocking = sum(rule.action == BLOCK for rule in found.rules)
    allowing = len(found.rules) - blocking
    say(f"Imported for {user or 'the site'}: {allowing:,} to allow and {blocking:,} to block")
    if found.refused:
        click.get_current_context().exit(EXIT_UNREAD)


def _add(new: list[Rule], config: Config) -> None:
    people.add_rules(Database(config), new)
    for rule in new:
        say(f"For {rule.user or 'the site'}: {rule.action} {rule.pattern}")
