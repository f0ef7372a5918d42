"""What is known of a whole slide once its tiles are scored, and the two tables that hold it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from classifiers.evaluation.external import SlideRule
from classifiers.inference.score_rows import score_rows
from classifiers.models.card import Card
from classifiers.models.familiarity import MOSTLY
from classifiers.recipes.tasks import with_task_labels

# A slide's label is no truth for its tiles, so it too travels under another name.
OWN_COLUMNS = ("case", "label", "slide", "source", "slide_checksum", "x", "y", "extent", "mpp")
# One tile would follow any artefact, and with more a focus of one or two tiles would be lost.
TOP_TILES = 2


@dataclass
class SlideSummary:
    """`identity` has the name, file and sheet columns: all there is if it did not open."""

    identity: dict[str, str]
    tiles: int | None = None
    inked_tiles: int | None = None
    area_mm2: float | None = None
    seen: bool | None = None
    unfamiliar_tiles: int | None = None
    unfamiliar_share: float | None = None
    commonest_class: str = ""
    figures: dict[str, float] = field(default_factory=dict)
    scores: list[float] = field(default_factory=list)
    overlay: str = ""
    annotation_origin: str = ""
    precision: str = ""
    warnings: str = ""
    failure: str = ""

    @property
    def unfamiliar(self) -> bool | None:
        return None if self.unfamiliar_share is None else self.unfamiliar_share > MOSTLY

    def describe(self, probabilities: np.ndarray, card: Card, positives: Sequence[str]) -> None:
        """Add the slide's scores and each class's share of the tiles, mean and maximum."""
        classes = card.classes
        shares = np.bincount(probabilities.argmax(axis=1), minlength=len(classes))
        figures = {
            "share": shares / len(probabilities),
            "mean": probabilities.mean(axis=0),
            "max": probabilities.max(axis=0),
        }
        self.commonest_class = classes[shares.argmax()]
        self.scores = slide_scores(probabilities, np.isin(classes, positives)).tolist()
        self.figures = {
            f"{figure}_{name}": round(float(value), 4)
            for figure, values in figures.items()
            for name, value in zip(classes, values, strict=True)
        }


def slide_scores(probabilities: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """A slide's score for each class, from a row for each tile. They are not calibrated.

    A `positive` class scores as the mean of its own two highest tiles, so that neither normal
    tissue nor a larger lesion of another class dilutes a focus. The other classes score as their
    mean on the two tiles that are the most positive.

    >>> tiles = np.array([[0.1, 0.9], [0.3, 0.7], *[[1.0, 0.0]] * 1000])
    >>> slide_scores(tiles, np.array([False, True])).round(3).tolist()
    [0.2, 0.8]
    """
    suspicious = probabilities[:, positive].sum(axis=1).argsort(kind="stable")[-TOP_TILES:]
    highest = np.sort(probabilities, axis=0)[-TOP_TILES:]
    return np.where(positive, highest, probabilities[suspicious]).mean(axis=0)


def summary_table(summaries: Sequence[SlideSummary]) -> pd.DataFrame:
    """`slides.csv`."""
    own = pd.DataFrame(map(vars, summaries)).convert_dtypes()
    identities, figures = (pd.DataFrame(own[name].tolist()) for name in ("identity", "figures"))
    parts = own.loc[:, "tiles":"commonest_class"], figures, own.loc[:, "annotation_origin":]
    return pd.concat([identities, *parts], axis=1)


def slide_score_table(
    rule: SlideRule, summaries: Sequence[SlideSummary], labels: Sequence[str]
) -> pd.DataFrame:
    """`slide_scores.csv`. A failed slide has no scores: its unread part might hold the lesion."""
    cases = pd.DataFrame([each.identity for each in summaries]).fillna("")
    cases = cases.assign(case=cases["slide"], label=labels).drop(
        columns="slide_label", errors="ignore"
    )
    scores = np.array([[np.nan] * len(rule.classes) if x.failure else x.scores for x in summaries])
    seen, unfamiliar = [x.seen for x in summaries], [x.unfamiliar for x in summaries]
    cases = with_task_labels(cases, rule.task)
    rows = score_rows(cases, scores, rule.classes, rule.name, seen, None, unfamiliar)
    return rows.assign(overlay=[x.overlay for x in summaries], calibrated=rule.calibrated)
