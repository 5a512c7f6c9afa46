import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "corpora" / "samples"
COMMAND = str(Path(sys.executable).with_name("spamfilter"))


def require(*programs, root=False):
    """Skip a test whose real program is absent. In CI that is a failure."""
    path = os.environ["PATH"] + ":/usr/sbin"
    lacking = [name for name in programs if not shutil.which(name, path=path)]
    if root and os.geteuid() != 0:
        lacking.append("root")
    if lacking:
        stop = pytest.fail if os.environ.get("SPAMFILTER_REQUIRE_PROGRAMS") else pytest.skip
        stop(f"needs {', '.join(lacking)}")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets a home of its own, which does not exist yet."""
    monkeypatch.setenv("SPAMFILTER_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def cli():
    """Runs the installed command. `out` and `err` are its output as text."""

    def run(*arguments, stdin=b"", code=0, **options):
        done = subprocess.run([COMMAND, *map(str, arguments)], input=stdin, capture_output=True, **options)
        done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        assert "Traceback" not in done.err and "internal error" not in done.err, done.err
        assert code is None or done.returncode == code, done.out + done.err
        return done

    return run


@pytest.fixture(scope="session")
def sample_model(tmp_path_factory):
    """The path of a model fitted on the sample mail. Copy it before changing it."""
    import spamfilter

    path = tmp_path_factory.mktemp("model") / "samples.model"
    spamfilter.train(SAMPLES).save(path)
    return path
