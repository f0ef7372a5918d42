"""From a sheet as somebody saved it to checked ratings, with nothing guessed on the way."""

import re
from dataclasses import dataclass, field, replace

from reader_study.formats import answers, calls, classes, headers, missing, scales, truth, wide
from reader_study.formats.reading import Question, Reading, Setting
from reader_study.formats.reference import with_reference
from reader_study.formats.tidying import read_times, restore_zeros, without_footer
from reader_study.options import Options
from reader_study.statistics.answer_panel import ANSWER
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO, YES, name_key, plain_positive
from tiletrial_core.scores import KEY, Scores, check_scores, class_columns, true_labels
from tiletrial_core.tables.sheets import Sheet
from tiletrial_core.wording import few

_MOST_CLASSES_TO_POOL = 10
_A_MODEL = re.compile(r"(ai|cad|cnn|model|algorithm)(_?\d+|_.+)?")


@dataclass(frozen=True)
class Interpretation:
    """`options` are the user's, and what the table itself settled."""

    ratings: Scores
    options: Options
    notes: list[str] = field(default_factory=list)
    on_one_scale: bool = True


def interpret(sheet: Sheet, options: Options, reading: Reading, compared: bool) -> Interpretation:
    """Each step goes on as far as the open questions allow, so that one message has them all."""
    sheet = _with_roles(sheet, options, reading)
    raters = [] if reading.questions else wide.rater_columns(sheet, options, reading)
    has_truth = "truth" in sheet.rows or options.truth is not None
    if options.cutoff is not None and not options.scale:
        raise InputError(f"{sheet.name}: --cutoff is for grades and numbers. Give their --scale.")
    if answers.holds_only_conduct(sheet, options):
        found = _as_conduct(sheet, options, reading)
    elif raters or (options.scale and not (has_truth and options.scale == "nominal")):
        sheet, found = _as_answers(sheet, raters, options, reading)
    else:
        sheet, options = _with_a_row_for_each_read(sheet, options, reading)
        found = _checked(sheet, options, reading)
    if compared:
        rows = found.ratings.rows if found else sheet.rows
        options = with_reference(rows, headers.header_of(sheet, "arm"), options, reading)
    reading.stop_if_open()
    assert found is not None
    return replace(found, options=replace(found.options, reference=options.reference))


def _with_roles(sheet: Sheet, options: Options, reading: Reading) -> Sheet:
    headers.drop_ignored(sheet, options, reading)
    sheet = without_footer(sheet)
    headers.adopt_key(sheet)
    wide.number_cases(sheet, options, reading)
    if options.truth is None:
        headers.adopt_truth(sheet)
    elif "case" in sheet.rows:
        truth.join(sheet, options.truth, options, reading)
    if not reading.questions and (options.truth is None or "truth" in sheet.rows):
        headers.check_stated(sheet, options)
    read_times(sheet, options, reading)
    return sheet


def _as_answers(
    sheet: Sheet, raters: list[str], options: Options, reading: Reading
) -> tuple[Sheet, Interpretation | None]:
    if "case" in sheet.rows and not reading.questions:
        sheet = answers.one_to_a_row(sheet, raters, options, reading)
    if ANSWER in sheet.rows or "case" not in sheet.rows:
        headers.ask_for_key(sheet, options, reading)
    if "truth" not in sheet.rows and "case" in sheet.rows:
        truth.ask_if_one_is_truth(sheet, reading)
    if reading.questions:
        return sheet, None
    headers.record_columns(sheet, options, reading)
    missing.read_deferrals(sheet)
    found = answers.checked(sheet, _models(sheet, options, reading), options, reading)
    if found is None:
        return sheet, None
    options = answers.with_cutoff(found, options)
    answers.check_cutoff(found, options)
    answers.record_scale(found, options, "stated" if options.scale else "plain", reading)
    return sheet, Interpretation(found, options)


def _as_conduct(sheet: Sheet, options: Options, reading: Reading) -> Interpretation | None:
    headers.ask_for_key(sheet, options, reading)
    if reading.questions:
        return None
    headers.record_columns(sheet, options, reading)
    missing.read_deferrals(sheet)
    models = _models(sheet, options, reading)
    return Interpretation(answers.conduct_alone(sheet, models, reading), options)


def _with_a_row_for_each_read(
    sheet: Sheet, options: Options, reading: Reading
) -> tuple[Sheet, Options]:
    if "truth" in sheet.rows:
        truth.blank_unknown(sheet, options, reading)
    if layout := wide.wide_layout(sheet, options):
        sheet = wide.lengthened(sheet, layout, options, reading)
        options = replace(options, markers=layout.markers)
    else:
        facts = {*KEY, "truth", "slide", "patient"}
        own = [x for x in sheet.rows if x not in facts and not name_key(x).startswith("advice")]
        missing.set_deferrals_aside(sheet, own, options, reading)
        calls.adopt_answers(sheet, options)
    return sheet, options


def _checked(sheet: Sheet, options: Options, reading: Reading) -> Interpretation | None:
    """The ratings, or None if they cannot be made out before a question is answered."""
    asked, labels = len(reading.questions), list(true_labels(sheet).values())
    headers.ask_for_key(sheet, options, reading)
    if "truth" not in sheet.rows and options.truth is None:
        truth.ask_for_truth(sheet, reading)
        if ANSWER in sheet.rows:
            return None
    has_answers = ANSWER in sheet.rows and not headers.is_scored(sheet)
    if has_answers and truth.might_be_grades(labels, "the truth", options, reading):
        return None
    columns = []
    if headers.is_scored(sheet):
        columns = classes.settle_class_columns(sheet, options, reading)
    else:
        wide.ask_for_scores(sheet, reading)
    has_columns = len(reading.questions) == asked and "truth" in sheet.rows
    headers.record_columns(sheet, options, reading)
    missing.blank_stated(sheet, columns, options, reading)

    of_calls = calls.holds_calls(sheet, options)
    one_class_named = options.positive and not of_calls and len(labels) <= _MOST_CLASSES_TO_POOL
    has_names = not set(map(name_key, labels)) <= {*YES, *NO}
    may_be_grades = len(columns) < 2 and not one_class_named and has_names
    if may_be_grades and truth.might_be_grades(labels, "the truth", options, reading):
        return None
    if of_calls and truth.are_graded_words(labels, options, reading):
        return None
    positive = options.positive
    is_single = columns == ["score"] and not of_calls
    will_be_open = not has_columns and len(labels) == 2 and not plain_positive(labels)
    if positive is None and has_names and (is_single or will_be_open):
        classes.ask_for_positive(labels, is_single, reading)
        # Any two classes will do to come upon the other questions.
        sheet.rows["truth"], positive = "", labels[0]
    if not has_columns:
        return None

    restore_zeros(sheet, reading)
    if of_calls:
        calls.as_class_scores(sheet, options, reading)
        if positive is not None and calls.class_key(positive) in ("0", "1"):
            positive = calls.class_key(positive)
    elif len(columns) == 1:
        positive = positive or class_columns(sheet).get(columns[0])
        if positive is not None and has_names:
            classes.pool_negatives(sheet, positive, reading)
    missing.read_deferrals(sheet)
    scores = check_scores(sheet, positive, _models(sheet, options, reading))
    if len(scores.classes) == 2 and scores.positive is None:
        classes.ask_for_positive(list(scores.classes), False, reading)
        scores = replace(scores, positive=scores.classes[0])
    classes.record_positive(scores, "stated" if options.positive else "plain", reading)
    return _on_their_scale(sheet, scores, options, reading)


def _models(sheet: Sheet, options: Options, reading: Reading) -> list[str]:
    """The readers that are models. One that is named like a model is asked about."""
    if options.standalone or "kind" in sheet.rows or "reader" not in sheet.rows:
        return [name for name in options.standalone if name_key(name) != "none"]
    readers = list(sheet.rows["reader"].unique())
    models = [name for name in readers if _A_MODEL.fullmatch(name_key(name))]
    if models and len(readers) > 1:
        yes, no = [Setting("standalone", name) for name in models], Setting("standalone", "none")
        text = (
            f"Is {few(map(repr, models), 10)} a model, to be compared with the readers and not "
            "averaged with them? For a person, give --standalone none."
        )
        reading.ask(Question(text, {"A model": yes, "A person": [no]}, yes))
    return models


def _on_their_scale(
    sheet: Sheet, scores: Scores, options: Options, reading: Reading
) -> Interpretation:
    classes.fill_advice(sheet, scores, reading)
    if "confidence" in map(name_key, options.columns):
        missing.blank_stated(sheet, ["confidence"], options, reading)
        missing.codes_among(
            sheet.numbers("confidence"), sheet.rows.index, "confidence", options, reading
        )
        scores = calls.graded_by_confidence(sheet, scores, reading)
        return Interpretation(scores, replace(options, threshold=options.threshold or 0))
    missing.without_codes(scores, options, reading)
    missing.refuse_blanks_for_zero(sheet, scores)
    if calls.are_calls(scores):
        reading.record("scale", "calls", "plain", "Each answer is a call of one class.")
        options = replace(options, primary=options.primary or "accuracy")
        return Interpretation(scores, options, [calls.CALLS_NOTE])
    if scores.bare and not options.markers and not reading.questions:
        calls.ask_if_confidence(sheet, scores, reading)
    scales.rescale(scores, options, reading)
    on_one_scale = scales.on_one_scale(scores, options, reading)
    scales.record_scale(scores, options, "plain", reading)
    return Interpretation(scores, options, on_one_scale=on_one_scale)
