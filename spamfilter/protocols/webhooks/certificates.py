"""Fetching a signing certificate, and checking an RSA signature against it."""

import contextlib
import functools
import http.client
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from spamfilter.errors import ProtocolError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

TIMEOUT_SECONDS = 5  # SNS waits 15 for the whole answer
MAX_BYTES = 16 * 1024
MAX_CACHED = 32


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
