"""One split from start to end: both stages, the operating points, then the test photographs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from classifiers.learners.learner import Curve
from classifiers.learners.lineage import with_inherited
from classifiers.models.familiarity import Familiarity, reference_rows
from classifiers.models.training_set import TrainingSet
from classifiers.photos.oralcam.data.examples import Examples
from classifiers.photos.oralcam.data.priors import PriorCoding, Priors
from classifiers.photos.oralcam.model.examiner import Card, Examiner, Findings
from classifiers.photos.oralcam.model.fitting import Fitter
from classifiers.photos.oralcam.model.levels import OperatingPoints, choose_points
from classifiers.photos.oralcam.model.network import Backbone
from classifiers.photos.oralcam.results.detection import Matches, match, mean_average_precisions
from classifiers.recipes.photographs import OralCam
from tiletrial_core.progress import progress
from tiletrial_core.stats.roc import jackknife_auc
from tiletrial_core.stats.uncertainty import Statistic, Units

# With fewer photographs of either kind, those with priors borrow the points of all the others.
_LEAST_FOR_OWN_POINTS = 5


@dataclass(frozen=True)
class Readings:
    """A model's findings on some rows of the examples."""

    examples: Examples
    rows: np.ndarray
    findings: list[Findings]

    def where(self, wanted: Sequence[bool] | np.ndarray) -> "Readings":
        places = np.flatnonzero(wanted)
        return Readings(self.examples, self.rows[places], [self.findings[at] for at in places])

    @property
    def truth(self) -> np.ndarray:
        return self.examples.truth[self.rows]

    @cached_property
    def scores(self) -> np.ndarray:
        """NaN where the truth is not known."""
        scores = np.reshape([each.scores for each in self.findings], self.truth.shape)
        return np.where(np.isnan(self.truth), np.nan, scores)

    @property
    def units(self) -> Units:
        return Units.of(len(self.rows), self.examples.dataset.groups[self.rows])

    @cached_property
    def aucs(self) -> list[Statistic]:
        pairs = zip(self.truth.T, self.scores.T, strict=True)
        return [jackknife_auc(truth == 1, scores, self.units) for truth, scores in pairs]

    @cached_property
    def matches(self) -> list[Matches]:
        return self.matches_from(0)

    def matches_from(self, level: int) -> list[Matches]:
        """For each boxed condition, how the boxes that reach a level meet the annotated ones."""
        truth = [self.examples.boxes[row] for row in self.rows]
        found = [each.boxes_from(level) if level else each.boxes for each in self.findings]
        return [match(truth, found, condition) for condition in range(len(self.examples.boxed))]

    @property
    def mean_precisions(self) -> tuple[float, float]:
        return mean_average_precisions(self.matches)


@dataclass(frozen=True)
class Outcome:
    """A split's model, and its findings on test photographs without priors and with them."""

    examiner: Examiner
    alone: Readings
    with_priors: Readings
    curve: Curve
    prior_curve: Curve


def evaluate(fitter: Fitter, start: Backbone, hashes: dict[str, str]) -> Outcome:
    examples, split, recipe = fitter.examples, fitter.split, fitter.recipe
    coding = PriorCoding.of(examples.priors[row] for row in split.train)
    backbone, heads, curve = fitter.first_stage(start)
    fused_heads, prior_curve = fitter.second_stage(backbone, heads, coding)
    development, cases = split.development, examples.dataset.cases
    met = TrainingSet.of(cases, examples.dataset.hashes, development)
    card = Card(
        name=f"oralcam-{Path(recipe.network.model).name}",
        boxed=examples.boxed,
        labelled=examples.labelled,
        preprocessing=backbone.layout,
        aspect=np.median(np.divide(*examples.sizes[development].T)),
        coding=coding if fused_heads else PriorCoding(),
        points=(),
        points_with_priors=(),
        synthetic=examples.dataset.synthetic,
        recipe=recipe.model_dump(mode="json"),
        seed=fitter.seed,
        hashes=hashes,
        trained_on=with_inherited(met, recipe.network),
    )
    examiner = Examiner(card, backbone, heads, fused_heads)
    alone, with_priors = _readings(examiner, examples, split.validation)
    with_priors = with_priors.where([each.used_priors for each in with_priors.findings])
    points = tuple(_points(alone, at, recipe.oralcam) for at in range(len(card.conditions)))
    enough = (
        np.minimum(*(np.sum(with_priors.truth == x, axis=0) for x in (0, 1)))
        >= _LEAST_FOR_OWN_POINTS
    )
    own_points = tuple(
        _points(with_priors, at, recipe.oralcam) if own else points[at]
        for at, own in enumerate(enough)
    )
    card = card.model_copy(update={"points": points, "points_with_priors": own_points})
    examiner = replace(examiner, card=card, familiarity=_familiarity(examiner, fitter))
    return Outcome(examiner, *_readings(examiner, examples, split.test), curve, prior_curve)


def pooled(parts: Sequence[Readings]) -> Readings:
    """The readings of all folds, in the order of their rows."""
    rows = np.concatenate([part.rows for part in parts])
    findings = [each for part in parts for each in part.findings]
    return Readings(parts[0].examples, np.sort(rows), [findings[at] for at in rows.argsort()])


def _familiarity(examiner: Examiner, fitter: Fitter) -> Familiarity:
    examples, split = fitter.examples, fitter.split
    rows, pooled = reference_rows(split.train, split.validation, fitter.seed), []
    with progress("Learning what the photographs look like", len(rows)) as advance:
        for features in examiner.features(examples.pictures[row] for row in rows):
            pooled.append(features.pooled)
            advance(1)
    groups = examples.dataset.groups[rows]
    return Familiarity.learn(np.array(pooled), groups, np.isin(rows, split.validation))


def _readings(
    examiner: Examiner, examples: Examples, rows: np.ndarray
) -> tuple[Readings, Readings]:
    alone, with_priors = [], []
    with progress("Scoring", len(rows)) as advance:
        features = examiner.features(examples.pictures[row] for row in rows)
        for row, own in zip(rows, features, strict=True):
            alone.append(examiner.read(own, Priors()))
            priors = examiner.card.coding.known(examples.priors[row])
            with_priors.append(examiner.read(own, priors) if priors else alone[-1])
            advance(1)
    return Readings(examples, rows, alone), Readings(examples, rows, with_priors)


def _points(readings: Readings, condition: int, targets: OralCam) -> OperatingPoints:
    truth, scores = readings.truth[:, condition], readings.scores[:, condition]
    if (truth == 1).all() and condition < len(readings.examples.boxed):
        # Many exports have no healthy photograph. Each one's best false box stands in for it.
        matches, false = readings.matches[condition], np.zeros(len(truth))
        np.maximum.at(false, matches.image_of, matches.scores * ~matches.hits[0])
        return choose_points(scores, false, targets).model_copy(update={"basis": "false boxes"})
    return choose_points(scores[truth == 1], scores[truth == 0], targets)
