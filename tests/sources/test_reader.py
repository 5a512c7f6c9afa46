import gzip
import io
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.errors import SourceError
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from tests.sources.made import ENVELOPE, emlx, mbox, message, raws, tar, write, zipped

TEXTS = [
    b"",
    b"URGENT: call now",
    b"Subject: lunch\nsee you at noon , bring the notes",
    b"Hello, Ann, how are you?\nFine, thanks, and you?\nWell, good, bye\n",
    b"Spam, eggs and ham\nare on the menu, today\n",
    b"From today, all is free\n",
    b"12345\nis your code\n",
    b'{"text": "one pasted object"}',
    b"\xa3\x00\xff odd bytes",
    b"BZh, said the bee",
]


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def piped(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(data)))
    return list(Reader().read(["-"]))


@pytest.mark.parametrize("text", TEXTS)
def test_named_or_piped_text_is_one_message_as_it_is(tmp_path, monkeypatch, text):
    assert raws(write(tmp_path, {"note": text}) / "note") == [text]
    assert piped(monkeypatch, text) == [Mail("-", text)]


def test_a_delivery_on_standard_input_is_one_message(monkeypatch):
    raw = message("one", "Hello\n\nFrom here on\nNote: all is well\n")
    assert piped(monkeypatch, ENVELOPE + raw) == [Mail("-", raw)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_mailbox_on_standard_input(monkeypatch, pack):
    found = piped(monkeypatch, pack(mbox(message("a"), message("b"))))
    assert found == [Mail("-:1", message("a")), Mail("-:2", message("b"))]


def test_folders_are_read_in_natural_order(tmp_path):
    names = ["1.eml", "2.eml", "10.eml", "part2/a", "part10/a"]
    write(tmp_path, {name: message(name) for name in reversed(names)})
    assert [mail.source for mail in Reader().read([tmp_path])] == [str(tmp_path / name) for name in names]


def test_content_outranks_the_name(tmp_path):
    a, b = message("a"), message("b")
    write(tmp_path, {"1.csv": a, "2.zip": mbox(a, b), "3.eml": zipped({"x": b}), "4": emlx(a), "README": b})
    assert raws(tmp_path) == [a, a, b, b, a, b]


def test_an_emlx_count_that_is_stale_after_a_change_of_line_ends(tmp_path):
    write(tmp_path, {"1.emlx": emlx(message("a")).replace(b"\n", b"\r\n")})
    assert raws(tmp_path) == [message("a").replace(b"\n", b"\r\n")]


def test_a_maildir_file_is_never_split(tmp_path):
    write(tmp_path, {"cur/1": mbox(message("a"), message("b"))})
    assert len(raws(tmp_path)) == 1


def test_an_oversized_file_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr("spamfilter.sources.opening.MAX_MESSAGE_BYTES", 100_000)
    big = message("big", "word\n" * 100_000)
    assert raws(write(tmp_path, {"a": big, "b.gz": gzip.compress(big)})) == [big[:100_001]] * 2


def test_a_missing_path_is_refused_before_anything_is_read(tmp_path):
    write(tmp_path, {"a": message("a")})
    with pytest.raises(SourceError, match="absent: no such file"):
        Reader().read([tmp_path / "a", tmp_path / "absent"])


def test_unreadable_files_are_named_and_the_rest_is_read(tmp_path):
    write(tmp_path, {"1": message("a"), "3.gz": gzip.compress(message("b"))[:-9], "4": message("c")})
    (tmp_path / "2").symlink_to("gone")
    reader = Reader()
    assert [mail.raw for mail in reader.read([tmp_path])] == [message("a"), message("c")]
    assert [failure.split(": ")[0] for failure in reader.failures] == [f"{tmp_path}/2", f"{tmp_path}/3.gz"]


def test_link_loops_and_pipes_in_a_folder_do_not_hang(tmp_path):
    write(tmp_path, {"sub/1": message("a")})
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert raws(tmp_path) == [message("a")]


def test_an_outlook_mailbox_is_named_for_what_it_is(tmp_path):
    reader = Reader()
    assert not list(reader.read([write(tmp_path, {"a.pst": b"!BDN\0\0"}) / "a.pst"]))
    assert "export it as mbox" in reader.failures[0]


def test_reading_mail_imports_nothing_heavy(tmp_path):
    write(
        tmp_path, {"ham/1": message("a"), "spam/box": mbox(message("b"), message("c")), "ham/2": b"Hi, you"}
    )
    script = (
        "import sys; from spamfilter.sources.reader import Reader;"
        "mails = list(Reader().read_labelled(sys.argv[1:]));"
        "print(len(mails), {'pandas', 'tarfile', 'email'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]) == b"4 set()\n"


FILES = {"ham/1": message("a"), "spam/box": mbox(message("b"), message("c"))}
WHOLE = [
    tar(FILES)[:2048],
    tar(FILES, "xz"),
    tar(FILES, "bz2"),
    zipped(FILES),
    gzip.compress(mbox(message("a"))),
]


@given(st.sampled_from(WHOLE), st.integers(0, 2047), st.binary(max_size=4), st.booleans())
def test_damage_gives_mail_or_a_failure_but_never_a_crash(tmp_path_factory, whole, at, patch, cut):
    at %= len(whole)
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(whole[:at] + patch + (b"" if cut else whole[at + len(patch) :]))
    reader = Reader()
    list(reader.read([path]))
    assert reader.summary()
