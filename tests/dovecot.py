"""A real Dovecot on loopback, without privileges. Any user name works, with PASSWORD."""

import base64
import contextlib
import grp
import hmac
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from imapclient import IMAPClient

from tests.conftest import require
from tests.running import is_listening, wait_for

PASSWORD = "dovecot-test-pass"
_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap lmtp
listen = 127.0.0.1
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/key.pem
auth_failure_delay = 0
auth_mechanisms = plain xoauth2
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = passwd-file
  args = username_format=%d {folder}/domains
  override_fields = home={folder}/users/%n
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {imap}
  }}
  inet_listener imaps {{
    port = {imaps}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp}
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox Junk {{
    special_use = \\Junk
    auto = subscribe
  }}
  mailbox Sent {{
    special_use = \\Sent
    auto = subscribe
  }}
  mailbox Trash {{
    special_use = \\Trash
    auto = subscribe
  }}
}}
"""
_TOKEN_KEY = b"dovecot-test-signing-key"
_OAUTH = """
introspection_mode = local
local_validation_key_dict = fs:posix:prefix={folder}/keys/
username_attribute = sub
"""


def access_token(user, seconds_left):
    """A JWT, for a Dovecot that was started with `start_with_oauth`."""

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    now = int(time.time())
    parts = {"alg": "HS256", "typ": "JWT"}, {"sub": user, "iat": now - 3600, "exp": now + seconds_left}
    signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encoded(hmac.digest(_TOKEN_KEY, signed, "sha256"))).decode()


def make_certificate(folder):
    """A self-signed certificate for 127.0.0.1 only."""
    require("openssl")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    )
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run([*command.split(), *files.split()], cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


class Dovecot:
    """Only addresses at example.test exist. `folder` may be filled before start()."""

    def __init__(self):
        require("dovecot")
        self.account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        # Not pytest's folder: another user must reach it, and socket paths must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="dovecot-"))
        self.certificate, _ = make_certificate(self.folder)
        with contextlib.ExitStack() as held:
            sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
            self.imap, self.imaps, self.lmtp = (each.getsockname()[1] for each in sockets)
        ids = {"user": self.account.pw_uid, "group": self.account.pw_gid, "extra_groups": []}
        self._identity = ids if os.geteuid() == 0 else {}
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self, more_config=""):
        uid, gid = self.account.pw_uid, self.account.pw_gid
        names = {"user": self.account.pw_name, "group": grp.getgrgid(gid).gr_name, "password": PASSWORD}
        (self.folder / "dovecot.conf").write_text(_CONFIG.format(**vars(self), **names) + more_config)
        (self.folder / "domains").write_text(f"example.test::{uid}:{gid}::::\n")
        for path in (self.folder, *self.folder.rglob("*")):
            os.lchown(path, uid, gid)
        program = shutil.which("dovecot", path=os.environ["PATH"] + ":/usr/sbin")
        self._process = subprocess.Popen(
            [program, "-F", "-c", self.folder / "dovecot.conf"], start_new_session=True, **self._identity
        )
        wait_for(self._is_listening)
        return self

    def start_with_oauth(self):
        key = self.folder / "keys/default/HS256/default"
        key.parent.mkdir(parents=True)
        key.write_bytes(base64.b64encode(_TOKEN_KEY))
        (self.folder / "oauth").write_text(_OAUTH.format(folder=self.folder))
        return self.start(
            f"passdb {{\n driver = oauth2\n mechanisms = xoauth2\n args = {self.folder}/oauth\n}}\n"
        )

    def _is_listening(self):
        assert self._process.poll() is None, "Dovecot did not start"
        return is_listening(self.imap)

    def stop(self):
        if self._process:
            # An orderly stop takes seconds.
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None
            wait_for(lambda: not is_listening(self.imap))

    def can_run(self, *command):
        return (
            subprocess.run(["env", *command], cwd="/", capture_output=True, **self._identity).returncode == 0
        )

    def log(self):
        return (self.folder / "log").read_text()

    def maildir(self, user):
        return self.folder / "users" / user.partition("@")[0] / "Maildir"

    def login(self, user):
        client = IMAPClient("127.0.0.1", self.imap, ssl=False, timeout=30)
        client.login(user, PASSWORD)
        return client
