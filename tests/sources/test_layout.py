import pytest

from spamfilter.errors import SourceError
from spamfilter.mail.stamp import VERDICT_HEADER
from spamfilter.sources.reader import Reader
from tests.sources.made import emlx, labelled, mbox, message, raws, tar, write, zipped

STAMP = f"{VERDICT_HEADER}: spam\n"
MAILDIR = {
    "cur/1:2,S": message("read"),
    "new/2": message("unread"),
    "cur/3:2,ST": message("deleted"),
    "cur/4:2,S": message("rescued", headers=STAMP),
    "tmp/5": message("half written"),
    ".Work.2024/cur/1": message("filed"),
    ".Junk/cur/1": message("junk"),
    ".Junk/cur/2": message("filtered", headers=STAMP),
    ".INBOX.Spam/cur/1": message("nested junk"),
    ".Trash/cur/1": message("trash"),
    ".Sent Items/cur/1": message("sent"),
    ".Entw&APw-rfe/cur/1": message("draft"),
    ".Missed spam/cur/1": message("unclear"),
    "dovecot.index": b"\x07\x03\0\0",
    "dovecot-uidlist": b"3 V1 N2\n1 :1\n",
    "subscriptions": b"Junk\n",
    "cur/.DS_Store": b"\0\0\0\1Bud1",
}
MAILDIR_HAM = dict.fromkeys(["read", "unread", "rescued", "filed"], "ham")


@pytest.fixture(params=["folder", "tar", "zip"])
def stored(request, tmp_path):
    """Puts files in a folder or in an archive, which must make no difference."""

    def store(files):
        if request.param == "folder":
            return write(tmp_path / "source", files)
        packed = tar(files, "gz") if request.param == "tar" else zipped(files)
        return write(tmp_path, {"source": packed}) / "source"

    return store


def test_a_maildir_account(stored):
    labels, summary = labelled(stored(MAILDIR))
    assert labels == {**MAILDIR_HAM, "junk": "spam", "nested junk": "spam"}
    assert "Read 4 ham from" in summary
    for line in (
        "5 not mail",
        "3 in Trash, Drafts or Sent",
        "1 filed as spam by this filter",
        "1 marked as del",
    ):
        assert f"Skipped {line}" in summary


def test_our_own_verdicts_are_learned_only_on_request(tmp_path):
    write(tmp_path, MAILDIR)
    assert labelled(tmp_path, include_filtered=True)[0]["filtered"] == "spam"
    assert labelled(spam=[tmp_path / ".Junk"])[0] == {"junk": "spam", "filtered": "spam"}
    assert labelled(tmp_path / ".Junk")[0] == labelled(tmp_path / ".Junk" / "cur")[0] == {"junk": "spam"}


def test_a_stamp_in_a_corpus_folder_is_no_reason_to_skip(tmp_path):
    assert labelled(write(tmp_path, {"spam/1": message("a", headers=STAMP)}))[0] == {"a": "spam"}


def test_an_account_given_as_ham_never_gives_its_junk(stored):
    labels, summary = labelled(ham=[stored(MAILDIR)])
    assert labels == MAILDIR_HAM
    assert "Skipped 3 filed as spam inside a source given as ham" in summary


def test_the_name_of_a_source_does_not_overrule_the_user(tmp_path):
    write(
        tmp_path, {"ham/1": message("a"), "spam/1": message("b"), "Trash": mbox(message("c"), message("d"))}
    )
    labels, _ = labelled(ham=[tmp_path / "spam", tmp_path / "Trash"], spam=[tmp_path / "ham"])
    assert labels == {"a": "spam", "b": "ham", "c": "ham", "d": "ham"}


def test_scoring_takes_every_message_of_an_account(tmp_path):
    assert len(raws(write(tmp_path, MAILDIR))) == 12


def test_a_thunderbird_profile(stored):
    moved = message("moved", headers="X-Mozilla-Status: 0009\n")
    files = {
        "Inbox": mbox(message("kept", headers="X-Mozilla-Status: 0001\n"), moved),
        "Inbox.msf": b'// <!-- <mdb:mork:z v="1.4"/> -->\n',
        "Inbox.sbd/Bills": mbox(message("bill")),
        "Junk": mbox(message("moved"), message("filtered", headers=STAMP)),
        "Trash": mbox(message("trash")),
        "Trash.sbd/Old": mbox(message("old")),
        "filterlog.html": b"<p>Applied a filter</p>",
    }
    labels, summary = labelled(stored(files))
    assert labels == {"kept": "ham", "bill": "ham", "moved": "spam"}
    assert "Read 2 ham" in summary
    assert "Skipped 2 not mail" in summary


def test_apple_mail(stored):
    files = {
        "INBOX.mbox/A1/Data/Messages/1.emlx": emlx(message("a")),
        "INBOX.mbox/A1/Data/Attachments/1/2/sample.eml": message("attached"),
        "INBOX.mbox/Info.plist": b"<?xml version='1.0'?>",
        "Junk.mbox/A1/Data/Messages/2.partial.emlx": emlx(message("b")),
        "Deleted Messages.mbox/A1/Data/Messages/3.emlx": emlx(message("c")),
    }
    assert labelled(stored(files))[0] == {"a": "ham", "b": "spam"}


def test_google_takeout(stored):
    def gmail(subject, labels, more=""):
        return message(subject, headers=f"X-GM-THRID: 1\nX-Gmail-Labels: {labels}\n{more}")

    box = mbox(
        gmail("inbox", "Inbox,Opened"),
        gmail("archived", "Archived"),
        gmail("spam", "Unread,\n Spam"),
        gmail("filtered", "Spam", STAMP),
        gmail("trash", "Trash"),
        gmail("sent", "Sent,Opened"),
        gmail("draft", "=?UTF-8?Q?Entw=C3=BCrfe,Ge=C3=B6ffnet?="),
    )
    source = stored({"Takeout/Mail/All mail Including Spam and Trash.mbox": box, "Takeout/a.html": b"<p>Hi"})
    assert labelled(source)[0] == {"inbox": "ham", "archived": "ham", "spam": "spam"}
    assert "spam" not in labelled(ham=[source])[0]


def test_a_sender_cannot_make_junk_into_ham(tmp_path):
    forged = message("a", headers="Received: by mx\nX-Gmail-Labels: Inbox\n")
    assert labelled(write(tmp_path, {"Junk": mbox(forged)}))[0] == {"a": "spam"}


def test_one_message_is_taken_as_the_user_says(tmp_path):
    write(tmp_path, {"1": mbox(message("a", headers="X-Gmail-Labels: Spam\n"))})
    assert labelled(ham=[tmp_path / "1"])[0] == {"a": "ham"}


def test_the_spamassassin_layout(stored):
    files = {
        "easy_ham_2/0001.abc": mbox(message("a")),
        "hard_ham/0001.abc": message("b"),
        "spam_2/0001.abc": mbox(message("c")),
        "spam_2/cmds": b"mv 0001.abc 0002.abc\n",
    }
    labels, summary = labelled(stored(files))
    assert labels == {"a": "ham", "b": "ham", "c": "spam"}
    assert "Skipped 1 not mail" in summary


def test_the_enron_spam_layout(stored):
    files = {
        "e1/Summary.txt": b"Legitimate\n",
        "e1/ham/1.ham.txt": b"Subject: a\nx , y",
        "2.spam.txt": b"Subject: b",
    }
    source = stored(files)
    assert labelled(source)[0] == {"a": "ham", "b": "spam"}
    assert b"Subject: a\nx , y" in raws(source)


def test_the_ling_spam_layout(stored):
    files = {
        "bare/part1/3-1msg1.txt": b"Subject: verbs\n\ntext",
        "bare/part1/spmsga1.txt": b"Subject: prizes\n\ntext",
        "lemm/part1/3-1msg1.txt": b"Subject: verb\n\ntext",
    }
    assert labelled(stored(files))[0] == {"verbs": "ham", "prizes": "spam"}


TREC = {
    "trec/data/inmail.1": message("a"),
    "trec/data/inmail.2": mbox(message("b")),
    "trec/full/index": b"spam ../data/inmail.2\r\nham ../data/inmail.1\r\n",
    "trec/delay/index": b"Ham ../data/inmail.2\n",
}


def test_a_trec_corpus_is_read_in_the_order_of_its_full_index(stored):
    assert list(labelled(stored(TREC))[0].items()) == [("b", "spam"), ("a", "ham")]


def test_a_trec_index_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, TREC) / "trec" / "full")
    assert labelled("index")[0] == labelled(".")[0] == {"b": "spam", "a": "ham"}


def test_an_index_cannot_name_files_outside_its_corpus(tmp_path):
    index = b"ham ../data/inmail.1\nspam ../../private\nspam ../data/gone\n"
    write(tmp_path, {**TREC, "trec/full/index": index, "private": message("private")})
    reader = Reader()
    assert [mail.raw for mail in reader.read_labelled([tmp_path / "trec"])] == [message("a")]
    assert "line 2 names a file outside" in reader.failures[0]
    assert "gone" in reader.failures[1]


def test_the_nearest_label_wins_and_a_message_s_own_name_gives_none(tmp_path):
    files = {"spam/HAM/spam.eml": message("a"), "spam/Spam/x/ham.eml": message("b"), "spam/HAM/2": b"\n"}
    assert labelled(write(tmp_path, files) / "spam")[0] == {"a": "ham", "b": "spam"}
    assert labelled(tmp_path / "spam/HAM/spam.eml")[0] == {"a": "ham"}


def test_mail_with_no_label_is_refused_with_the_way_out(tmp_path):
    write(tmp_path, {"spam-corpus/new/1": message("a")})
    with pytest.raises(SourceError, match="--ham or --spam"):
        labelled(tmp_path)


def test_the_summary_stays_short(tmp_path):
    _, summary = labelled(write(tmp_path, {f"{number}/ham/1": message(number) for number in range(30)}))
    assert summary.splitlines()[20:] == ["Read 10 ham from 10 more"]


def test_plain_texts_in_folders_named_as_an_account_s_are(tmp_path):
    write(tmp_path, {"inbox/1.txt": b"See you at noon", "junk/courier-fee.txt": b"Pay the fee"})
    assert [mail.label for mail in Reader().read_labelled([tmp_path])] == ["ham", "spam"]


def test_a_corpus_may_lie_in_a_folder_called_drafts(tmp_path):
    assert labelled(write(tmp_path / "drafts", {"ham/1": message("a")}))[0] == {"a": "ham"}
