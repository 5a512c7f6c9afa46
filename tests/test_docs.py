"""The reference is run, and is complete. Recipes that need a server are run by that server's tests."""

import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from spamfilter.cli.main import main
from tests.conftest import COMMAND, ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "corpora" / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
# At the start of a line, of a pipe's stage or of a path, so that "chown spamfilter FILE" is none.
COMMAND_LINE = re.compile(
    r"(?:(?:^|[|;&] *|-u \S+ |=\S+ |/bin/)spamfilter|scripts/run) "
    r"((?:models|rules|corrections|doubts) \w+|[a-z]+)((?: [^|#\n]*)?)",
    re.M,
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(group=main, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def test_every_command_is_documented_and_its_help_has_an_example():
    manual = (ROOT / "docs" / "commands.md").read_text()
    for path, command in commands():
        assert f"`spamfilter {' '.join(path)}" in manual
        assert re.search(rf"Example:.*spamfilter {' '.join(path)}", command.help, re.S), path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_options_that_a_page_uses_exist(page):
    known = {" ".join(path): command for path, command in commands()}
    for block in blocks(page, "sh"):
        for name, rest in re.findall(COMMAND_LINE, block):
            assert name in known, f"there is no command {name!r}"
            options = {option for parameter in known[name].params for option in parameter.opts}
            assert set(re.findall(r"(?<= )--[a-z-]+", rest)) <= options, (name, rest)


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        "docs/commands.md",
        "docs/thresholds.md",
        "docs/models.md",
        "docs/evaluating.md",
        "docs/library.md",
    ],
)
def test_the_examples_run(name, tmp_path):
    (tmp_path / "corpora").symlink_to(ROOT / "corpora")
    lines = [line for block in blocks(ROOT / name, "sh") for line in block.splitlines()]
    examples = [re.sub(r"^(scripts/run|spamfilter) ", f"{COMMAND} ", line) for line in lines]
    examples = [
        line for line in examples if line.startswith(COMMAND) and "~/" not in line and " serve" not in line
    ]
    assert examples or blocks(ROOT / name, "python")
    scripts = [
        ["sh", "-ec", "\n".join(examples)],
        *([sys.executable, "-c", code] for code in blocks(ROOT / name, "python")),
    ]
    for script in scripts:
        done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def test_the_readme_shows_real_output(cli):
    (example,) = blocks(ROOT / "README.md", "console")
    command, *shown = example.splitlines()
    printed = cli(*command.split()[2:], cwd=ROOT).out.splitlines()
    assert shown and printed[: len(shown)] == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", Path(linked).read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert all(f"(docs/{page.name})" in readme for page in (ROOT / "docs").glob("*.md"))
