"""What a form or an address holds: a pasted or dropped message, a label, a user."""

import io
from itertools import islice

from flask import request
from werkzeug.exceptions import BadRequest

from spamfilter.config import MEGABYTE
from spamfilter.labels import Label
from spamfilter.mail.headers import looks_like_mail
from spamfilter.mail.message import compose
from spamfilter.servers.exchange import uploaded
from spamfilter.servers.service import current_service
from spamfilter.sources.formats import HEAD_BYTES, Kind, emlx_message, kind_of
from spamfilter.sources.mbox import read_mbox
from spamfilter.users import SITE, named_user

MOST_FIELD_BYTES = 8 * MEGABYTE


def submitted_message() -> bytes:
    if file := request.files.get("file"):
        return _from_file(file.read(), file.filename or "")
    # A browser ends every line of a text box with CRLF.
    text = request.form.get("text", "").replace("\r\n", "\n").lstrip()
    if not text:
        raise BadRequest("Paste a message or choose its file first.")
    raw = text.encode()
    return raw if looks_like_mail(raw[:HEAD_BYTES]) else compose(text)


def submitted_label() -> Label:
    try:
        return Label(request.form.get("label", ""))
    except ValueError:
        raise BadRequest("The label must be ham or spam.") from None


def submitted_user() -> str:
    """The site, if the form names none."""
    return named_user(given) if (given := request.form.get("user", "").strip()) else SITE


def asked(name: str) -> str:
    """A field of a search. PostgreSQL's text cannot hold NUL."""
    return request.args.get(name, "").replace("\0", "").strip()


def asked_user() -> str | None:
    return named_user(given) if (given := asked("user")) else None


def _from_file(data: bytes, name: str) -> bytes:
    if not data or data.isspace():
        raise BadRequest("That file is empty.")
    data = uploaded(current_service(), data)
    kind = kind_of(data[:HEAD_BYTES], name)
    if kind is Kind.MBOX:
        data, *more = islice(read_mbox(b"", io.BytesIO(data).read), 2)
        if more:
            raise BadRequest("That mailbox holds more than one message. `spamfilter score` reads those.")
    elif kind is Kind.EMLX:
        data = emlx_message(data)
    elif kind not in (Kind.MAIL, Kind.TEXT):
        raise BadRequest("That file is not a message. Save one from your mail program as .eml.")
    return data
