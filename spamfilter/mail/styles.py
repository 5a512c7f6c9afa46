"""The simple rules of a page's style sheets: those for one class or id, on every screen."""

import re
from itertools import islice

from spamfilter.patterns import lazy_pattern

_FLAGS = re.ASCII | re.IGNORECASE
TAG = lazy_pattern(r"<(/?)([a-zA-Z]\w*+)[^>]*+>?", re.ASCII)
VOID_TAGS = frozenset(("img", "br", "hr", "input", "meta", "link", "area", "col", "wbr"))
MAX_TAGS_WALKED = 20_000
_STYLE_SHEET = lazy_pattern(r"<style\b[^<>]*+>([^<]*+)", _FLAGS)
_AT_RULE = lazy_pattern(r"@[^{};@]*+\{(?>[^{}@]*+\{[^{}]*+\})*+")
_SELECTOR = lazy_pattern(r"[a-z]*+[.#]([\w-]++)", _FLAGS)
_NAMES = lazy_pattern(r"""=(?:(?<=\sclass=)|(?<=\sid=))(?:["']([^"'<>]*+)|([\w-]++))""", _FLAGS)
_MAX_RULES = 2000
_MAX_APPLIED = 2000  # characters, which are searched again for every tag


class StyleSheet:
    def __init__(self, source: str) -> None:
        self.rules: dict[str, str] = {}  # by name; those of other selectors are under ""
        for rule in _AT_RULE.sub("", "".join(_STYLE_SHEET.findall(source))).split("}", _MAX_RULES)[:-1]:
            selectors, _, declarations = rule.partition("{")
            for selector in selectors.split(",", 20)[:20]:
                name = found[1] if (found := _SELECTOR.fullmatch(selector.strip())) else ""
                if name or "background" in declarations:
                    self.rules[name] = f"{self.rules.get(name, '')};{declarations}"[-1000:]

    def applied_to(self, tag: str) -> str:
        """The tag, behind the rules for its classes and id."""
        if not self.rules or "=" not in tag:
            return tag
        names = (name for quoted, bare in _NAMES.findall(tag) for name in (quoted or bare).split())
        rules = "".join([f" {self.rules[name]};" for name in islice(names, 10) if name in self.rules])
        return rules[-_MAX_APPLIED:] + tag


def uses_of(names: set[str], source: str) -> list[re.Match[str]]:
    """The class and id attributes that have any of these names."""
    found = _NAMES.finditer(source) if names else ()
    return [each for each in found if not names.isdisjoint((each[1] or each[2] or "").split())]
