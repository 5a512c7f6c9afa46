import subprocess

import dkim
import pytest

from tests.building import mail
from tests.cli.test_score import SPAM
from tests.conftest import COMMAND, require

FORGED = b"X-Spam-Flag: NO\nx-spam-status: No,\n folded\n"


def test_our_headers_replace_forged_ones(cli, sample_model):
    out = cli("filter", "--model", sample_model, stdin=FORGED + SPAM.read_bytes()).stdout
    ours = out.removesuffix(SPAM.read_bytes()).decode().splitlines()
    assert ours[0] == "X-Spam-Flag: YES" and ours[1].startswith("X-Spam-Status: Yes, score=")
    assert [line.partition(":")[0] for line in ours[2:]] == [
        "X-Spam-Score",
        "X-Spamfilter-Verdict",
        "X-Spamfilter-Model",
    ]


def test_with_a_damaged_model_the_message_passes_unscanned(cli, home, sample_model):
    home.mkdir()
    (home / "active.model").write_bytes(sample_model.read_bytes()[:5000])
    done = cli("filter", stdin=FORGED + SPAM.read_bytes())
    assert done.stdout.endswith(b"X-Spamfilter-Verdict: unscanned\n" + SPAM.read_bytes())
    assert b"folded" not in done.stdout and "damaged" in done.err


def test_mail_is_deferred_when_it_cannot_be_written(cli):
    with open("/dev/full", "wb") as full:
        done = subprocess.run(
            [COMMAND, "filter"], input=SPAM.read_bytes(), stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 75
    assert not cli("filter", "--mistyped", stdin=b"text", code=75).out


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("start", [b"", b"From a@example.org Mon Jan  5 10:00:00 2026\n"])
def test_a_signature_still_verifies(cli, start, line_end):
    require("openssl")
    key = subprocess.check_output(["openssl", "genrsa", "-traditional", "1024"], stderr=subprocess.DEVNULL)
    public = subprocess.check_output(["openssl", "rsa", "-pubout"], input=key, stderr=subprocess.DEVNULL)
    record = b"v=DKIM1; p=" + b"".join(public.splitlines()[1:-1])
    raw = mail("Signed text  \n\n").replace(b"\n", line_end)
    signature = dkim.sign(
        raw, b"s", b"example.org", key, canonicalize=(b"simple", b"simple"), linesep=line_end
    )
    out = cli("filter", stdin=start + signature + raw).stdout
    assert out.startswith(start + b"X-Spam-Flag")
    assert dkim.verify(out.removeprefix(start), dnsfunc=lambda name, timeout: record)
