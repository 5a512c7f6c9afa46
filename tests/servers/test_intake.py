import base64
from functools import partial

from spamfilter.servers.intake import Intake, is_quick


def entered(intake, names):
    dropped = []
    return dropped, [intake.enter(partial(dropped.append, name)) for name in names]


def test_the_oldest_request_makes_way_for_a_new_one():
    dropped, _ = entered(Intake(100, 60, max_requests=2), "abcd")
    assert dropped == ["a", "b"]


def test_the_largest_request_that_is_still_arriving_makes_room():
    intake = Intake(100, 60)
    dropped, (working, large, small) = entered(intake, "abc")
    assert intake.hold(working, 50) and intake.hold(large, 40)
    working.drop = None
    assert intake.hold(small, 20) and dropped == ["b"]
    assert not intake.hold(small, 51) and dropped == ["b", "c"]
    intake.leave(working)
    intake.leave(large)
    assert intake.hold(intake.enter(list), 100) and not intake.hold(intake.enter(list), 101)


def test_an_overdue_request_is_dropped_unless_it_is_being_worked_on():
    intake = Intake(100, -1)
    dropped, (working, _) = entered(intake, "ab")
    working.drop = None
    intake.drop_overdue()
    assert dropped == ["b"]


def test_a_message_with_a_document_is_not_scored_on_the_event_loop():
    pdf, picture = (b"Subject: x\n\n" + base64.encodebytes(start) for start in (b"%PDF-1.4", b"GIF89a"))
    assert is_quick(picture) and not is_quick(pdf) and not is_quick(picture * 20_000)
