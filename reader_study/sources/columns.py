"""Tables whose headers name readers, arms, cases or questions, as rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from reader_study.formats import headers
from reader_study.formats.reading import Question, Reading, Setting
from reader_study.formats.tidying import without_footer
from reader_study.options import Options
from reader_study.statistics.answer_panel import ANSWER
from tiletrial_core.errors import InputError
from tiletrial_core.names import choose, name_key
from tiletrial_core.scores import ADVICE
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import counted, few

_NAMED = ("reader", "arm", "case", "question")
_LONGEST_HEADER = 120
_OF_A_QUESTION = {"truth": ("truth", "gt", "reference", "true"), "advice": ("advice",)}
_ONCE_A_READ = ("truth", "advice", "score", "seconds", "position", "deferred")


def by_pattern(sheet: Sheet, options: Options, reading: Reading) -> Sheet:
    """A row for each cell of the columns that fit `--headers`."""
    if not options.headers:
        return sheet
    sheet = without_footer(sheet)
    named = _fitting(sheet, options)
    shared, value = sheet.rows.drop(columns=named.index), _holds(sheet, named, options)
    for role in shared.columns.intersection([*named, value]):
        raise InputError(
            f"{sheet.name} has a column for the {role}, {headers.header_of(sheet, role)!r}, and "
            "--headers finds it elsewhere. Change --headers, or remove that column."
        )
    if shared.columns.isin(["truth", "advice"]).all() and "case" not in named:
        shared = shared.assign(case=shared.index.astype(str))
        reading.record("layout", "rows", "plain", "No column names cases, so each row is one.")
    row, column = np.indices((len(shared), len(named))).reshape(2, -1)
    rows = shared.iloc[row].assign(**{role: named[role].array[column] for role in named})
    rows[value] = pd.array(sheet.rows[named.index].to_numpy().ravel(), dtype=str)
    rows.index = rows.index.astype(str) + " (" + named.index[column] + ")"
    found = (f"{counted(own.nunique(), str(x))} ({few(own.unique())})" for x, own in named.items())
    text = f"As stated, the headers name {' and '.join(found)}."
    text += " Their cells are seconds." * (value == "seconds")
    reading.record("layout", options.headers, "stated", text)
    sheet = replace(sheet, rows=rows)
    return _with_row_of_truths(sheet, value, options, reading) if "case" in named else sheet


def _fitting(sheet: Sheet, options: Options) -> pd.DataFrame:
    """By header, the name that it gives for each role of the pattern."""
    parts = re.split(r"\{(\w*)\}", str(options.headers))
    texts, roles = parts[::2], parts[1::2]
    if not roles or len(set(roles) & set(_NAMED)) < len(roles) or "" in texts[1:-1]:
        raise InputError(
            f"--headers is {options.headers!r}. Write the headers with {{reader}}, {{arm}}, "
            "{case} or {question} for what varies, each once and with something between them, "
            "as in '{reader}_{arm}'."
        )
    spoken_for = {*map(name_key, options.ignore), "deferred", "question"}
    spoken_for |= set(headers.PERHAPS) if "case" in roles else set()
    prefixes = ("advice", *["reader_"] * ("reader" not in roles))
    columns = pd.Index(
        [
            name
            for name in headers.other_columns(sheet)
            if name_key(name) not in spoken_for
            and not name_key(name).startswith(prefixes)
            and len(name) <= _LONGEST_HEADER
        ],
        dtype=str,
    )

    def split(name: str) -> pd.DataFrame:
        groups = [*(f"(?P<{role}>{name})" for role in roles), ""]
        pattern = "".join(re.escape(a) + b for a, b in zip(texts, groups, strict=True))
        return columns.to_series().str.extract(f"^{pattern}$", re.IGNORECASE).dropna()

    # `Dr_Lee_glass` and `Lee_no_AI` split at different ends. The right one repeats more names.
    named = min(map(split, (".+", ".+?")), key=lambda each: each.nunique().prod())
    if len(named) < 2:
        raise InputError(
            f"{sheet.name}: under two headers fit --headers {options.headers!r}. They are: "
            f"{few(columns, headers.MOST_NAMED)}."
        )
    return named.apply(lambda names: names.str.strip())


def _holds(sheet: Sheet, named: pd.DataFrame, options: Options) -> str:
    if options.scale or "question" in named:
        return ANSWER
    has_more = options.truth is not None or {"truth", "seconds"} & set(sheet.rows)
    return "seconds" if name_key(options.primary or "") == "seconds" and not has_more else "score"


def _with_row_of_truths(sheet: Sheet, value: str, options: Options, reading: Reading) -> Sheet:
    """Below a column for each case, one of the rows may be the truth and no reader."""
    if "reader" not in sheet.rows or "truth" in sheet.rows:
        return sheet
    stated = {name_key(x) for role, x in options.columns.items() if name_key(role) == "truth"}
    for name in sheet.rows["reader"].unique():
        if name_key(name) in (stated or {"truth", *headers.TRUTHS}):
            key = list(sheet.rows.columns.intersection(["case", "question"]))
            rows, is_truth = sheet.rows, sheet.rows["reader"] == name
            truths = rows.loc[is_truth, [*key, value]].drop_duplicates()
            if (doubled := truths.duplicated(key)).any():
                raise sheet.error(doubled.idxmax(), "this case has another truth. Keep one.")
            rows = rows[~is_truth].join(truths.set_index(key)[value].rename("truth"), key)
            reading.record(
                "truth", name, "stated" if stated else "plain", f"“{name}” is the truth."
            )
            return replace(sheet, rows=rows, aliased=sheet.aliased | {"truth": name})
        if headers.speaks_of_truth(name) and not (stated or options.raters):
            yes = [Setting("column", f"truth={name}")]
            text = f"Is the row {name!r} the truth? If not, give the readers to --raters."
            reading.ask(Question(text, {"It is the truth": yes}, yes))
            reading.stop_if_open()
    return sheet


def by_question(
    sheet: Sheet, names: Sequence[str], options: Options, reading: Reading
) -> tuple[dict[str, Sheet], Options]:
    """Each question's rows, from a table with a column for each. The first of `names` leads."""
    sheet = without_footer(sheet)
    headers.drop_ignored(sheet, options, reading)
    others = {headers.header_of(sheet, x): x for x in [*headers.other_columns(sheet), "score"]}
    others = {header: column for header, column in others.items() if column in sheet.rows}
    for name in (x for x in names if name_key(x) not in map(name_key, others)):
        raise InputError(
            f"{sheet.name} has neither a column {name!r} nor a column 'question'. Name a question "
            f"by its header ({few(others, headers.MOST_NAMED)}), or give --column question=HEADER."
        )
    chosen = dict.fromkeys(choose(x, list(others), "column", sheet.name) for x in names)
    own = {name: {others[name]: ANSWER} | _beside(name, others) for name in chosen}
    parts: dict[str, Sheet] = {}
    for name, roles in own.items():
        foreign = {column for each in own.values() for column in each} | set(roles.values())
        if parts:
            foreign |= {x for x in sheet.rows if x in _ONCE_A_READ or x.startswith(ADVICE)}
        rows = sheet.rows.drop(columns=list(foreign - set(roles)), errors="ignore")
        aliased = {role: header for role, header in sheet.aliased.items() if role in rows}
        aliased |= {role: column for column, role in roles.items() if role != ANSWER}
        title = f"{sheet.name}, question {name!r}"
        parts[name] = replace(sheet, rows=rows.rename(columns=roles), name=title, aliased=aliased)
    found = few(parts, headers.MOST_NAMED)
    reading.record("layout", found, "stated", f"As stated, these columns are questions: {found}.")
    return parts, replace(options, ignore=())


def _beside(question: str, columns: Mapping[str, str]) -> dict[str, str]:
    """The roles of columns such as `ki67_truth` and `advice ki67`."""
    key, found = name_key(question), {}
    for role, words in _OF_A_QUESTION.items():
        spellings = {x for word in words for x in (f"{key}_{word}", f"{word}_{key}")}
        if len(own := [x for header, x in columns.items() if name_key(header) in spellings]) == 1:
            found[own[0]] = role
    return found
