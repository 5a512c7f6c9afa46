import json

import pytest

from spamfilter.config import DECLARED, load_config
from spamfilter.errors import ConfigError
from tests.conftest import ROOT
from tests.running import serving


@pytest.fixture
def write(home):
    home.mkdir()
    return lambda text: (home / "config.toml").write_text(text)


def test_a_flag_outranks_the_environment_which_outranks_the_file(write, monkeypatch):
    assert load_config().reject_at is None
    write("reject_at = 6")
    assert load_config().reject_at == 6
    monkeypatch.setenv("SPAMFILTER_REJECT_AT", "7")
    assert (load_config().reject_at, load_config(reject_at="8.5").reject_at) == (7, 8.5)


def test_a_file_as_people_save_it(write, home):
    lines = [
        'Max-Size = "5"',
        'allow = ["192.0.2.0/24", "::1"]',
        'token_file = "token"',
        "[imap]",
        "sort = true",
    ]
    write("\ufeff" + "\r\n".join(lines))
    (home / "token").write_text("a long secret\n")
    config = load_config()
    assert (config.max_size, config.imap_sort, config.secret("token")) == (5, True, "a long secret")
    assert list(map(str, config.allow)) == ["192.0.2.0/24", "::1/128"]
    assert not load_config(imap_sort=False).imap_sort


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("reject = 7", "reject is not a key.*reject_at"),
        ("[imap]\nsrot = true", "imap_srot is not a key"),
        ("[serve]\nworkers = 2", "serve is not a key"),
        ('home = "/elsewhere"', "home is not a key"),
        ("reject_at = 15", "reject_at in config.toml: '15' is not a number from 5 to 9.9"),
        ("workers = 1.5", "workers in config.toml.*whole number"),
        ("workers = true", "workers in config.toml"),
        ('allow_tell = "perhaps"', "allow_tell in config.toml"),
        ('allow = "everyone"', "allow in config.toml.*192.0.2.0/24"),
        ('http = ["a", "b"]', "http in config.toml: it takes one value"),
        ("http = false", "http in config.toml: it takes one value"),
        ("workers: 2", "config.toml.*line 1"),
    ],
)
def test_a_mistake_is_named(write, text, cause):
    write(text)
    with pytest.raises(ConfigError, match=cause):
        load_config()


def test_a_bad_config_stops_a_command_but_no_mail(write, cli):
    write("reject = 7")
    assert "reject" in cli("score", "--text", "hello", code=2).err
    assert cli("filter", stdin=b"Subject: a\n\nb\n").out.endswith("unscanned\nSubject: a\n\nb\n")


def test_status_shows_each_value_and_its_origin_but_no_secret(write, cli, monkeypatch):
    write('workers = 3\ntoken = "xyzzy-token"\ndeliver = "https://user:xyzzy@example.org/"')
    monkeypatch.setenv("SPAMFILTER_TIMEOUT", "9")
    shown, printed = cli("status", "--json").out, cli("status").out
    values = json.loads(shown)["config"]
    assert values["workers"] == {"value": 3, "from": "workers in config.toml"}
    assert values["timeout"] == {"value": 9, "from": "$SPAMFILTER_TIMEOUT"}
    assert values["max_size"] == {"value": 64, "from": "default"}
    assert "xyzzy" not in shown + printed and "token in config.toml" in printed


def test_a_service_is_set_up_by_the_file_alone(write):
    write('spamd = "127.0.0.1:0"\ntoken = "from-the-file"')
    with serving() as service:
        assert service.spamd and service.request("POST", "/v1/score", b"hello")[0] == 401
        assert service.request("POST", "/v1/score", b"hello", {"Password": "from-the-file"})[0] == 200


def test_the_manual_names_every_setting():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert not [name for name in DECLARED if f"`{name.removeprefix('imap_')}`" not in manual]
