"""Training on a server's Maildirs."""

import pytest

from spamfilter.sources import accounts
from spamfilter.sources.reader import Reader
from tests import homes
from tests.sources.made import labelled, mbox, message, write

ANN, BOB = "ann@example.org", "bob@example.org"


def read(*sources):
    return list(Reader().read_labelled(sources))


@pytest.mark.parametrize(
    ("folder", "user"),
    [
        ("Ann@Example.org", ANN),
        ("example.org/ann/Maildir", ANN),
        ("vmail/ann", ANN),
        ("vmail/somebody", ""),
    ],
)
def test_a_maildir_has_an_owner(folder, user, tmp_path):
    raw = message("a", headers=f"Delivered-To: {ANN}\n")
    write(tmp_path / folder, {"cur/1:2,S": raw, ".Junk/cur/1:2,S": message("b")})
    assert [mail.user for mail in read(tmp_path)] == [user, user]


def test_flags_say_how_firm_a_label_is(tmp_path):
    bases = {
        "cur/1:2,RS": "answered",
        "cur/2:2,F": "answered",
        "cur/3:2,S": "filed",
        "cur/4:2,": "left alone",
        "new/5": "left alone",
        ".Junk/cur/6:2,RS": "filed",
        ".Junk/new/7": "left alone",
    }
    write(tmp_path, {name: message(name) for name in bases})
    write(tmp_path, {".Junk/cur/8:2,S": message("filtered", headers="X-Spam-Flag: YES\n")})
    found = {mail.source.removeprefix(f"{tmp_path}/"): mail.basis for mail in read(tmp_path)}
    assert found == bases | {".Junk/cur/8:2,S": "left alone"}


@pytest.mark.parametrize(
    ("junk", "trash"),
    [
        ("Wiadomo&AVs-ci-&AVs-mieci", "Elementy usunięte"),
        ("Nevyžádaná pošta", "Odstraněná pošta"),
        ("Нежелательная почта", "Удаленные"),
        ("Junk-E-Mail", "Gelöschte Objekte"),
        ("İstenmeyen", "Silinmiş Öğeler"),
    ],
)
def test_junk_and_trash_in_other_languages(junk, trash, tmp_path):
    files = {"cur/1": message("a"), f".{junk}/cur/1": message("b"), f".{trash}/cur/1": message("c")}
    assert labelled(write(tmp_path / "Maildir", files))[0] == {"a": "ham", "b": "spam"}


@pytest.mark.parametrize("as_mbox", [False, True])
@pytest.mark.parametrize(
    ("name", "count", "headers", "is_ham"),
    [
        ("Rotzooi", 70, "", False),
        ("Rotzooi", 30, "", True),
        ("Projects", 70, "In-Reply-To: <1@x>\n", True),
        ("Archive", 70, "", True),
        ("2024", 70, "", True),
    ],
)
def test_a_large_folder_whose_role_is_a_guess_is_a_question(name, count, headers, is_ham, as_mbox, tmp_path):
    raws = [message(str(number), headers=headers) for number in range(count)]
    maildir = {"cur/1": message("a")} | {f".{name}/cur/{number}": raw for number, raw in enumerate(raws)}
    write(tmp_path, {"Inbox": mbox(message("a")), name: mbox(*raws)} if as_mbox else maildir)
    labels, summary = labelled(tmp_path)
    assert len(labels) == 1 + count * is_ham and ("is it ham or spam?" in summary) != is_ham
    assert len(labelled(spam=[tmp_path / (name if as_mbox else f".{name}")])[0]) == count


def test_of_a_large_site_the_large_maildirs_give_the_same_sample_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr(accounts, "MOST_OF_A_LABEL", 210)
    sizes = {"a@x.org": 10, "b@x.org": 300, "c@x.org": 900}
    write(
        tmp_path,
        {f"{user}/cur/{n}.host:2,S": message(str(n)) for user, size in sizes.items() for n in range(size)},
    )
    users = [mail.user for mail in read(tmp_path)]
    assert list(map(users.count, sizes)) == [10, pytest.approx(100, abs=25), pytest.approx(100, abs=25)]
    assert read(*sorted(tmp_path.iterdir())) == read(tmp_path) and len(read(tmp_path / "c@x.org")) == 900


@pytest.fixture
def site(tmp_path):
    for start, user in enumerate((ANN, BOB)):
        ham, spam = homes.mails(15, start=start * 15), homes.mails(spam=15, start=start * 15)
        write(tmp_path / "vmail" / user, {f"cur/{n}:2,S": mail.raw for n, mail in enumerate(ham)})
        write(tmp_path / "vmail" / user, {f".Muell/cur/{n}:2,S": mail.raw for n, mail in enumerate(spam)})
    sent = message("Hi", headers="To: kim@glass.example\n").replace(b"ann@", b"office@")
    return write(tmp_path / "vmail", {f"{ANN}/.Gesendet/cur/1:2,S": sent})


def test_a_site_is_trained_in_one_command(site, cli):
    for folder in site.glob("*/.Muell"):
        folder.rename(folder.with_name(".Junk"))
    assert "Correspondents in the Sent folders: 1" in cli("train", *site.iterdir()).out
    raw = homes.message(homes.words("spam", "new"), "kim@glass.example")
    assert [homes.Scoring().score(raw, user).verdict for user in (ANN, BOB)] == ["unsure", "spam"]
    homes.Admin().learn(raw, homes.Label.HAM, user=BOB)
    assert not homes.Scoring().score(raw).learned  # the home is nobody's own
    cli("erase", "--user", BOB)
    assert homes.Admin().counts() == (15, 15)


def test_an_option_takes_all_of_a_glob_or_refuses_it(site, cli):
    ham, spam = (sorted(site.glob(f"*/{name}")) for name in ("cur", ".Muell"))
    assert "Using 30 ham and 30 spam" in cli("train", "--ham", *ham, "--spam", *spam).out
    assert "takes one source" in cli("train", "--spam", *sorted(site.iterdir()), code=2).err
