import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.model.model import Thresholds
from spamfilter.training import report

PLOTS = (report.margins_plot, report.tradeoff_plot, report.precision_recall_plot)
some_margins = st.lists(st.floats(-1e5, 1e5).map(lambda margin: round(margin, 3)), min_size=1, max_size=20)


def labelled(ham, spam):
    return np.array([*ham, *spam], float), np.arange(len(ham) + len(spam)) >= len(ham)


def points(plot):
    lines = [tuple(map(float, point.split(","))) for _, line in plot.lines for point in line.split()]
    return lines + [(x, y) for _, x, y, _ in plot.dots]


@given(some_margins, some_margins, st.sampled_from([0.0, 0.5, 1e6, np.inf]))
def test_any_margins_are_drawn_inside_the_frame(ham, spam, threshold):
    for draw in PLOTS:
        plot = draw(*labelled(ham, spam), Thresholds(0.0, threshold))
        assert all(plot.left <= x <= plot.right and plot.top <= y <= plot.bottom for x, y in points(plot))
        assert len(set(plot.y_axis.ticks.values())) == len(plot.y_axis.ticks) > 1


def test_the_thresholds_are_marked_at_what_they_lose_and_catch():
    plot = report.tradeoff_plot(*labelled([-1] * 99 + [0.5], [0.2, 2, 2, 2]), Thresholds(0.0, 1.0))
    x_ticks = {label: plot.x(value) for value, label in plot.x_axis.ticks.items()}
    y_ticks = {label: plot.y(value) for value, label in plot.y_axis.ticks.items()}
    assert {style: (x, y) for style, x, y, _ in plot.dots} == {
        "dot spam": (x_ticks["0"], y_ticks["75%"]),
        "dot unsure": (x_ticks["1%"], y_ticks["100%"]),
    }


@pytest.mark.parametrize("draw", PLOTS)
def test_a_plot_of_much_mail_stays_small(draw):
    random = np.random.default_rng(0)
    mail = labelled(random.normal(-1, 1, 100_000), random.normal(1, 1, 100_000))
    assert len(points(draw(*mail, Thresholds(0.0, 1.0)))) < 3000
