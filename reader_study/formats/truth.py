"""The reference standard: joined from a table of its own, and checked for what it can mean."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from reader_study.formats import headers
from reader_study.formats.missing import blank_stated, codes_among
from reader_study.formats.reading import Question, Reading, Setting
from reader_study.formats.tidying import identity, without_footer
from reader_study.options import Options
from reader_study.statistics.arms import natural_order
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key
from tiletrial_core.scores import KNOWN_COLUMNS, SCORE, true_labels
from tiletrial_core.tables.sheets import Sheet, Table, read_sheet
from tiletrial_core.wording import counted, few

_UNITS = ("case", "slide", "patient")
_PENDING = ("?", "-", "–", "pending", "tbd", "unknown", "missing")
_MOST_CODED_CLASSES = 10
# `Mild dysplasia`, `G2`, `grade III`, `2+` and `3+4`.
_A_GRADE = r"(.+_)?(mild|moderate|severe|intermediate)(_.+)?|\d_?\+_?\d?(=\d+)?"
_A_GRADE += r"|(g|gg|grade|isup|cin|gleason)_?(\d+|i+|iv|v)"
_SCALES = {
    "They are grades, in order": "ordinal",
    "They are counts or measurements": "continuous",
    "They are codes for names that have no order": "nominal",
}


def described(key: Sheet) -> dict[str, str]:
    """The columns of a table of cases that an analysis needs, and their roles."""
    found = {name: name for name in ("truth", "slide", "patient") if name in key.rows}
    diagnoses = headers.named_as(key, headers.PERHAPS_TRUTH)
    return found if "truth" in found or len(diagnoses) != 1 else found | {diagnoses[0]: "truth"}


def look_up(sheet: Sheet, key: Sheet, by: str = "case") -> bool:
    """Give the ratings what a table says of their cases. Returns whether they lacked any of it."""
    lacking = {column: role for column, role in described(key).items() if role not in sheet.rows}
    if not lacking or by not in sheet.rows:
        return False
    # `007` and `7` are one case, unless this very table has both.
    names = key.rows[by].drop_duplicates()
    same = identity if names.map(identity).nunique() == names.map(name_key).nunique() else name_key
    facts = key.rows[list(lacking)].assign(_name=key.rows[by].map(same))
    facts = facts[facts["_name"] != ""].drop_duplicates()
    if (doubled := facts["_name"].duplicated()).any():
        raise key.error(
            doubled.idxmax(), f"this {by} already has a row that says otherwise. Keep one."
        )
    wanted = sheet.rows[by].map({name: same(name) for name in sheet.rows[by].unique()})
    for column, role in lacking.items():
        sheet.rows[role] = wanted.map(facts.set_index("_name")[column]).fillna("").astype(str)
        sheet.aliased[role] = headers.header_of(key, column)
    return True


def join(sheet: Sheet, table: Table, options: Options, reading: Reading) -> None:
    """Take the truth from a table with a row for each case, slide or patient."""
    key = _of_question(whole := _key(table, options), options.question) or whole
    for column in key.rows:
        if name_key(headers.header_of(key, column)) == name_key(headers.header_of(sheet, "case")):
            headers.adopt(key, column, "case" if "case" not in key.rows else column)
    if not set(_UNITS) & set(key.rows):
        headers.adopt_key(key)
    by = next((unit for unit in _UNITS if unit in key.rows and unit in sheet.rows), None)
    if by is None:
        raise InputError(
            f"{key.name} shares no column of cases, slides or patients with {sheet.name}. Call "
            "that column 'case' in both."
        )
    others, name = headers.other_columns(key), table_name(table)
    if "truth" not in described(key).values():
        if len(others) != 1:
            headers.ask_for_role(reading, "truth", f"{name} has no column 'truth'.", others)
            return
        headers.adopt(key, others[0], "truth")
    sheet.rows = sheet.rows.drop(columns="truth", errors="ignore")
    look_up(sheet, key, by)
    if not true_labels(sheet):
        raise InputError(
            f"{key.name} has the truth of no {by} in {sheet.name}: it has {few(key.rows[by])}, and "
            f"the ratings have {few(sheet.rows[by].unique())}. Name them alike."
        )
    reading.record("truth", name, "stated", f"The truth is from {name}, joined by {by}.")


def has_question(options: Options, question: str) -> bool:
    """Whether the table of truths names this question, in a column `question` or as a header."""
    return _of_question(_key(options.truth, options), question) is not None


def _key(table: Table, options: Options) -> Sheet:
    key = read_sheet(table, KNOWN_COLUMNS, headers.aliases(options))
    return without_footer(headers.give_roles(key, options))


def _of_question(key: Sheet, question: str | None) -> Sheet | None:
    if question is None:
        return None
    for column in headers.named_as(key, ["question"]):
        own = key.rows[key.rows[column].map(name_key) == name_key(question)]
        return replace(key, rows=own.drop(columns=column)) if len(own) else None
    for column in headers.named_as(key, [name_key(question)]):
        return replace(key, rows=key.rows.assign(truth=key.rows[column]))
    return None


def table_name(table: Table) -> str:
    return "a table" if isinstance(table, pd.DataFrame) else Path(table).name


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def ask_for_truth(sheet: Sheet, reading: Reading) -> None:
    found = [
        name
        for name in headers.other_columns(sheet)
        if sheet.names(name).nunique() > 1
        and not ("case" in sheet.rows and headers.varies_within_a_case(sheet, name))
    ]
    text = "There is no column 'truth'. If it is in a file of its own, give that with --truth."
    if found:
        text += f" If it is here, give --column truth= one of: {few(found, headers.MOST_NAMED)}."
    text += " Without a truth, give --scale nominal, ordinal or continuous to measure agreement."
    answers = {name: [Setting("column", f"truth={name}")] for name in found}
    answers |= {
        f"No truth. {label.replace('They', 'Answers')}": [Setting("scale", scale)]
        for label, scale in _SCALES.items()
    }
    to_type = Setting("column", "truth=HEADER") if found else Setting("truth", "FILE")
    if "answer" in sheet.rows and not found:
        to_type = Setting("scale", "SCALE")
    reading.ask(Question(text, answers, [to_type]))


def ask_if_one_is_truth(sheet: Sheet, reading: Reading) -> None:
    """Without a truth the question is another, so a column that may be one is not passed over."""
    for name in headers.other_columns(sheet):
        if headers.speaks_of_truth(name) and not headers.varies_within_a_case(sheet, name):
            yes, no = Setting("column", f"truth={name}"), Setting("ignore", name)
            text = f"Is {name!r} the truth? If not, give --ignore {name!r}."
            reading.ask(Question(text, {"It is the truth": [yes], "It is not": [no]}, [yes]))


def pending_among(sheet: Sheet, options: Options) -> list[str]:
    """The words in a truth of grades or numbers that mean no truth yet."""
    words = set(_PENDING) - set(map(name_key, options.grades))
    return [cell for cell in sheet.rows["truth"].unique() if cell.lower() in words]


def blank_unknown(sheet: Sheet, options: Options, reading: Reading) -> None:
    """Empty the truth of cases that have none, or they would count as a class, or as negative."""
    blank_stated(sheet, ["truth"], options, reading)
    labels = true_labels(sheet)
    classes = {name_key(column).removeprefix(SCORE) for column in sheet.rows}
    # A dash beside a plus is a result.
    pending = (
        set(labels).intersection(_PENDING) - classes - ({"-", "–"} if "+" in labels else set())
    )
    unknown = [labels.pop(key) for key in sorted(pending)] if len(labels) > 2 else []
    if names := few(unknown, 10):
        reading.record("truth", names, "plain", f"These labels mean no truth: {names}.")
    if len(labels) > 2 and headers.all_numbers(labels) and not set(labels) <= classes:
        column = Sheet(sheet.rows[["truth"]], sheet.name, sheet.folder, sheet.decimal_comma)
        column.rows = column.rows.mask(column.rows.isin(unknown), "")
        is_code = codes_among(column.numbers("truth"), sheet.rows.index, "truth", options, reading)
        unknown += list(sheet.rows["truth"][is_code].unique())
    if unknown:
        keys = set(map(name_key, unknown))
        cells = [cell for cell in sheet.rows["truth"].unique() if name_key(cell) in keys]
        sheet.rows["truth"] = sheet.rows["truth"].mask(sheet.rows["truth"].isin(cells), "")


def might_be_grades(values: list[str], what: str, options: Options, reading: Reading) -> bool:
    """Ask whether more than two numbers are grades, measurements or names."""
    if len(values) <= 2 or not headers.all_numbers(values):
        return False
    if options.scale == "nominal":
        reading.record("scale", "nominal", "stated", f"The numbers in {what} are names, as stated.")
        return False
    shown = few(natural_order(values), _MOST_CODED_CLASSES)
    text = (
        f"There are {counted(len(values), 'different number')} in {what}: {shown}. Give --scale "
        "ordinal for grades, or --scale continuous for counts and measurements."
    )
    scales = _SCALES
    if len(values) > _MOST_CODED_CLASSES or not all(v.removesuffix(".0").isdigit() for v in values):
        scales = {label: scale for label, scale in scales.items() if scale != "nominal"}
    else:
        text += " Only if they are codes for names that have no order, give --scale nominal."
    answers = {label: [Setting("scale", scale)] for label, scale in scales.items()}
    reading.ask(Question(text, answers, [Setting("scale", "SCALE")]))
    return True


def are_graded_words(labels: list[str], options: Options, reading: Reading) -> bool:
    """Ask whether calls such as mild and severe have an order, which decides the endpoint."""
    graded = [name for name in labels if re.fullmatch(_A_GRADE, name_key(name))]
    if options.scale or options.primary or len(labels) < 3 or len(graded) < 2:
        return False
    text = (
        f"The classes are {few(natural_order(labels), _MOST_CODED_CLASSES)}. If they are grades, "
        "give each of them, from the lowest, to --grades. If they have no order, give --scale "
        "nominal."
    )
    answers = {
        label: [Setting("scale", scale)]
        for label, scale in _SCALES.items()
        if scale != "continuous"
    }
    reading.ask(Question(text, answers, [Setting("grades", "LOWEST,NEXT,HIGHEST")]))
    return True
