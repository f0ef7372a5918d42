"""What people call the columns of a table of ratings."""

import re
from collections.abc import Collection, Iterator

import pandas as pd

from reader_study.formats.reading import Question, Reading, Setting
from reader_study.options import Options
from reader_study.statistics.arms import assistance_of
from tiletrial_core.errors import InputError
from tiletrial_core.names import NUMBER, choose, id_aliases, name_key, without_unit
from tiletrial_core.scores import ADVICE, ALIASES, KEY, KNOWN_COLUMNS, SCORE, true_labels
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import few

_ROLES = (*KNOWN_COLUMNS, "call", "confidence", "advice", "answer", "deferred", "question")
_ROLE_PREFIXES = (SCORE, ADVICE, "reader_")
_READERS = ("pathologist", "rater", "observer", "radiologist", "clinician", "dentist", "doctor")
TRUTHS = (
    *("gt", "ground_truth", "groundtruth", "gold_standard", "reference_standard", "true_class"),
    *("true_label", "true_diagnosis", "reference_diagnosis"),
)
_SYNONYMS = {
    **id_aliases("reader", *_READERS),
    **dict.fromkeys(TRUTHS, "truth"),
    **dict.fromkeys(("reading_mode", "reading_condition"), "arm"),
}
# These mean other things in other tables, so they count only where the cells bear them out.
PERHAPS_CASE = id_aliases("case", "tile", "image")
_PERHAPS_READER = id_aliases("participant")
_PERHAPS_ARM = ("arm", "modality", "condition", "mode", "assistance", "ai", "assisted", "aided")
PERHAPS_TRUTH = ("diagnosis", "final_diagnosis", "reference", "label", "class")
PERHAPS_SCORE = ("rating", "probability", "likelihood", "confidence", "confidence_score")
PERHAPS = (*PERHAPS_CASE, *_PERHAPS_READER, *_PERHAPS_ARM, *PERHAPS_TRUTH, *PERHAPS_SCORE)
# A stray doubled row is a slip. This many mean that a column has not been recognised.
_DOUBLED_SHARE = 0.1
MOST_NAMED = 30


def aliases(options: Options) -> dict[str, str]:
    """The column that each header stands for, but for those that the user has spoken for."""
    for role in options.columns:
        if name_key(role) not in _ROLES and not name_key(role).startswith(_ROLE_PREFIXES):
            raise InputError(
                f"--column names {role!r}. Write ROLE=HEADER, where the role is score_<class>, "
                f"advice_<class>, reader_<attribute> or one of: {', '.join(_ROLES)}."
            )
    spoken_for = set(map(name_key, [*options.columns.values(), *options.ignore]))
    return {name: role for name, role in (ALIASES | _SYNONYMS).items() if name not in spoken_for}


def give_roles(sheet: Sheet, options: Options) -> Sheet:
    """Give columns the roles that the user has stated, in place of any that had those roles."""
    by_header = {name_key(sheet.aliased.get(column, column)): column for column in sheet.rows}
    stated = {
        name_key(role): by_header.get(name_key(name)) for role, name in options.columns.items()
    }
    found = {role: column for role, column in stated.items() if column and column != role}
    headers = {role: sheet.aliased.get(column, column) for role, column in found.items()}
    rows = sheet.rows.drop(columns=[*found.values()])
    sheet.rows = rows.assign(**{role: sheet.rows[column] for role, column in found.items()})
    sheet.aliased = {role: name for role, name in sheet.aliased.items() if role in rows} | headers
    return sheet


def drop_ignored(sheet: Sheet, options: Options, reading: Reading) -> None:
    columns = {sheet.aliased.get(column, column): column for column in sheet.rows}
    if ignored := [choose(name, list(columns), "column", sheet.name) for name in options.ignore]:
        sheet.rows = sheet.rows.drop(columns=[columns[name] for name in ignored])
        names = few(ignored, MOST_NAMED)
        reading.record("columns", names, "stated", f"Columns left out, as stated: {names}.")


def check_stated(sheet: Sheet, options: Options) -> None:
    for role, header in options.columns.items():
        if name_key(role) not in sheet.rows or name_key(
            header_of(sheet, name_key(role))
        ) != name_key(header):
            found = few((header_of(sheet, column) for column in sheet.rows), MOST_NAMED)
            raise InputError(
                f"{sheet.name}: --column cannot make {header!r} the {role}, since it is not in "
                f"the header: {found}."
            )


def header_of(sheet: Sheet, column: str) -> str:
    return sheet.aliased.get(column, column)


def adopt(sheet: Sheet, header: str, role: str) -> None:
    sheet.rows = sheet.rows.rename(columns={header: role})
    sheet.aliased[role] = sheet.aliased.pop(header, header)


def named_as(sheet: Sheet, words: Collection[str]) -> list[str]:
    """The columns without a role whose header is one of some words, but for a unit."""
    return [name for name in other_columns(sheet) if without_unit(name_key(name)) in words]


def speaks_of_truth(name: str) -> bool:
    """As `consensus` and `ki67_gt` do."""
    words = {"truth", "gt", "true", "gold", "consensus", "reference", "ref", "diagnosis"}
    return bool(words & set(re.split(r"[\W_]", name_key(name))))


def adopt_key(sheet: Sheet) -> None:
    """Find the case, reader and arm under other names, where those can mean nothing else."""
    people = named_as(sheet, _PERHAPS_READER)
    arms = [x for x in other_columns(sheet) if name_key(re.sub(r"\(.*\)", "", x)) in _PERHAPS_ARM]
    if "case" not in sheet.rows and len(found := named_as(sheet, PERHAPS_CASE)) == 1:
        adopt(sheet, found[0], "case")
    for unit in ("slide", "patient"):
        key = [*sheet.rows.columns.intersection(list(KEY)), *people, *arms, unit]
        if "case" not in sheet.rows and unit in sheet.rows and not sheet.rows.duplicated(key).any():
            adopt(sheet, unit, "case")
    for role, found in (("reader", people), ("arm", arms)):
        is_alone = "case" in sheet.rows and role not in sheet.rows and len(found) == 1
        if is_alone and varies_within_a_case(sheet, found[0]) and not _is_rating(sheet, found[0]):
            adopt(sheet, found[0], role)


def _is_rating(sheet: Sheet, column: str) -> bool:
    """`aided` beside `unaided` holds an arm's ratings, and not the names of arms."""
    return assistance_of(column) is True and False in map(assistance_of, other_columns(sheet))


def adopt_truth(sheet: Sheet) -> None:
    found = named_as(sheet, PERHAPS_TRUTH)
    if "truth" in sheet.rows or "case" not in sheet.rows or len(found) != 1:
        return
    # With one read of each case, a diagnosis may as well be the reader's own.
    reread = sheet.rows["case"].duplicated().any()
    if (reread or _has_rater_columns(sheet)) and not varies_within_a_case(sheet, found[0]):
        adopt(sheet, found[0], "truth")


def ask_for_key(sheet: Sheet, options: Options, reading: Reading) -> None:
    """Ask for a case, reader or arm that is absent, or that two columns could be."""
    rows, others = sheet.rows, other_columns(sheet)
    if "case" not in rows:
        units = [header_of(sheet, unit) for unit in ("slide", "patient") if unit in rows]
        problem = "There is no column 'case'."
        if "reader" in rows and len(others) > len(rows):
            problem += " If each case has a column, give --headers '{case}'."
        elif "reader" not in rows and not is_scored(sheet) and len(others) > 3:
            problem += " If each row is one, say what the headers name, as --headers '{reader}'."
        ask_for_role(reading, "case", problem, [*others, *units])
        return
    for role, rivals in _rivals(sheet, options):
        ask_for_role(reading, role, f"Several columns could be the {role}.", rivals)
    absent = [role for role in ("reader", "arm") if role not in rows]
    key = list(rows.columns.intersection(list(KEY)))
    if absent and rows.duplicated(key).mean() > _DOUBLED_SHARE:
        varying = [name for name in others if varies_within_a_case(sheet, name)]
        for role in absent if varying else ():
            problem = (
                f"Cases have several rows, and there is no column {role!r} to tell them apart."
            )
            ask_for_role(reading, role, problem, varying, optional=len(absent) > 1)
    elif "reader" not in rows and (people := named_as(sheet, _PERHAPS_READER)):
        roles = ("reader", "patient")
        answers = {f"A {role}": [Setting("column", f"{role}={people[0]}")] for role in roles}
        text = f"Is each {people[0]!r} a reader or a patient?"
        reading.ask(Question(text, answers, [Setting("column", f"ROLE={people[0]}")]))


def ask_for_role(
    reading: Reading, role: str, problem: str, headers: list[str], optional: bool = False
) -> None:
    which = "Which is it, if any" if optional else "Which is it"
    text = f"{problem} {which}: {few(headers, MOST_NAMED)}?" if headers else f"{problem} Add one."
    answers = {name: [Setting("column", f"{role}={name}")] for name in headers}
    to_type = [Setting("column", f"{role}=HEADER")] if headers else []
    reading.ask(Question(text, answers | ({"None": []} if optional else {}), to_type))


def _rivals(sheet: Sheet, options: Options) -> Iterator[tuple[str, list[str]]]:
    """Roles that went by a synonym, while another column has as good a name and other cells."""
    for role, also in (("reader", ("name", *_PERHAPS_READER)), ("truth", ()), ("arm", ())):
        header = header_of(sheet, role)
        if role in map(name_key, options.columns) or name_key(header).startswith(role):
            continue
        words = [word for word, meant in (ALIASES | _SYNONYMS).items() if meant == role]
        rivals = [
            name
            for name in named_as(sheet, [*words, *also])
            if not _same_groups(sheet.rows[role], sheet.rows[name])
            and (role == "truth") != varies_within_a_case(sheet, name)
        ]
        if rivals:
            yield role, [header, *rivals]


def _same_groups(first: pd.Series, second: pd.Series) -> bool:
    return bool((pd.factorize(first)[0] == pd.factorize(second)[0]).all())


def record_columns(sheet: Sheet, options: Options, reading: Reading) -> None:
    """Record the headers whose role was stated, and those that went by another name."""
    stated = set(map(name_key, options.columns))
    said: dict[bool, list[str]] = {True: [], False: []}
    for role, header in sheet.aliased.items():
        if role in stated or not name_key(header).startswith(role):
            said[role in stated].append(f"“{header}” as the {role}")
    if names := ", ".join(said[True]):
        reading.record("columns", names, "stated", f"Columns were read as stated: {names}.")
    if names := ", ".join(said[False]):
        reading.record("columns", names, "plain", f"Columns were read by their names: {names}.")


def other_columns(sheet: Sheet) -> list[str]:
    return [column for column in sheet.rows if column not in KNOWN_COLUMNS]


def is_scored(sheet: Sheet) -> bool:
    """Whether the table has a `score`, or columns for classes."""
    if "score" in sheet.rows:
        return True
    labels = true_labels(sheet)
    return any(
        key == "score"
        or key.removeprefix(SCORE) in labels
        or (not labels and key.startswith(SCORE) and assistance_of(key) is None)
        for key in map(without_unit, map(name_key, sheet.rows))
    )


def all_numbers(cells: Collection[str]) -> bool:
    return all(re.fullmatch(rf"{NUMBER} ?%?", cell.replace(",", ".")) for cell in cells)


def varies_within_a_case(sheet: Sheet, column: str) -> bool:
    cells = sheet.names(column)
    return bool(cells.groupby(sheet.rows["case"]).nunique().max() > 1)


def _has_rater_columns(sheet: Sheet) -> bool:
    names = set(map(name_key, sheet.rows))
    return (
        len(other_columns(sheet)) > 2 and not is_scored(sheet) and not names & {"reader", "image"}
    )
