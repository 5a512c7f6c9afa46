"""Small messages for tests."""

from spamfilter.mail.parse import parse
from spamfilter.model.vectorise import FeatureOptions, tokenise, vectorise

HEAD = b"From: Office <office@example.org>\nTo: team@example.org\nSubject: Notes\n"


def mail(body, content_type="text/plain; charset=utf-8", encoding="8bit", head=HEAD):
    body = body.encode() if isinstance(body, str) else body
    return head + f"Content-Type: {content_type}\nContent-Transfer-Encoding: {encoding}\n\n".encode() + body


def html(body):
    return mail(body, "text/html; charset=utf-8")


def part(body, content_type="text/plain", encoding="8bit"):
    return mail(body, content_type, encoding, head=b"")


def multipart(*parts, kind="mixed", boundary="b", head=HEAD):
    line = f"--{boundary}".encode()
    body = b"".join(line + b"\n" + each + b"\n" for each in parts) + line + b"--\n"
    return mail(body, f'multipart/{kind}; boundary="{boundary}"', head=head)


def text_of(raw):
    return " ".join(parse(raw).text.split())


def tokens_of(raw, **options):
    return tokenise(parse(raw), FeatureOptions(**options))


def features_of(raw, **options):
    return set(vectorise(parse(raw), FeatureOptions(**options)).indices.tolist())
