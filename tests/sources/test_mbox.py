import io
import mailbox
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.sources import mbox as mbox_module
from spamfilter.sources.mbox import is_mbox, read_mbox, write_mbox
from tests.sources.made import ENVELOPE, mbox, message, raws


def split(data, step=1 << 20):
    stream = io.BytesIO(data)
    return list(read_mbox(stream.read(100), lambda _: stream.read(step)))


@pytest.mark.parametrize(
    "line",
    [
        "From here on, it is all text",
        "From here\nNote: it is all text",
        "From Paris with thanks\nYear: 1999",
        "From 10:30 to 11:30\nRoom: 5",
        "From Mon Jan 8 10:00 until Tue Jan 9 we are closed\nReason: repairs",
        "From bob@example.org\nwe heard nothing",
    ],
)
def test_an_unquoted_from_line_in_a_body_does_not_split(line):
    first = message("one", f"Hello\n\n{line}\n")
    assert split(mbox(first, message("two"))) == [first, message("two")]


@pytest.mark.parametrize(
    "envelope",
    [
        b"From -",
        b"From - Mon Jan 01 10:00:00 2024",
        b"From 1790000000000000000@xxx Mon Jan 01 10:00:00 +0000 2024",
        b"From 1790000000000000000@xxx",
        b"From ann at example.org  Mon Jan  1 10:00:00 2024",
        b"From MAILER-DAEMON Mon Jan  1 10:00:00 PST 2024",
        b"From ann Mon Jan  1 10:00 2024",
        b"From ann@example.org 2024-01-01 10:00:00 +0000",
        b"From ",
    ],
)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("gap", [b"", b"\n"])
def test_envelopes_of_different_writers(envelope, line_end, gap):
    sent = [message("one"), message("two")]
    data = b"\xef\xbb\xbf" + b"".join(envelope + b"\n" + raw + gap for raw in sent)
    assert split(data.replace(b"\n", line_end)) == [raw.replace(b"\n", line_end) for raw in sent]


def test_carriage_returns_alone_end_lines():
    assert split(mbox(message("a"), message("b")).replace(b"\n", b"\r")) == [message("a"), message("b")]


def test_one_level_of_quoting_is_removed(tmp_path):
    (tmp_path / "box").write_bytes(mbox(message("a", ">From me\n>>From you\n> From them\n")))
    assert raws(tmp_path / "box") == [message("a", "From me\n>From you\n> From them\n")]


@pytest.mark.parametrize("step", [7, 1 << 20])
def test_content_length_protects_a_whole_message_in_the_body(step):
    body = "See below.\n\n" + mbox(message("inner")).decode() + "That was it.\n"
    outer = message("outer", body, f"Content-Length: {len(body)}\n")
    assert split(mbox(outer, message("next"), outer), step) == [outer, message("next"), outer]


@pytest.mark.parametrize("length", [0, 3, 70, 10**6, 10**11])
def test_a_wrong_content_length_is_ignored(length):
    sent = [message("one", headers=f"Content-Length: {length}\n"), message("two"), message("three")]
    assert split(mbox(*sent)) == sent


def test_pasted_text_is_no_mbox():
    assert not is_mbox(b"From today, everything is free\nOffer: two for one\n")


LINES = st.sampled_from([b"", b"text", b"From x", b">From x", b">>From ", ENVELOPE[:-1], b"To: x", b"\xff\0"])


@given(st.lists(st.lists(LINES, max_size=8), min_size=1, max_size=5), st.integers(1, 50))
def test_what_is_written_is_read_back_whatever_the_block_size(bodies, step):
    sent = [message("s", "") + b"".join(line + b"\n" for line in body) for body in bodies]
    file = io.BytesIO()
    write_mbox(file, sent)
    assert split(file.getvalue(), step) == sent


@pytest.mark.parametrize("step", [999, 1024, 4099])
def test_separators_are_found_across_blocks(step):
    sent = [message("s", "x" * (70_000 + extra) + "\n") for extra in range(0, 1100, 23)]
    assert split(mbox(*sent), step) == sent


def test_the_standard_library_reads_what_we_write(tmp_path):
    with open(tmp_path / "box", "wb") as file:
        write_mbox(file, [ENVELOPE + message("one", "From here\n"), message("two", "no line end")])
    box = mailbox.mbox(tmp_path / "box")
    assert [item["Subject"] for item in box] == ["one", "two"]
    box.close()


def test_an_oversized_message_is_cut_and_the_next_is_whole(monkeypatch):
    monkeypatch.setattr(mbox_module, "MAX_MESSAGE_BYTES", 100_000)
    big = message("big", "word\n" * 100_000)
    assert split(mbox(big, message("next"), big), 5000) == [big[:100_001], message("next"), big[:100_001]]


def test_memory_does_not_grow_with_the_mailbox():
    block = mbox(message("s", "words\n" * 2000)) * 50
    blocks = iter([block] * 100)
    tracemalloc.start()
    count = sum(1 for _ in read_mbox(block, lambda _: next(blocks, b"")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5050
    assert peak < 5 * len(block)
