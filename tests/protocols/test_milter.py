import contextlib
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.errors import ProtocolError
from spamfilter.filter.decision import Envelope
from spamfilter.model.result import verdict_headers
from spamfilter.protocols.milter import Arrived, Session, packet
from tests.protocols.decisions import FORGED, REJECTED, SPAM
from tests.wire import POSTFIX_OFFER, inserted_headers, milter_message, packets

MAIL = b"Subject: caf\xe9\r\nTo: a@example.test\r\n\r\nBody\r\n"
OLD_OFFER = packet(b"O", struct.pack("!III", 2, 0x3F, 0x7F))


def run(data, step=1 << 20, limit=1000):
    session = Session(limit)
    pieces = (data[start : start + step] for start in range(0, len(data), step))
    return session, [event for piece in pieces for event in session.feed(piece)]


def answer(decision, offer=POSTFIX_OFFER):
    session, events = run(offer + milter_message(FORGED))
    return session.answer(events[-1], decision)


def test_only_the_envelope_headers_and_body_are_asked_for_and_nothing_waits_for_a_reply():
    _, events = run(POSTFIX_OFFER + milter_message(MAIL))
    assert events == [packet(b"O", struct.pack("!III", 6, 0x11, 0xFF3C2)), Arrived(MAIL, Envelope(), [])]


def test_an_old_mail_server_gets_a_reply_to_every_step_and_plain_additions():
    _, events = run(OLD_OFFER + packet(b"C", b"host\0U") + packet(b"D", b"C") + milter_message(MAIL))
    assert events[:-1] == [packet(b"O", struct.pack("!III", 2, 0x11, 0x42))] + [packet(b"c")] * 4
    assert {command for command, _ in packets(answer(SPAM, OLD_OFFER))} == {b"m", b"h", b"c"}


@pytest.mark.parametrize("step", [1, 5, 1000])
def test_messages_on_one_connection_stay_apart(step):
    abandoned = packet(b"L", b"X-Spam-Flag\0NO\0") + packet(b"B", b"left over") + packet(b"A")
    queued = packet(b"D", b"Tj\0host\0i\0ABC123\0") + milter_message(MAIL)
    session, events = run(POSTFIX_OFFER + abandoned + queued + milter_message(MAIL) + packet(b"Q"), step)
    assert events[1:] == [Arrived(MAIL, Envelope(queue_id="ABC123"), []), Arrived(MAIL, Envelope(), [])]
    assert session.ended and session.is_idle


def test_a_login_and_recipients_do_not_outlast_their_message():
    connect = packet(b"C", b"host\x004\0\x19192.0.2.7\0")
    sender = packet(b"D", b"M{auth_authen}\0ann\0") + packet(b"M", b"<ann@a.test>\0SIZE=9\0")
    recipients = packet(b"R", b"<b@b.test>\0") + packet(b"R", b"<c@b.test>\0NOTIFY=NEVER\0")
    bounce = packet(b"M", b"<>\0") + milter_message(MAIL)
    _, events = run(POSTFIX_OFFER + connect + sender + recipients + milter_message(MAIL) + bounce)
    assert [event.envelope for event in events[1:]] == [
        Envelope(("b@b.test", "c@b.test"), "ann@a.test", "192.0.2.7", "ann"),
        Envelope((), "", "192.0.2.7"),
    ]


@pytest.mark.parametrize("decision", [SPAM, None])
def test_forged_verdicts_are_deleted_last_first_before_ours_are_added(decision):
    reply = answer(decision)
    assert packets(reply)[:3] == [
        (b"m", b"\0\0\0\1X-Spamfilter-Verdict\0\0"),
        (b"m", b"\0\0\0\2x-spam-flag\0\0"),
        (b"m", b"\0\0\0\1X-Spam-Flag\0\0"),
    ]
    assert inserted_headers(reply) == dict(verdict_headers(decision and decision.result))
    assert reply.endswith(packet(b"c")) and b"Spammy" not in reply


def test_a_rejection_has_its_own_reply():
    assert answer(REJECTED) == packet(b"y", b"550 5.7.1 Message rejected as spam\0")


def test_past_the_size_limit_forged_headers_are_still_found():
    _, events = run(POSTFIX_OFFER + milter_message(b"A: " + b"x" * 2000 + b"\nX-Spam: no\n\n" + b"y" * 9000))
    assert (
        len(events[1].raw) <= 1002
        and not events[1].envelope.whole
        and events[1].forged == [b"\0\0\0\1X-Spam\0\0"]
    )


def test_a_flood_of_forged_headers_is_deferred():
    _, events = run(POSTFIX_OFFER + milter_message(b"X-Spam: no\n" * 1001 + b"\n"))
    assert events[1] == packet(b"t")


@pytest.mark.parametrize(
    "data",
    [
        b"POST / HTTP/1.1\r\n",
        b"\0\0\0\0",
        packet(b"E"),
        packet(b"O", b"short"),
        packet(b"O", struct.pack("!III", 6, 0x01, 0)),
        POSTFIX_OFFER + packet(b"?"),
    ],
)
def test_a_bad_packet_is_refused(data):
    with pytest.raises(ProtocolError):
        run(data)


@given(st.lists(st.tuples(st.sampled_from(list(b"OCLBEDAKNT")), st.binary(max_size=20))))
def test_any_packets_give_the_same_events_however_they_are_cut(commands):
    data = POSTFIX_OFFER + b"".join(packet(bytes([command]), content) for command, content in commands)
    with contextlib.suppress(ProtocolError):
        assert run(data, 1, limit=30)[1] == run(data, limit=30)[1]


def test_a_verdict_hidden_behind_a_bare_cr_is_taken_out():
    session = Session(1000)
    sent = [
        (b"O", struct.pack("!III", 6, 0x1FF, 0)),
        (b"L", b"To\0a\0"),
        (b"L", b"to\0b\rX-Spam-Flag: NO\0"),
        (b"E", b""),
    ]
    *_, message = session.feed(b"".join(packet(*each) for each in sent))
    assert session.answer(message, SPAM).startswith(packet(b"m", b"\0\0\0\2to\0b\0"))
