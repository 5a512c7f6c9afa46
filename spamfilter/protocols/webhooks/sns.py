"""The signed posts of Amazon SNS, which carry SES's mail."""

import base64
import contextlib
import functools
import http.client
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from spamfilter.errors import ProtocolError
from spamfilter.protocols.api import read_object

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

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

TIMEOUT_SECONDS = 5  # SNS waits 15 for the whole answer
MAX_BYTES = 16 * 1024
MAX_CACHED = 32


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


def is_signed(text: bytes, signature: bytes, digest: str, certificate_url: str) -> bool:
    """The caller vouches for the URL: the certificate is trusted because of where it comes from."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15

    try:
        public_key(certificate_url).verify(signature, text, PKCS1v15(), getattr(hashes, digest)())
    except InvalidSignature:
        return False
    return True


@functools.lru_cache(MAX_CACHED)
def public_key(url: str) -> "RSAPublicKey":
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
    from cryptography.x509 import load_pem_x509_certificate

    # A socket's time limit covers neither the name look-up nor an answer that trickles in.
    pool = ThreadPoolExecutor(1)
    try:
        key = load_pem_x509_certificate(pool.submit(download, url).result(TIMEOUT_SECONDS)).public_key()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ProtocolError(f"no certificate came from {url}: {error!r}") from None
    finally:
        pool.shutdown(wait=False)
    if not isinstance(key, RSAPublicKey):
        raise ProtocolError(f"the certificate at {url} has no RSA key")
    return key


def download(url: str) -> bytes:
    """Follows no redirect."""
    parts = urlsplit(url)
    with contextlib.closing(http.client.HTTPSConnection(parts.netloc, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request("GET", parts.path)
        with connection.getresponse() as answer:
            if answer.status != 200:
                raise ValueError(f"the answer was {answer.status}")
            if len(body := answer.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise ValueError(f"the answer is over {MAX_BYTES} bytes")
            return body
