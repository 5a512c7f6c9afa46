import bz2
import gzip
import io
import lzma
import tarfile

import pytest

from spamfilter.sources import archives
from spamfilter.sources.reader import Reader
from tests.sources.made import labelled, mbox, message, raws, tar, write, zipped

FILES = {
    "c/spam/10": message("d"),
    "c/ham/10": message("b"),
    "c/spam/9": message("c"),
    "c/ham/9": message("a"),
}


def failure(tmp_path, data):
    reader = Reader()
    found = list(reader.read([write(tmp_path, {"bad": data}) / "bad"]))
    assert not found
    (line,) = reader.failures
    return line


@pytest.mark.parametrize(
    "data",
    [
        *(tar(FILES, way) for way in ("", "gz", "bz2", "xz")),
        zipped(FILES),
        zipped({"in.tgz": tar(FILES, "gz")}),
    ],
    ids=["tar", "gz", "bz2", "xz", "zip", "nested"],
)
def test_an_archive_reads_as_its_folder_does(tmp_path, data):
    path = write(tmp_path, {"corpus": data}) / "corpus"
    assert list(labelled(path)[0].items()) == [("a", "ham"), ("b", "ham"), ("c", "spam"), ("d", "spam")]
    assert next(Reader().read([path])).source.endswith(":c/ham/9")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_compressed_mailbox(tmp_path, module):
    write(tmp_path, {"box": module.compress(mbox(message("a"))) + module.compress(mbox(message("b")))})
    assert raws(tmp_path) == [message("a"), message("b")]


def test_a_tar_too_large_to_hold_is_read_in_stored_order(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_HELD_BYTES", 1000)
    assert raws(write(tmp_path, {"big": tar(FILES, "gz")})) == list(FILES.values())


def test_links_reach_only_members_of_the_archive(tmp_path):
    write(tmp_path, {"outside": message("private")})
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        member = tarfile.TarInfo("../up/1")
        member.size = len(message("a"))
        archive.addfile(member, io.BytesIO(message("a")))
        for name, kind, target in [
            ("2", tarfile.LNKTYPE, "../up/1"),
            ("3", tarfile.SYMTYPE, str(tmp_path / "outside")),
            ("4", tarfile.LNKTYPE, str(tmp_path / "outside")),
        ]:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = kind, target
            archive.addfile(link)
    assert raws(tmp_path / "a.tar") == [message("a")] * 2


@pytest.mark.parametrize(
    "pack",
    [
        bz2.compress,
        lambda data: tar({"a": data}, "bz2"),
        lambda data: zipped({"a": data}),
        lambda data: zipped({"a": gzip.compress(data), "b": message("after")}),
    ],
    ids=["bz2", "tar", "zip", "nested"],
)
def test_a_bomb_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(archives, "FREE_BYTES", 1 << 20)
    assert "expands past the limit" in failure(tmp_path, pack(b"a" * (4 << 20)))


@pytest.mark.parametrize(("copies", "read"), [(200, range(200, 201)), (2000, range(500))])
def test_a_repetitive_mailbox_is_read_whole_or_refused_early(tmp_path, monkeypatch, copies, read):
    monkeypatch.setattr(archives, "FREE_BYTES", 4 << 20)
    monkeypatch.setattr(archives, "_TRIAL_BYTES", 1000)
    write(tmp_path, {"box": gzip.compress(mbox(message("a", "x\n" * 5000)) * copies)})
    reader = Reader()
    count = len(list(reader.read([tmp_path])))
    assert count in read
    assert bool(reader.failures) == (count < copies)


def test_ordinary_compression_is_allowed_beyond_the_free_amount(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "FREE_BYTES", 1000)
    sent = [message(number, f"{number**9}\n" * 5) for number in range(500)]
    assert raws(write(tmp_path, {"box": gzip.compress(mbox(*sent))})) == sent


def test_too_many_members(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 3)
    assert "limit of 3 files" in failure(tmp_path, tar(FILES))


def test_too_many_layers(tmp_path):
    data = message("deep")
    for _ in range(5):
        data = zipped({"inner": data})
    assert "limit of 4 layers" in failure(tmp_path, data)


@pytest.mark.parametrize("data", [tar(FILES, "gz")[:-40], zipped(FILES)[:-40], tar(FILES)[:1540]], ids=len)
def test_an_interrupted_download_is_reported(tmp_path, data):
    assert "damaged or cut short" in failure(tmp_path, data)


def test_a_member_with_a_password_is_reported(tmp_path):
    data = bytearray(zipped({"a": message("a")}))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    assert "bad:a: needs a password" in failure(tmp_path, data)
