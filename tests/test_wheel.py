import os
import shutil
import subprocess
import sys
import zipfile

from tests.conftest import ROOT, SAMPLES


def test_the_wheel_holds_every_file_of_the_package_and_runs_outside_the_checkout(tmp_path):
    """The starter, the page's templates and the migrations are easily left out."""
    source = tmp_path / "source"
    shutil.copytree(ROOT / "spamfilter", source / "spamfilter", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {
        path.relative_to(source).as_posix() for path in source.glob("spamfilter/**/*") if path.is_file()
    }
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert expected <= set(zipfile.ZipFile(wheel).namelist())
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", "site", wheel]
    subprocess.run(install, cwd=tmp_path, check=True, capture_output=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def run(*arguments):
        return subprocess.check_output(
            ["site/bin/spamfilter", *arguments], cwd=tmp_path, env=environment, text=True
        )

    assert str(tmp_path / "site" / "spamfilter" / "model" / "starter.model") in run("status")
    assert "Ham lost" in run("train", SAMPLES)
