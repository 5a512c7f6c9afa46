"""Mail and containers for the readers' tests."""

import io
import tarfile
import zipfile

from spamfilter.mail.parse import parse
from spamfilter.sources.item import ReadOptions
from spamfilter.sources.reader import Reader

ENVELOPE = b"From ann@example.org Mon Jan  1 10:00:00 2024\n"


def message(subject, body="Some words.\n", headers=""):
    return f"{headers}From: ann@example.org\nSubject: {subject}\n\n{body}".encode()


def mbox(*raws):
    return b"".join(ENVELOPE + raw + b"\n" for raw in raws)


def emlx(raw):
    return b"%-10d\n" % len(raw) + raw + b'<?xml version="1.0"?>\n<plist><dict/></plist>\n'


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def tar(files, compression=""):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def raws(*paths):
    reader = Reader()
    found = [mail.raw for mail in reader.read(paths)]
    assert not reader.failures
    return found


def labelled(*sources, ham=(), spam=(), **options):
    """Each subject's label, and the summary."""
    reader = Reader(ReadOptions(**options))
    labels = {parse(mail.raw).subject: mail.label for mail in reader.read_labelled(sources, ham, spam)}
    assert not reader.failures
    return labels, "\n".join(reader.summary())
