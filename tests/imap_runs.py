"""Fixtures and helpers for running `spamfilter imap` on the test's Dovecot."""

import os
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest

from spamfilter.config import load_config
from spamfilter.imap import account as imap
from spamfilter.imap import runs
from spamfilter.imap.connection import Login, parse_server
from tests.conftest import COMMAND
from tests.dovecot import PASSWORD, Dovecot
from tests.homes import Admin
from tests.mailboxes import User, letter

ENVIRONMENT = {"SPAMFILTER_IMAP_PASSWORD": PASSWORD}


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as server:
        yield server.start()


def command_for(user, *options):
    server = (f"127.0.0.1:{user.dovecot.imaps}", "--ca-file", str(user.dovecot.certificate))
    return ["imap", *server, "--user", user.name, *map(str, options)]


@pytest.fixture(scope="module")
def first_run(dovecot, tmp_path_factory):
    user, home = User(dovecot), tmp_path_factory.mktemp("imap") / "home"
    user.receive_many([letter("ham") for _ in range(imap.BATCH_MESSAGES + 70)])
    user.receive_many([letter("spam") for _ in range(80)], "Junk")
    command = [COMMAND, *command_for(user, "--home", home, "--sort")]
    done = subprocess.run(command, env=os.environ | ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return user, home, done.stdout


@pytest.fixture
def user(dovecot, first_run, home, monkeypatch):
    """An empty account that has had its first look, in a trained home."""
    shutil.copytree(first_run[1], home)
    monkeypatch.setattr(runs, "maintain", lambda home: None)
    user = User(dovecot)
    run(user)
    return user


def arguments_for(user, port=None, secret=lambda: PASSWORD, **changes):
    config = load_config(**{f"imap_{name}": value for name, value in {"sort": True, **changes}.items()})
    server = parse_server(f"imap://127.0.0.1:{port or user.dovecot.imap}")
    return server, Login(user.name, secret, config.imap_oauth), config


def run(user, **changes):
    lines = []
    runs.run_once(*arguments_for(user, **changes), lines.append)
    return "\n".join(lines)


def days_later(monkeypatch, module, days):
    """For this module alone."""
    monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + days * 24 * 3600))


def labels(*raws):
    """As the one user who has corrected anything would have them."""
    user = next((each.user for each in Admin().corrections()), "")
    return [Admin().label_of(raw, user) for raw in raws]
