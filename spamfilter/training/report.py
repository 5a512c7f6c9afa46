"""An evaluation as one HTML page, and the Jinja set-up that it shares with the served page."""

import re
from pathlib import Path

import jinja2

from spamfilter.training import plots
from spamfilter.training.evaluation import Evaluation
from spamfilter.training.measures import percent, probabilities_of

TEMPLATES = Path(__file__).with_name("templates")
# Control codes, marks that reverse the text around them, and the stand-ins for a file name's stray bytes.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def environment(*more_folders: Path) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*more_folders, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_showable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=percent, number="{:,}".format, signed="{:+.2f}".format)
    return templates


def _showable(value: object) -> object:
    # Markup is a subclass, and what it holds has been through here already.
    return _UNSHOWABLE.sub("\ufffd", value) if type(value) is str else value


def render_report(evaluation: Evaluation) -> str:
    model, margins, is_spam = evaluation.model, evaluation.margins, evaluation.is_spam
    drawn = [
        plots.margins_plot(margins, is_spam, model.thresholds),
        plots.tradeoff_plot(margins, is_spam, model.thresholds),
        plots.precision_recall_plot(margins, is_spam, model.thresholds),
        plots.calibration_plot(probabilities_of(model, margins), is_spam),
    ]
    template = environment().get_template("report.html")
    return template.render(evaluation=evaluation, plots=[plot for plot in drawn if plot])
