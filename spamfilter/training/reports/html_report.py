"""An evaluation as one HTML page that loads nothing and runs nothing."""

from spamfilter.training.reports import plots
from spamfilter.training.reports.evaluation import Evaluation
from spamfilter.training.reports.measures import probabilities_of
from spamfilter.training.reports.templating import environment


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
