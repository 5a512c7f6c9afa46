"""Each walk in the manual is run from top to bottom, as a reader would, on the sample mail."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from spamfilter.labels import Label
from spamfilter.sources.mbox import write_mbox
from tests.conftest import COMMAND, ROOT, SAMPLES, require
from tests.dovecot import PASSWORD, Dovecot
from tests.homes import Admin, Scoring, copy_trained, mails, train
from tests.mailboxes import User, letter
from tests.running import free_port
from tests.servers.serving import HAM, SPAM, recipe

# Installing has its own test, and these would change the machine.
STAND_INS = """
python3() {{ mkdir -p $3/bin; : >$3/bin/activate; ln -s /bin/true $3/bin/pip; ln -s {command} $3/bin/; }}
pip() {{ :; }}
useradd() {{ :; }}
ready() {{ until curl -sf http://127.0.0.1:8783/ping; do kill -0 $!; sleep 0.1; done; }}
systemctl() {{ SPAMFILTER_HOME=/var/lib/spamfilter {service} & ready; }}
"""


@pytest.fixture
def walk(tmp_path):
    """Runs a page's commands in a reader's folder, which also stands for the root of their machine."""
    (tmp_path / "corpora").symlink_to(ROOT / "corpora")
    (tmp_path / "message.eml").write_bytes(HAM)
    for name, label in (("inbox", "ham"), ("junk", "spam")):
        with open(tmp_path / f"{name}.mbox", "wb") as file:
            write_mbox(file, map(Path.read_bytes, sorted((SAMPLES / label).iterdir())))
    unit = recipe("/etc/systemd/system/spamfilter.service").replace("\\\n", "")
    service = re.search("ExecStart=(.*)", unit)[1].replace("%d", "/etc/spamfilter")
    ports = {port: str(free_port()) for port in ("8783", "8784", "8785")}

    def run(page, *changes, **environment):
        blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
        script = STAND_INS.format(command=COMMAND, service=service) + "".join(blocks).replace(
            "&\n", "& ready\n"
        )
        script = re.sub(r"(?<=[ =\n])/(?=etc/|opt/|var/|usr/local/)", f"{tmp_path}/", script)
        for old, new in (*ports.items(), *changes):
            script = script.replace(old, new)
        environment |= {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        with open(tmp_path / "output", "wb") as output:
            options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, "cwd": tmp_path}
            shell = subprocess.Popen(
                ["bash", "-ec", f"trap 'jobs -p | xargs -r kill; wait' EXIT\n{script}"],
                env=os.environ | environment,
                start_new_session=True,
                **options,
            )
        try:
            status = shell.wait(120)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
            raise
        assert status == 0, (tmp_path / "output").read_text()
        return (tmp_path / "output").read_text()

    return run


def test_try_it(walk, tmp_path, home, cli):
    assert "Ham lost" in walk("try-it.md")
    assert not Scoring(tmp_path / "trial").model.is_starter and not home.exists()
    asked = {"_SPAMFILTER_COMPLETE": "bash_complete", "COMP_WORDS": "spamfilter rules al", "COMP_CWORD": "2"}
    assert cli(env=os.environ | asked).out == "plain,allow\n"


def test_my_mailbox(walk, tmp_path):
    for label, folder in (("ham", ""), ("spam", ".Junk")):
        shutil.copytree(SAMPLES / label, tmp_path / "Maildir" / folder / "cur")
    (sent := tmp_path / "Maildir" / ".Sent" / "cur").mkdir(parents=True)
    (sent / "1").write_bytes(b"From: ann@example.com\nTo: lee@example.net\nSubject: Hi\n\nHello\n")
    with Dovecot() as dovecot:
        user = User(dovecot.start())
        user.receive_many([letter("ham") for _ in range(320)])
        user.receive_many([letter("spam") for _ in range(80)], "Junk")
        account = (
            "imap.example.com --user ann@example.com",
            f"imap://127.0.0.1:{dovecot.imap} --user {user.name}",
        )
        output = walk("my-mailbox.md", account, (" --watch", ""), SPAMFILTER_IMAP_PASSWORD=PASSWORD)
    assert "X-Spamfilter-Verdict: " in output and Admin().counts() == (359, 121)


def test_server(walk, tmp_path):
    require("curl", "openssl")
    (tmp_path / "usr/local/bin").mkdir(parents=True)
    for label, folder in (("ham", ""), ("spam", ".Junk")):
        shutil.copytree(SAMPLES / label, tmp_path / "var/vmail/ann@example.org" / folder / "cur")
    output, model = walk("server.md"), Scoring(tmp_path / "var/lib/spamfilter").model
    assert not model.is_starter and f'"model":"{model.id}"' in output


def test_moving(walk, tmp_path):
    require("curl", "spamc", "rspamc")
    lists = {"spamassassin/local.cf": "whitelist_from *@a.test\n", "rspamd/local.d/senders.map": "b.test\n"}
    for name, text in lists.items():
        (path := tmp_path / "etc" / name).parent.mkdir(parents=True)
        path.write_text(text)
    output = walk("moving.md")
    assert "X-Spam-Flag: NO" in output and "Action: no action" in output
    assert {rule.pattern for rule in Admin().rules()} == {"@a.test", "@b.test"}


def test_misjudged(walk, home):
    before = train(copy_trained(home), mails(5, 5, start=100)).model.id
    assert "Undid 1 correction" in walk("misjudged.md")
    assert len(Admin().rules()) == 2 and Admin().corrections() == [] and before in str(Admin().models())


def test_upgrade(walk, home, tmp_path):
    Admin(copy_trained(home)).learn(SPAM, Label.SPAM)
    walk("upgrade.md")
    assert Admin(tmp_path / "restored").labels() == Admin().labels()
    assert Scoring(tmp_path / "restored").score(SPAM).learned
