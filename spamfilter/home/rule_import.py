"""Rules from SpamAssassin's configuration, from Rspamd's maps, and from plain lists."""

import re
from typing import NamedTuple

from spamfilter.errors import SpamFilterError
from spamfilter.filter.rules import ALLOW, ALLOW_AUTHENTIC, BLOCK, Rule, pattern_of

_DIRECTIVE = re.compile(r"(un)?(?:(?:welcome|white)list_(from|auth)|(?:block|black)list_from)", re.IGNORECASE)
_SETTING = re.compile(r"\w+")  # no pattern is a bare word
_MAP_VALUE = re.compile(r"\w++(?::\S*+)?|[-+\d.]++")  # a symbol or a score, after a map's key
_COMMENT = re.compile(r"(?<!\\)#.*")


class Imported(NamedTuple):
    rules: list[Rule]
    refused: list[str]  # a line for each that cannot be carried over


def read_rules(text: str, user: str, listed: str | None) -> Imported:
    """`listed` is the action for bare patterns: a map does not say what it is for."""
    found: dict[tuple[str, str], None] = {}
    refused, blocks = [], list[str]()
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := _COMMENT.sub("", line).split()):
            continue
        blocks = blocks[:-1] if words[0] == "endif" else blocks + words[:1] * (words[0] in ("if", "ifplugin"))
        try:
            if "if" in blocks:
                raise SpamFilterError("it depends on a condition")
            action, patterns, is_removal = _meaning(words, listed)
        except SpamFilterError as error:
            refused.append(f"line {number}: {error}: {line.strip()[:100]}")
            continue
        for written in patterns:
            try:
                if is_removal:
                    found.pop((pattern_of(written), action), None)
                else:
                    found[pattern_of(written), action] = None
            except SpamFilterError as error:
                refused.append(f"line {number}: {error}")
    order = (ALLOW_AUTHENTIC, ALLOW, BLOCK)  # of two for one pattern, the later counts
    actions = dict(sorted(found, key=lambda entry: order.index(entry[1])))
    return Imported([Rule(user, pattern, action) for pattern, action in actions.items()], refused)


def _meaning(words: list[str], listed: str | None) -> tuple[str, list[str], bool]:
    """The action, its patterns, and whether they are being taken off the list."""
    if directive := _DIRECTIVE.fullmatch(words[0]):
        if len(words) == 1:
            raise SpamFilterError("it names no address")
        action = {"from": ALLOW, "auth": ALLOW_AUTHENTIC, "": BLOCK}[(directive[2] or "").lower()]
        return action, [word for word in re.split(r"[\s,]+", " ".join(words[1:])) if word], bool(directive[1])
    if _SETTING.fullmatch(words[0]):
        raise SpamFilterError("only lists of senders are carried over")
    if words[0].startswith("/"):
        raise SpamFilterError("a regular expression must be rewritten as a glob")
    if re.fullmatch(r"[\d.]+(?:/\d+)?|[\da-f]*:[\da-f:./]+", words[0], re.IGNORECASE):
        raise SpamFilterError("rules match senders, not IP addresses")
    if listed is None:
        raise UnclearList(words[0])
    first, *rest = re.split(r'[\s,;"]+', " ".join(words).strip('",;'))
    return listed, [first, *(word for word in rest if not _MAP_VALUE.fullmatch(word))], False


class UnclearList(Exception):
    """A bare pattern, where nothing says whether it is to be allowed or blocked."""
