"""What spreadsheets do to a table: summary rows, lost zeros, and times in other units."""

import re
from dataclasses import replace

import pandas as pd

from reader_study.formats import headers
from reader_study.formats.missing import blank_stated
from reader_study.formats.reading import Question, Reading, Setting
from reader_study.options import Options
from tiletrial_core.names import NO_VALUE, name_key
from tiletrial_core.scores import KEY
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import counted

_SUMMARIES = ("mean", "average", "median", "sd", "sum", "total", "min", "max")
_MOST_SUMMARY_ROWS = 10
_RESPELT_NUMBER = r"0\d+|\d+\.0"
_TIME = r"((read|reading|review|decision|response)_?)?(time|duration)"
_UNIT = r"[\W_]+(?:in_)?(?:(?P<milliseconds>ms|msecs?|milliseconds)|(?P<minutes>mins?|minutes)"
_UNIT += r"|(?P<seconds>s|secs?|seconds))\W?$"
_SECONDS_IN = {"milliseconds": 0.001, "seconds": 1, "minutes": 60}
_CLOCK = r"^(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)$"


def without_footer(sheet: Sheet) -> Sheet:
    """The table without the means and remarks below it."""
    key, rows = sheet.rows.columns.intersection(["reader", "arm", "case"]), sheet.rows
    for _ in range(min(_MOST_SUMMARY_ROWS, len(rows) - 1)):
        last = rows.iloc[-1]
        filled = set(last) - {""}
        is_summary = any(name_key(cell).rstrip(":") in _SUMMARIES for cell in filled)
        if not (is_summary or len(filled) == 1):
            break
        if (last[key] != "").all() and name_key(last.get("case", "")).rstrip(":") not in _SUMMARIES:
            break
        rows = rows.iloc[:-1]
    return replace(sheet, rows=rows)


def identity(name: str) -> str:
    """The key under which `007`, `7` and `7.0` are one identifier, as `A1` and `a1` are."""
    is_respelt = re.fullmatch(_RESPELT_NUMBER, name)
    return (name.removesuffix(".0").lstrip("0") or "0") if is_respelt else name_key(name)


def restore_zeros(sheet: Sheet, reading: Reading) -> None:
    """Make `7` and `007` one case, slide, patient or reader, unless a read would then double."""
    for column in sheet.rows.columns.intersection(["case", "slide", "patient", "reader"]):
        names = pd.Series(sheet.rows[column].unique())
        if not names.str.fullmatch(_RESPELT_NUMBER).any():
            continue
        fullest: dict[str, str] = {}
        for name in sorted(names[names.str.fullmatch(r"\d+(\.0)?")], key=_fullest_first):
            fullest.setdefault(identity(name), name)
        spelt = {name: fullest.get(identity(name), name) for name in names}
        if not (changed := [name for name, full in spelt.items() if full != name]):
            continue
        rows = sheet.rows.assign(**{column: sheet.rows[column].map(spelt)})
        key = list(rows.columns.intersection(list(KEY)))
        if rows.duplicated(key).sum() == sheet.rows.duplicated(key).sum():
            sheet.rows = rows
            example = f"“{changed[0]}” and “{spelt[changed[0]]}”"
            text = f"Numbers such as {example} are one {column} ({counted(len(changed), column)})."
            reading.record("names", column, "plain", text)


def _fullest_first(name: str) -> tuple[bool, int]:
    return "." in name, -len(name)


def read_times(sheet: Sheet, options: Options, reading: Reading) -> None:
    """Make a column of reading times the `seconds`, from the unit that it names or from 1:05."""
    if "seconds" not in sheet.rows and "case" in sheet.rows:
        _adopt_times(sheet, options, reading)
    if "seconds" not in sheet.rows:
        return
    blank_stated(sheet, ["seconds"], options, reading)
    cells, header = sheet.rows["seconds"], headers.header_of(sheet, "seconds")
    found = re.search(_UNIT, f"_{name_key(header)}")
    unit = str(found.lastgroup) if found else "seconds"
    if cells.str.contains(":", regex=False).any():
        clock, unit = cells.str.extract(_CLOCK).astype(float), "minutes and seconds, as 1:05"
        if (wrong := clock[2].isna() & ~cells.isin(NO_VALUE)).any():
            problem = f"{header!r} is {cells[wrong].iloc[0]!r}. Write every time like 1:05."
            raise sheet.error(wrong.idxmax(), problem)
        seconds = 3_600 * clock[0].fillna(0) + 60 * clock[1] + clock[2]
    elif unit != "seconds":
        seconds = pd.Series(sheet.numbers("seconds") * _SECONDS_IN[unit], cells.index)
    else:
        return
    sheet.rows["seconds"] = seconds.astype(str).fillna("")
    reading.record("scale", unit, "plain", f"The times in “{header}” are {unit}.")


def _adopt_times(sheet: Sheet, options: Options, reading: Reading) -> None:
    """A time that all of a case's reads share may be the patient's, such as that to a relapse."""
    others = headers.other_columns(sheet)
    found = [
        name
        for name in others
        if re.fullmatch(f"{_TIME}({_UNIT})?", name_key(name))
        and headers.varies_within_a_case(sheet, name)
    ]
    if len(found) != 1:
        return
    (name,), cells = found, sheet.rows[found[0]]
    if re.search(_UNIT, name_key(name)):
        # A slip among the numbers is then refused with its row.
        if cells[~cells.isin(NO_VALUE)].str.match(r"[\d.]").mean() > 0.5:
            headers.adopt(sheet, name, "seconds")
    elif others == found and not (options.scale or {"truth", "score"} & set(sheet.rows)):
        yes = [Setting("column", f"seconds={name}")]
        text = f"Is {name!r} the reading time in seconds? If it is an answer, give its --scale."
        answers = {"Seconds": yes, "An answer": [Setting("scale", "continuous")]}
        reading.ask(Question(text, answers, yes))
        reading.stop_if_open()
