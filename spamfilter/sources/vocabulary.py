"""The words that people use in tables of messages. Kept apart from pandas, to be cheap to import."""

import re

from spamfilter.labels import Label

# Column names as `column_key` gives them, the likeliest first.
TEXT_NAMES = (
    "text", "body", "message", "content", "messagebody", "messagetext", "emailtext", "emailbody",
    "textbody", "bodytext", "smstext", "sms", "msg", "raw", "messages", "email", "mail", "v2",
)  # fmt: skip
LABEL_NAMES = (
    "label", "labels", "isspam", "spam", "spamham", "hamspam", "class", "category", "target", "labelnum",
    "labeltext", "classification", "isjunk", "junk", "type", "emailtype", "y", "v1",
)  # fmt: skip
SUBJECT_NAMES = ("subject", "emailsubject", "subjectline", "title")

# These say what they mean in any column.
CLASS_WORDS = {
    "spam": Label.SPAM,
    "junk": Label.SPAM,
    **dict.fromkeys(("ham", "not spam", "non spam", "notspam", "nonspam", "no spam", "not junk"), Label.HAM),
}
# These mean something only in a column of labels.
LABEL_WORDS = {
    **CLASS_WORDS,
    **dict.fromkeys(("1", "true", "yes", "y"), Label.SPAM),
    **dict.fromkeys(("0", "false", "no", "n", "normal", "legit", "legitimate"), Label.HAM),
}

_MISSING = ("nan", "na", "n/a", "#n/a", "null", "?")
_SNIFF_BYTES = 8192
_SNIFF_LINES = 20


def column_key(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def label_key(value: str) -> str:
    """One spelling for " Not_Spam" and "not spam", and for "1.0" and "1". Empty if missing."""
    from unicodedata import normalize

    word = " ".join(re.sub(r"(?<=\w)[-_]", " ", normalize("NFKC", value).casefold()).split()).strip("'\".")
    return "" if word in _MISSING else re.sub(r"(?<=\d)(?:[.,]0+)?(?:e\+0+)?$", "", word)


def looks_like_table(head: bytes) -> bool:
    """True only on evidence that prose does not give: known column names, or a label on most lines."""
    # Only ASCII counts here, so this also serves for UTF-16.
    text = head[:_SNIFF_BYTES].replace(b"\0", b"").decode("ascii", "ignore").strip()
    if text.startswith(("{", "[")):
        keys = {column_key(key) for key in re.findall(r'"([^"]{1,20})"\s*:', text)}
        several = text.startswith("[") or re.search(r"\}\s*\n\s*\{", text)
        if not keys.isdisjoint(TEXT_NAMES) and (several or not keys.isdisjoint(LABEL_NAMES)):
            return True
    lines = [line for line in text.splitlines() if line.strip()][:_SNIFF_LINES]
    rows = [cells for line in lines if len(cells := re.split(r"[\t,;|]", line)) > 1]
    if len(rows) < 2:
        return False
    if any(map(_is_header, rows[:5])):
        return True
    for edge in (0, -1):
        words = [cells[edge].strip(" \"'").lower() for cells in rows]
        classes = sum(word in CLASS_WORDS for word in words)
        digits = sum(word in ("0", "1") for word in words)
        if classes >= max(2, len(lines) / 2) or digits >= max(4, len(lines) * 0.8):
            return True
    return False


def _is_header(cells: list[str]) -> bool:
    if any(len(cell) > 30 or len(cell.split()) > 2 for cell in cells):
        return False
    keys = set(map(column_key, cells))
    return not keys.isdisjoint(TEXT_NAMES) and not keys.isdisjoint((*LABEL_NAMES, *SUBJECT_NAMES, "id"))
