"""Tables and options that an analysis refuses."""

import numpy as np

from reader_study.options import Options
from reader_study.statistics.answer_panel import Answers
from reader_study.statistics.panel import Conduct, ScorePanel
from tiletrial_core.errors import InputError
from tiletrial_core.scores import SCORE, Scores

MAX_ARMS, MAX_READERS, MAX_CLASSES = 30, 1_000, 50
MAX_SLOTS = 100_000_000


def check_options(table: Scores, options: Options) -> None:
    if isinstance(table, Answers | Conduct):
        _check_answer_options(table, options)
        return
    if len(table.classes) > 2 and (table.positive or options.threshold is not None):
        raise InputError(
            f"{table.name} has {len(table.classes)} classes, and --positive and --threshold are "
            "for two. To put one class first, use --primary auc_<class>."
        )
    if options.threshold is not None:
        scores = table.rows[SCORE + str(table.positive)]
        if options.threshold < scores.min() or options.threshold > scores.max():
            raise InputError(
                f"--threshold is {options.threshold:g}, and the scores of {table.name} run from "
                f"{scores.min():g} to {scores.max():g}. Give one on that scale."
            )
    if table.bare and options.normalize != "none":
        raise InputError(
            f"{table.name} has one score for each read, and --normalize weighs the scores of "
            "several classes against each other. Leave it out."
        )
    if options.normalize == "sum":
        negative = (table.rows[table.score_columns] < 0).any(axis="columns")
        if negative.any():
            raise InputError(
                f"{table.name}, row {negative.idxmax()}: a negative score has no share of a sum. "
                "Use --normalize softmax or none."
            )


def _check_answer_options(table: Scores, options: Options) -> None:
    if options.normalize != "none" or options.covariance != "jackknife":
        raise InputError(
            f"{table.name}: --normalize and --covariance are for scores. Leave them out."
        )


def check_size(table: Scores, arms: int, readers: int, cases: int) -> None:
    classes = len(table.classes) or 1
    for count, limit, what in (
        (arms, MAX_ARMS, "arms or models"),
        (readers, MAX_READERS, "readers"),
        (classes, MAX_CLASSES, "classes"),
        (arms * readers * cases * classes, MAX_SLOTS, "arms × readers × cases × classes"),
    ):
        if count > limit:
            raise InputError(
                f"{table.name} has {count:,} {what}, and the limit is {limit:,}. "
                "Check that the columns are named rightly, or split the table."
            )


def check_delong(table: Scores, panel: ScorePanel) -> None:
    if panel.covariance != "delong":
        return
    if panel.units.clustered:
        raise InputError(
            f"{table.name}: DeLong's covariance needs independent cases, and these are clustered "
            f"by {panel.unit}. Use --covariance jackknife, or --cluster-by none if they really "
            "are independent."
        )
    if not panel.read.all():
        raise InputError(
            f"{table.name}: DeLong's covariance needs a balanced design, in which every reader "
            f"reads every case in every arm; {np.sum(~panel.read):,} such reads are absent. "
            "Use --covariance jackknife."
        )
