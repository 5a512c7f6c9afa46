"""The ways in which a message may be read. The most spam-like counts, so a pitch gains nothing by hiding."""

import re
from itertools import islice

from spamfilter.mail.message import Defect, Enclosure, Message
from spamfilter.model.recipe import Recipe
from spamfilter.patterns import lazy_pattern

_FORWARD = lazy_pattern(
    r"(?:\[[^\]]{0,40}\] ?)?(?:fwd?|wg|tr|rv|enc|vs|doorst|转发|轉寄|転送) ?[:：]", re.IGNORECASE
)
_QUOTED_LINE = lazy_pattern(r"\n>[^\n]*+")
_HISTORY = lazy_pattern(
    r"\n[ \t]*+(?:-{2,40} ?(?:Original|Forwarded|Ursprüngliche|Weitergeleitete|Message|Mensa[gj]e)"
    r"|(?:From|Von|De|Da|Van) ?: [^\n]{3,200}\n[ \t]*+(?:Sent|Date|To|Gesendet|Envoyé|Enviado|Inviato)\b"
    r"|Begin forwarded m|On [^\n]{10,200} wrote:)"
)
_WORD = lazy_pattern(r"(?<![\w/.=-])[^\W\d_]{3,}+(?![\w/=-])")
# Lengths. Less says too little to be judged alone, and a newsletter's hidden preheader is under 200.
_OWN_WORDS, _HIDDEN, _BRIEF_COVER, _NOTE, _NOTE_UNDER_FORWARD = 60, 200, 160, 55, 10
_SAMPLE, _SEARCHED_FOR_QUOTES = 1500, 20_000
_LETTERS = lazy_pattern(r"[^\W_]++")

_TAG = lazy_pattern(r"\[[\w -]{2,30}\] ?")
_RULE = lazy_pattern(r"\n(?:-- ?|[-_]{20}[^\n]*+)\n")
# A pitch can be dressed as a footer, so only the short lines that speak of the list are dropped.
_OF_THE_LIST = lazy_pattern(
    r"\n(?=[^\n]{0,100}+(?:\n|$))(?:[-_ ]*+(?=\n)|[^\n]*?(?:[Ll]ist|ubscri|Group|\w@\w)[^\n]*+)"
)
_LONGEST_FOOTER = 600
_SHORTEST_POST = 20


def readings(message: Message, recipe: Recipe) -> list[Message]:
    """The first is the message as it is fitted. Ordinary mail has no other."""
    enclosed = message.enclosures
    if not recipe.has_readings:
        return [_with(message, [each for each in enclosed if each.is_message])]
    texts = [text for text in message.alternatives if _says_something_else(text, message.text)]
    if message.hidden_text and _outweighs(_length(message.hidden_text), message.text):
        texts.append(message.hidden_text)  # some client may show it
    if len(own := own_words(message)) < len(message.text) / 2 and _length(own) >= _OWN_WORDS:
        texts.append(own)
    others = [message._replace(text=text) for text in texts]
    if not enclosed and Defect.UNOPENED not in message.defects:
        return [message, *others]
    # What comes under a cover of a line or two is the message. Under a note of the sender's own, it is not.
    cover, note = _length(message.text), _NOTE_UNDER_FORWARD if is_forward(message) else _NOTE
    if cover >= _BRIEF_COVER:
        message = message._replace(defects=message.defects - {Defect.UNOPENED})
    counted = [each for each in enclosed if cover < (note if each.is_message else _BRIEF_COVER)]
    alone = (
        message._replace(text=each.text, links=each.links) for each in counted if cover or len(counted) > 1
    )
    return [_with(message, counted), *others, *alone]


def most_like_spam(margins: list[float], recipe: Recipe) -> tuple[int, float]:
    """Which of a message's readings counts, and its margin."""
    if len(margins) == 1 or (highest := max(margins[1:]) - recipe.other_readings_less) <= margins[0]:
        return 0, margins[0]
    return margins.index(max(margins)), highest


def own_words(message: Message) -> str:
    """The text without what it quotes."""
    text = message.text[:_SEARCHED_FOR_QUOTES]
    if history := _HISTORY.search(text):
        text = text[: history.start()]
    if message.quotation and (start := text.find(message.quotation)) > 0:
        text = text[:start]
    if "\n>" in text:
        return _QUOTED_LINE.sub("", text)
    return text if len(text) < _SEARCHED_FOR_QUOTES else message.text


def is_forward(message: Message) -> bool:
    return bool(_FORWARD.match(message.subject))


def _with(message: Message, enclosed: list[Enclosure]) -> Message:
    if not enclosed:
        return message
    text = "\n".join(filter(None, [message.text, *(each.text for each in enclosed)]))
    return message._replace(
        text=text, links=message.links + [link for each in enclosed for link in each.links]
    )


def _says_something_else(alternative: str, shown: str) -> bool:
    words = set(_WORD.findall(alternative[:_SAMPLE]))
    new = whole = sum(map(len, words))
    for word in filter(shown.__contains__, words):
        if 2 * (new := new - len(word)) <= whole:
            return False
    return new >= 40


def _outweighs(hidden: int, shown: str) -> bool:
    return hidden > _HIDDEN or (hidden > 40 and hidden > _length(shown))


def _length(text: str) -> int:
    """The bytes of its first hundred words, so that padding does not count and Chinese is not short."""
    length = 0
    for run in islice(_LETTERS.finditer(text), 100):
        if (length := length + len(run[0].encode())) > _HIDDEN:  # no greater length is asked about
            break
    return length


def as_posted(message: Message, reads_footers: bool) -> Message:
    """The message without what a list added, which would vouch for any spam sent through that list."""
    headers, text = message.headers, message.text
    if not (
        "list-id" in headers or "list-unsubscribe" in headers or headers.get("precedence") in ("list", "bulk")
    ):
        return message
    links = message.links
    if rule := _RULE.search(text, max(len(text) - _LONGEST_FOOTER, _SHORTEST_POST)):
        text, footer = text[: rule.start()], text[rule.start() :]
        kept = _OF_THE_LIST.sub("", footer) if reads_footers else ""
        text, links = text + kept, [link for link in links if link in kept or link not in footer]
    if "list-id" in headers:
        headers = {**headers, "to": "list@"}
    return message._replace(headers=headers, subject=_TAG.sub("", message.subject, 1), text=text, links=links)
