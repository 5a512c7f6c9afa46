"""The options that choose a classifier, its features and its target."""

import functools
import json
from collections.abc import Callable
from typing import Any

import click

from spamfilter.cli.options import gathered
from spamfilter.model.settings import Settings, Target
from spamfilter.model.vectorise import TOKEN_KINDS, WEIGHTINGS, FeatureOptions, stemmer
from spamfilter.training.classifiers import CLASSIFIERS

Amend = Callable[[Settings], Settings]
_OFF = "none"


class _Share(click.ParamType[float | str]):
    name = "share"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float | str:
        if value == _OFF and param and param.name != "max_ham_loss":
            return value
        try:
            share = float(value.removesuffix("%").replace(",", ".")) / (100 if value.endswith("%") else 1)
        except ValueError:
            share = 0
        if not 0 < share < 1:
            self.fail(f"{value!r} is not a share between 0 and 1, such as 0.001 or 0.1%", param, ctx)
        if param and param.name == "max_ham_loss" and share >= 0.1 and not value.endswith("%"):
            self.fail(f"{value} would be {share:.0%} of your ham: write {value}% or {share:.0%}", param, ctx)
        return share


def _parse_params(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    params = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE")
        try:
            params[name] = json.loads(value.lower().replace("none", "null"))
        except ValueError:
            params[name] = value.lower()
    return params


def _check_language(ctx: click.Context, param: click.Parameter, language: str | None) -> str | None:
    language = language and language.lower()
    if language and language != _OFF:
        stemmer(language)
    return language


_CLASSIFIER = [
    click.option("--classifier", type=click.Choice(list(CLASSIFIERS)), help="[default: linear-svm]"),
    click.option(
        "--param",
        "params",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_parse_params,
        help="A setting of the classifier: C, alpha, depth, k, kernel, or any of scikit-learn's.",
    ),
]
_FEATURES = [
    click.option("--tokens", type=click.Choice(TOKEN_KINDS), help="[default: both]"),
    click.option("--weighting", type=click.Choice(WEIGHTINGS), help="[default: presence]"),
    click.option("--stem", metavar="LANGUAGE", callback=_check_language, help="Stem words; `none` stops it."),
]
_TARGET = [
    click.option("--max-ham-loss", type=_Share(), help="The most ham to call spam.  [default: 0.1%]"),
    click.option("--min-precision", type=_Share(), help="The least of flagged mail to be spam, or `none`."),
    click.option(
        "--spam-share",
        type=_Share(),
        help="The share of spam that precision assumes.  [default: as labelled]",
    ),
]


def _amend(given: dict[str, Any], settings: Settings) -> Settings:
    def changes(names: tuple[str, ...]) -> dict[str, Any]:
        return {name: None if given[name] == _OFF else given[name] for name in names if given.get(name)}

    if given.get("classifier"):
        settings = settings._replace(classifier=given["classifier"], params={})
    return settings._replace(
        params={**settings.params, **given.get("params", {})},
        features=settings.features._replace(**changes(FeatureOptions._fields)),
        target=settings.target._replace(**changes(Target._fields)),
    )


def _settings(**given: Any) -> dict[str, Any]:
    return {"settings": functools.partial(_amend, given)}


# Each passes a command `settings`: a function that amends earlier settings.
_NAMES = ("classifier", "params", *FeatureOptions._fields, *Target._fields)
settings_options = gathered(_CLASSIFIER + _FEATURES + _TARGET, _NAMES, _settings)
feature_and_target_options = gathered(_FEATURES + _TARGET, _NAMES, _settings)
target_options = gathered(_TARGET, _NAMES, _settings)
