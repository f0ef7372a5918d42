"""The house style of figures."""

import functools
import io
import threading
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which people with any common colour-vision deficiency tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
INK, GREY, FAINT = "#1d2430", "#6b7380", "#d9dde3"
TEXT_WIDTH_INCHES = 6.6

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "font.size": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "svg.fonttype": "none",  # Text stays text: searchable, editable and in any script.
    "svg.hashsalt": "tiletrial",  # The same figure gives the same bytes.
    "text.color": INK,
    "text.parse_math": False,  # A class called `$x$` stays text.
    "xtick.color": GREY,
    "ytick.color": GREY,
}
# Matplotlib's settings are global, and the web app draws from several threads.
_STYLE_LOCK = threading.RLock()

Arguments = ParamSpec("Arguments")


def drawing(draw: Callable[Arguments, Figure]) -> Callable[Arguments, str]:
    """Make a function that builds a `Figure` run in the house style and return SVG."""

    @functools.wraps(draw)
    def svg(*arguments: Arguments.args, **options: Arguments.kwargs) -> str:
        text = io.StringIO()
        with _STYLE_LOCK, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            # Whatever shows the figure draws its text, with all the fonts that it has.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            figure = draw(*arguments, **options)
            figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
        return text.getvalue()

    return svg
