"""The entry point: finds the command, and turns every fault into one line and an exit code."""

import gc
import importlib
import os
import sys

import click

from spamfilter.cli.output import EXIT_ERROR, warn
from spamfilter.errors import SpamFilterError

# Each command, and the module that has it as NAME_command. Only the one that is used is imported.
COMMANDS = {
    "score": "score", "filter": "filter", "train": "train", "tune": "train",
    "evaluate": "measure", "compare": "measure", "learn": "learn", "corrections": "learn", "doubts": "learn",
    "rules": "rules", "history": "history", "status": "status", "maintain": "status", "models": "status",
    "export": "backup", "import": "backup", "erase": "backup", "serve": "serve", "imap": "imap",
}  # fmt: skip
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


class _LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if cmd_name.startswith("-") or ctx.resilient_parsing:
                return None
            raise click.exceptions.NoSuchCommand(cmd_name, possibilities=list(COMMANDS), ctx=ctx)
        module = importlib.import_module(f"spamfilter.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def invoke(self, ctx: click.Context) -> object:
        # Click would exit 1 here, and 1 means "spam".
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(_EXIT_BROKEN_PIPE)


@click.group(cls=_LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spamfilter")
def main() -> None:
    """A spam filter that rarely loses legitimate mail (ham), and says how rarely.

    \b
    Example:
      spamfilter train --ham ~/mail/inbox --spam ~/mail/junk
      spamfilter score --explain message.eml
    """


def run() -> None:
    # Messages are spread over processes, so a pool of BLAS threads would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and the last collection before exit frees nothing useful.
    gc.set_threshold(200_000)
    code = _exit_code()
    gc.freeze()
    sys.exit(code)


def _exit_code() -> int:
    try:
        return int(main(prog_name="spamfilter", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        warn(error.format_message())
    except click.Abort:
        return _EXIT_INTERRUPTED
    except SpamFilterError as error:
        warn(str(error))
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if os.environ.get("SPAMFILTER_TRACEBACK"):
            sys.excepthook(type(error), error, error.__traceback__)
        warn(f"internal error: {error!r} (set SPAMFILTER_TRACEBACK=1 to see where)")
    return EXIT_ERROR
