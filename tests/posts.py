"""Posts as the providers document them. Each builder gives (content type, body)."""

import hmac
import json
import time
from urllib.parse import urlencode

MAILGUN_KEY = "signing-key-for-tests"
LATIN_1_MAIL = (
    b"From: Zoe <zoe@sender.test>\r\nTo: ann@example.test\r\nSubject: Lunch\r\n"
    b"Message-ID: <1@sender.test>\r\nContent-Type: text/plain; charset=iso-8859-1\r\n\r\n"
    b"The caf\xe9 takes \xa35 + 10% & no more.\r\n.\r\n.. and a line of dots\r\n"
)


def as_bytes(value):
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def pairs(fields):
    """A tuple is a field that is repeated."""
    for name, value in fields.items():
        yield from ((name, as_bytes(each)) for each in (value if isinstance(value, tuple) else [value]))


def url_encoded(fields):
    body = urlencode(list(pairs(fields)))
    return "application/x-www-form-urlencoded", body.encode()


def multipart(fields, files=(), boundary=b"xYzZY"):
    parts = [b'name="%s"\r\n\r\n%s' % (name.encode(), value) for name, value in pairs(fields)]
    parts += [
        b'name="%s"; filename="%s"\r\nContent-Type: %s\r\n\r\n%s' % tuple(map(as_bytes, f)) for f in files
    ]
    body = b"".join(b"--%s\r\nContent-Disposition: form-data; %s\r\n" % (boundary, part) for part in parts)
    return f"multipart/form-data; boundary={boundary.decode()}", body + b"--%s--\r\n" % boundary


def signature(token="t" * 50, age=0, key=MAILGUN_KEY):
    timestamp = str(int(time.time() - age))
    digest = hmac.new(key.encode(), (timestamp + token).encode(), "sha256").hexdigest()
    return {"timestamp": timestamp, "token": token, "signature": digest}


def mailgun(raw, to=("ann@example.test",), signed=None):
    fields = {"sender": "zoe@sender.test", "recipient": ", ".join(to), "body-mime": raw}
    return url_encoded(fields | (signature() if signed is None else signed))


def sendgrid(raw, to=("ann@example.test",)):
    return multipart({"email": raw, "envelope": {"from": "zoe@sender.test", "to": list(to)}})


def postmark(raw, to=("ann@example.test",), **fields):
    event = {
        "MessageID": "73e6d360-66eb-11e1-8e72-a8904824019b",
        "OriginalRecipient": to[0],
        "Headers": [{"Name": "Return-Path", "Value": "<zoe@sender.test>"}],
        "RawEmail": raw.decode(errors="replace"),
    }
    return "application/json", as_bytes(event | fields)
