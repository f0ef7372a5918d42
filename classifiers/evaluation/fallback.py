"""Whether a slower encoder earns its time on a small table, by validation within each split."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from classifiers.data.splits import Split
from classifiers.evaluation.outcomes import Outcome, evaluate
from classifiers.evaluation.precision import validate
from classifiers.learners.learner import Fit, Learner
from classifiers.learners.pretrained import starting_encoder
from classifiers.models.card import EncoderTrial, Validated
from tiletrial_core.progress import note

MAX_AUC_LOSS, MAX_ACCURACY_LOSS = 0.005, 0.01
RULE = (
    f"The fallback is used if it has the lower log loss, and gains more than {MAX_AUC_LOSS} of AUC "
    f"or {MAX_ACCURACY_LOSS} of accuracy. Each fold chooses for itself, without its test cases."
)

_FLAWLESS = Validated(cases=0, auc=1, accuracy=1, log_loss=0, calibration_error=0)


class Choice(NamedTuple):
    """A split's fit, the learner that made it, and the trials if there was a choice."""

    learner: Learner
    fit: Fit
    outcome: Outcome
    trials: tuple[EncoderTrial, ...] = ()

    @property
    def name(self) -> str:
        return Path(self.learner.recipe.network.model).name

    @property
    def validated(self) -> Validated:
        labels = self.learner.dataset.labels[self.outcome.validation_rows]
        return validate(labels, self.outcome.validation)


@dataclass
class Chooser:
    """Fits splits with the recipe's encoder, or with its `fallback`."""

    learner: Learner

    def choose(self, split: Split) -> Choice:
        own, recipe = _evaluated(self.learner, split), self.learner.recipe
        small = len(self.learner.dataset.labels) < recipe.network.fallback_below
        allowed = recipe.network.fallback and recipe.method == "frozen" and small
        if not allowed or not clearly_better(_FLAWLESS, own.validated):
            return own
        other = _evaluated(self._fallback, split)
        best = other if clearly_better(other.validated, own.validated) else own
        trials = (EncoderTrial(name=each.name, validated=each.validated) for each in (own, other))
        return best._replace(trials=tuple(trials))

    @cached_property
    def _fallback(self) -> Learner:
        network = self.learner.recipe.network
        note(f"Under {network.fallback_below:,} images, {network.fallback} is tried too.")
        recipe = self.learner.recipe.with_model(network.fallback)
        encoder = starting_encoder(recipe.network, self.learner.seed)
        return replace(self.learner, recipe=recipe, encoder=encoder)


def clearly_better(one: Validated, other: Validated) -> bool:
    auc, accuracy = (one.auc or 0) - (other.auc or 0), one.accuracy - other.accuracy
    gains = round(auc, 9) > MAX_AUC_LOSS or round(accuracy, 9) > MAX_ACCURACY_LOSS
    return gains and one.log_loss < other.log_loss


def _evaluated(learner: Learner, split: Split) -> Choice:
    return Choice(learner, *evaluate(learner, split, familiarity=True))
