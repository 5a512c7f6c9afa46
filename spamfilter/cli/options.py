"""Options that several commands share."""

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
