"""Mail as servers, exports and other filters leave it."""

import gzip
import json
import struct
from pathlib import Path

import lz4.block
import lz4.frame
import pytest
import zstandard

from spamfilter.config import load_config
from spamfilter.errors import SourceError
from spamfilter.labels import Label
from spamfilter.mail.parse import parse
from spamfilter.servers.app import create_app
from spamfilter.sources.item import ReadOptions
from spamfilter.sources.reader import Reader
from tests.building import mail, multipart, part
from tests.conftest import SAMPLES
from tests.homes import Admin, Scoring
from tests.servers.serving import BEARER, TOKEN

RAW = mail("Grüße aus Köln. " * 9000)
OUTLOOK = Path(__file__).with_name("note.msg")
ENCRYPTED = b"CRYPTED\3\7\2" + bytes(range(256))


def dovecot_lz4(raw):
    blocks = (lz4.block.compress(raw[n : n + 65536], store_size=False) for n in range(0, len(raw), 65536))
    return b"Dovecot-LZ4\r*\x9b\xc5\0\1\0\0" + b"".join(
        struct.pack(">I", len(each)) + each for each in blocks
    )


def utf_16(raw):
    return raw.decode().encode("utf-16")


FORMS = pytest.mark.parametrize(
    "form", [dovecot_lz4, lz4.frame.compress, zstandard.compress, gzip.compress, utf_16]
)


def post(path, body):
    return (
        create_app(load_config(token=TOKEN, max_size=1)).test_client().post(path, data=body, headers=BEARER)
    )


@FORMS
def test_a_stored_message_is_read_from_a_maildir_and_over_http(form, tmp_path):
    (tmp_path / "cur").mkdir()
    (tmp_path / "cur" / "1:2,S").write_bytes(form(RAW))
    assert [each.raw for each in Reader().read_labelled([tmp_path])] == [RAW]
    assert post("/v1/score", form(RAW)).json == post("/v1/score", RAW).json
    assert post("/v1/learn?label=spam", form(RAW)).json["changed"] and Admin().label_of(RAW) is Label.SPAM


@pytest.mark.parametrize("form", [dovecot_lz4, lz4.frame.compress, zstandard.compress, gzip.compress])
def test_one_that_is_cut_short_or_too_large_is_refused(form, tmp_path):
    (tmp_path / "mail").write_bytes(cut := form(RAW)[:-20])
    assert not list((reader := Reader()).read([tmp_path / "mail"])) and reader.failures
    assert post("/v1/score", cut).status_code == post("/v1/score", form(RAW * 20)).status_code == 400


def test_an_outlook_file_is_read():
    (found,) = Reader().read([OUTLOOK])
    message = parse(found.raw)
    assert (message.subject, message.text) == ("Prüfung", "Grüße, the figures are attached.")
    assert message.sender_domain == "example.org" and message.enclosures[0].text == "Sales rose in March."
    assert post("/v1/score", OUTLOOK.read_bytes()).json == post("/v1/score", found.raw).json


@pytest.mark.parametrize("data", [ENCRYPTED, bytes(range(256)), OUTLOOK.read_bytes()[:700]])
def test_what_is_not_mail_is_never_learned(data, cli, tmp_path):
    (tmp_path / "file").write_bytes(data)
    assert cli("learn", "--spam", tmp_path / "file", code=None).returncode in (2, 3)
    assert post("/v1/learn?label=spam", data).status_code == 400 and not any(Admin().counts())


def test_an_exports_side_files_are_skipped(tmp_path):
    (tmp_path / "a.eml").write_bytes(RAW)
    for name in ("a.metadata.json", "labels.json"):
        (tmp_path / name).write_text(
            json.dumps({"Version": 1, "Payload": {"Subject": "Notes", "text": "a b"}})
        )
    assert len(list(Reader().read_labelled(ham=[tmp_path]))) == 1


def takeout(folder, *labels, **options):
    start = "From 1@xxx Mon Mar 03 10:00:00 +0000 2025\nX-GM-THRID: 1\nX-Gmail-Labels: "
    (folder / "all.mbox").write_text("".join(f"{start}{each}\nSubject: a\n\nb\n\n" for each in labels))
    return [each.label for each in Reader(ReadOptions(**options)).read_labelled([folder / "all.mbox"])]


def test_gmail_labels_in_a_language_that_is_known(tmp_path):
    assert takeout(tmp_path, "Työ", "Roskaposti", "Lähetetyt", "Postilaatikko") == ["ham", "spam", "ham"]


def test_gmail_labels_in_any_other_are_a_question(tmp_path):
    labels = ("Spam", "Kikasha", "Taka")
    with pytest.raises(SourceError, match=r"Kikasha, Taka.*--spam-label"):
        takeout(tmp_path, *labels)
    assert takeout(tmp_path, *labels, spam_label=("taka",)) == ["spam", "ham", "spam"]


@pytest.mark.parametrize("media_type", ["message/rfc822", "text/plain"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_spamassassins_report_is_taken_off_labelled_mail_only(media_type, line_end):
    original = mail("Claim your prize")
    wrapped = multipart(part("This is spam."), part(original, f"{media_type}; x-spam-type=original"))
    wrapped = wrapped.replace(b"\n", line_end)
    Admin().learn(wrapped, Label.SPAM)
    assert Scoring().score(original).learned and not Scoring().score(wrapped).learned
    assert Admin().learn(wrapped, None)


def test_train_names_what_only_a_tool_put_on_one_class(cli, tmp_path):
    for path in (SAMPLES / "spam").iterdir():
        marked = path.read_bytes().replace(b"\nSubject:", b"\nX-Priority: 9\nSubject: Quarantined", 1)
        (tmp_path / path.name).write_bytes(marked)
    out = cli("train", "--ham", SAMPLES / "ham", "--spam", tmp_path).out
    assert "all of the spam and hardly any ham has" in out and "subject:quarantined" in out
    assert (
        "hardly any spam" not in out
        and "quarantined" not in cli("train", SAMPLES, "--model", tmp_path / "model").out
    )
