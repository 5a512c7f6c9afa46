"""HTML to the text, links and images that a reader sees.

A tree builder takes quadratic time, or gigabytes, on crafted mail. Every pattern here is linear.
"""

import html
import re
from itertools import islice
from typing import NamedTuple

from spamfilter.mail.hidden import split_hidden
from spamfilter.mail.limits import MAX_LINKS
from spamfilter.patterns import lazy_pattern


def _any_case(*names: str) -> str:
    """Spelled out, because a branch that starts with a plain class is passed over several times faster."""
    return "|".join("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in name) for name in names)


_UNSHOWN = "|".join(
    rf"{name}\b[^<]*+(?><(?!/{name}\b)[^<]*+)*+"
    for name in map(_any_case, ("style", "script", "title", "textarea", "iframe"))
)
_BLOCKS = _any_case(
    "td", "tr", "br", "p", "div", "table", "img", "li", "h[1-6]", "center", "hr", "th", "ul", "ol", "dd",
    "dt", "blockquote", "pre", "option", "body", "section",
)  # fmt: skip
# Only a block tag leaves its ">" behind, to become a space: `V<b>i</b>agra` is one word.
_MARKUP = lazy_pattern(
    rf"<(?:/?+(?:{_BLOCKS})\b[^>]*+(>)?|!(?=--)[^-]*+(?>-(?!->)[^-]*+)*+(?:-->)?|{_UNSHOWN}"
    r"|[a-zA-Z/!?][^>]*+>?)",
    re.ASCII,
)
_REFERENCE = lazy_pattern(
    r"""<(?:([aA])(?i:rea)?|[iI](?i:mg))\s"""
    r"""(?>[^<>=]*+=(?i:(?<!\shref=)(?<!\ssrc=))(?:"[^"<>]*+")?)*+"""
    r"""[^<>=]*+=["'\s]*+([^\s"'<>]{0,500})[^>]*+>?"""
    r"""(?><(?i:b|u|span|font|strong)\b[^>]*+>?)*+([^<]{0,100})""",
    re.ASCII,
)
_QUOTATION = lazy_pattern(r"""<(?:blockquote|div class=["']gmail_quote)""")
_LONG_NUMBER = lazy_pattern(r"&#(?=\d{9})0*+(\d{0,8})\d*+")


class Page(NamedTuple):
    text: str
    hidden_text: str
    quotation: str  # how the first quoted block begins
    links: list[tuple[str, str]]  # the target, and the text that stands for it
    images: list[str]


def read_html(source: str) -> Page:
    shown, hidden = split_hidden(source)
    links, images = [], []
    for found in islice(_REFERENCE.finditer(shown), 2 * MAX_LINKS):
        is_link, target, label = found.groups()
        if "&#" in target:
            target = _unescape(target)
        if is_link:
            links.append((target, label))
        else:
            images.append(target)
    quoted = _QUOTATION.search(shown) if "quote" in shown else None
    quotation = _text(shown[quoted.start() : quoted.start() + 2000]).lstrip()[:60].rstrip() if quoted else ""
    return Page(_text(shown), hidden and _text(hidden), quotation, links, images)


def _text(source: str) -> str:
    return _unescape("".join(filter(None, _MARKUP.split(source))).replace(">", " "))


def _unescape(text: str) -> str:
    if "&" not in text:
        return text
    # Preheaders are padded with hundreds of these two, and `unescape` makes a Python call for each.
    text = text.replace("&nbsp;", " ").replace("&zwnj;", "\u200c")
    return html.unescape(_LONG_NUMBER.sub(r"&#0\1", text))  # int() refuses thousands of digits
