"""A pitch counts wherever it lies, and honest mail that encloses or quotes one does not pay for it."""

import base64
import os
import signal

import pytest

from spamfilter import FeatureOptions, Label, Settings, Verdict
from spamfilter.mail import documents
from spamfilter.mail.identity import id_of, slim
from spamfilter.mail.isolation import isolated
from spamfilter.mail.parse import parse
from spamfilter.model.overrules import Overrule
from spamfilter.parallel import map_in_order
from spamfilter.sources.item import Mail
from spamfilter.training.corpus import collect, margins
from spamfilter.training.fit import fit
from tests.attachments import attachment, docx, pdf, signed, under, zipped
from tests.building import HEAD, html, mail, multipart, part
from tests.conftest import require
from tests.homes import mails, words

PITCH, NOTE, PROSE = words("spam", "pitch", 80), words("ham", "note", 40), words("ham", "prose", 300)
PAGE = part(f"<p>{NOTE}</p>", "text/html")
EVENT = f'BEGIN:VCALENDAR\nDESCRIPTION;ALTREP="cid:a":{PITCH[:99]}\n {PITCH[99:]}\nEND:VCALENDAR\n'
FILES = {
    "a.pdf": pdf(PITCH),
    "a.docx": docx(PITCH),
    "a.odt": zipped("content.xml", f"<text:p>{PITCH}</text:p>"),
    "page": f"<html><body>{PITCH}".encode(),
    "a.htm": f"junk <b>{PITCH}".encode(),
    "a.svg": f"<?xml version='1.0'?><svg><text>{PITCH}</text></svg>".encode(),
    "a.txt": PITCH.encode(),
    "a.ics": EVENT.encode(),
    "a.eml": mail(PITCH),
    "nested.eml": under("", attachment(pdf(PITCH), "a.pdf")),
}
HIDDEN = {
    **{name: under("See the file.", attachment(data, name)) for name, data in FILES.items()},
    "beside a harmless file": under("Hi", attachment(pdf(PROSE), "a.pdf"), attachment(pdf(PITCH), "b.pdf")),
    "message in base64": under("Hi", attachment(mail(PITCH), "a", "message/rfc822")),
    "digest": multipart(b"\n" + mail(base64.encodebytes(PITCH.encode()), encoding="base64"), kind="digest"),
    "plain alternative": multipart(part(PITCH), PAGE, kind="alternative"),
    "invitation": multipart(PAGE, part(EVENT, "text/calendar"), kind="alternative"),
    "above quoted lines": mail(f"{PITCH}\n\n> {PROSE}"),
    "above a history": mail(f"{PITCH}\n\nFrom: Kim\nSent: Monday\n\n{PROSE}"),
    "above a blockquote": html(f"<p>{PITCH}</p><blockquote>{PROSE}</blockquote>"),
    "shown only on phones": html(
        f"<style>.m{{display:none}}@media x{{.m{{display:block}}}}</style>{NOTE}<p class=m>{PITCH}"
    ),
}


@pytest.fixture(scope="module")
def model():
    return fit(collect(mails(150, 150), FeatureOptions()), Settings())


@pytest.mark.parametrize("name", HIDDEN)
def test_a_pitch_is_found_and_the_tuner_and_the_home_see_the_same(name, model):
    raw = HIDDEN[name]
    result = model.score(raw)
    assert result.verdict is Verdict.SPAM
    assert margins(model, collect([Mail("", raw, Label.HAM)], model.features)) == [result.margin]
    assert (
        model.score(slim(raw)) == result and id_of(slim(raw)) == id_of(raw) and slim(slim(raw)) == slim(raw)
    )


def test_opaque_smime_is_opened(model, tmp_path):
    require("openssl")
    assert model.score(HEAD + signed(part(PITCH), tmp_path)).verdict is Verdict.SPAM


def test_a_documents_links_count():
    raw = under("", attachment(pdf("Pay here", "https://pay.example.net/a"), "a.pdf"))
    assert parse(raw).enclosures[0].links == ["https://pay.example.net/a"]


@pytest.mark.parametrize("media_type", ["message/rfc822", "application/octet-stream"])
@pytest.mark.parametrize(("subject", "note"), [(b"Notes", NOTE), (b"Fwd: Notes", words("ham", 1, 5))])
def test_a_note_that_forwards_a_pitch_is_not_spam(model, media_type, subject, note):
    enclosed = part(mail(PITCH), media_type)
    result = model.score(under(note, enclosed, head=HEAD.replace(b"Notes", subject)))
    assert result.margin < 0 and (result.verdict is Verdict.HAM or note is not NOTE)


def test_nor_is_one_that_forwards_it_inline(model):
    body = f"{words('ham', 1, 12)}\n---------- Forwarded message ---------\n{words('spam', 2, 400)}"
    assert model.score(mail(body)).verdict is Verdict.SPAM
    assert (
        model.score(mail(body, head=HEAD.replace(b"Notes", b"Fwd: Notes"))).restraint
        == Overrule.NOTE_ABOVE_A_FORWARD.restraint
    )


def test_a_document_under_a_real_letter_can_make_it_only_unsure(model):
    assert model.score(under(NOTE, attachment(pdf(PROSE), "a.pdf"))).verdict is Verdict.HAM
    assert model.score(under(NOTE, attachment(pdf(PITCH), "a.pdf"))).verdict is Verdict.UNSURE


def test_files_past_the_limit_are_not_vouched_for(model):
    files = [attachment(pdf(f"{PROSE} {n}"), "a.pdf") for n in range(4)]
    assert model.score(under("Hi", *files[:3])).verdict is Verdict.HAM
    assert model.score(under("Hi", *files)).restraint == Overrule.UNREAD.restraint


def test_only_a_known_senders_image_is_ham():
    def photo(sender):
        return multipart(
            attachment(b"\x89PNG", "a.png", "image/png"), head=b"From: %b\nSubject: Hi\n" % sender
        )

    known = [Mail("", photo(b"kim@example.org") + b"%d" % n, Label.HAM) for n in range(2)]
    known += [Mail("", mail(words("ham", n), head=b"From: kim@example.org\n"), Label.HAM) for n in range(9)]
    model = fit(collect(mails(50, 50) + known, FeatureOptions()), Settings())
    assert model.score(photo(b"kim@example.org")).verdict is Verdict.HAM
    assert model.score(photo(b"new@example.org")).restraint == Overrule.STRANGERS_IMAGE.restraint


def spin(_):
    while True:
        pass


def swell(_):
    return bytes(bytearray(1 << 30))


def crash(_):
    os.kill(os.getpid(), signal.SIGKILL)


def fail(_):
    raise ZeroDivisionError


def own_process(_):
    return b"%d" % os.getpid()


def test_one_helper_opens_file_after_file_and_a_dead_one_is_replaced():
    first = isolated(own_process, "os", b"", 1, 100)
    assert isolated(fail, "os", b"", 1, 100) == b"" and isolated(own_process, "os", b"", 1, 100) == first
    os.kill(int(first), signal.SIGKILL)
    os.waitid(os.P_PID, int(first), os.WEXITED | os.WNOWAIT)
    assert isolated(own_process, "os", b"", 1, 100) not in (b"", first)


def test_forked_workers_get_the_answers_to_their_own_files():
    def echo(data):
        return isolated(bytes, "os", data, 1, 100)

    files = [b"%d" % number for number in range(50)]
    assert echo(b"first") == b"first" and list(map_in_order(echo, files, 2)) == files


def test_a_library_that_is_missing_is_a_fault_of_ours():
    with pytest.raises(OSError, match="no_such_library"):
        isolated(bytes, "no_such_library", b"x", 1, 100)


@pytest.mark.parametrize("fault", [spin, swell, crash, fail])
def test_a_file_that_breaks_its_library_costs_only_itself(fault, model, monkeypatch):
    monkeypatch.setattr(documents, "_from_pdf", fault)
    files = (attachment(pdf(NOTE), "a.pdf"), attachment(docx(PITCH), "b.docx"))
    assert model.score(under("Hi", *files)).verdict is Verdict.SPAM
    assert isolated(bytes, "os", b"x" * 300_000, 1, 200_000) == b"x" * 200_000


@pytest.mark.parametrize("kept", [b"[1]", b'{"a": 1}', b"[[1, 2, 3]]", b"[" * 50_000, b"\xff"])
def test_a_sender_who_imitates_the_stored_form_breaks_nothing(kept):
    body = b"omitted:" + b"0" * 32 + b"\nread:" + base64.b64encode(kept)
    assert parse(under("Hi", part(body, "application/pdf"))).enclosures == []
