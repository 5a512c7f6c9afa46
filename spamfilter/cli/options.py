"""Options that several commands share."""

import os

import click

home_option = click.option(
    "--home",
    envvar="SPAMFILTER_HOME",
    metavar="FOLDER",
    help="Where labelled mail and models are kept.  [default: $SPAMFILTER_HOME, else your data folder]",
)
model_option = click.option(
    "--model", "model_path", metavar="FILE", help="Use this model file instead of the home's active model."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Processes to use.  [default: one for each core]"
)


def require_writable_folder(path: str) -> None:
    """For an option's callback, so that the user hears of it before the work and not after."""
    folder = os.path.dirname(os.path.realpath(path))
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise click.BadParameter(f"the folder of {path} is missing or cannot be written to")
