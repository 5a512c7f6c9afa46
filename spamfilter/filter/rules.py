"""Allow and block rules, and the index in which scoring finds those for an address without reading them all.

An address or a domain is found by its hash, and a glob by a few letters that any match must have.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from spamfilter.errors import SpamFilterError
from spamfilter.filter.decision import Case
from spamfilter.mail.authentication import Origin
from spamfilter.model.container import Arrays
from spamfilter.patterns import lazy_pattern
from spamfilter.users import LONGEST_ADDRESS, as_on_the_wire, key_of, user_of

ALLOW, ALLOW_AUTHENTIC, BLOCK = "allow", "allow-authenticated", "block"
_WINDOW = 5
_HASHED = 1 << 63  # windows lie below this
_ANY = 0  # the key of a glob with no window
_WILDCARDS = lazy_pattern(r"[*?]")
_PATTERN = lazy_pattern(r"""(?:[^\s@<>,;"]*+@)?+[\w*?-]++(?:\.[\w*?-]++)*+""")


class Rule(NamedTuple):
    user: str
    pattern: str
    action: str

    @property
    def precedence(self) -> tuple[bool, int, bool]:
        """The more specific first. Block wins a tie."""
        literal = len(_WILDCARDS.sub("", self.pattern))
        is_address = literal == len(self.pattern) and self.pattern[0] != "@"
        return is_address, literal, self.action == BLOCK


def pattern_of(text: str) -> str:
    """The one spelling of an address, `@domain` or glob."""
    pattern = re.sub(r"\*++", "*", text.strip().removeprefix("<").removesuffix(">").lower())
    if "@" not in pattern and not is_glob(pattern) and "." in pattern:
        pattern = f"@*{pattern}" if pattern[0] == "." else f"@{pattern}"
    is_usable = "@" in pattern or is_glob(pattern)
    if (
        not (is_usable and _PATTERN.fullmatch(pattern) and pattern.isprintable())
        or len(text) > LONGEST_ADDRESS
    ):
        raise SpamFilterError(f"{text[:100]!r} is not an address, an @domain, or a glob with * or ?")
    pattern = as_on_the_wire(pattern)
    if pattern.startswith(("@", "*@")):
        domain = pattern.partition("@")[2]
        return f"*@{domain}" if is_glob(domain) else f"@{domain}"
    return pattern


def is_glob(pattern: str) -> bool:
    return bool(_WILDCARDS.search(pattern))


class RuleIndex(NamedTuple):
    keys: np.ndarray  # sorted
    starts: np.ndarray  # of the line of each, and the end of the last
    text: np.ndarray

    @classmethod
    def of(cls, rules: Iterable[Rule]) -> "RuleIndex":
        taken: Counter[int] = Counter()
        lines = []
        for rule in rules:
            if len(literals := _WILDCARDS.split(rule.pattern)) == 1:
                key = key_of(rule.pattern) | _HASHED
            else:  # the window that fewest others have, so that no address has many globs to try
                windows = [window for literal in literals for window in _windows(literal)]
                key = min(windows, key=taken.__getitem__, default=_ANY)
                taken[key] += 1
            lines.append((key, " ".join(rule).encode()))
        lines.sort()
        return cls(
            np.array([key for key, _ in lines], np.uint64),
            np.cumsum([0, *(len(line) for _, line in lines)], dtype=np.uint32),
            np.frombuffer(b"".join(line for _, line in lines), np.uint8),
        )


class Rules:
    def __init__(self, arrays: Arrays) -> None:
        index = RuleIndex(**arrays)
        # Python's own bisection is quicker than NumPy's for a single key.
        self._keys, self._starts, self._text = (each.data.cast("B") for each in index)
        self._keys, self._starts = self._keys.cast("Q"), self._starts.cast("I")
        self._windows = set(self._keys[: bisect_left(self._keys, _HASHED)])

    def applying(self, case: Case) -> list[Rule]:
        """Every user's and the site's, strongest first."""
        author, sender = case.message.author, as_on_the_wire((case.envelope.sender or "").lower())
        found = [
            (True, rule) for rule in self.matching(author[-LONGEST_ADDRESS:]) if author and _holds(rule, case)
        ]
        # The envelope's sender can only be blocked, since nothing shows whether it is forged.
        if "@" in sender and sender != author:
            found += (
                (False, rule) for rule in self.matching(sender[-LONGEST_ADDRESS:]) if rule.action == BLOCK
            )
        found.sort(key=lambda each: (bool(each[1].user), each[0], each[1].precedence), reverse=True)
        return [rule for _, rule in found]

    def matching(self, address: str) -> Iterator[Rule]:
        """A rule for an address also matches it with a +tag."""
        for name in {address, address[address.rfind("@") :], user_of(address) if "+" in address else address}:
            yield from (rule for rule in self._under(key_of(name) | _HASHED) if rule.pattern == name)
        if self._windows:
            for key in self._windows.intersection([_ANY, *_windows(address)]):
                yield from (rule for rule in self._under(key) if _is_match(rule.pattern, address))

    def _under(self, key: int) -> Iterator[Rule]:
        row = bisect_left(self._keys, key)
        while row < len(self._keys) and self._keys[row] == key:
            yield Rule(*str(self._text[self._starts[row] : self._starts[row + 1]], "utf-8").split(" "))
            row += 1


def _holds(rule: Rule, case: Case) -> bool:
    if rule.action == BLOCK:
        return True
    return not case.is_forged if rule.action == ALLOW else case.origin is Origin.AUTHENTIC


def _windows(text: str) -> list[int]:
    data = text.encode(errors="replace") + bytes(8 - _WINDOW)
    windows: list[int] = (
        np.ndarray(max(len(data) - 7, 0), "<u8", data, strides=(1,)) % 256**_WINDOW
    ).tolist()
    return windows


def _is_match(glob: str, address: str) -> bool:
    # Compiling takes far longer than seeing that a piece is missing.
    has_pieces = all(piece in address for piece in _WILDCARDS.split(glob))
    return has_pieces and fnmatchcase(address, glob.replace("[", "[[]"))
