"""The figures of the training and comparison reports."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from classifiers.learners.learner import Curve
from tiletrial_core.report.charts import FAINT, GREY, INK, PALETTE, TEXT_WIDTH_INCHES, drawing
from tiletrial_core.stats.decisions import calibration, confusion_matrix, decide
from tiletrial_core.stats.roc import auc, roc_curve


def _figure(height: float) -> Figure:
    return Figure((TEXT_WIDTH_INCHES, height), layout="constrained")


@drawing
def learning_curves(curves: Mapping[str, Curve], marked: bool = True) -> Figure:
    """One panel for each quantity that the fits recorded, and one line for each fit.

    A dot is at the lowest validation loss if that is `marked`, and else at the end.
    """
    candidate, *quantities = next(iter(curves.values()))[0]
    figure = _figure(2.4)
    panels = figure.subplots(1, len(quantities), squeeze=False)[0]
    for axes, quantity in zip(panels, quantities, strict=True):
        for name, curve in curves.items():
            points = np.array([(record[candidate], record[quantity]) for record in curve])
            (line,) = axes.plot(*points.T, label=name)
            kept = np.argmin([record["validation loss"] for record in curve])
            axes.plot(*points[kept if marked else -1], "o", color=line.get_color(), markersize=4)
        axes.set(xlabel=candidate.capitalize(), title=quantity.capitalize())
        if candidate == "epoch":
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        else:
            axes.set_xscale("log")
            axes.set_xticks(points[:, 0], [f"{value:g}" for value in points[:, 0]])
            axes.minorticks_off()
    if len(curves) > 1:
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


@drawing
def confusion(labels: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]) -> Figure:
    counts = confusion_matrix(labels, decide(probabilities))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    figure = _figure(min(1.3 + 0.5 * len(classes), TEXT_WIDTH_INCHES))
    axes = figure.subplots()
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        if len(classes) <= 12:
            text = f"{counts[row, column]:,.0f}\n{share:.0%}"
            colour = "white" if share > 0.55 else INK
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    middles = np.arange(len(classes)) + 0.5
    axes.set_xticks(middles, classes, rotation=30, ha="right")
    axes.set_yticks(middles, classes)
    axes.set(xlabel="Model's top class", ylabel="Label", aspect="equal", ylim=(len(classes), 0))
    axes.spines[:].set_visible(False)
    return figure


@drawing
def roc_and_calibration(
    labels: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]
) -> Figure:
    figure = _figure(3.2)
    roc, reliability = figure.subplots(1, 2)
    # With two classes, the first one's curves only mirror the second's.
    for label in np.unique(labels)[-1 if len(classes) == 2 else 0 :]:
        members, scores = labels == label, probabilities[:, label]
        colour = PALETTE[label % len(PALETTE)]
        title = f"{classes[label]}: AUC {auc(members, scores):.3f}"
        roc.plot(*roc_curve(members, scores)[:2], color=colour, label=title, clip_on=False)
        bins = calibration(scores, members)
        title = f"{classes[label]}: error {bins.error:.3f}"
        reliability.plot(bins.confidence, bins.accuracy, color=colour, linewidth=0.7, label=title)
        sizes = 4 + 90 * np.sqrt(bins.count / len(labels))
        reliability.scatter(bins.confidence, bins.accuracy, sizes, color=colour, clip_on=False)
    roc.set(xlabel="1 − specificity", ylabel="Sensitivity", title="ROC")
    reliability.set(xlabel="Stated probability", ylabel="Share of such cases in the class")
    reliability.set_title("Calibration")
    for axes in (roc, reliability):
        axes.plot([0, 1], [0, 1], color=FAINT, zorder=0)
        axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
        axes.legend(loc="lower right")
    return figure


@drawing
def spread_over_runs(values: Mapping[str, Mapping[str, np.ndarray]]) -> Figure:
    """One panel for each metric, with a row of runs for each variant."""
    variants = list(next(iter(values.values())))
    figure = _figure(0.9 + 0.3 * len(variants))
    panels = figure.subplots(1, len(values), sharey=True, squeeze=False)[0]
    for axes, (metric, by_variant) in zip(panels, values.items(), strict=True):
        for row, runs in enumerate(by_variant.values()):
            axes.scatter(runs, np.full(len(runs), row), 14, color=PALETTE[0], alpha=0.5)
            axes.scatter(runs.mean(), row, 120, color=GREY, marker="|")
        axes.set(xlabel=metric, ylim=(len(variants) - 0.5, -0.5))
        axes.set_yticks(range(len(variants)), variants)
    return figure
