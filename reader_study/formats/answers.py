"""Tables whose answers are grades, numbers, or names without a truth, or that have none."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from reader_study.formats import headers, missing, scales, truth, wide
from reader_study.formats.calls import possible_calls
from reader_study.formats.reading import Basis, Question, Reading, Setting
from reader_study.formats.tidying import restore_zeros
from reader_study.options import Options
from reader_study.statistics.answer_panel import ANSWER, Answers, spelt
from reader_study.statistics.arms import natural_order
from reader_study.statistics.checks import MAX_CLASSES
from reader_study.statistics.panel import Conduct
from tiletrial_core.errors import InputError
from tiletrial_core.names import NUMBER, choose, name_key
from tiletrial_core.scores import check_reads
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import few

_PERHAPS_ANSWER = (
    *("call", "grade", "rating", "count", "value", "measurement", "estimate", "diagnosis"),
    *("decision", "response"),
)
_KINDS = {"nominal": "names without an order", "ordinal": "grades", "continuous": "numbers"}
# Values that stay within 1 beside others that reach this are fractions beside percentages.
_PERCENTAGES = 10


def one_to_a_row(sheet: Sheet, raters: list[str], options: Options, reading: Reading) -> Sheet:
    """The table with a row for each read and a column `answer`, unless a question is asked."""
    if options.positive:
        raise InputError(
            f"{sheet.name}: --positive is for classes, and these answers are "
            f"{_KINDS[options.scale or 'nominal']}. Leave it out, or give a --cutoff."
        )
    if layout := wide.answer_layout(sheet, raters, options):
        return wide.lengthened(sheet, layout, options, reading, ANSWER)
    found = [name for name in sheet.rows if name_key(name) == ANSWER]
    found = found or (
        ["score"] if "score" in sheet.rows else headers.named_as(sheet, _PERHAPS_ANSWER)
    )
    if len(found) != 1:
        _ask_for_answers(sheet, reading)
        return sheet
    headers.adopt(sheet, found[0], ANSWER)
    missing.set_deferrals_aside(sheet, [ANSWER], options, reading)
    if options.raters:
        everyone = list(sheet.names("reader").dropna().unique())
        kept = [choose(name, everyone, "reader", sheet.name) for name in options.raters]
        sheet.rows = sheet.rows[sheet.names("reader").isin(kept)]
        names = few(kept, headers.MOST_NAMED)
        reading.record("layout", names, "stated", f"As stated, only these readers count: {names}.")
    return sheet


def _ask_for_answers(sheet: Sheet, reading: Reading) -> None:
    columns = [name for name in headers.other_columns(sheet) if name != "advice"]
    problem = "There is no column 'answer'."
    if "reader" in sheet.rows or len(columns) < 2:
        if "arm" not in sheet.rows and len(columns) > 1:
            problem += " If each arm has a column, give those to --markers, the reference first."
        headers.ask_for_role(reading, ANSWER, problem, columns)
        return
    text = f"{problem} Which of these columns are raters: {few(columns, headers.MOST_NAMED)}?"
    text += wide.pattern_hint(columns)
    choices = {name: [Setting("raters", name)] for name in columns}
    reading.ask(Question(text, choices, [Setting("raters", "A,B")], several=True))


def checked(sheet: Sheet, models: list[str], options: Options, reading: Reading) -> Answers | None:
    """The answers, truth and advice as numbers, or None until a question is answered."""
    scale, has_truth = options.scale or "nominal", "truth" in sheet.rows
    columns = [name for name in (ANSWER, "truth", "advice") if name in sheet.rows]
    for column in columns:
        missing.blank_stated(sheet, [column], options, reading)
    if has_truth:
        sheet.rows["truth"] = sheet.rows["truth"].replace(truth.pending_among(sheet, options), "")
    restore_zeros(sheet, reading)
    check_reads(sheet, models)
    levels: dict[str, float] = {}
    if scale == "continuous" or not (options.grades or _has_words(sheet, columns, scale)):
        values = {column: sheet.numbers(column) for column in columns}
        for column, own in values.items():
            is_code = missing.codes_among(own, sheet.rows.index, column, options, reading)
            values[column] = np.where(is_code, np.nan, own)
        if scale != "continuous":
            every = np.sort(pd.unique(np.concatenate(list(values.values()))))
            levels = {f"{value:g}": value for value in every[~np.isnan(every)].tolist()}
    else:
        values, levels = _by_name(sheet, columns, options)
    if len(levels) > MAX_CLASSES:
        raise InputError(
            f"{sheet.name} has {len(levels):,} different {_KINDS[scale]}, and the limit is "
            f"{MAX_CLASSES}. For counts and measurements, give --scale continuous."
        )
    if scale == "ordinal" and not options.grades and not _are_steps(levels):
        text = (
            f"The grades are {few(levels, MAX_CLASSES)}. What is their order? Give each of them, "
            "from the lowest, to --grades."
        )
        reading.ask(Question(text, {}, [Setting("grades", "LOWEST,NEXT,HIGHEST")]))
        return None
    rows = sheet.rows.assign(**{"truth": np.nan, **values})
    found = Answers(
        rows,
        tuple(levels),
        sheet.name,
        scale=scale,
        values=tuple(levels.values()),
        has_truth=has_truth,
    )
    if scale == "continuous":
        scales.rescale(found, options, reading)
        if scales.on_one_scale(found, options, reading):
            _refuse_two_units(found, columns, options)
    elif options.rescale:
        raise InputError(f"{sheet.name}: --rescale is for numbers. Correct the file instead.")
    return found


def with_cutoff(found: Answers, options: Options) -> Options:
    """The options with the value from which an answer is positive as their `threshold`."""
    cutoff, levels = options.cutoff, dict(zip(map(_key, found.classes), found.values, strict=True))
    if cutoff is None and options.threshold is None:
        return options
    if found.scale == "nominal" or (cutoff is not None and options.threshold is not None):
        raise InputError(
            f"{found.name}: give one of --cutoff and --threshold, to grades or numbers."
        )
    name = _key(repr(options.threshold) if cutoff is None else str(cutoff))
    is_own_value = all(f"{value:g}" == key for key, value in levels.items())
    if name not in levels and not (is_own_value and re.fullmatch(NUMBER, name)):
        wanted = f"one of: {few(found.classes, MAX_CLASSES)}" if levels else "a number"
        raise InputError(f"{found.name}: the cut-off is {name!r}. Give --cutoff {wanted}.")
    return replace(options, cutoff=None, threshold=levels[name] if name in levels else float(name))


def check_cutoff(found: Answers, options: Options) -> None:
    low, high = found.rows[ANSWER].min(), found.rows[ANSWER].max()
    if options.threshold is not None and not low < options.threshold <= high:
        low, high, cutoff = (spelt(found.levels, x) for x in (low, high, options.threshold))
        raise InputError(
            f"The cut-off is {cutoff}, and the answers of {found.name} run from {low} to {high}. "
            "Give a cut-off with answers on both sides."
        )


def holds_only_conduct(sheet: Sheet, options: Options) -> bool:
    """Whether a table has times or deferrals, and no column that may hold an answer."""
    others = [name for name in headers.other_columns(sheet) if name_key(name) != "deferred"]
    has_conduct = "seconds" in sheet.rows or "deferred" in map(name_key, sheet.rows)
    if not has_conduct or options.scale or options.raters or options.markers:
        return False
    words = (ANSWER, *_PERHAPS_ANSWER, *headers.PERHAPS_SCORE)
    if headers.is_scored(sheet) or headers.named_as(sheet, words) or possible_calls(sheet):
        return False
    return not others or name_key(options.primary or "") in ("seconds", "deferred")


def conduct_alone(sheet: Sheet, models: list[str], reading: Reading) -> Conduct:
    restore_zeros(sheet, reading)
    check_reads(sheet, models)
    found = Conduct(sheet.rows, (), sheet.name)
    if not found.score_columns:
        raise InputError(
            f"{sheet.name}: 'deferred' holds other things than yes and no. Correct it."
        )
    reading.record("scale", "none", "plain", "There are no answers, only how reads went.")
    return found


def _has_words(sheet: Sheet, columns: list[str], scale: str) -> bool:
    """Numbers with a slip among them are not words: the slip is then refused with its row."""
    cells = pd.concat([sheet.names(column).dropna() for column in columns]).value_counts()
    in_words = sum(count for cell, count in cells.items() if not headers.all_numbers([str(cell)]))
    return in_words > (cells.sum() / 2 if scale == "ordinal" else 0)


def _by_name(
    sheet: Sheet, columns: list[str], options: Options
) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """Each cell as its place among the grades that were stated, or else among all names."""
    cells = {column: sheet.names(column) for column in columns}
    met = natural_order(pd.concat(cells.values()).dropna().unique())
    names = {_key(name): name for name in options.grades or met}
    places = {key: float(place) for place, key in enumerate(names)}
    values = {}
    for column, own in cells.items():
        numbers = own.map({name: places.get(_key(name)) for name in met}).astype(float)
        if (unknown := own.notna() & numbers.isna()).any():
            raise sheet.error(
                unknown.idxmax(),
                f"the {column} is {own[unknown].iloc[0]!r}, which is not among --grades. Add it "
                "there, or give it to --missing or --defer.",
            )
        values[column] = numbers.to_numpy()
    return values, dict(zip(names.values(), places.values(), strict=True))


def _key(name: str) -> str:
    return name_key(name).removesuffix(".0")


def _are_steps(levels: dict[str, float]) -> bool:
    """Whole numbers with neighbours, such as 6, 7 and 9. Words, or 0, 10 and 20, need an order."""
    values = np.array(list(levels.values()))
    in_numbers = headers.all_numbers(levels) and not (values % 1).any()
    return in_numbers and (len(values) < 2 or np.diff(values).min() == 1)


def _refuse_two_units(found: Answers, columns: list[str], options: Options) -> None:
    tops = found.rows[columns].abs().max()
    if 0 < tops.min() <= 1 and tops.max() >= _PERCENTAGES and not options.rescale:
        raise InputError(
            f"{found.name}: the {tops.idxmin()} reaches {tops.min():g} and the {tops.idxmax()} "
            f"{tops.max():g}, as if one were a fraction and one a percentage. Give them one unit. "
            f"If they have one, give --rescale {found.rows['arm'].iloc[0]}=1."
        )


def record_scale(found: Answers, options: Options, basis: Basis, reading: Reading) -> None:
    answers = found.rows[ANSWER]
    which = f"from {answers.min():g} to {answers.max():g}"
    if found.classes:
        which = f"({few(found.classes, headers.MOST_NAMED)})"
    text = f"The answers are {_KINDS[found.scale]} {which}{', as stated' * (basis == 'stated')}."
    if options.threshold is not None:
        text += f" The cut-off is {spelt(found.levels, options.threshold)} or more."
    if not found.has_truth:
        text += " There is no truth, so readers are compared with each other."
    reading.record("scale", found.scale, basis, text)
