"""A real Postfix on loopback, which delivers mail for example.test to one Maildir."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.conftest import require
from tests.running import free_port

_SETTINGS = """
compatibility_level = 3.6
queue_directory = {0}/queue
data_directory = {0}/data
maillog_file = {0}/log
maillog_file_prefixes = {0}
myhostname = mx.example.test
mydestination =
alias_maps =
inet_protocols = ipv4
local_header_rewrite_clients =
smtpd_peername_lookup = no
default_transport = error
virtual_mailbox_domains = example.test
virtual_mailbox_base = {0}/mail
virtual_mailbox_maps = static:box/
virtual_uid_maps = static:65534
virtual_gid_maps = static:65534
"""
_DAEMONS = """
127.0.0.1:{0} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
proxymap unix - - n - - proxymap
virtual unix - n n - - virtual
lmtp unix - - n - - lmtp
discard unix - - n - - discard
anvil unix - - n - 1 anvil
postlog unix-dgram n - n - 1 postlogd
"""


@contextlib.contextmanager
def running_postfix(more_settings):
    """Yields its port and the Maildir."""
    require("postfix", root=True)
    program, port = shutil.which("postfix", path=os.environ["PATH"] + ":/usr/sbin"), free_port()
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are private
        folder = Path(name)
        folder.chmod(0o755)
        for part, owner in (("queue", "root"), ("conf", "root"), ("data", "postfix"), ("mail", "nobody")):
            subprocess.run(["install", "-d", "-o", owner, folder / part], check=True)
        for file, text in {
            "main.cf": _SETTINGS.format(folder) + more_settings,
            "master.cf": _DAEMONS.format(port),
        }.items():
            (folder / "conf" / file).write_text(text)
            os.utime(folder / "conf" / file, (0, 0))  # Postfix waits for a fresh file to settle
        subprocess.run([program, "-c", folder / "conf", "start"], check=True, capture_output=True)
        try:
            yield port, folder / "mail" / "box"
        finally:
            subprocess.run([program, "-c", folder / "conf", "abort"], check=True, capture_output=True)
