"""Finds the HTML that a reader cannot see, so that it cannot outweigh what they can.

Where clients differ it counts as hidden. That is safe, since hidden text is also judged by itself.
"""

import re
from collections.abc import Iterator

from spamfilter.mail.styles import MAX_TAGS_WALKED, TAG, VOID_TAGS, StyleSheet, camouflaged_tags, uses_of
from spamfilter.patterns import lazy_pattern

_FLAGS = re.ASCII | re.IGNORECASE
_ZERO = r"0(?:\.0\d*+)?(?![.\d])"
_THIN = r"[0-3](?:\.\d*+)?(?:p[xt]|(?![\w.%]))|0(?:\.0\d*+)?(?![.\d])"
_TINY = rf"(?:{_ZERO}|0?\.\d++p|[12](?:\.\d++)?p[xt])"
# These start at the colon because a search for one literal character is many times faster.
_GONE = (
    rf":(?:(?<=display:)\s*+none|(?<=opacity:)\s*+(?:{_ZERO}|\.0)|(?<= :)(?<=display :)\s*+none"
    rf"|(?:(?<=[^-]height:)|(?<=max-height:)|(?<=[^-]width:)|(?<=max-width:))\s*+(?:{_THIN})"
    r"(?=[^<>{}]{0,300}overflow(?:-.)?:\s*+hidden)"
    rf"|(?<=overflow:)\s*+hidden(?=[^<>{{}}]{{0,300}}(?:max-|[^-])(?:height|width):\s*+(?:{_THIN}))"
    r"|(?:(?<=left:)|(?<=top:)|(?<=right:)|(?<=indent:))\s*+-(?:\d{4}|[3-9]\d\d|\d\d+(?:r?em|v))"
    r"|(?<=clip:)\s*+rect\((?:[01](?:px)?[, ]*+){4}\)|(?<=clip-path:)\s*+(?:inset\((?:50|100)%|circle\(0)"
    r"|(?<=transform:)\s*+(?:scale[xy]?\(0\)|translatex?\(-\d{3})|(?<=mso-hide:)\s*+all)"
)
_FADED = rf":(?:(?<=font-size:)\s*+{_TINY}|(?<=visibility:)\s*+hidden|(?<=[^-]color:)\s*+transparent)"
_SUSPECT = lazy_pattern(rf":(?=\s*+[-.0-3nhtarisc])(?:{_GONE[1:]}|{_FADED[1:]})", _FLAGS)
_HIDDEN_ATTRIBUTE = lazy_pattern(r"hidden(?<=[^:]\shidden)(?=[\s>=])")
_IS_GONE = lazy_pattern(_GONE, _FLAGS)
_RESTORED = lazy_pattern(r":(?:(?<=font-size:)|(?<=font:)|(?<=visibility:))", _FLAGS)
_SIZED_FONT = lazy_pattern(r"<font[^>]*size", _FLAGS)
_SHOWN_INLINE = lazy_pattern(r"display:\s*+(?!none)", _FLAGS)
_QUOTED = lazy_pattern(r""""[^"]*"|'[^']*'""")
_CLOSED_BY_SIBLING = frozenset(("p", "td", "tr", "li"))

_SHOWN, _FADE, _CAMOUFLAGED, _REMOVED, _UNFADE = 0, 1, 2, 4, 8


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
        self.tags_left = MAX_TAGS_WALKED
        self.effects: dict[str, int] = {}  # templates repeat their tags
        self.clues = [found.start() for found in _SUSPECT.finditer(source)]
        self.sheet = StyleSheet(source)
        hiding = {name for name, rule in self.sheet.rules.items() if self.clues and _SUSPECT.search(rule)}
        self.clues += [found.start() for found in uses_of(hiding, source)]
        self.clues += [found.start() for found in _HIDDEN_ATTRIBUTE.finditer(source)]
        self.camouflaged = camouflaged_tags(source, self.sheet)
        self.clues += [start + 2 for start, is_hidden in self.camouflaged.items() if is_hidden]

    def hidden_spans(self) -> Iterator[tuple[int, int]]:
        done = 0
        for clue in sorted(self.clues):
            if clue < done:
                continue
            start = self.source.rfind("<", done, clue)
            done = clue
            if start >= 0 and self.source.find(">", start, clue) < 0 and TAG.match(self.source, start, clue):
                spans, done = self._walk_element(start)
                yield from spans

    def _walk_element(self, start: int) -> tuple[list[tuple[int, int]], int]:
        """The hidden stretches inside the element at `start`, and where it ends."""
        spans: list[tuple[int, int]] = []
        names: list[str] = []
        states = [_SHOWN]
        since = start
        for tag in TAG.finditer(self.source, start):
            self.tags_left -= 1
            if self.tags_left < 0:
                return spans, len(self.source)
            closing, name, before = tag[1], tag[2].lower(), states[-1]
            if closing or (name in _CLOSED_BY_SIBLING and names[-1:] == [name]):
                if name in names[-8:]:
                    while names.pop() != name:
                        pass
                elif name not in VOID_TAGS and name != "p":  # it closes an ancestor, and so this element
                    names.clear()
                del states[len(names) + 1 :]
            if not closing and name not in VOID_TAGS:
                names.append(name)
                states.append(self._state(tag, states[-1]))
            if before and not states[-1]:
                spans.append((since, tag.start()))
            elif not before:
                since = tag.end()
            if not names:
                return spans, tag.end()
        return ([*spans, (since, len(self.source))] if states[-1] else spans), len(self.source)

    def _state(self, found: re.Match[str], inherited: int) -> int:
        """A child can undo a tiny font or a colour, but not its parent's removal."""
        tag, is_camouflaged = found[0], self.camouflaged.get(found.start())
        if inherited & _REMOVED or (" " not in tag and is_camouflaged is None):
            return inherited
        if (effect := self.effects.get(tag)) is None:
            effect = self.effects[tag] = self._effect(tag, found[2])
        if effect == _REMOVED:
            return _REMOVED
        state = inherited & ~_FADE if effect == _UNFADE else inherited | effect
        if is_camouflaged is None:
            return state
        return state | _CAMOUFLAGED if is_camouflaged else state & ~_CAMOUFLAGED

    def _effect(self, tag: str, name: str) -> int:
        if " hidden" in tag and _HIDDEN_ATTRIBUTE.search(_QUOTED.sub("", tag)):
            return _REMOVED
        style = tag if not self.sheet.rules or _SHOWN_INLINE.search(tag) else self.sheet.applied_to(tag)
        if not (suspect := _SUSPECT.search(style)):
            return _UNFADE if _RESTORED.search(style) or _SIZED_FONT.match(style) else _SHOWN
        if not (gone := _IS_GONE.search(style, suspect.start())):
            return _FADE
        # Outlook's own button stands in a comment beside a link that is hidden from it.
        return _SHOWN if name == "a" and gone[0].endswith("all") else _REMOVED
