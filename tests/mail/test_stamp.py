import pytest
from hypothesis import given

from spamfilter.labels import Verdict
from spamfilter.mail.stamp import stamp, stamped_verdict
from tests.building import mail, text_of
from tests.mail.test_parse import damaged_mail

OURS = [("X-Spam-Flag", "YES"), ("X-Spamfilter-Verdict", "spam")]
WRITTEN = b"X-Spam-Flag: YES\nX-Spamfilter-Verdict: spam\n"
MBOX_LINE = b"From a@example.org Mon Jan  5 10:00:00 2026\n"


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("start", [b"", MBOX_LINE])
def test_forged_verdicts_go_and_every_other_byte_stays(start, line_end):
    forged = b"x-spam-flag: NO\nX-Spam-Status: No,\n\tscore=-9\nX-SPAM-FLAG : NO\nX-Spamfilter-Verdict: ham\n"
    kept = b"X-Spammer: kept\n" + mail(b"X-Spam-Flag: in the body\n\xa3\n")
    stamped = stamp((start + forged + kept).replace(b"\n", line_end), OURS)
    assert stamped == (start + WRITTEN + kept).replace(b"\n", line_end)
    assert stamped_verdict(stamped) is Verdict.SPAM


def test_a_forgery_behind_a_stray_line_goes_too():
    assert b"NO" not in stamp(b"Subject: a\nstray\nX-Spam-Flag: NO\n\nbody", OURS)


@pytest.mark.parametrize("text", [b"URGENT: call now", b" indented", b""])
def test_bare_text_becomes_the_body(text):
    assert text_of(stamp(text, OURS)) == text.decode().strip()


@given(damaged_mail)
def test_stamping_only_adds(raw):
    stamped = stamp(raw, OURS)
    line_end = b"\r\n" if b"YES\r\n" in stamped else b"\r" if b"YES\r" in stamped else b"\n"
    ours = WRITTEN.replace(b"\n", line_end)
    assert raw in (stamped.replace(ours, b""), stamped.replace(ours + line_end, b""))
