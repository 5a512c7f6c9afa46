"""SES's mail as SNS posts it, signed under a certificate of our own."""

import base64
import datetime
import functools
import json

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from spamfilter.protocols.webhooks import sns

TOPIC = "arn:aws:sns:us-west-2:123456789012:inbound"
HOST = "https://sns.us-west-2.amazonaws.com"
CERTIFICATE_URL = f"{HOST}/SimpleNotificationService-0123abcd.pem"
SUBSCRIBE_URL = f"{HOST}/?Action=ConfirmSubscription&TopicArn={TOPIC}&Token={'5e' * 160}"
CONFIRMATION = {"Type": "SubscriptionConfirmation", "SubscribeURL": SUBSCRIBE_URL, "Token": "5e" * 160}


@functools.cache
def private_key():
    return rsa.generate_private_key(65537, 2048)


@functools.cache
def certificate():
    name, start = x509.Name.from_rfc4514_string("CN=sns.test"), datetime.datetime(2020, 1, 1)
    builder = x509.CertificateBuilder(name, name, private_key().public_key(), 1, start, start.replace(2120))
    return builder.sign(private_key(), hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def stand_in_fetcher(monkeypatch):
    """Gives the list of the URLs that are asked for."""
    urls = []
    monkeypatch.setattr(sns, "download", lambda url: urls.append(url) or certificate())
    sns.public_key.cache_clear()
    return urls


def signed(message, version="2", **changes):
    fields = {
        "Type": "Notification",
        "MessageId": "22b80b92",
        "TopicArn": TOPIC,
        "Message": message if isinstance(message, str) else json.dumps(message),
        "Timestamp": "2026-01-02T03:04:05.678Z",
    } | changes
    text = "".join(f"{name}\n{value}\n" for name, value in sorted(fields.items()) if value is not None)
    digest = hashes.SHA1() if version == "1" else hashes.SHA256()
    signature = base64.b64encode(private_key().sign(text.encode(), padding.PKCS1v15(), digest)).decode()
    return fields | {"SignatureVersion": version, "Signature": signature, "SigningCertURL": CERTIFICATE_URL}


def received(raw, encoding="BASE64", message_id="d6iitobk75ur", **verdicts):
    receipt = {"recipients": ["ann@example.test"], "action": {"type": "SNS", "encoding": encoding}}
    return {
        "notificationType": "Received",
        "mail": {"source": "zoe@sender.test", "messageId": message_id, "destination": ["list@other.test"]},
        "receipt": receipt | {f"{name}Verdict": {"status": status} for name, status in verdicts.items()},
        "content": (base64.b64encode(raw) if encoding == "BASE64" else raw).decode(),
    }
