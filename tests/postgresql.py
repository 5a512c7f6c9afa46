"""A real PostgreSQL on a free loopback port, run as an unprivileged user."""

import contextlib
import glob
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.conftest import require
from tests.running import free_port

PASSWORD = "never-to-be-printed"


class Server:
    def __init__(self, folder, programs):
        self._folder, self._programs, self._port = folder, programs, free_port()
        self._numbers = itertools.count()
        Path(folder, "password").write_text(PASSWORD)
        self._run(
            "initdb", "-D", "data", "-U", "mail", "--pwfile=password", "-A", "password", "-E", "UTF8", "-N"
        )

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k '' -F"
        self._run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-D", "data", "-m", "fast")

    def new_database(self):
        """Its URL."""
        name = f"home{next(self._numbers)}"
        server = f"postgresql://mail:{PASSWORD}@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        user = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
        command = [os.path.join(self._programs, program), *arguments]
        subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL, **user)


@contextlib.contextmanager
def running_postgresql():
    # Debian keeps the server's programs off the PATH.
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="initdb")
    require(initdb)
    with tempfile.TemporaryDirectory() as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        server = Server(folder, os.path.dirname(initdb))
        server.start()
        try:
            yield server
        finally:
            server.stop()
