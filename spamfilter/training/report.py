"""An evaluation as one HTML page with plots. The served page shares the plots and the Jinja set-up."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from spamfilter.model.model import Thresholds
from spamfilter.training.evaluation import Evaluation
from spamfilter.training.measures import Flags, Floats, every_cut, percent, probabilities_of
from spamfilter.training.threshold import by_class

_HISTOGRAM_BINS = 48
_MOST_TICKS = 6

TEMPLATES = Path(__file__).with_name("templates")
# Control codes, marks that reverse the text around them, and the stand-ins for a file name's stray bytes.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Axis(NamedTuple):
    """Values beyond `low` and `high` are drawn at the edge, which gives zero a place on a log scale."""

    title: str
    low: float
    high: float
    ticks: dict[float, str]
    is_log: bool = False

    def fraction(self, values: ArrayLike) -> Floats:
        scale = np.log if self.is_log else np.asarray
        low, high = scale(self.low), scale(self.high)
        return np.asarray((scale(np.clip(values, self.low, self.high)) - low) / (high - low), np.float64)


class Plot:
    """Shapes in SVG coordinates. Each has a `style`, which is its CSS class."""

    width, height = 420, 290
    left, right, top, bottom = 68, 398, 12, 242

    def __init__(self, title: str, caption: str, x_axis: Axis, y_axis: Axis) -> None:
        self.title, self.caption, self.x_axis, self.y_axis = title, caption, x_axis, y_axis
        self.lines: list[tuple[str, str]] = []
        self.dots: list[tuple[str, float, float, float]] = []
        self.legend: dict[str, str] = {}

    def x(self, values: ArrayLike) -> Floats:
        return np.round(self.left + self.x_axis.fraction(values) * (self.right - self.left), 1)

    def y(self, values: ArrayLike) -> Floats:
        return np.round(self.bottom - self.y_axis.fraction(values) * (self.bottom - self.top), 1)

    def add_line(self, style: str, xs: ArrayLike, ys: ArrayLike, name: str = "") -> None:
        points = np.column_stack([self.x(xs), self.y(ys)])
        # One point for each pixel passed, so the file's size does not grow with the mail.
        moved = np.r_[True, np.diff(points.round(), axis=0).any(axis=1)]
        self.lines.append((style, " ".join(f"{x:g},{y:g}" for x, y in points[moved])))
        if name:
            self.legend[style] = name

    def add_dot(self, style: str, x: float, y: float, name: str, radius: float = 5) -> None:
        self.dots.append((style, float(self.x(x)), float(self.y(y)), round(radius, 1)))
        self.legend[style] = name


def margins_plot(margins: Floats, is_spam: Flags, thresholds: Thresholds) -> Plot:
    cuts = {name: cut for name, cut in thresholds._asdict().items() if math.isfinite(cut)}
    edges = np.histogram_bin_edges(np.r_[margins, list(cuts.values())], _HISTOGRAM_BINS)
    ham, spam = (np.histogram(part, edges)[0] for part in by_class(margins, is_spam))
    powers = range(len(str(max(ham.max(), spam.max()))) + 1)
    plot = Plot(
        "Margins and thresholds",
        "Ham to the right of the spam threshold is lost. The log scale keeps single messages in sight.",
        _linear_axis("Margin", edges[0], edges[-1], "{:g}"),
        Axis("Messages", 0.5, 10 ** powers[-1], {10**p: _short_count(10**p) for p in powers}, is_log=True),
    )
    for label, counts in (("ham", ham), ("spam", spam)):
        if len(filled := np.flatnonzero(counts)):
            first, end = filled[0], filled[-1] + 1
            steps = np.r_[0, counts[first:end].repeat(2), 0]
            plot.add_line(f"area {label}", edges[first : end + 1].repeat(2), steps, label.title())
    for name, cut in cuts.items():
        plot.add_line(f"rule {name}", [cut, cut], [0, plot.y_axis.high], f"{name.title()} above {cut:.3g}")
    return plot


def tradeoff_plot(margins: Floats, is_spam: Flags, thresholds: Thresholds, **other: float) -> Plot | None:
    """Ham lost against spam caught; None unless the mail has both. `other` thresholds are marked too."""
    ham, spam = by_class(margins, is_spam)
    if not len(ham) or not len(spam):
        return None
    ham_lost, spam_caught = every_cut(margins, is_spam)
    lost, caught = np.r_[0, ham_lost] / len(ham), np.r_[0, spam_caught] / len(spam)
    cuts = thresholds._asdict() | other
    marks = {name: (np.mean(ham > cut), np.mean(spam > cut)) for name, cut in cuts.items()}
    least_caught = min(caught[lost == 0].max(), *(y for _, y in marks.values()))
    powers = len(str(len(ham)))
    ticks = {10.0**-power: f"{10.0 ** (2 - power):g}%" for power in range(powers)} | {10.0**-powers: "0"}
    plot = Plot(
        "Ham lost against spam caught",
        "Each point of the curve is a possible threshold. Higher and further left is better.",
        Axis("Ham lost (log scale)", min(ticks), 1, ticks, is_log=True),
        _share_axis("Spam caught", least_caught),
    )
    plot.add_line("curve", lost, caught)
    for name, (x, y) in marks.items():
        plot.add_dot(f"dot {name}", float(x), float(y), f"{name.title()} threshold")
    return plot


def precision_recall_plot(margins: Floats, is_spam: Flags, thresholds: Thresholds) -> Plot | None:
    if is_spam.all() or not is_spam.any():
        return None
    lost, caught = every_cut(margins, is_spam)
    useful = slice(int(caught.argmax()) + 1)  # cuts below the last spam only add ham
    caught, lost = caught[useful], lost[useful]
    recall, precision = caught / is_spam.sum(), caught / (caught + lost)
    called_spam = is_spam[margins > thresholds.spam]
    own_precision = called_spam.mean() if len(called_spam) else 1
    plot = Plot(
        "Precision and recall",
        "Precision depends on how much of the mail is spam, so it holds only for a mix like this one.",
        _share_axis("Recall (spam caught)"),
        _share_axis("Precision", min(precision.min(), own_precision)),
    )
    plot.add_line("curve", np.r_[0, recall], np.r_[precision[0], precision])
    if len(called_spam):
        plot.add_dot("dot spam", called_spam.sum() / is_spam.sum(), own_precision, "Spam threshold")
    return plot


def calibration_plot(probabilities: Floats, is_spam: Flags) -> Plot | None:
    if is_spam.all() or not is_spam.any():
        return None
    plot = Plot(
        "Calibration",
        "Mail in ten bins by its probability. Small dots rest on few messages, and stray by chance.",
        _share_axis("Probability given"),
        _share_axis("Share that was spam"),
    )
    plot.add_line("rule ideal", [0, 1], [0, 1], "Perfect")
    bins = np.minimum((probabilities * 10).astype(int), 9)
    for rows in (bins == number for number in np.unique(bins)):
        radius = 3 + 1.5 * math.log10(rows.sum())
        plot.add_dot("dot", probabilities[rows].mean(), is_spam[rows].mean(), "This model", radius)
    return plot


def _share_axis(title: str, least: float = 0) -> Axis:
    return _linear_axis(title, min(least, 0.95), 1, "{:.0%}")


def _linear_axis(title: str, low: float, high: float, form: str) -> Axis:
    """An axis from a round number at or below `low` to one at or above `high`."""
    least_step = (high - low) / _MOST_TICKS
    unit = 10.0 ** math.floor(math.log10(least_step))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= least_step)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    ticks = {number * step: form.format(number * step) for number in range(first, last + 1)}
    return Axis(title, first * step, last * step, ticks)


def _short_count(count: int) -> str:
    return f"{count // 1000:,}k" if count >= 1000 else str(count)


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
        margins_plot(margins, is_spam, model.thresholds),
        tradeoff_plot(margins, is_spam, model.thresholds),
        precision_recall_plot(margins, is_spam, model.thresholds),
        calibration_plot(probabilities_of(model, margins), is_spam),
    ]
    template = environment().get_template("report.html")
    return template.render(evaluation=evaluation, plots=[plot for plot in drawn if plot])
