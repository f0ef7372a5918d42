"""Figures of estimates: the paired plot, the forest plot, the flow of reads and calibration."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reader_study.report.words import capital
from reader_study.statistics.results import (
    Arm,
    Calibration,
    EndpointResult,
    Estimate,
    Limits,
    Number,
)
from tiletrial_core.report import printed
from tiletrial_core.report.charts import FAINT, GREY, INK, PALETTE, TEXT_WIDTH_INCHES, drawing

MOST_NAMED_READERS, MOST_FOREST_ROWS = 24, 36
# A name, a figure, its interval, and whether it is in bold.
Line = tuple[str, Number, Limits, bool]
_BLUE, _VERMILION = PALETTE[:2]


def arm_colours(arms: Sequence[str]) -> dict[str, str]:
    """The reference arm is vermilion and the next blue, in every figure."""
    order = [_BLUE] if len(arms) == 1 else [_VERMILION, _BLUE, *PALETTE[2:]]
    return dict(zip(arms, cycle(order)))


def short(name: str, width: int = 18) -> str:
    """A name on one line of a figure. SVG has no way to write a control character."""
    name = "".join(character if character.isprintable() else " " for character in name)
    # Long names often differ only at their end.
    return name if len(name) <= width else f"{name[: width - 4]}…{name[-3:]}"


@drawing
def paired_plot(
    endpoint: EndpointResult, margin: float | None, models: Mapping[str, Estimate], with_means: bool
) -> Figure:
    """Each reader across the arms and, beside it, the differences with their intervals.

    One arm has no differences, and is shown with the standalone `models` instead. `margin`
    is the difference at which the dashed line stands.
    """
    figure = Figure((TEXT_WIDTH_INCHES, 2.1), layout="constrained")
    arms, comparisons = endpoint["arms"], endpoint["comparisons"]
    title = capital(endpoint["title"])
    if len(arms) == 1:
        (arm,) = arms.values()
        each = [(name, value, arm["reader_cis"][name]) for name, value in arm["readers"].items()]
        rows = _with_mean(each, arm["estimate"], arm["ci"])
        rows += [(name, own["estimate"], own["ci"], True) for name, own in models.items()]
        figure.set_figheight(min(3.4, 0.8 + 0.2 * len(rows)))
        _estimates(figure.subplots(), rows, title)
        return figure
    left, right = figure.subplots(1, 2, width_ratios=[1 + 0.1 * min(len(arms) - 2, 6), 1])
    _slopes(left, arms, with_means)
    left.set_ylabel(fill(short(title, 50), 26))
    if len(comparisons) == 1:
        (only,) = comparisons
        each = [(name, own["difference"], own["ci"]) for name, own in only["readers"].items()]
        rows = _with_mean(each, only["difference"], only["ci"])
        label = f"Difference, {short(only['arm'], 14)} − {short(only['against'], 14)}"
    else:
        reference = next(iter(arms))
        rows = [
            (each["arm"], each["difference"], each["ci"], True)
            for each in comparisons
            if each["against"] == reference
        ]
        label = f"Difference from {short(reference)}"
    figure.set_figheight(max(2.1, min(3.0, 0.6 + 0.13 * len(rows))))
    _estimates(right, rows, label)
    right.axvline(0, color=GREY, linewidth=0.7, zorder=0)
    if margin:
        right.axvline(margin, color=_VERMILION, linewidth=0.9, linestyle="--", zorder=0)
    return figure


@drawing
def forest_plot(rows: Sequence[Line], label: str) -> Figure:
    """Differences, against a line at zero."""
    figure = Figure((TEXT_WIDTH_INCHES, 0.7 + 0.2 * len(rows)), layout="constrained")
    axes = figure.subplots()
    _estimates(axes, rows, label, 44)
    axes.axvline(0, color=GREY, linewidth=0.7, zorder=0)
    return figure


@drawing
def flow_chart(steps: Sequence[tuple[str, str]]) -> Figure:
    """Boxes from top to bottom, each with what leaves the flow on the way to the next."""
    figure = Figure((TEXT_WIDTH_INCHES, 0.95 * len(steps) - 0.4))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(len(steps) - 0.7, -0.3))
    axes.set_axis_off()
    arrow = {"arrowstyle": "-|>", "color": GREY, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
    box = {"boxstyle": "square,pad=0.6", "edgecolor": GREY, "linewidth": 0.7}
    for place, (text, leaving) in enumerate(steps):
        axes.text(0.3, place, text, ha="center", va="center", bbox=box | {"facecolor": "#eef5fa"})
        if place + 1 < len(steps):
            axes.annotate("", (0.3, place + 0.8), (0.3, place), arrowprops=arrow, zorder=0)
        if leaving:
            axes.annotate("", (0.575, place + 0.5), (0.3, place + 0.5), arrowprops=arrow)
            axes.text(0.585, place + 0.5, leaving, va="center", bbox=box | {"facecolor": "white"})
    return figure


@drawing
def calibration_plot(by_arm: Mapping[str, Calibration]) -> Figure:
    figure = Figure((4.4, 2.9), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=FAINT, linewidth=1)
    lines = []
    for colour, found in zip(arm_colours(list(by_arm)).values(), by_arm.values(), strict=True):
        stated, observed, count = found["bins"].values()
        lines += axes.plot(stated, observed, color=colour, linewidth=1)
        axes.scatter(
            stated, observed, 6 + 150 * np.divide(count, sum(count)), colour, clip_on=False
        )
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.set(xlabel="Stated probability", ylabel="Share that was true")
    figure.legend(lines, map(short, by_arm), loc="outside right center")
    return figure


def _with_mean(each: list[tuple], mean: float | None, ci: Limits) -> list[Line]:
    if len(each) == 1:
        return [(each[0][0], mean, ci, True)]
    shown = each if len(each) <= MOST_NAMED_READERS else []
    return [
        *((name, own, span, False) for name, own, span in shown),
        ("Mean" if each else "All readers", mean, ci, True),
    ]


def _estimates(axes: Axes, rows: Sequence[Line], label: str, width: int = 18) -> None:
    for place, (_, value, ci, bold) in enumerate(rows):
        colour = INK if bold else GREY
        if ci:
            axes.plot(ci, [place, place], color=colour, linewidth=1.8 if bold else 0.9)
        if value is not None:
            axes.plot(value, place, "D" if bold else "o", color=colour, markersize=5 if bold else 3)
    axes.set_yticks(range(len(rows)), [short(row[0], width) for row in rows], color=INK)
    axes.set(xlabel=short(label, 70), ylim=(len(rows) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0, labelsize=8 if len(rows) < 20 else 6.5)
    axes.locator_params(axis="x", nbins=6)
    axes.spines["left"].set_visible(False)


def _slopes(axes: Axes, arms: Mapping[str, Arm], with_means: bool) -> None:
    readers = list(dict.fromkeys(reader for arm in arms.values() for reader in arm["readers"]))
    values = np.array([[arm["readers"].get(r, np.nan) for r in readers] for arm in arms.values()])
    if len(readers) > 1:
        axes.plot(values, color=GREY, linewidth=0.7, alpha=0.6)
    for place, (colour, arm) in enumerate(
        zip(arm_colours(list(arms)).values(), arms.values(), strict=True)
    ):
        side = -1 if place == 0 and len(arms) == 2 else 1
        beside = place + 0.16 * side * (len(readers) > 1)
        axes.plot([place] * len(readers), values[place], "o", color=colour, markersize=3.5)
        if not with_means:
            continue
        if arm["ci"]:
            axes.plot([beside, beside], arm["ci"], color=colour, linewidth=1.8)
        if arm["estimate"] is not None:
            axes.plot(beside, arm["estimate"], "D", color=colour, markersize=5)
            if len(arms) == 2:
                align = "left" if side > 0 else "right"
                where = (beside + 0.07 * side, float(arm["estimate"]))
                axes.text(*where, printed(arm["estimate"]), color=colour, ha=align, va="center")
    crowded = len(arms) > 2 and sum(map(len, arms)) > 32
    turned: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
    axes.set_xticks(range(len(arms)), [short(name, 14) for name in arms], color=INK, **turned)
    axes.set_xlim(-0.6, len(arms) - 0.4)
