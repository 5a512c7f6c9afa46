"""The recipes of the docs, run by the programs that they are for."""

import base64
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import urlopen

import dkim
import pytest

from tests.conftest import COMMAND, require
from tests.postfix import running_postfix
from tests.running import free_port, is_listening, serving, wait_for
from tests.servers.serving import FORGERY, HAM, SPAM, TOKEN, decisive, recipe

NOBODY = 65534
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
PATH = f"{Path(COMMAND).parent}:{os.environ['PATH']}:/usr/sbin"
EXIM_SETTINGS = """
primary_hostname = mx.example.test
spool_directory = {0}/spool
log_file_path = {0}/%slog
keep_environment =
tls_advertise_hosts =
exim_user = {3}
exim_group = {4}
deliver_drop_privilege
acl_smtp_rcpt = accept
acl_smtp_data = data
{1}
begin acl
data:
{2}
begin routers
all:
  driver = accept
  transport = box
begin transports
box:
  driver = appendfile
  directory = {0}/box
  maildir_format
"""


def run(*command, stdin=b"", code=0, env=None, **options):
    environment = {**os.environ, "PATH": PATH, **(env or {})}
    done = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, env=environment, timeout=60, **options
    )
    assert code is None or done.returncode == code, done
    return done.stdout


def delivered(maildir):
    """Takes the one message out of a Maildir."""
    (path,) = wait_for(lambda: list(maildir.glob("new/*")))
    raw = path.read_bytes()
    path.unlink()
    return raw


@pytest.fixture
def open_folder():
    """For programs that give up root: pytest's own folders are private."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture
def postfix(open_folder, sample_model):
    require("swaks", "openssl")
    decisive(sample_model).save(model := open_folder / "model")
    with (
        serving("--model", model, "--reject-at=5", http=False, milter=True) as service,
        running_postfix(recipe("/etc/postfix/main.cf", service)) as (port, box),
    ):

        def send(raw):
            envelope = ("--from", "a@sender.test", "--to", "b@example.test", "--helo", "sender.test")
            return run("swaks", "-s", f"127.0.0.1:{port}", *envelope, "--data", "-", stdin=raw, code=None)

        yield SimpleNamespace(send=send, box=box, model=model, service=service)


def test_postfix_tags_keeps_dkim_rejects_when_allowed_and_defers_when_we_are_down(postfix, sample_model):
    key = run("openssl", "genrsa", "-traditional", "1024")
    record = b"p=" + base64.b64encode(run("openssl", "rsa", "-pubout", "-outform", "DER", stdin=key))
    for raw, verdict in ((SPAM, b"spam"), (HAM + b"More news.\n" * 30_000, b"ham")):
        signature = dkim.sign(raw, b"test", b"sender.test", key, canonicalize=(b"simple", b"simple"))
        postfix.send(FORGERY + signature.replace(b"\r\n", b"\n") + raw)
        mail = delivered(postfix.box)
        assert b"\nX-Spamfilter-Verdict: %b\n" % verdict in mail and b"forged" not in mail
        assert dkim.verify(mail, dnsfunc=lambda *_, **__: record)
    assert "queue_id=" in postfix.service.log()

    decisive(sample_model, own_ham=299).save(postfix.model)
    assert b"550 5.7.1 Message rejected as spam" in postfix.send(SPAM)
    postfix.service.process.terminate()
    postfix.service.process.wait(30)
    assert b"451 4.7.1" in postfix.send(HAM)


@pytest.mark.parametrize("variant", ["", " variant=rspamd"])
def test_exim(service, open_folder, variant):
    require("exim4")
    owner = (NOBODY, NOBODY) if AS_NOBODY else (os.getuid(), os.getgid())

    def send(raw, ports):
        main = recipe("exim.conf, main section", ports).rstrip() + variant
        acl = recipe("exim.conf, in the acl_smtp_data ACL")
        (open_folder / "exim.conf").write_text(EXIM_SETTINGS.format(open_folder, main, acl, *owner))
        talk = b"HELO a.test\nMAIL FROM:<a@sender.test>\nRCPT TO:<b@example.test>\nDATA\n%b.\nQUIT\n" % raw
        return run("exim4", "-C", open_folder / "exim.conf", "-odi", "-bs", stdin=talk, **AS_NOBODY)

    for raw in (SPAM, HAM):
        send(FORGERY + raw, service)
        mail = delivered(open_folder / "box")
        assert b"\nX-Spam-Score: %.1f\n" % service.score(raw)["points"] in mail and b"forged" not in mail
        assert (b"\nX-Spamfilter-Verdict: spam\n" in mail) == (raw is SPAM)
    assert b"\n451 " in send(HAM, SimpleNamespace(http=None, milter=None, spamd=free_port()))


def test_spamc(service, tmp_path):
    require("spamc")
    (tmp_path / "message.eml").write_bytes(FORGERY + SPAM)
    stamped = run("sh", "-c", recipe("spamc", service), cwd=tmp_path)
    assert stamped.startswith(b"X-Spam-Flag: YES\n") and stamped.endswith(SPAM) and b"forged" not in stamped

    spamc = ("spamc", "-x", "-d", "127.0.0.1", "-p", service.spamd)
    assert run(*spamc, "--headers", stdin=FORGERY + SPAM) == stamped
    assert run(*spamc, "-c", stdin=SPAM, code=1) == b"%.1f/5.0\n" % service.score(SPAM)["points"]
    assert run(*spamc, "-c", stdin=HAM) == b"%.1f/5.0\n" % service.score(HAM)["points"]
    assert run(*spamc, "-y", stdin=SPAM).startswith(b"SPAMFILTER_SPAM,")
    assert b"Content analysis details" in run(*spamc, "-r", stdin=SPAM)
    assert run(*spamc, "-r", stdin=HAM) == b""
    run(*spamc, "-K")
    lesson = b"Subject: taught by spamc\n\nA few words.\n"
    assert b"successfully" in run(*spamc, "-L", "spam", stdin=lesson)
    assert service.score(lesson)["learned"]
    assert b"successfully" in run(*spamc, "-L", "forget", stdin=lesson)


def test_rspamc_and_curl(service, tmp_path):
    require("rspamc", "curl")
    for raw, action, options in ((SPAM, "add header", ()), (HAM, "no action", ("-z",))):
        reply = json.loads(
            run("rspamc", "-h", f"127.0.0.1:{service.http}", "-P", TOKEN, "-j", *options, stdin=raw)
        )
        assert (reply["action"], reply["score"]) == (action, pytest.approx(service.score(raw)["points"]))
    for title in ("rspamc", "learn"):
        lesson = f"Subject: taught by {title}\n\nSome words.\n".encode()
        (tmp_path / "message.eml").write_bytes(lesson)
        run("sh", "-ec", recipe(title, service), cwd=tmp_path, env={"SPAMFILTER_TOKEN": TOKEN})
        assert service.score(lesson)["learned"] and service.score(lesson)["verdict"] == "spam"


@pytest.mark.parametrize(("program", "title"), [("procmail", "~/.procmailrc"), ("maildrop", "~/.mailfilter")])
def test_filing_by_filter(decisive_model, tmp_path, program, title):
    require(program)
    inbox, rules = tmp_path / "Maildir", tmp_path / "rules"
    for part in ("cur", "new", "tmp", ".Junk/cur", ".Junk/new", ".Junk/tmp"):
        (inbox / part).mkdir(parents=True)

    def deliver(raw, command, code=0):
        text = recipe(title).replace("spamfilter filter", command)
        rules.write_text(f'HOME="{tmp_path}"\nDEFAULT="{inbox}/"\n{text}')
        rules.chmod(0o600)
        run(program, *(["-m"] if program == "procmail" else []), rules, stdin=raw, code=code)

    working = f"{COMMAND} filter --model {decisive_model}"
    deliver(b"X-Spamfilter-Verdict: ham\n" + SPAM, working)
    assert SPAM in delivered(inbox / ".Junk")
    deliver(b"X-Spamfilter-Verdict: spam\n" + HAM, working)
    assert HAM in delivered(inbox)
    deliver(HAM, "false", code=75)
    assert not list(inbox.glob("**/new/*"))


@pytest.mark.parametrize("script", ["/etc/dovecot/sieve/junk.sieve", "Stalwart's Sieve script"])
def test_sieve_files_only_spam(cli, decisive_model, open_folder, script):
    require("sieve-test")
    (open_folder / "junk.sieve").write_text(recipe(script))
    (open_folder / "dovecot.conf").write_text(
        f"mail_location = maildir:{open_folder}/box\nplugin {{\nsieve_extensions = +special-use\n}}\n"
    )
    for raw, folder in ((SPAM, b"Junk"), (HAM, b"INBOX")):
        (open_folder / "mail").write_bytes(cli("filter", "--model", decisive_model, stdin=raw).stdout)
        command = ("sieve-test", "-c", "dovecot.conf", "junk.sieve", "mail")
        actions = run(
            *command, cwd=open_folder, env={"HOME": str(open_folder), "USER": "nobody"}, **AS_NOBODY
        )
        assert actions.count(b"store message in folder") == 1 and b"folder: " + folder in actions


def test_the_systemd_unit_is_valid_and_its_command_serves_a_home(tmp_path):
    require("systemd-analyze")
    unit = recipe("/etc/systemd/system/spamfilter.service").replace("/usr/local/bin/spamfilter", COMMAND)
    (tmp_path / "spamfilter.service").write_text(unit)
    assert run("sh", "-c", "systemd-analyze verify ./spamfilter.service 2>&1", cwd=tmp_path) == b""

    (tmp_path / "token").write_text(f"{TOKEN}\n")
    line = unit.replace("\\\n", "").partition(f"ExecStart={COMMAND} serve")[2].partition("\n")[0]
    with serving(
        *shlex.split(re.sub(r":878\d", ":0", line).replace("%d", str(tmp_path))), http=False
    ) as service:
        assert service.request("POST", "/v1/score", HAM)[0] == 401
        service.token = TOKEN
        assert service.score(HAM)["model"].startswith("starter")


def test_gunicorn(service, decisive_model, tmp_path):
    port = free_port()
    command = recipe("gunicorn", SimpleNamespace(http=port, milter=None, spamd=None))
    environment = {"PATH": PATH, "TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
    environment |= {"SPAMFILTER_MODEL": str(decisive_model), "SPAMFILTER_MAX_SIZE": "1"}
    process = subprocess.Popen(["sh", "-c", command], env=environment, start_new_session=True)
    try:
        wait_for(lambda: is_listening(port))
        url = f"http://127.0.0.1:{port}"
        for body in (SPAM, iter([SPAM]), SPAM, SPAM):
            with urlopen(f"{url}/v1/score", body, timeout=30) as response:
                assert json.load(response) == service.score(SPAM)
        with urlopen(f"{url}/metrics", timeout=30) as response:
            assert b'spamfilter_verdicts_total{verdict="spam",via="http"} 4.0' in response.read()
        with pytest.raises(HTTPError, match="413"):
            urlopen(f"{url}/v1/score", iter([b"x" * (1024 * 1024 + 1)]), timeout=30)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
