import base64
import email.policy
import subprocess
import sys
import sysconfig
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter import Model
from spamfilter.mail import limits
from spamfilter.mail.headers import arrival, looks_like_mail
from spamfilter.mail.message import compose
from spamfilter.mail.parse import parse
from tests.building import HEAD, html, mail, multipart, part, text_of
from tests.conftest import ROOT, SAMPLES, require

SENTENCE = "The meeting moved to Friday"
ENCODED = base64.b64encode(SENTENCE.encode() + b".")
LONG = {
    "utf-8": "Grüße aus Köln, die Rechnung für März liegt bei.",
    "gbk": "您好，本公司的会议改在星期五下午三点举行，请各位准时参加，谢谢大家的合作。",
    "euc-kr": "안녕하세요. 다음 주 회의는 금요일 오후 세 시에 열립니다. 확인 부탁드립니다.",
    "koi8-r": "Добрый день! Совещание перенесли на пятницу, пожалуйста, подтвердите своё участие.",
}


@pytest.mark.parametrize(
    "raw",
    [
        pytest.param(mail(ENCODED[:9] + b"!*" + ENCODED[9:], encoding="base64"), id="base64 with strays"),
        pytest.param(mail(ENCODED + b"\n-- \nList footer\n", encoding="base64"), id="base64 with a footer"),
        pytest.param(mail(ENCODED.rstrip(b"="), encoding="base64"), id="base64 unpadded"),
        pytest.param(mail(ENCODED[:37], encoding="base64"), id="base64 of length 4n+1"),
        pytest.param(
            mail(
                base64.b64encode(b"The meeting m") + b"\n" + base64.b64encode(b"oved to Friday"),
                encoding="base64",
            ),
            id="base64 padded on every line",
        ),
        pytest.param(mail(SENTENCE).replace(b"\n", b"\r"), id="CR only"),
        pytest.param(multipart(part(SENTENCE)).replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(
            multipart(b"Content-Type: text/plain\n" + SENTENCE.encode()), id="part without a blank line"
        ),
        pytest.param(multipart(SENTENCE.encode()), id="part without headers"),
        pytest.param(mail(SENTENCE, "multipart/mixed; boundary=never"), id="boundary never appears"),
        pytest.param(
            multipart(part(ENCODED, encoding="base64")).replace(b'boundary="b"', b"boundary=x"),
            id="wrong boundary",
        ),
        pytest.param(multipart(part(SENTENCE)).removesuffix(b"--b--\n"), id="no closing boundary"),
        pytest.param(multipart(part(mail(SENTENCE), "message/rfc822")), id="attached message"),
        pytest.param(
            multipart(
                part("See this"), b"Content-Disposition: attachment\n" + part(f"<p>{SENTENCE}", "text/html")
            ),
            id="attached HTML",
        ),
        pytest.param(b"Subject: Notes\n" + SENTENCE.encode(), id="text straight after the subject"),
        pytest.param(b" " + SENTENCE.encode() + b"\nmore", id="no headers, leading space"),
        pytest.param(
            HEAD + b"stray line\n" + part(ENCODED, encoding="base64"), id="stray line in the headers"
        ),
        pytest.param(mail(SENTENCE.encode("utf-16"), "text/plain; charset=utf-16"), id="utf-16"),
    ],
)
def test_text_survives_damage(raw):
    assert SENTENCE in " ".join([text_of(raw), *(each.text for each in parse(raw).enclosures)])


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"From a@example.org Mon Jan  5 10:00:00 2026\n"])
def test_a_byte_order_mark_or_mbox_line_changes_nothing(start):
    assert parse(start + mail(SENTENCE)) == parse(mail(SENTENCE))


@pytest.mark.parametrize(
    "text", ["URGENT: call now", "URGENT: buy\n\nnow", "From here on, all is free", "Today: a sale"]
)
def test_pasted_text_keeps_every_word(text):
    assert parse(text.encode()).text == text
    assert not looks_like_mail(text.encode())


def test_composed_text_is_never_headers():
    message = parse(compose("Subject: x\nContent-Type: image/png\n\nhello", subject="a\nFrom: b@example.org"))
    assert message.text.startswith("Subject: x") and not message.headers


def test_quoted_printable_keeps_raw_8bit():
    assert text_of(mail("caf=C3=A9 crème=\n brûlée", encoding="quoted-printable")) == "café crème brûlée"


@pytest.mark.parametrize("label", ["", "unknown-8bit", "hex", "idna"])
@pytest.mark.parametrize("codec", LONG)
def test_text_without_a_usable_charset(codec, label):
    assert parse(mail(LONG[codec].encode(codec), f"text/plain; charset={label}")).text == LONG[codec]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-8859-8-i", "iso8859_8", "שלום"),
        ("windows-874", "cp874", "สวัสดี"),
        ("x-gbk", "gbk", "会议"),
        ("gb2312", "gbk", "朱镕基"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("ISO-8859-1", "cp1252", "€5 “quoted”"),
        ("iso-2022-jp", "iso2022_jp", "こんにちは"),
        ("iso-2022-kr", "iso2022_kr", "확인"),
        ("utf-7", "utf-7", "Grüße"),
    ],
)
def test_charset_labels_mean_what_clients_take_them_to(label, codec, text):
    assert parse(mail(text.encode(codec), f'text/plain; charset="{label}"')).text == text


@pytest.mark.parametrize(
    ("field", "subject"),
    [
        ("Grüße Å".encode(), "Grüße Å"),
        (b"Gr\xfc\xdfe", "Grüße"),
        (b"=?utf-8?q?Gr=C3?=\n =?utf-8?q?=BC=C3=9Fe?=", "Grüße"),
        (b"=?utf-8?b?R3LDvMOfZQ?=", "Grüße"),
        (b"Re:=?utf-8?q?Gr=C3=BC?==?utf-8?q?=C3=9Fe?=", "Re:Grüße"),
        ("Å =?latin1?q?=E9?=".encode(), "Å é"),
        (b"=?utf-8?b?A?= sale", "=?utf-8?b?A?= sale"),
    ],
)
def test_subjects(field, subject):
    assert (
        parse(mail("x", "text/plain; charset=latin1", head=b"SUBJECT: " + field + b"\n")).subject == subject
    )


@pytest.mark.parametrize(
    "field", [b"Message-ID: <>", b'To: "', b"From: a@", b"Content-Type: text/plain; name*"]
)
def test_bad_headers_leave_the_text(field):
    assert text_of(field + b"\nSubject: x\n\n" + SENTENCE.encode()) == SENTENCE


def test_attachment_names():
    named = part("AAAA", "application/pdf; name*0*=utf-8''R%C3%A9; name*1*=sum%C3%A9_1.pdf", "base64")
    assert parse(multipart(named)).attachments == [("Résumé_1.pdf", "application/pdf")]


def test_the_html_alternative_is_the_one_that_is_read():
    plain = part("harmless words")
    assert text_of(multipart(plain, part("<p>Buy now", "text/html"), kind="alternative")) == "Buy now"
    assert text_of(multipart(plain, part("<img src=x>", "text/html"), kind="alternative")) == "harmless words"


def test_text_after_a_huge_attachment_is_read_and_not_flagged():
    message = parse(multipart(part((b"A" * 76 + b"\n") * 100_000, "image/png", "base64"), part(SENTENCE)))
    assert message.text == SENTENCE and not message.truncated


def nested(levels):
    raw = part(SENTENCE)
    for level in range(levels):
        raw = multipart(raw, boundary=f"b{level}x", head=b"")
    return raw


@pytest.mark.parametrize(
    "raw",
    [
        pytest.param(multipart(*[part("")] * (limits.MAX_PARTS + 1), part(SENTENCE)), id="parts"),
        pytest.param(nested(limits.MAX_DEPTH + 1), id="depth"),
        pytest.param(b"X-Filler: a\n" * 100_000 + mail(SENTENCE), id="headers"),
        pytest.param(mail(SENTENCE, head=b"Subject:" + b" =?a" * 70_000 + b"\n"), id="subject"),
        pytest.param(html("<div>" * limits.MAX_TEXT_BYTES + SENTENCE), id="text"),
    ],
)
def test_past_a_limit_a_message_is_flagged_and_still_read(raw):
    assert parse(raw).truncated
    assert SENTENCE in text_of(raw)


def test_arrival_prefers_the_receiving_server_to_the_sender():
    date = b"Date: Thu, 1 Jan 1970 00:00:10 +0000\n"
    assert arrival(mail("", head=date)) == 10
    assert arrival(mail("", head=b"Received: by x; Thu, 1 Jan 1970 01:00:20 +0100\n" + date)) == 20
    assert arrival(mail("", head=b"Date: 99 Jan 99999999999 00:00\n")) is None


words = st.lists(st.text(st.characters(categories=["L", "N"]), min_size=1), min_size=1).map(" ".join)


@given(
    st.lists(
        st.tuples(words, st.sampled_from(["base64", "quoted-printable", "8bit"])), min_size=1, max_size=4
    )
)
def test_we_read_what_the_standard_library_writes(texts):
    message = EmailMessage()
    message["Subject"] = "Notes"
    for text, encoding in texts:
        message.add_attachment(text, cte=encoding, disposition="inline")
        message.add_attachment(b"\0\1", "application", "octet-stream", filename="a.bin")
    raw = message.as_bytes(policy=email.policy.SMTP)
    assert parse(raw).text.split() == " ".join(text for text, _ in texts).split()
    assert len(parse(raw).attachments) == len(texts)


PIECES = [
    b"\n", b"\r", b"\n\n", b"--b", b"--b--", b"Subject: ", b"From: ", b"=?utf-8?b?", b"=?x?q?", b"?=",
    b"=", b'"', b"\xff", b"\\u", b"&#", b"\x85",
    b"Content-Type: multipart/mixed; boundary=b\n", b"Content-Type: message/rfc822\n", b"; name*=",
    b"Content-Type: text/html; charset=utf-7\n", b"Content-Transfer-Encoding: base64\n", b"+2AA-",
    b"<a href=", b"<p style='display:none'>", b"</p>", b"<!--", b"Message-ID: <", b"@", b"http://",
]  # fmt: skip
damaged_mail = st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=40).map(b"".join)


@given(damaged_mail)
def test_anything_gets_a_verdict(sample_model, raw):
    assert 0 <= Model.load(sample_model).score(raw, explain=True).probability <= 1


def test_the_systems_python_reads_mail_as_this_one_does():
    """Debian 12's has faults in possessive patterns that later releases mended."""
    require("/usr/bin/python3")
    script = (
        "import pathlib, sys; from spamfilter.mail.parse import parse\n"
        "for path in sorted(pathlib.Path(sys.argv[1]).glob('*/*')):\n"
        "    print(ascii(parse(path.read_bytes())[:-1]))"
    )
    version = subprocess.check_output(["/usr/bin/python3", "-V"], text=True)
    if not version.startswith("Python {}.{}.".format(*sys.version_info)):
        pytest.skip("it cannot share this environment's packages")
    environment = {"PYTHONPATH": f"{ROOT}:{sysconfig.get_path('purelib')}", "PYTHONDONTWRITEBYTECODE": "1"}
    ours, theirs = (
        subprocess.check_output([python, "-c", script, SAMPLES], env=environment)
        for python in (sys.executable, "/usr/bin/python3")
    )
    assert ours == theirs and ours.count(b"\n") == 80
