"""One split of slides: its fit, and what that makes of the test slides."""

from collections.abc import Callable

import numpy as np

from classifiers.data.splits import Split
from classifiers.evaluation.outcomes import Outcome
from classifiers.learners.slides.bags import side_by_side
from classifiers.learners.slides.learner import SlideLearner
from classifiers.models.familiarity import MOSTLY
from classifiers.models.slides.classifier import SlideClassifier
from tiletrial_core.progress import progress


def evaluate_slides(
    learner: SlideLearner,
    split: Split,
    explain: Callable[[SlideClassifier, int, np.ndarray], None] | None = None,
) -> tuple[SlideClassifier, Outcome]:
    """`explain` gets the classifier with each test slide's row and tiles, as they are read."""
    classifier, validation, curve = learner.fit(split)
    test = np.empty((len(split.test), len(learner.dataset.classes)))
    shares = np.empty(len(split.test))

    def score(place: int) -> None:
        tiles = learner.bags.tiles(row := split.test[place])
        test[place] = classifier.probabilities(tiles, learner.bags.sample(row))
        shares[place] = classifier.unfamiliar_share(tiles)
        if explain:
            explain(classifier, row, tiles)

    with progress(f"Scoring ({split.name})", len(split.test)) as advance:
        for _ in side_by_side(score, range(len(split.test))):
            advance(1)
    rows = split.development
    return classifier, Outcome(rows, validation, split.test, test, curve, shares > MOSTLY, shares)
