"""learn, status, models and export."""

import json
from email.message import EmailMessage
from email.parser import BytesParser

import pytest

from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from spamfilter.sources.reader import Reader
from tests.homes import Admin, Scoring, copy_trained, mails, message, words

RAW = message(words("ham", "lesson") + "\nFrom here on")


def test_learn_status_and_forget(cli, home):
    model = Scoring(copy_trained(home)).model
    assert cli("learn", "--spam", stdin=RAW).out == "Learned 1 message as spam\n"
    status = json.loads(cli("status", "--json").out)
    assert (status["model"], status["path"]) == (model.id, str(home / "active.model"))
    assert [status["home"][name] for name in ("ham", "spam", "corrections_since_fit")] == [60, 61, 1]
    assert status["outlook"] and "spamfilter train" in status["lacking"][0]
    assert cli("learn", "--forget", stdin=RAW).out == "Forgot 1 message\n"
    assert Admin().counts() == (60, 60)


@pytest.mark.parametrize("arguments", [[], ["--spam", "--ham"], ["--spam"], ["--spam", "missing.eml"]])
def test_learn_refuses_bad_input(cli, home, arguments):
    assert cli("learn", *arguments, code=2).err.count("\n") == 1
    assert not home.exists()


def test_learn_says_what_it_skipped(cli, tmp_path):
    table = tmp_path / "mixed.csv"
    table.write_text("label,text\nspam,Claim your prize now\nham,See you at lunch today\n")
    skipped, learned = cli("learn", "--spam", table).out.splitlines()
    assert skipped.startswith("Skipped 1") and learned == "Learned 1 message as spam"


def test_status_says_that_a_home_does_not_exist(cli, home):
    assert f"{home} does not exist" in cli("status").out
    home.mkdir()
    assert "does not exist" not in cli("status").out


def test_forwarded_spam_is_learned_without_its_covering_note(cli):
    note, spam = EmailMessage(), mails(spam=2)
    note["From"] = "colleague@work.example"
    note.set_content("These two got through.")
    for mail in spam:
        note.add_attachment(BytesParser().parsebytes(mail.raw))
    cli("learn", "--spam", "--attached", stdin=note.as_bytes())
    assert Admin().labels() == {id_of(mail.raw): Label.SPAM for mail in spam}
    assert "no message is attached" in cli("learn", "--spam", "--attached", stdin=RAW, code=3).err


def test_status_without_a_home_or_of_a_model_file(cli, home, sample_model):
    shown = cli("status").out
    assert "starter" in shown and "Lacking:" in shown
    shown = cli("status", "--model", sample_model).out
    assert str(sample_model) in shown and "Home" not in shown
    assert not home.exists()


def test_status_notices_files_that_are_behind_and_sync_mends_them(cli, home):
    copy_trained(home)
    (home / "active.model").unlink()
    assert "models sync" in cli("status", code=2).err
    assert Admin().models()[0].id in cli("models", "sync").out


def test_models_are_listed_and_rolled_back(cli, home):
    own = Scoring(copy_trained(home)).model.id
    cli("models", "rollback")
    _, starter, trained = cli("models", "list").out.splitlines()
    assert starter.startswith("*") and "starter" in starter and trained.split()[0] == own
    assert Scoring().model.is_starter


def test_an_export_reads_back_as_the_same_mail_and_overwrites_nothing(cli, home, tmp_path):
    admin, folder = Admin(copy_trained(home)), tmp_path / "export"
    admin.learn(RAW, Label.HAM)
    cli("export", folder)
    read = Reader().read_labelled((), [folder / "ham.mbox"], [folder / "spam.mbox"])
    assert {id_of(mail.raw): mail.label for mail in read} == admin.labels()
    assert (folder / "ham.mbox").stat().st_mode & 0o077 == 0
    assert "61 ham" in cli("train", folder, "--model", tmp_path / "model").out
    (folder / "ham.mbox").unlink()
    assert "exists" in cli("export", folder, code=2).err
    assert sorted(path.name for path in folder.iterdir()) == ["home.backup", "spam.mbox"]
