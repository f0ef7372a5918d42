"""One split from start to end: fit, calibrate on validation cases, then score the test cases."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

from classifiers.data.splits import Split
from classifiers.learners.calibration import fit_calibration
from classifiers.learners.learner import Curve, Fit, Learner
from classifiers.models.familiarity import Familiarity, reference_rows
from tiletrial_core.files import replacing

# Below this, BLAS's threads spend longer waiting for each other than they save.
_CASES_FOR_THREADS = 2048


@dataclass(frozen=True)
class Outcome:
    """The calibrated float32 probabilities of one fit, and the curve that chose it.

    `unfamiliar` marks the test cases, unless the fit was only one of a comparison's. A slide
    also has its `unfamiliar_share` of tiles.
    """

    validation_rows: np.ndarray
    validation: np.ndarray
    test_rows: np.ndarray
    test: np.ndarray
    curve: Curve
    unfamiliar: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    unfamiliar_share: np.ndarray = field(default_factory=lambda: np.empty(0))

    def parts(self, split: Split) -> dict[str, np.ndarray]:
        """The split's cases by the part that they played."""
        if len(self.validation_rows) > len(split.validation):
            return {"train+validation": split.development, "test": split.test}
        return split.parts

    def save(self, learner: Learner, split: Split) -> None:
        """Keep a split's scores, in place of the much larger state that led to them."""
        self.write(learner.work, split)
        learner.checkpoint(split).unlink(missing_ok=True)

    def write(self, work: Path, split: Split) -> None:
        arrays: dict[str, Any] = vars(self) | {"curve": json.dumps(self.curve)}
        with replacing(work / f"{split.name}.npz") as temporary:
            np.savez(temporary, allow_pickle=False, **arrays)

    @classmethod
    def saved(cls, work: Path, split: Split) -> "Outcome | None":
        """What `save` kept, if it got that far."""
        if not (path := work / f"{split.name}.npz").exists():
            return None
        with np.load(path, allow_pickle=False) as file:
            return cls(**dict(file) | {"curve": json.loads(file["curve"].item())})


def evaluate(learner: Learner, split: Split, familiarity: bool = False) -> tuple[Fit, Outcome]:
    """The calibrated fit of a split, and its scores. On request it learns its `familiarity`."""
    with threadpool_limits(1 if len(split.development) < _CASES_FOR_THREADS else None, "blas"):
        return _evaluate(learner, split, familiarity)


def _evaluate(learner: Learner, split: Split, familiarity: bool) -> tuple[Fit, Outcome]:
    fit, dataset = learner.fit(split), learner.dataset

    rows = np.concatenate([part for part, _ in fit.held_out])
    blocks = (
        head.logits(x) for part, head in fit.held_out for x in learner.features(fit.encoder, part)
    )
    raw = np.concatenate([*blocks]) if fit.logits is None else fit.logits
    slope, offsets = fit_calibration(
        raw,
        dataset.labels[rows],
        np.bincount(dataset.labels[split.development]),
        learner.class_weights(split),
    )
    held_out = [(part, head.rescaled(slope, offsets)) for part, head in fit.held_out]
    known = _learn_familiarity(learner, fit, split, rows) if familiarity else None
    head = fit.head.rescaled(slope, offsets)
    fit = replace(fit, head=head, held_out=held_out, familiarity=known, logits=None)
    validation = special.softmax(slope * raw + offsets, axis=1)
    test, unfamiliar = [np.empty((0, len(dataset.classes)))], [np.empty(0, bool)]
    for block in learner.features(fit.encoder, split.test) if len(split.test) else ():
        test.append(fit.head.probabilities(block))
        unfamiliar += [known.unfamiliar(block)] if known else []
    return fit, Outcome(
        rows, validation, split.test, np.concatenate(test), fit.curve, np.concatenate(unfamiliar)
    )


def _learn_familiarity(
    learner: Learner, fit: Fit, split: Split, validated: np.ndarray
) -> Familiarity:
    dataset = learner.dataset
    weights = dataset.class_weights(split.development, balanced=True)[dataset.labels]
    rows = reference_rows(split.train, split.validation, learner.seed, weights)
    inputs = np.concatenate(list(learner.features(fit.encoder, rows)))
    of_images = inputs[:, : inputs.shape[1] - learner.metadata.shape[1]]
    return Familiarity.learn(of_images, dataset.groups[rows], np.isin(rows, validated))


def pooled_tests(outcomes: list[Outcome]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that any fold tested, in order, and their probabilities."""
    rows = np.concatenate([outcome.test_rows for outcome in outcomes])
    order = rows.argsort()
    return rows[order], np.concatenate([outcome.test for outcome in outcomes])[order]
