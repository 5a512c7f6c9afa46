import contextlib
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.errors import ProtocolError
from spamfilter.labels import Label
from spamfilter.protocols import spamd
from tests.protocols.decisions import FORGED, HAM, SPAM, UNSURE
from tests.wire import spamd_request

MAIL = b"Subject: hello\n\nBody\r\n\r\nmore\n"
OK = b"SPAMD/1.1 0 EX_OK\r\n"
IS_SPAM = b"Spam: True ; 7.3 / 5.0\r\n"


def read(data, step=1 << 20, limit=1000):
    reader = spamd.RequestReader(limit)
    for start in range(0, len(data), step):
        if request := reader.feed(data[start : start + step]):
            return request
    return reader.feed(b"")


def answer(verb, decision, version="1.5", raw=MAIL):
    return spamd.reply(read(spamd_request(verb, raw, version)), decision)


@pytest.mark.parametrize("step", [1, 7, 1000])
@pytest.mark.parametrize(
    "data",
    [
        spamd_request("CHECK", MAIL),
        spamd_request("CHECK", MAIL) + b"\r\ntrailing",
        spamd_request("CHECK", zlib.compress(MAIL), headers="Compress: zlib\r\n"),
        b"CHECK SPAMC/1.5\r\nUser: someone\r\n\r\n" + MAIL,
        b"CHECK SPAMC/1.5\r\n\r\n" + MAIL,
        b"CHECK SPAMC/1.5\ncontent-LENGTH:%d\n\n" % len(MAIL) + MAIL,
    ],
)
def test_a_request_is_read_however_it_arrives(data, step):
    request = read(data, step)
    assert (request.verb, request.version, request.message, request.whole) == ("CHECK", (1, 5), MAIL, True)


@pytest.mark.parametrize("data", [b"PING SPAMC/1.5\r\n\r\n", spamd_request("CHECK", b"")])
def test_a_request_of_known_length_needs_no_half_close(data):
    assert spamd.RequestReader(1000).feed(data).message == b""


@pytest.mark.parametrize("step", [1, 1 << 20])
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"POST / HTTP/1.1\r\n\r\n", "not a spamd"),
        (b"x" * 100, "not a spamd"),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", "not a number"),
        (b"CHECK SPAMC/1.5\r\nContent-length: \xb2\r\n\r\n", "not a number"),
        (b"CHECK SPAMC/1.5\r\nUser\r\n\r\n", "no colon"),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 11000, "too long"),
        (spamd_request("CHECK", MAIL)[:-1], "too soon"),
        (spamd_request("CHECK", MAIL, headers="Compress: zlib\r\n"), "damaged"),
        (spamd_request("CHECK", zlib.compress(MAIL)[:-6], headers="Compress: zlib\r\n"), "too soon"),
        (spamd_request("CHECK", MAIL, headers="Compress: lzma\r\n"), "zlib"),
        (spamd_request("PROCESS", b"x" * 1001), "size limit"),
        (spamd_request("TELL", b"x" * 1001), "size limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused(data, reason, step):
    with pytest.raises(ProtocolError, match=reason):
        read(data, step)


@pytest.mark.parametrize(
    "data",
    [
        spamd_request("CHECK", b"x" * 5000),
        spamd_request("CHECK", zlib.compress(b"x" * 5_000_000), headers="Compress: zlib\r\n"),
    ],
    ids=["plain", "compressed"],
)
def test_only_the_start_of_a_large_message_is_kept(data):
    request = read(data, 100)
    assert not request.whole and len(request.message) <= 1001


@given(
    st.sampled_from([b"", b"CHECK SPAMC/1.5\r\n", b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n"]), st.binary()
)
def test_any_bytes_give_a_reply_or_a_refusal(start, rest):
    with contextlib.suppress(ProtocolError):
        assert spamd.reply(read(start + rest, 3), SPAM).startswith(OK)


def test_check():
    assert answer("CHECK", SPAM) == OK + IS_SPAM + b"\r\n"
    assert answer("CHECK", UNSURE) == OK + b"Spam: False ; 4.9 / 5.0\r\n\r\n"


def test_the_reply_headers_follow_the_clients_version():
    names = b"SPAMFILTER_SPAM,SPAMFILTER_WORD,SPAMFILTER_LINK"
    assert answer("SYMBOLS", SPAM) == OK + b"Content-length: 47\r\n" + IS_SPAM + b"\r\n" + names
    assert answer("SYMBOLS", SPAM, "1.2") == OK + IS_SPAM + b"\r\n" + names + b"\r\n"
    assert answer("REPORT", SPAM, "1.2").startswith(OK + IS_SPAM + b"\r\n")
    assert b"\r\nSpam:" not in answer("PROCESS", SPAM, "1.2")


@pytest.mark.parametrize("decision", [SPAM, HAM])
def test_the_rows_of_a_report_add_up(decision):
    head, _, report = answer("REPORT", decision).partition(b"\r\n\r\n")
    table = report.rpartition(b"---\n")[2].splitlines()
    assert sum(float(row.split()[0]) for row in table) == pytest.approx(decision.result.points)
    assert b"Content-length: %d\r\n" % len(report) in head and b"prize" in report


def test_report_ifspam_is_empty_unless_spam():
    assert answer("REPORT_IFSPAM", SPAM) == answer("REPORT", SPAM)
    assert answer("REPORT_IFSPAM", UNSURE) == OK + b"Content-length: 0\r\nSpam: False ; 4.9 / 5.0\r\n\r\n"


@pytest.mark.parametrize("decision", [SPAM, None])
def test_process_and_headers_leave_only_our_verdict_even_if_scoring_failed(decision):
    head, _, message = answer("PROCESS", decision, raw=FORGED).partition(b"\r\n\r\n")
    assert b"Content-length: %d\r\n" % len(message) in head
    assert message.endswith(b"\nSubject: hello\nX-Spammy: kept\n\nBody\n")
    assert message.count(b"X-Spamfilter-Verdict") == 1
    assert answer("HEADERS", decision, raw=FORGED).endswith(b"\r\n\r\n" + message.removesuffix(b"Body\n"))


def test_a_failure_does_not_look_like_ham():
    assert answer("CHECK", None).startswith(b"SPAMD/1.0 75 ")


def test_exims_rspamd_dialect():
    request = read(b"CHECK RSPAMC/1.3\r\nContent-length: 1\r\nRcpt: <a@example.test>\r\n\r\nx")
    assert spamd.reply(request, SPAM).startswith(
        b"RSPAMD/1.3 0 EX_OK\r\nMetric: default; True; 7.30 / 5.00 / 0.0\r\nAction: add header\r\nSymbol: "
    )


def test_tell():
    def label(headers):
        return spamd.told_label(read(spamd_request("TELL", MAIL, headers=headers)))

    assert label("Message-class: spam\r\nSet: local,remote\r\n") is Label.SPAM
    assert label("Message-class: ham\r\nSet: local\r\nRemove: remote\r\n") is Label.HAM
    assert label("Remove: local\r\n") is None
    for unclear in ("", "Set: local\r\n", "Message-class: spam\r\nSet: remote\r\n"):
        with pytest.raises(ProtocolError):
            label(unclear)
    assert spamd.told_reply(Label.HAM, True) == OK + b"DidSet: local\r\n\r\n\r\n"
    assert spamd.told_reply(None, True) == OK + b"DidRemove: local\r\n\r\n\r\n"
    assert spamd.told_reply(Label.HAM, False) == OK + b"\r\n\r\n"
