"""The Dovecot recipe, taken from the manual with only its paths and port changed."""

import re
import sys
import sysconfig

import pytest

from spamfilter.labels import Label
from tests.conftest import COMMAND, ROOT, require
from tests.dovecot import Dovecot
from tests.homes import Admin
from tests.mailboxes import User, letter
from tests.running import serving

TOKEN = "token-for-the-recipe"


def install_recipe(dovecot, script_number, port=0, command=COMMAND):
    page = (ROOT / "docs" / "imap.md").read_text()
    for documented, here in {
        "/etc/dovecot": dovecot.folder,
        "/var/lib/spamfilter": dovecot.folder / "home",
        "/usr/local/bin/spamfilter": command,
        ":8783": f":{port}",
    }.items():
        page = page.replace(documented, str(here))
    (_, config), sieve, *scripts = re.findall(r"^`(/\S+)`:\n\n```\w*\n(.*?)^```", page, re.M | re.S)
    (dovecot.folder / "sieve").mkdir()
    for path, text in (sieve, scripts[script_number]):
        (dovecot.folder / path).write_text(text)
        (dovecot.folder / path).chmod(0o755)
    (dovecot.folder / "spamfilter-token").write_text(f"Authorization: Bearer {TOKEN}\n")
    dovecot.start(config)


def command_for_the_mail_user(dovecot):
    """The tests' own Python may lie in root's home. The system's, of the same version, can stand in."""
    with_system_python = [
        "env",
        f"PYTHONPATH={ROOT}:{sysconfig.get_path('platlib')}",
        f"/usr/bin/python3.{sys.version_info.minor}",
        COMMAND,
    ]
    for command in ([COMMAND], with_system_python):
        if dovecot.can_run(*command, "--version"):
            return " ".join(command)
    return pytest.skip("the mail user cannot run this installation")


def check_moves_are_learned(dovecot, home):
    user = User(dovecot)
    missed = user.receive(letter("spam"))
    rescued, binned, uploaded = (user.receive(letter(kind), "Junk") for kind in ("ham", "spam", "spam"))
    user.move(missed, "INBOX", "Junk")
    user.move(rescued, "Junk", "INBOX")
    user.move(binned, "Junk", "Trash")
    deleted = user.receive(letter("spam"), "Junk")
    with dovecot.login(user.name) as client:
        client.create_folder("Deleted Items")
    user.move(deleted, "Junk", "Deleted Items")
    made = Admin(str(home)).corrections()
    assert {each.user for each in made} == {user.name}, dovecot.log()
    labels = [
        Admin(str(home)).label_of(raw, user.name) for raw in (missed, rescued, binned, deleted, uploaded)
    ]
    assert labels == [Label.SPAM, Label.HAM, None, None, None], dovecot.log()
    assert (user.folder("INBOX"), user.folder("Junk")) == ({rescued: set()}, {missed: set(), uploaded: set()})


def test_through_the_command():
    with Dovecot() as dovecot:
        install_recipe(dovecot, 0, command=command_for_the_mail_user(dovecot))
        check_moves_are_learned(dovecot, dovecot.folder / "home")


def test_through_the_service(home):
    require("curl")
    with Dovecot() as dovecot, serving(token=TOKEN) as service:
        install_recipe(dovecot, 1, service.http)
        check_moves_are_learned(dovecot, home)
