"""From a score table to panels: which rows count, in what order, and in which clusters."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from reader_study.options import Options
from reader_study.statistics.answer_panel import ANSWER, AnswerPanel, Answers
from reader_study.statistics.arms import natural_order
from reader_study.statistics.checks import check_delong, check_options, check_size
from reader_study.statistics.clusters import units_of, value_of_each
from reader_study.statistics.endpoints import Endpoint
from reader_study.statistics.normalize import shares, softmax_ranks
from reader_study.statistics.panel import Conduct, ConductPanel, Panel, ScorePanel
from reader_study.statistics.results import Fates
from tiletrial_core.errors import InputError
from tiletrial_core.scores import Scores
from tiletrial_core.stats.decisions import decide
from tiletrial_core.stats.uncertainty import Flags, Floats, Integers
from tiletrial_core.wording import few

Place = tuple[Integers, Integers, Integers]
AnyPanel = TypeVar("AnyPanel", bound=Panel, covariant=True)


@dataclass(frozen=True)
class Reads(Generic[AnyPanel]):
    """The panel of an analysis, with the rows behind it and those kept beside it.

    `rows` are the counted reads and `place` their arm, reader and case in the panel. `models`
    has one arm for each model, and is None unless people read too. `flow` counts rows by fate.

    Of several questions, the primary `question` has the `others` beside it. `unasked` are the arm,
    reader and case of the reads in which only other questions were asked.
    """

    table: Scores
    panel: AnyPanel
    rows: pd.DataFrame
    place: Place
    cases: pd.DataFrame
    repeats: pd.DataFrame
    models: AnyPanel | None
    threshold: float | None
    flow: Fates
    question: str = ""
    others: Mapping[str, "Reads[Panel]"] = field(default_factory=dict)
    unasked: pd.Index | None = None

    @property
    def first_reads(self) -> pd.DataFrame:
        """People's rows but for repeats, whether or not they count."""
        rows = self.table.rows
        return rows[(rows["kind"] == "human") & (rows["repeat"] == rows["repeat"].min())]

    @property
    def due(self) -> Flags:
        """By arm, reader and case, the reads that were made, or made without this question."""
        due = self.panel.made.copy()
        if self.unasked is not None:
            names = (pd.Index(self.panel.arms), pd.Index(self.panel.readers), self.cases.index)
            place = np.array(
                [x.get_indexer(self.unasked.get_level_values(n)) for n, x in enumerate(names)]
            )
            due[*place[:, (place >= 0).all(axis=0)]] = True
        return due

    def home_of(self, endpoint: Endpoint) -> tuple[Panel, Endpoint]:
        """The panel of an endpoint's question, and the endpoint as it is known there."""
        if not endpoint.question:
            return self.panel, endpoint
        name = endpoint.name.removeprefix(f"{endpoint.question}:")
        return self.others[endpoint.question].panel, replace(endpoint, name=name, question="")

    def spread(self, values: Floats) -> Floats:
        """Lay one value, or one for each class, for each of `rows` out like the panel."""
        return _spread(values, self.place, self.panel.read.shape)

    def per(self, axis: int, column: str) -> pd.Series | None:
        """A column's text for each reader (axis 1) or case (2); None if one has two values."""
        return value_of_each(self.rows[column], self.place[axis])

    def votes(self, rows: pd.DataFrame) -> Floats | None:
        """The decisions that other rows of the table amount to."""
        return _votes(rows[self.table.score_columns].to_numpy(), self.table, self.threshold)

    def repeated(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each answered repeat's first read, and the repeat, by reader, arm and case."""
        key, columns = ["reader", "arm", "case"], self.table.score_columns
        rows = self.rows[:0] if self.repeats.empty else self.rows
        firsts, again = (x.dropna(subset=columns).set_index(key) for x in (rows, self.repeats))
        again = again[again.index.isin(firsts.index)]
        return firsts.loc[again.index], again


def arrange(table: Scores, options: Options) -> Reads[Panel]:
    """Sort a table's rows into counted reads, repeats, models' scores and rows left out.

    The reference arm comes first. Without one, all arms are in natural order.
    """
    check_options(table, options)
    rows = table.rows
    scored = rows[table.score_columns].notna().all(axis="columns")
    if isinstance(table, Answers):
        known = rows["truth"].notna() | (not table.has_truth)
        if not (scored & known).any():
            raise InputError(f"{table.name} has no answer{' with a truth' * table.has_truth}.")
    elif isinstance(table, Conduct):
        known = pd.Series(True, rows.index)
        if not _conduct(rows[scored]):
            raise InputError(f"{table.name} has neither answers nor times above 0. Add them.")
    else:
        known = rows["truth"] != ""
    if not (scored & known).any():
        raise InputError(
            f"{table.name} has no read with both its scores and a 'truth'. "
            "Add a 'truth' column with each case's reference diagnosis, and fill in the scores."
        )
    answered = scored
    if _defers(rows):
        scored = scored | (rows["deferred"] == 1)
    rows = rows[scored & known]
    repeats = rows[:0]
    if rows["repeat"].any():
        first = rows.groupby(["reader", "arm", "case"])["repeat"].transform("min")
        rows, repeats = rows[rows["repeat"] == first], rows[rows["repeat"] != first]
    by_model = rows["kind"] == "model"
    model_rows = rows[:0]
    if not by_model.all():
        rows, model_rows = rows[~by_model], rows[by_model]
    elif rows["reader"].nunique() > 1:
        rows, repeats = models_as_arms(rows), rows[:0]
    flow = Fates(
        rows=len(known),
        without_truth=int((~known).sum()),
        without_scores=int((known & ~scored).sum()),
        repeats=len(repeats),
        by_models=len(model_rows),
        analysed=len(rows),
    )
    if _defers(rows):
        flow["deferred"] = int((~answered[rows.index]).sum())

    case, case_names = pd.factorize(rows["case"])
    cases = rows.iloc[np.unique(case, return_index=True)[1]].set_index("case")
    unit, units = units_of(table, rows, case, options)
    threshold = decision_threshold(table, options)

    def fill(rows: pd.DataFrame, case: Integers, options: Options) -> tuple[Panel, Place]:
        arms, readers, place = _places(table, rows, case, options)
        shape = (len(arms), len(readers), len(cases))
        check_size(table, *shape)
        spread = partial(_spread, place=place, shape=shape)
        common = (arms, readers, units, unit, {x: spread(v) for x, v in _conduct(rows).items()})
        if isinstance(table, Conduct):
            return ConductPanel(*common), place
        if isinstance(table, Answers):
            advice = None
            if "advice" in rows and rows["advice"].notna().any():
                advice = np.fmax.reduce(spread(rows["advice"].to_numpy()), axis=0)
            truth = cases["truth"].to_numpy() if table.has_truth else None
            answers = spread(rows[ANSWER].to_numpy())
            return AnswerPanel(
                *common, table.scale, table.levels, answers, truth, advice, threshold
            ), place
        scores = rows[table.score_columns].to_numpy()
        votes = _votes(scores, table, threshold)
        if options.normalize != "none":
            scores, whole = scores.copy(), ~np.isnan(scores).any(axis=1)
            scores[whole] = {"sum": shares, "softmax": softmax_ranks}[options.normalize](
                scores[whole]
            )
        return ScorePanel(
            *common,
            classes=table.classes,
            positive=None if table.positive is None else table.classes.index(table.positive),
            truth=pd.Index(table.classes).get_indexer(pd.Index(cases["truth"])),
            scores=spread(scores),
            votes=None if votes is None else spread(votes),
            covariance=options.covariance,
        ), place

    panel, place = fill(rows, case, options)
    if isinstance(panel, ScorePanel):
        check_delong(table, panel)
    models = None
    model_case = case_names.get_indexer(pd.Index(model_rows["case"]))
    if (ours := model_case >= 0).any():
        as_scored = replace(options, normalize="none", reference=None)
        models, _ = fill(models_as_arms(model_rows[ours]), model_case[ours], as_scored)
    return Reads(table, panel, rows, place, cases, repeats, models, threshold, flow)


def _defers(rows: pd.DataFrame) -> bool:
    """A column of that name which holds other things than yes and no has stayed text."""
    return "deferred" in rows and rows["deferred"].dtype == float


def _conduct(rows: pd.DataFrame) -> dict[str, Floats]:
    found = {"deferred": rows["deferred"].to_numpy()} if _defers(rows) else {}
    if "seconds" in rows and (timed := rows["seconds"] > 0).any():
        found["seconds"] = rows["seconds"].where(timed).to_numpy()
    return found


def _places(
    table: Scores, rows: pd.DataFrame, case: Integers, options: Options
) -> tuple[list[str], list[str], Place]:
    arm, found = pd.factorize(rows["arm"])
    reader, met = pd.factorize(rows["reader"])
    arms, readers = _arms_in_order(table, list(found), options), natural_order(met)
    arm, reader = pd.Index(arms).get_indexer(found)[arm], pd.Index(readers).get_indexer(met)[reader]
    return arms, readers, (arm, reader, case)


def _arms_in_order(table: Scores, found: list[str], options: Options) -> list[str]:
    stated = [options.reference, *options.markers]
    if len(found) > 1 and options.reference not in (None, *found):
        raise InputError(
            f"{table.name}: the reference arm, {options.reference!r}, has no read with a score and "
            f"a truth. Give --reference one of: {few(natural_order(found), 40)}."
        )
    return list(dict.fromkeys([*(arm for arm in stated if arm in found), *natural_order(found)]))


def _spread(values: Floats, place: tuple[Integers, ...], shape: tuple[int, ...]) -> Floats:
    # Classes come first in memory, since nearly all work is on one class at a time.
    columns = np.atleast_2d(values.T)
    spread = np.full((len(columns), *shape), np.nan)
    slots = np.ravel_multi_index(place, shape)
    for target, column in zip(spread, columns, strict=True):
        target.put(slots, column)
    return spread[0] if values.ndim == 1 else np.moveaxis(spread, 0, -1)


def models_as_arms(rows: pd.DataFrame) -> pd.DataFrame:
    """Models are not a sample of anything, so each is compared as an arm and never averaged."""
    in_several_arms = rows.groupby("reader")["arm"].transform("nunique") > 1
    names = rows["reader"].mask(in_several_arms, rows["reader"] + " (" + rows["arm"] + ")")
    return rows.assign(arm=names, reader="model")


def decision_threshold(table: Scores, options: Options) -> float | None:
    """The score from which a read is positive: as stated, or 0.5 for a single probability."""
    if options.threshold is not None or not table.bare:
        return options.threshold
    scores = table.rows[table.score_columns[1]]
    return 0.5 if scores.min() >= 0 and scores.max() <= 1 else None


def _votes(scores: Floats, table: Scores, threshold: float | None) -> Floats | None:
    if threshold is None:
        return None if table.bare else decide(scores)
    is_positive = np.array(table.classes) == table.positive
    own = scores[:, is_positive]
    return np.where(np.isnan(own), np.nan, (own >= threshold) == is_positive)
