"""A study's results as checked ratings. Its protocol has settled all that a file leaves open."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from reader_study.formats import answers, calls, classes, missing, scales
from reader_study.formats.reading import Reading
from reader_study.formats.reference import with_reference
from reader_study.formats.source import Purpose, Source
from reader_study.options import Options, TableOptions
from reader_study.statistics.answer_panel import ANSWER, Answers
from reader_study.statistics.endpoints import SCALES
from reader_study.statistics.results import AboutQuestion, Amended, StudyPlan
from tiletrial_core.errors import InputError
from tiletrial_core.options import declared, flag
from tiletrial_core.scores import ADVICE, KNOWN_COLUMNS, SCORE, Scores, check_reads, check_scores
from tiletrial_core.scores.search import Search
from tiletrial_core.tables.sheets import Sheet, read_sheet

if TYPE_CHECKING:
    from reader_study.study import StudyResults
    from reader_study.study.results.tables import QuestionResults

_INSTEAD = "or export the ratings and analyse those as an exploratory look."
# These are of a whole read, so they are analysed once.
_OF_THE_READ = ["seconds", "position", *Search._fields]


def from_study(results: "StudyResults", name: str, options: Options, purpose: Purpose) -> Source:
    for option in declared(TableOptions).keys() - {"positive", "standalone", "question"}:
        if isinstance(given := getattr(options, option), pd.DataFrame) or given:
            raise InputError(
                f"{name} is a study, and `{option}` is for reading a table. Leave it out, "
                + _INSTEAD
            )
    if not (results.ratings["kind"] == "human").any():
        raise InputError(f"{name} has no ratings yet. Analyse it once readers have read.")
    questions = {each.name: each for each in results.questions}
    if options.question and not questions:
        raise InputError(f"{name} asked one question. Leave --question out.")
    options = _as_planned(results, name, options, purpose)
    leading = questions.pop(options.question, None) if options.question else None
    source = _of_question(leading, results, name, options)
    reading = Reading(name, source.reading)
    if leading is None and len(source.ratings.classes) == 2 and not source.ratings.positive:
        classes.ask_for_positive(list(source.ratings.classes), False, reading)
    options = with_reference(source.ratings.rows, "arm", source.options, reading)
    reading.stop_if_open()
    others, unanalysed = {}, {}
    for other, question in questions.items():
        if not (question.ratings["kind"] == "human").any():
            unanalysed[other] = "No reader was asked it."
        elif purpose == "analysis" or options.names_an_endpoint_of(other):
            rows = question.ratings.drop(columns=_OF_THE_READ, errors="ignore")
            own = options.for_another_question(other)
            others[other] = _of_question(replace(question, ratings=rows), results, name, own)
    return replace(
        source,
        options=options,
        provenance=dict(results.provenance),
        notes=[*results.notes, *source.notes],
        simulated=results.simulated,
        protocol=_plan(results),
        others=others,
        unanalysed=unanalysed,
    )


def _as_planned(results: "StudyResults", name: str, options: Options, purpose: Purpose) -> Options:
    """An analysis must keep to the protocol. A pilot or an export only starts from it."""
    frozen = {
        "question": results.primary_question,
        "primary": results.primary_endpoint,
        "margin": results.margin,
        "co_primary": results.co_primary,
        "secondary": results.secondary_endpoints,
    }
    if results.questions:
        names = [each.name for each in results.questions]
        options = options.led_by(names, name, results.primary_question)
        question = results.questions[names.index(str(options.question))]
        if question.type != "confidence":
            frozen["cutoff"] = frozen["threshold"] = None
    if results.positive is not None:
        frozen["positive"] = results.positive
    stated = {
        option: given
        for option, value in frozen.items()
        if (given := getattr(options, option)) not in (None, [], {}, value)
    }
    if purpose != "analysis" and stated.keys() & {"question", "primary"}:
        return options
    for option in stated if purpose == "analysis" else ():
        value = frozen[option]
        shown = ", ".join(value) or "none" if isinstance(value, list | dict) else value
        raise InputError(
            f"{name} froze its {flag(option)} {f'as {shown} ' * (value is not None)}when it was "
            f"created. Leave the option out, {_INSTEAD}"
        )
    return replace(options, **frozen | stated)  # type: ignore[arg-type]


def _plan(results: "StudyResults") -> StudyPlan:
    facts = {fact: getattr(results, fact) for fact in StudyPlan.__annotations__}
    facts["amendments"] = [
        {key: getattr(each, key) for key in Amended.__annotations__} for each in results.amendments
    ]
    return cast(StudyPlan, facts)


def _of_question(
    question: "QuestionResults | None", results: "StudyResults", name: str, options: Options
) -> Source:
    """`question` is None for a protocol without a list of them."""
    reading, notes, about = Reading(name), [], None
    rows, frozen = (question or results).ratings, (question or results).positive
    if question:
        name = f"{name}, question {question.name!r}"
        about = AboutQuestion(
            name=question.name, text=question.text, unit=question.unit, condition=question.condition
        )
    if question and question.type != "confidence" and not _are_calls(question):
        ratings: Scores = _answers(question, rows, name, options)
        if question.cutoff is not None and options.threshold is None:
            options = replace(options, cutoff=str(question.cutoff))
        options = answers.with_cutoff(cast(Answers, ratings), options)
        answers.record_scale(cast(Answers, ratings), options, "protocol", reading)
    else:
        if question and _are_calls(question):
            rows, notes = _one_hot(question, rows), [calls.CALLS_NOTE]
            reading.record("scale", "calls", "protocol", "Each answer is a call of one class.")
            options = replace(options, primary=options.primary or "accuracy")
        ratings = check_scores(_sheet(rows, name), options.positive or frozen, options.standalone)
        classes.record_positive(ratings, "protocol" if frozen else "stated", reading)
        if not notes:
            scales.record_scale(ratings, options, "protocol", reading)
    return Source(reading.name, ratings, options, reading.facts, notes=notes, question=about)


def _are_calls(question: "QuestionResults") -> bool:
    return question.type == "choice" and question.has_truth


def _sheet(rows: pd.DataFrame, name: str) -> Sheet:
    sheet = replace(read_sheet(rows, KNOWN_COLUMNS), name=name)
    missing.read_deferrals(sheet)
    return sheet


def _one_hot(question: "QuestionResults", rows: pd.DataFrame) -> pd.DataFrame:
    """A score of 1 for the class that was called, and 0 for the others."""
    columns = {
        prefix + option: (rows[column] == option).where(rows[column].isin(question.options))
        for column, prefix in ((ANSWER, SCORE), ("advice", ADVICE))
        if column in rows
        for option in question.options
    }
    rest = rows.drop(columns=[ANSWER, "advice"], errors="ignore")
    return rest.assign(**{name: cells.astype(float) for name, cells in columns.items()})


def _answers(
    question: "QuestionResults", rows: pd.DataFrame, name: str, options: Options
) -> Answers:
    levels = {option: float(place) for place, option in enumerate(question.options)}
    values = {
        column: rows[column].map(levels) if levels else pd.to_numeric(rows[column])
        for column in rows.columns.intersection([ANSWER, "truth", "advice"])
    }
    sheet = _sheet(rows.drop(columns=list(values)), name)
    check_reads(sheet, options.standalone)
    numbers = {column: cells.to_numpy(float) for column, cells in values.items()}
    return Answers(
        sheet.rows.assign(**{"truth": np.nan, **numbers}),
        tuple(levels),
        name,
        scale=SCALES[question.type],
        values=tuple(levels.values()),
        has_truth=question.has_truth,
    )
