"""Rspamd's and Stalwart's replies, and the JSON that clients send."""

import json

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.errors import ProtocolError
from spamfilter.model.result import Reason, verdict_headers
from spamfilter.protocols import rspamd, stalwart
from spamfilter.protocols.api import MAX_VALUES, read_object
from spamfilter.protocols.rspamd import rows
from tests.protocols.decisions import FORGED, HAM, REJECTED, SPAM, UNSURE
from tests.wire import stalwart_hook

reasons = st.builds(Reason, st.text().map("word:{}".format) | st.text(), st.floats(-9, 9))


@given(st.lists(reasons), st.integers(-50, 99))
def test_rows_add_up_and_keep_mail_text_on_one_plain_line(reasons, tenths):
    table = rows(SPAM._replace(result=SPAM.result._replace(reasons=tuple(reasons), points=tenths / 10)))
    assert sum(round(row.points * 10) for row in table) == tenths
    assert all(text.isascii() and text.isprintable() for row in table for text in (row.name, row.description))


@pytest.mark.parametrize(
    ("decision", "action"),
    [(HAM, "no action"), (UNSURE, "no action"), (SPAM, "add header"), (REJECTED, "reject")],
)
def test_rspamd_reply(decision, action):
    reply = rspamd.check_reply(FORGED + b"X-Spam-In-Body: 1\n", decision)
    assert reply["action"] == action and reply["score"] < reply["required_score"]
    described = [symbol["score"] for symbol in reply["symbols"].values() if symbol["description"]]
    assert sum(described) == pytest.approx(reply["score"])
    assert reply["milter"]["remove_headers"] == {
        "X-Spam-Flag": 0,
        "x-spam-flag": 0,
        "X-Spamfilter-Verdict": 0,
    }
    assert reply["milter"]["add_headers"] == dict(verdict_headers(decision.result))


def test_zstd_is_unpacked_within_the_limit():
    assert rspamd.message_from(zstandard.compress(FORGED), 1000) == FORGED
    for body in (
        zstandard.compress(b"x" * 1001),
        zstandard.compress(FORGED)[:-9],
        b"\x28\xb5\x2f\xfdnonsense",
    ):
        with pytest.raises(ProtocolError):
            rspamd.message_from(body, 1000)


@pytest.mark.parametrize("value", ["hello", " hello\r\n"])
def test_stalwart_header_values_may_be_raw_or_trimmed(value):
    hook = stalwart.read_hook({"message": {"headers": [["Subject", value], ["To", "a"]], "contents": "Body"}})
    assert hook.raw == b"Subject: hello\r\nTo: a\r\n\r\nBody"


@pytest.mark.parametrize("decision", [SPAM, None])
def test_stalwart_accepts_and_swaps_forged_headers_for_ours(decision):
    reply = stalwart.reply(stalwart.read_hook(stalwart_hook(FORGED)), decision)
    assert reply["action"] == "accept"
    assert [tuple(change.values()) for change in reply["modifications"]] == [
        ("deleteHeader", 1, "x-spamfilter-verdict"),
        ("deleteHeader", 2, "x-spam-flag"),
        ("deleteHeader", 1, "x-spam-flag"),
        *(("addHeader", *header) for header in verdict_headers(decision and decision.result)),
    ]


def test_stalwart_rejects_with_a_status_and_text():
    reply = stalwart.reply(stalwart.read_hook(stalwart_hook(FORGED)), REJECTED)
    assert (reply["action"], reply["response"]["status"]) == ("reject", 550) and reply["response"]["message"]


@pytest.mark.parametrize(
    "message", ["text", {}, {"headers": [["a"]], "contents": ""}, {"headers": [], "contents": 1}]
)
def test_a_malformed_hook_is_refused(message):
    with pytest.raises(ProtocolError):
        stalwart.read_hook({"message": message})


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b'{"a": "\xff"}', b"[" * 100_000, b'{"a": [%b0]}' % (b'"",' * 3 * MAX_VALUES)],
    ids=["empty", "a list", "not UTF-8", "deep", "wide"],
)
def test_bad_json_is_refused(body):
    with pytest.raises(ProtocolError):
        read_object(body)


def test_commas_in_text_are_not_values():
    document = {"text": '\\",' * 2 * MAX_VALUES}
    assert read_object(json.dumps(document).encode()) == document


def test_a_verdict_hidden_behind_a_bare_cr_is_taken_out():
    value = "hello\rX-Spam-Flag: NO"
    hook = stalwart.read_hook({"message": {"headers": [["Subject", value]], "contents": "Body"}})
    assert hook.changes == [{"type": "changeHeader", "index": 1, "name": "Subject", "value": "hello"}]
    changes = rspamd.check_reply(f"Subject: {value}\r\n\r\nBody".encode(), SPAM)["milter"]
    assert changes["remove_headers"] == {"Subject": 0} and changes["add_headers"]["Subject"] == "hello"
