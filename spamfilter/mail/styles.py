"""A page's simple style rules, and the text that they give the colour of what lies behind it."""

import re
from functools import lru_cache, partial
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

Colour = tuple[int, ...]
OpenTag = tuple[str, Colour | None, Colour | None]  # its name, and the colours of text and background
WHITE = (255, 255, 255)
# For lower-case text. A pattern that starts with a literal is searched for many times faster.
_TEXT_COLOUR = lazy_pattern(r"""color(?<![-a-z]color) ?[:=]["'\s]*+(#?\w{1,40}+(?:\([^()<>]{0,40})?)""", re.A)
_BACKGROUND = lazy_pattern(r"""b(?:ackground(?:-color|-image)?|gcolor)\s*+[:=]["'\s]*+([^;"'<>}]{0,80})""")
_NAMED = {
    "white": "fff", "black": "000", "red": "f00", "blue": "00f", "green": "008000", "yellow": "ff0",
    "gray": "808080", "grey": "808080", "silver": "c0c0c0", "navy": "000080", "whitesmoke": "f5f5f5",
}  # fmt: skip
_HEX = lazy_pattern(r"#?([0-9a-f]{6}|[0-9a-f]{3})\b")
_RGB = lazy_pattern(r"rgba?\(\s*+(\d{1,3})[, ]++(\d{1,3})[, ]++(\d{1,3})\s*+(?:\)|$|,\s*+1)")
_FIRST_TEXT = lazy_pattern(r"[^>]*+>(?>\s*+<[a-zA-Z][^<>]*+>){0,3}+([^<]*+)")
_WORDS_ON_A_BUTTON, _WORDS_OF_PADDING = 4, 10
_PARENTS = {"td": ("tr", "table"), "th": ("tr", "table"), "tr": ("table",)}
_DEEPEST_SEARCH = 30
_CLOSE = 16  # of 255, in each of red, green and blue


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


@lru_cache(1000)
def _colour_of(value: str) -> Colour | None:
    """None for an image, a gradient or anything else that we cannot tell."""
    value = value.partition("!")[0].strip()
    if rgb := _RGB.match(value):
        return tuple(map(int, rgb.groups()))
    if "(" in value or not (digits := _HEX.match(_NAMED.get(value, value))):
        return None
    return tuple(bytes.fromhex(digits[1] if len(digits[1]) == 6 else "".join(2 * c for c in digits[1])))


@lru_cache(1000)
def _alike(text: Colour | None, behind: Colour | None) -> bool:
    return bool(text and behind and max(map(abs, map(int.__sub__, text, behind))) <= _CLOSE)


@lru_cache(1000)
def _is_like_any(backgrounds: frozenset[Colour | None], value: str) -> bool:
    return any(_alike(_colour_of(value), each) for each in backgrounds)


def camouflaged_tags(source: str, sheet: StyleSheet) -> dict[int, bool]:
    """For each tag that sets a colour, by where it starts: whether the text inside it cannot be seen."""
    found: dict[int, bool] = {}
    lowered = source.encode("ascii", "replace").decode().lower()  # quick, and of the same length
    if not (end := _end_of_suspect_text(source, lowered, sheet)):
        return found
    # A background under a selector that we do not follow may lie behind anything.
    open_tags: list[OpenTag] = [("", None, None if "" in sheet.rules else WHITE)]
    settings: dict[str, tuple[list[Colour | None], list[Colour | None]]] = {}  # templates repeat their tags
    for tag in islice(TAG.finditer(lowered, 0, end), MAX_TAGS_WALKED):
        closing, name = tag.groups()
        if closing and open_tags[-1][0] == name:
            open_tags.pop()
        elif closing:
            _close_up_to(open_tags, (name,), keep=False)
        elif name not in VOID_TAGS:
            # These end whatever was left open in the cell before.
            if (parents := _PARENTS.get(name)) and open_tags[-1][0] not in parents:
                _close_up_to(open_tags, parents, keep=True)
            start, stop = tag.span()
            if (written := source[start:stop]) not in settings:
                settings[written] = _colours_in(sheet.applied_to(written).lower())
            (colours, backgrounds), (_, text, behind) = settings[written], open_tags[-1]
            if colours or backgrounds or name in ("a", "td", "th"):
                text = colours[-1] if colours else None if name == "a" else text
                behind = backgrounds[-1] if backgrounds else behind
                found[start] = _alike(text, behind)
            open_tags.append((name, text, behind))
    return found


def _close_up_to(open_tags: list[OpenTag], names: tuple[str, ...], keep: bool) -> None:
    for index in range(len(open_tags) - 1, max(0, len(open_tags) - _DEEPEST_SEARCH), -1):
        if open_tags[index][0] in names:
            del open_tags[index + keep :]
            return


def _end_of_suspect_text(source: str, lowered: str, sheet: StyleSheet) -> int:
    """Walking every tag is slow, so it is done only if prose has the colour of some background. Else 0."""
    backgrounds = frozenset(
        (WHITE, *map(_colour_of, islice(dict.fromkeys(_BACKGROUND.findall(lowered)), 100)))
    )
    is_suspect = partial(_is_like_any, backgrounds)
    names = {
        name for name, rule in sheet.rules.items() if any(map(is_suspect, _TEXT_COLOUR.findall(rule.lower())))
    }
    inline = (found for found in islice(_TEXT_COLOUR.finditer(lowered), 3000) if is_suspect(found[1]))
    ends = [found.end() for found in (*inline, *islice(uses_of(names, source), 3000))]
    texts = [text for end in ends if (text := _FIRST_TEXT.match(source, end, end + 2000))]
    words = sum(
        count
        for text in texts
        if (count := len(text[1].strip().encode(errors="ignore")) // 6) > _WORDS_ON_A_BUTTON
    )
    is_enough = words >= _WORDS_OF_PADDING or (texts and backgrounds == {WHITE})
    return max(text.end() for text in texts) + 2000 if is_enough else 0


def _colours_in(style: str) -> tuple[list[Colour | None], list[Colour | None]]:
    """Of the text and of the background."""
    if "color" not in style and "background" not in style:
        return [], []
    backgrounds = (value for value in _BACKGROUND.findall(style) if not value.startswith(("none", "transp")))
    is_pictured = "url(" in style or "background=" in style
    behind = [None if is_pictured else _colour_of(value) for value in backgrounds]
    return list(map(_colour_of, _TEXT_COLOUR.findall(style))), behind
