"""Reading the body of the current HTTP request, as bytes whatever its Content-Type claims."""

from flask import request
from werkzeug.exceptions import RequestEntityTooLarge, UnsupportedMediaType

from spamfilter.servers.config import MEGABYTE
from spamfilter.servers.context import context


def read_body() -> bytes:
    if request.headers.get("Content-Encoding", "identity").lower() not in ("identity", "zstd"):
        raise UnsupportedMediaType("Send the body without a Content-Encoding.")
    limit = context().config.max_bytes
    # Werkzeug silently cuts a chunked body at its limit, so let it read one byte more.
    request.max_content_length = limit + 1
    if (request.content_length or 0) > limit or len(body := request.get_data(cache=False)) > limit:
        raise RequestEntityTooLarge(f"The request is over the limit of {limit / MEGABYTE:g} MB.")
    return body
