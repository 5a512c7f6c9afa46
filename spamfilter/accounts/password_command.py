"""Asking another program for the password or token."""

import contextlib
import os
import signal
import subprocess

from spamfilter.sources.imap_connection import ImapInterrupted

TIME_LIMIT_SECONDS = 60


def password_from(command: str) -> str:
    """The first line that it prints. No error quotes the command or its output: either may hold a secret."""
    with subprocess.Popen(
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that its children can be stopped with it
    ) as process:
        try:
            output, _ = process.communicate(timeout=TIME_LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            raise _failure(f"took over {TIME_LIMIT_SECONDS} seconds") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise _failure(f"exited with {process.returncode}")
    password = output.decode("utf-8-sig", "replace").partition("\n")[0].strip()
    if not password or not password.isprintable():
        raise _failure("printed no password on its first line")
    return password


def _failure(what: str) -> ImapInterrupted:
    return ImapInterrupted(f"the password command {what}; run it by hand to see why")
