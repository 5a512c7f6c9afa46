"""Whether a message's From is its own, going by Authentication-Results (RFC 8601). Nothing is looked up."""

import re
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum

from spamfilter.mail.addresses import site_of
from spamfilter.mail.headers import all_fields
from spamfilter.patterns import lazy_pattern
from spamfilter.users import as_on_the_wire

METHODS = ("dmarc", "dkim", "spf")
MICROSOFT = "microsoft-365"  # stands for the id that its header lacks

_TOKEN = lazy_pattern(r"""\\.|["();]|[^\\"();]++""", re.DOTALL)
_PROPERTY = lazy_pattern(r"""(?<![\w./-])([\w./-]++) *+= *+((?>"(?>[^"\\]|\\.)*+"|[^\s"])*+)""")
_VOUCHED_FOR = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}


class Origin(IntEnum):
    """Stored as its number."""

    UNKNOWN = 0
    AUTHENTIC = 1
    FORGED = 2


def trusted_results(raw: bytes, authserv_id: str) -> Iterator[str]:
    """The headers that bear this id, topmost first."""
    values, wanted = all_fields(raw, "authentication-results"), authserv_id.lower()
    for value in values[:1] if wanted == MICROSOFT else values:
        first = _items(value)[0].split()
        name = first[0].strip('"').partition("/")[0] if first else ""
        if name == wanted or (wanted == MICROSOFT and "=" in name):
            yield value


def origin_of(results: Iterable[str], domain: str, methods: Collection[str] = METHODS) -> Origin:
    """`domain` is that of From. For each method, only the topmost header that has it counts."""
    found: dict[str, list[tuple[str, str]]] = {}
    for value in results:
        found = _by_method(value, methods) | found
    site = site_of(domain)
    for result, vouched in found.get("dmarc", ())[:1]:
        # A result for another domain means that the checker and the reader see different senders.
        if result == "fail" or site_of(vouched or domain) != site:
            return Origin.FORGED
        if result == "pass":
            return Origin.AUTHENTIC
    checks = (each for method in ("dkim", "spf") for each in found.get(method, ()))
    aligned = {result for result, vouched in checks if vouched and site_of(vouched) == site}
    return Origin.AUTHENTIC if "pass" in aligned else Origin.FORGED if "fail" in aligned else Origin.UNKNOWN


def _by_method(value: str, methods: Collection[str]) -> dict[str, list[tuple[str, str]]]:
    """Each result, with the domain that it speaks of."""
    found: dict[str, list[tuple[str, str]]] = {}
    for pairs in filter(None, map(_PROPERTY.findall, _items(value))):
        (name, result), properties = pairs[0], dict(reversed(pairs))
        if (method := name.partition("/")[0]) in methods:
            vouched = next(filter(None, map(properties.get, _VOUCHED_FOR[method])), "")
            found.setdefault(method, []).append(
                (result, as_on_the_wire(vouched.rpartition("@")[2].strip('".<>')))
            )
    return found


def _items(value: str) -> list[str]:
    """What lies between semicolons, in lower case and without comments."""
    items, depth, is_quoted = [""], 0, False
    for token in _TOKEN.findall(value.lower()):
        if token in "()" and not is_quoted:
            depth = max(depth + (1 if token == "(" else -1), 0)
            items[-1] += " "
        elif token == ";" and not (depth or is_quoted):
            items.append("")
        elif not depth:
            items[-1] += token
            is_quoted ^= token == '"'
    return items
