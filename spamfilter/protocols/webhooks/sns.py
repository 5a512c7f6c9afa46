"""The signed posts of Amazon SNS, which carry SES's mail."""

import base64
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from spamfilter.errors import ProtocolError
from spamfilter.protocols.documents import read_object
from spamfilter.protocols.webhooks.certificates import is_signed

_CONFIRMATION = ("Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type")
_SIGNED_FIELDS = {
    "Notification": ("Message", "MessageId", "Subject", "Timestamp", "TopicArn", "Type"),
    "SubscriptionConfirmation": _CONFIRMATION,
    "UnsubscribeConfirmation": _CONFIRMATION,
}
_DIGESTS = {"1": "SHA1", "2": "SHA256"}
# A looser region would admit sns.s3-us-west-2.amazonaws.com, which is the host of somebody's bucket.
_TOPIC = re.compile(r"arn:aws[a-z-]*:sns:([a-z]{2}(?:-[a-z]{1,20}){1,2}-\d\d?):\d{12}:[\w.-]+", re.ASCII)
_CERTIFICATE_PATH = r"/[\w./-]{1,200}\.pem"
_SUBSCRIBE_PATH = r"/\?[\w%&=:.-]{1,2000}"


class Notification(NamedTuple):
    kind: str
    topic: str
    message: str
    subscribe_url: str | None  # SNS's own, with no blank, quote or line break


def read_notification(body: bytes, topics: Collection[str]) -> Notification:
    """Any AWS customer can sign, so without `topics` the caller must have checked a secret."""
    post = read_object(body)
    if "Signature" not in post:
        raise ProtocolError("the post is not signed: turn off the subscription's raw message delivery")
    kind, topic = _field(post, "Type"), _field(post, "TopicArn")
    if topics and topic not in topics:
        raise ProtocolError(f"--ses-topic does not name the topic {topic[:300]!r}")
    digest, arn = _DIGESTS.get(_field(post, "SignatureVersion")), _TOPIC.fullmatch(topic)
    if kind not in _SIGNED_FIELDS or not digest or not arn:
        raise ProtocolError("the post's Type, SignatureVersion or TopicArn is not one that SNS gives")
    certificate_url = _own_url(post, "SigningCertURL", arn[1], _CERTIFICATE_PATH)
    subscribe_url = (
        None if kind == "Notification" else _own_url(post, "SubscribeURL", arn[1], _SUBSCRIBE_PATH)
    )
    names = [name for name in _SIGNED_FIELDS[kind] if name != "Subject" or post.get(name) is not None]
    text = "".join(f"{name}\n{_field(post, name)}\n" for name in names)
    try:
        signature = base64.b64decode(_field(post, "Signature"), validate=True)
    except ValueError:
        raise ProtocolError("the signature is not base64") from None
    if not is_signed(text.encode(errors="surrogatepass"), signature, digest, certificate_url):
        raise ProtocolError("SNS's signature is wrong")
    return Notification(kind, topic, post["Message"], subscribe_url)


def _field(post: dict[str, Any], name: str) -> str:
    value = post.get(name)
    # With a line break, one field could swallow the next and leave the signed text the same.
    if not isinstance(value, str) or ("\n" in value and name != "Message"):
        raise ProtocolError(f"the post's {name} is missing or malformed")
    return value


def _own_url(post: dict[str, Any], name: str, region: str, path: str) -> str:
    url = _field(post, name)
    if not re.fullmatch(rf"https://sns\.{region}\.amazonaws\.com(?:\.cn)?{path}", url, re.ASCII):
        raise ProtocolError(f"the post's {name} is not SNS's own in the topic's region")
    return url
