"""What must hold in SQLite and in PostgreSQL alike, and what only a shared database does."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations

from spamfilter.filter.files import HomeError
from spamfilter.home import schema
from spamfilter.home.database import read_notes, save_notes
from spamfilter.home.retraining import refit
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from spamfilter.sources.item import Mail
from tests.homes import Admin, Scoring, database, mails, message, train, words
from tests.postgresql import PASSWORD, running_postgresql
from tests.released import schema_0001
from tests.running import serving, wait_for

RAW = message(words("ham", "lesson"))


@pytest.fixture(scope="module")
def postgresql():
    with running_postgresql() as server:
        yield server


@pytest.fixture
def shared(postgresql, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_DATABASE", postgresql.new_database())


@pytest.fixture(params=["sqlite", "postgresql"])
def admin(request):
    if request.param == "postgresql":
        request.getfixturevalue("shared")
    return Admin()


def test_reading_creates_nothing(admin, home):
    assert (admin.models(), admin.in_force().set_aside, list(admin.mail())) == ([], {}, [])
    assert admin.label_of(RAW) is None and refit(database()) is None
    assert not home.exists()


def test_one_copy_throughout_and_the_last_label_wins(admin):
    steps = [(Label.SPAM, True), (Label.HAM, True), (Label.HAM, False), (None, True), (None, False)]
    for label, changes in steps:
        assert admin.learn(RAW, label) is changes
        assert [(mail.raw, mail.label) for mail in admin.mail()] == ([(RAW, label)] if label else [])
        result = Scoring().score(RAW)
        assert (result.verdict if result.learned else None) == label


def test_any_file_name_can_be_a_source(admin):
    admin.learn_many([Mail("caf\udce9\0'; --", RAW, Label.HAM)])
    assert [mail.source for mail in admin.mail()] == ["caf\\udce9'; --"]


def test_notes_are_kept_by_scope(admin):
    with admin.database.writing() as connection:
        save_notes(connection, "one", {"a": "1", "b": "2"})
        save_notes(connection, "two", {"a": "3"})
        save_notes(connection, "one", {"a": None, "b": "4", "c": None})
    with database().reading() as connection:
        assert (read_notes(connection, "one"), read_notes(connection, "two")) == ({"b": "4"}, {"a": "3"})


def test_writers_that_race_to_create_the_home_lose_nothing(admin):
    batch = mails(12, 12)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda mail: Admin().learn(mail.raw, mail.label), batch))
    active = Scoring()
    assert admin.counts() == (12, 12) and admin.state().revision == 24
    assert all(active.score(mail.raw).learned for mail in batch)


def test_only_one_refits_at_a_time(admin):
    admin.learn(RAW, Label.HAM)
    with admin.database.refitting(wait=True) as ours:
        assert ours and refit(database()) is None
    assert wait_for(lambda: refit(database()), seconds=5).startswith("no refit")


def test_the_first_releases_tables_become_todays(admin):
    with admin.database.writing() as connection:
        schema.metadata.drop_all(connection)
        schema_0001.create(Operations(MigrationContext.configure(connection)))
        connection.execute(schema.version.update().values(version_num="0001"))
        connection.exec_driver_sql("UPDATE state SET revision = 1")
        old = sa.Table("messages", sa.MetaData(), autoload_with=connection)
        for revision, mail in enumerate(stored := mails(1, 1)):
            row = {"id": id_of(mail.raw) - 2**63, "is_spam": bool(revision), "sender": 0, "body_size": 0}
            record = bytes(122) if revision else None
            connection.execute(
                old.insert().values(**row, revision=revision, record=record, source="imap:Junk", raw=mail.raw)
            )
    assert Admin().counts() == (1, 1) and database().revision() == "0001"  # reading upgrades nothing
    assert Admin().learn(RAW, Label.HAM)
    Admin().sync()
    assert [(each.user, each.via) for each in Admin().corrections()] == [("", "imap"), ("", "cli")]
    assert [Admin().in_force().learned[id_of(mail.raw)] for mail in stored] == [
        ("ham", "filed"),
        ("spam", "stated"),
    ]
    assert Scoring().score(stored[1].raw).learned
    with admin.database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_a_database_from_a_later_release_is_refused(admin):
    with admin.database.writing() as connection:
        connection.execute(schema.version.update().values(version_num="9999"))
    with pytest.raises(HomeError, match="later release"):
        Admin().learn(RAW, Label.HAM)


def test_a_command_without_the_url_does_not_start_a_second_database(shared, monkeypatch):
    Admin().learn(RAW, Label.SPAM)
    monkeypatch.delenv("SPAMFILTER_DATABASE")
    with pytest.raises(HomeError, match="set SPAMFILTER_DATABASE"):
        Admin().learn(RAW, Label.HAM)
    assert Scoring().score(RAW).verdict == "spam"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://mail:secret@127.0.0.1:port/db",
        "postgresql://mail:top@secret@127.0.0.1/db",
        "host=127.0.0.1 password=secret",
        "mysql://mail:secret@127.0.0.1/db",
    ],
)
def test_a_bad_url_is_not_quoted(url, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_DATABASE", url)
    with pytest.raises(HomeError, match="must look like") as raised:
        Admin()
    assert "secret" not in str(raised.value)


def test_two_servers_converge_and_outlive_the_database(shared, postgresql, tmp_path, cli):
    one, two = tmp_path / "one", tmp_path / "two"
    token = "a-token-for-the-test"
    with serving("--home", one, token=token) as first, serving("--home", two, token=token) as second:
        model = train(one, mails(40, 40)).model
        wait_for(lambda: second.score(RAW)["model"] == model.id, seconds=5)
        assert second.score(RAW)["verdict"] == "ham"
        first.json("POST", "/v1/learn?label=spam", RAW)
        wait_for(lambda: second.score(RAW)["verdict"] == "spam", seconds=5)

        postgresql.stop()
        try:
            wait_for(lambda: "cannot use the database" in second.log())
            assert first.score(RAW)["verdict"] == second.score(RAW)["verdict"] == "spam"
            status = cli("status", "--json", "--home", two, code=2)
            assert json.loads(status.out)["model"] == model.id
            with pytest.raises(HomeError) as raised:
                Admin(str(two)).learn(RAW, Label.HAM)
        finally:
            postgresql.start()

        Admin(str(two)).learn(RAW, None)
        wait_for(lambda: first.score(RAW)["verdict"] == "ham", seconds=5)
        assert PASSWORD not in status.out + status.err + str(raised.value) + first.log() + second.log()
