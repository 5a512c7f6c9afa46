"""Finds the HTML that a reader cannot see, so that it cannot outweigh what they can."""

import re
from collections.abc import Iterator

_FLAGS = re.ASCII | re.IGNORECASE
_ZERO = r"0(?:\.0\d*+)?(?![.\d])"
_WHITE = r"(?:#f[a-f]f[a-f]f[a-f]|#fff|white|rgb\(\s*+255,\s*+255,\s*+255)\b"
_TINY = rf"(?:{_ZERO}|0?\.\d++p|[12](?:\.\d++)?p[xt])"
# These start at the colon because a search for one literal character is many times faster.
_GONE = (
    rf":(?:(?<=display:)\s*+none|(?<=opacity:)\s*+{_ZERO}|(?<= :)(?<=display :)\s*+none"
    rf"|(?:(?<=[^-]height:)|(?<=max-height:)|(?<=max-width:))\s*+{_ZERO}(?=[^<>{{}}]{{0,300}}overflow:\s*+hidden)"
    rf"|(?<=overflow:)\s*+hidden(?=[^<>{{}}]{{0,300}}(?:max-|[^-])height:\s*+{_ZERO})"
    r"|(?:(?<=left:)|(?<=top:)|(?<=indent:))\s*+-\d{4})"
)
_FADED = rf":(?:(?<=font-size:)\s*+{_TINY}|(?<=visibility:)\s*+hidden|(?<=[^-]color:)\s*+transparent)"
_SUSPECT = re.compile(rf":(?=\s*+[-.012nht])(?:{_GONE[1:]}|{_FADED[1:]})", _FLAGS)
_HIDDEN_ATTRIBUTE = re.compile(r"hidden(?<=[^:]\shidden)(?=[\s>=])")
_WHITE_TEXT = re.compile(rf"""[:=](?<=[^-g]color.)["'\s]*+{_WHITE}""", _FLAGS)
_BACKDROP = re.compile(
    rf"""(?-i:[gG])(?:(?<=backg)round[\w-]{{0,12}}|(?<=bg)color)\s*+[:=]["'\s]*+(?!{_WHITE})""", _FLAGS
)
_IS_GONE = re.compile(_GONE, _FLAGS)
_RESTORED = re.compile(r":(?:(?<=font-size:)|(?<=font:)|(?<=visibility:))|^<font[^>]*size", _FLAGS)
_COLOURED = re.compile(r"[^-g]color\s*+[:=]|^<a\b", _FLAGS)
_TAG = re.compile(r"<(/?)([a-zA-Z]\w*+)[^>]*+>?", re.ASCII)
_STYLE_SHEET = re.compile(r"<style\b[^<>]*+>([^<]*+)", _FLAGS)
_AT_RULE = re.compile(r"@[^{};@]*+\{(?>[^{}@]*+\{[^{}]*+\})*+")
_SELECTOR = re.compile(r"[a-z]*+[.#]([\w-]++)", _FLAGS)
_NAMES = re.compile(r"""=(?:(?<=\sclass=)|(?<=\sid=))(?:["']([^"'<>]*+)|([\w-]++))""", _FLAGS)
_VOID = frozenset(("img", "br", "hr", "input", "meta", "link", "area", "col", "wbr"))
_CLOSED_BY_SIBLING = frozenset(("p", "td", "tr", "li"))
_MAX_TAGS_WALKED = 50_000

_SHOWN, _FADE, _WHITE_OUT, _REMOVED = 0, 1, 2, 4


def split_hidden(source: str) -> tuple[str, str]:
    """The HTML that is shown, and the HTML that is not."""
    source = _without_comments(source)
    shown, hidden, position = [], [], 0
    for start, end in _Styles(source).hidden_spans():
        shown.append(source[position:start])
        hidden.append(source[start:end])
        position = end
    return "".join(shown) + source[position:], " ".join(hidden)


def _without_comments(source: str) -> str:
    """Templates put unbalanced tags for Outlook in comments. `<!--` inside a tag or a style starts none."""
    kept, position, searched = [], 0, 0
    while (start := source.find("<!--", searched)) >= 0 and (end := source.find("-->", start + 2)) >= 0:
        in_tag = source.rfind("<", searched, start) > source.rfind(">", searched, start)
        if not in_tag and source.count("</style", start, end) <= source.count("<style", start, end):
            kept.append(source[position:start])
            position = end + 3
        searched = end + 3
    return "".join(kept) + source[position:]


class _Styles:
    def __init__(self, source: str) -> None:
        self.source = source
        self.tags_left = _MAX_TAGS_WALKED
        self.clues = [found.start() for found in _SUSPECT.finditer(source)]
        self.hidden_names = _hidden_by_style_sheet(source) if self.clues else set()
        if self.hidden_names:
            self.clues += [found.start() for found in _NAMES.finditer(source) if self._is_hidden_name(found)]
        self.clues += [found.start() for found in _HIDDEN_ATTRIBUTE.finditer(source)]
        # White text is certain to be invisible only on a page with no other background at all.
        self.white_page = not _BACKDROP.search(source)
        if self.white_page:
            self.clues += [found.start() for found in _WHITE_TEXT.finditer(source)]

    def hidden_spans(self) -> Iterator[tuple[int, int]]:
        done = 0
        for clue in sorted(self.clues):
            if clue < done:
                continue
            start = self.source.rfind("<", done, clue)
            done = clue
            if start >= 0 and self.source.find(">", start, clue) < 0 and _TAG.match(self.source, start, clue):
                spans, done = self._walk_element(start)
                yield from spans

    def _walk_element(self, start: int) -> tuple[list[tuple[int, int]], int]:
        """The hidden stretches inside the element at `start`, and where it ends."""
        spans: list[tuple[int, int]] = []
        names: list[str] = []
        states = [_SHOWN]
        since = start
        for tag in _TAG.finditer(self.source, start):
            self.tags_left -= 1
            if self.tags_left < 0:
                return spans, len(self.source)
            closing, name, before = tag[1], tag[2].lower(), states[-1]
            if closing or (name in _CLOSED_BY_SIBLING and names[-1:] == [name]):
                if name in names[-8:]:
                    while names.pop() != name:
                        pass
                elif name not in _VOID and name != "p":  # it closes an ancestor, and so this element
                    names.clear()
                del states[len(names) + 1 :]
            if not closing and name not in _VOID:
                names.append(name)
                states.append(self._state(tag[0], states[-1]))
            if before and not states[-1]:
                spans.append((since, tag.start()))
            elif not before:
                since = tag.end()
            if not names:
                return spans, tag.end()
        return ([*spans, (since, len(self.source))] if states[-1] else spans), len(self.source)

    def _state(self, tag: str, inherited: int) -> int:
        """A child can undo a tiny font or a white colour, but not its parent's removal."""
        if inherited & _REMOVED or " " not in tag:
            return inherited
        state = inherited
        if suspect := _SUSPECT.search(tag):
            if _IS_GONE.search(tag, suspect.start()):
                return _REMOVED
            state |= _FADE
        elif state & _FADE and _RESTORED.search(tag):
            state &= ~_FADE
        if self.white_page and _COLOURED.search(tag):
            state = state | _WHITE_OUT if _WHITE_TEXT.search(tag) else state & ~_WHITE_OUT
        if " hidden" in tag and _HIDDEN_ATTRIBUTE.search(re.sub(r""""[^"]*"|'[^']*'""", "", tag)):
            return _REMOVED
        if self.hidden_names and any(map(self._is_hidden_name, _NAMES.finditer(tag))):
            return _REMOVED
        return state

    def _is_hidden_name(self, attribute: re.Match[str]) -> bool:
        return not self.hidden_names.isdisjoint((attribute[1] or attribute[2] or "").split())


def _hidden_by_style_sheet(source: str) -> set[str]:
    """Classes and ids that a style sheet removes on every screen, so not inside `@media`."""
    names: set[str] = set()
    for sheet in _STYLE_SHEET.findall(source):
        if not _IS_GONE.search(sheet):
            continue
        for rule in _AT_RULE.sub("", sheet).split("}"):
            selectors, _, declarations = rule.partition("{")
            if _IS_GONE.search(declarations):
                matches = (_SELECTOR.fullmatch(selector.strip()) for selector in selectors.split(","))
                names.update(found[1] for found in matches if found)
    return names
