"""Which faster arithmetic leaves a model as right and as well calibrated as float32."""

import numpy as np

from classifiers.evaluation.metrics import macro_auc
from classifiers.learners.calibration import log_loss
from classifiers.learners.learner import Fit, Learner
from classifiers.models.card import PrecisionTrial, Validated
from classifiers.networks.architectures import EFFICIENTNET, ONNX
from classifiers.networks.engines import Engine, Precision, precisions_here
from tiletrial_core.progress import progress
from tiletrial_core.stats.decisions import calibration

MAX_AUC_CHANGE, MAX_ACCURACY_LOSS, MAX_LOG_LOSS_RISE = 0.002, 0.005, 0.005
# A few easy validation cases would pass any arithmetic, however far it moved the scores.
CLOSE, MIN_CLOSE = 0.03, 0.95
RULE = (
    f"To pass, a precision loses at most {MAX_AUC_CHANGE} of float32's AUC and {MAX_ACCURACY_LOSS} "
    f"of its accuracy, raises the log loss by at most {MAX_LOG_LOSS_RISE}, and keeps "
    f"{MIN_CLOSE:.0%} of probabilities within {CLOSE}. Test scores always come from float32."
)

_MAX_CASES = 400
# With a first stage in float32, these would round as before or be no faster than float32.
_ROUNDED_THROUGHOUT = "vit", EFFICIENTNET, ONNX


def try_precisions(
    learner: Learner, fit: Fit, rows: np.ndarray, exact: np.ndarray
) -> list[PrecisionTrial]:
    """Try precisions, the fastest first, until one passes.

    `exact` has the float32 probabilities of the validation `rows`.
    """
    parts, heads = zip(*fit.held_out, strict=True)
    head_of = np.repeat(np.arange(len(heads)), [*map(len, parts)])
    sample = np.sort(np.random.default_rng(learner.seed).permutation(len(rows))[:_MAX_CASES])
    labels, trials = learner.dataset.labels[rows[sample]], []
    for precision in reversed(precisions_here()[1:]):
        if precision == "part-bfloat16" and fit.encoder.layout.family in _ROUNDED_THROUGHOUT:
            continue
        engine = Engine(fit.encoder, learner.recipe.network.views, precision)
        tried, features = np.empty_like(exact[sample]), []
        with progress(f"Checking {precision}", len(sample)) as advance:
            for each in engine.features(learner.images(rows[sample])):
                features.append(each)
                advance(1)
        for number in np.unique(head_of[sample]):
            own = head_of[sample] == number
            tried[own] = heads[number].probabilities(np.array(features)[own])
        trials.append(judge(precision, labels, exact[sample], tried))
        if trials[-1].passed:
            break
    return trials


def judge(
    precision: Precision, labels: np.ndarray, exact: np.ndarray, tried: np.ndarray
) -> PrecisionTrial:
    """Hold one precision's own figures against those of float32 on the same cases."""
    own, float32 = validate(labels, tried), validate(labels, exact)
    auc_change = (own.auc or 0) - (float32.auc or 0)
    close = float(np.mean(np.abs(tried - exact) <= CLOSE))
    return PrecisionTrial(
        precision=precision,
        cases=len(labels),
        auc_change=auc_change,
        same_top_class=np.mean(tried.argmax(axis=1) == exact.argmax(axis=1)),
        close_probabilities=close,
        own=own,
        float32=float32,
        passed=auc_change >= -MAX_AUC_CHANGE
        and round(float32.accuracy - own.accuracy, 9) <= MAX_ACCURACY_LOSS
        and own.log_loss - float32.log_loss <= MAX_LOG_LOSS_RISE
        and close >= MIN_CLOSE
        and np.isfinite(tried).all(),
    )


def validate(labels: np.ndarray, probabilities: np.ndarray) -> Validated:
    """The figures of validation cases. A probability that overflowed counts as zero."""
    probabilities = np.nan_to_num(probabilities).clip(min=np.finfo(np.float32).tiny)
    auc, right = macro_auc(labels, probabilities), probabilities.argmax(axis=1) == labels
    return Validated(
        cases=len(labels),
        auc=None if np.isnan(auc) else auc,
        accuracy=right.mean(),
        log_loss=log_loss(np.log(probabilities), labels),
        calibration_error=calibration(probabilities.max(axis=1), right).error,
    )
