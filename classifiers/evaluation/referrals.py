"""A patient's score from their images' scores, and the calls at a model's thresholds."""

from collections.abc import Mapping, Sequence
from itertools import product

import pandas as pd

from classifiers.models.card import Threshold
from classifiers.recipes.recipe import PatientRule
from tiletrial_core.scores import SCORE

# The column that says why an image is excluded from its patient's score; empty if it counts.
LEFT_OUT = "left_out"
UNFAMILIAR, NO_USABLE_IMAGE = "unfamiliar", "no usable image"


def patient_rule(thresholds: Mapping[str, Threshold]) -> PatientRule:
    """The rule that a model's thresholds were validated for."""
    return "max" if any(each.rule == "max" for each in thresholds.values()) else "mean"


def patient_names(rows: pd.DataFrame) -> pd.Series:
    """Each row's patient, or else its slide, or else nothing."""
    names = rows.reindex(columns=["patient", "slide"], fill_value="")
    return names["patient"].mask(names["patient"] == "", names["slide"])


def left_out(rows: pd.DataFrame, qualities: pd.DataFrame) -> pd.Series:
    """Each row's problems in `qualities`, which may be empty, or else that it is unfamiliar.

    An unfamiliar tile of a slide still counts: it is still that patient's tissue, and may be
    the one rare finding.
    """
    known = qualities.reindex(columns=["case", "problems"]).set_index("case")["problems"]
    problems = rows["case"].map(known).astype(object).fillna("").astype(str)
    facts = rows.reindex(columns=[UNFAMILIAR, "slide"], fill_value="")
    unfamiliar = facts[UNFAMILIAR].isin([True]) & (facts["slide"] == "")
    return problems.mask((problems == "") & unfamiliar, UNFAMILIAR)


def aggregate_scores(
    scores: pd.DataFrame, patients: pd.Series, positives: Sequence[str], rule: PatientRule
) -> pd.DataFrame:
    """Each patient's `score_` columns, from the rows of their images.

    Under `max`, a positive class takes its highest score, and the other classes take theirs
    from the most suspicious image.
    """
    each = scores.groupby(patients, sort=False)
    if rule == "mean" or not positives:
        return each.mean()
    columns = [SCORE + name for name in positives]
    worst = scores[columns].sum(axis=1).groupby(patients, sort=False).idxmax()
    return scores.loc[worst].set_axis(worst.index).assign(**each[columns].max())


def patient_scores(
    scores: pd.DataFrame, positives: Sequence[str], rule: PatientRule, grades: Sequence[str] = ()
) -> pd.DataFrame | None:
    """A score table of patients, or else slides, from their images that are not `left_out`.

    A patient who has no such image has no scores. Where their images' labels differ, the truth
    is the one positive class among them, if there is just one, or the highest of `grades`.
    """
    names = patient_names(scores)
    if not (names != "").any():
        return None
    rows = scores.assign(case=names)[names != ""]
    each = rows.groupby("case", sort=False)
    labelled = rows[rows["truth"] != ""]
    positive = labelled["truth"].isin(positives)
    if grades:
        ranks = labelled["truth"].map([*grades].index)
        positive = ranks == ranks.groupby(labelled["case"]).transform("max")
    deciding = labelled[positive | ~positive.groupby(labelled["case"]).transform("any")]
    truths = deciding.groupby("case")["truth"]
    table = each[["reader", "arm", "kind"]].first()
    table["truth"] = truths.first()[truths.nunique() == 1].reindex(table.index, fill_value="")
    used = rows[rows[LEFT_OUT] == ""]
    own = aggregate_scores(used.filter(regex=f"^{SCORE}"), used["case"], positives, rule)
    if grades and rule == "max":
        # The chance of each grade or more is the highest among the patient's slides.
        or_more = used[[SCORE + name for name in reversed(grades)]].cumsum(axis=1)
        highest = or_more.groupby(used["case"]).max()
        own = (highest - highest.shift(axis=1, fill_value=0))[own.columns]
    images = used["case"].value_counts().reindex(table.index, fill_value=0)
    seen = rows["seen"].astype("boolean").groupby(rows["case"]).any(skipna=False)
    table = table.join(own.round(9)).assign(seen=seen, images=images)
    return table.assign(images_left_out=each.size() - images).reset_index()


def decide_referrals(
    scores: pd.DataFrame, qualities: pd.DataFrame, thresholds: Mapping[str, Threshold]
) -> tuple[pd.DataFrame | None, pd.DataFrame]:
    """The patients' scores, and a referral row for each image or patient and positive class.

    `refer` is empty, and `left_out` says why, where there is nothing usable to decide on.
    """
    images = scores.assign(**{LEFT_OUT: left_out(scores, qualities)})
    patients = patient_scores(images, list(thresholds), patient_rule(thresholds))
    levels = {"image": images}
    if patients is not None:
        reasons = (patients["images"] == 0).map({True: NO_USABLE_IMAGE, False: ""})
        levels["patient"] = patients.assign(**{LEFT_OUT: reasons})
    tables = []
    for (level, rows), name in product(levels.items(), thresholds):
        if (limit := getattr(thresholds[name], level)) is not None:
            score, reason = rows[SCORE + name], rows[LEFT_OUT]
            refer = (score >= limit).astype("boolean").mask(reason != "")
            own = {"level": level, "case": rows["case"], "class": name, "score": score}
            tables.append(
                pd.DataFrame(own | {"threshold": limit, "refer": refer, LEFT_OUT: reason})
            )
    return patients, pd.concat(tables) if tables else pd.DataFrame()
