"""A table of ratings, which may hold several questions: in rows of their own, or in columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from reader_study.formats import headers, truth
from reader_study.formats.reading import Question, Reading, Setting, UnsettledError
from reader_study.formats.source import Purpose, Source, open_table, settled
from reader_study.formats.tidying import without_footer
from reader_study.options import OF_A_QUESTION, Options
from reader_study.sources.columns import by_pattern, by_question
from reader_study.statistics.results import AboutQuestion
from tiletrial_core.errors import InputError
from tiletrial_core.names import NO_VALUE, choose, name_key
from tiletrial_core.tables.sheets import Sheet, Table
from tiletrial_core.wording import few

MAX_QUESTIONS = 20


def from_table(table: Table, options: Options, purpose: Purpose) -> Source:
    """Raises `UnsettledError` with all that the table leaves open, for all of its questions."""
    sheet, reading = open_table(table, options)
    sheet = by_pattern(sheet, options, reading)
    if _has_questions(sheet, options):
        parts, options = _split(sheet, options, reading)
    elif options.named_questions:
        parts, options = by_question(sheet, options.named_questions, options, reading)
    else:
        return settled(table, sheet, options, reading, purpose != "export")
    names = list(parts)
    own = {choose(x, names, "question", sheet.name): v for x, v in options.per_question.items()}
    options = options.led_by(names, sheet.name)
    if (primary := options.question) is None:
        text = f"Which question is primary: {few(names, MAX_QUESTIONS)}?"
        reading.ask_which(text, "question", "NAME", names)
    elif len(names) > 1:
        reading.record("layout", primary, "stated", f"The primary question is “{primary}”.")
    sources, asked, unanalysed = {}, dict[str, list[Question]](), dict[str, str]()
    for name, part in parts.items():
        leads = name == primary
        if not (leads or purpose == "analysis" or options.names_an_endpoint_of(name)):
            continue
        if not leads and part.rows.columns.isin(_of_reads(sheet)).all():
            unanalysed[name] = "It has no answers."
            continue
        stated = _options_for(name, part, options, own.get(name, {}))
        facts = Reading(part.name, list(reading.facts) if leads else [])
        try:
            found = settled(table, part, stated, facts, leads and purpose != "export")
        except UnsettledError as error:
            asked[name] = list(error.questions)
        else:
            about = AboutQuestion(name=name, text="", unit="", condition="")
            sources[name] = replace(found, question=about)
    reading.questions += _together(asked, len(sources) + len(asked), primary)
    reading.stop_if_open()
    return replace(sources.pop(str(primary)), others=sources, unanalysed=unanalysed)


def _has_questions(sheet: Sheet, options: Options) -> bool:
    """In a table of scores, a column of that name may just as well be a subgroup of cases."""
    found = headers.named_as(sheet, ["question"])
    if not found or "question" in map(name_key, options.ignore):
        return False
    if options.named_questions or "question" in map(name_key, options.columns):
        return True
    cases = [
        *sheet.rows.columns.intersection(["case"]),
        *headers.named_as(sheet, headers.PERHAPS_CASE),
    ]
    return bool(cases) and (
        "answer" in map(name_key, sheet.rows)
        or sheet.names(found[0]).groupby(sheet.rows[cases[0]]).nunique().max() > 1
    )


def _split(sheet: Sheet, options: Options, reading: Reading) -> tuple[dict[str, Sheet], Options]:
    """Each question's rows, without the columns that it leaves empty."""
    (column, *_), sheet = headers.named_as(sheet, ["question"]), without_footer(sheet)
    sheet.require_values(column)
    of_row = sheet.names(column)
    names = list(of_row.dropna().unique())
    skipped = {name_key(each) for each in options.ignore} & set(map(name_key, names))
    unwanted = [each for each in options.ignore if name_key(each) not in skipped]
    headers.drop_ignored(sheet, replace(options, ignore=unwanted), reading)
    if left_out := few((name for name in names if name_key(name) in skipped), MAX_QUESTIONS):
        reading.record("layout", left_out, "stated", f"Questions left out, as stated: {left_out}.")
    names = [name for name in names if name_key(name) not in skipped]
    if not 0 < len(names) <= MAX_QUESTIONS:
        raise InputError(
            f"{sheet.name} has {len(names):,} questions to analyse, and there must be 1 to "
            f"{MAX_QUESTIONS}. If {column!r} holds something else, give it its role with --column, "
            "or leave it out with --ignore."
        )
    parts = {}
    for name in names:
        rows = sheet.rows[of_row == name].drop(columns=column)
        rows = rows.loc[:, ~rows.isin(NO_VALUE).all()]
        aliased = {role: header for role, header in sheet.aliased.items() if role in rows}
        title = f"{sheet.name}, question {name!r}" if len(names) > 1 else sheet.name
        parts[name] = replace(sheet, rows=rows, name=title, aliased=aliased)
    return parts, replace(options, ignore=())


def _of_reads(sheet: Sheet) -> list[str]:
    """The columns that hold no answer."""
    known = [x for x in sheet.rows if x != "score" and x not in headers.other_columns(sheet)]
    return [*known, *(x for x in sheet.rows if name_key(x).startswith(("advice", "reader_")))]


def _options_for(name: str, part: Sheet, options: Options, own: Mapping[str, object]) -> Options:
    """Those for the whole table, those for the primary question if this is it, and its own."""
    if name != options.question:
        covered = options.truth is not None and truth.has_question(options, name)
        options = options.for_another_question(name, options.truth if covered else None)
    roles = {role: x for role, x in options.columns.items() if name_key(role) in part.rows}
    extra = Options(**own)  # type: ignore[arg-type]
    headers.aliases(extra)
    headers.give_roles(part, extra)
    changes = {option: getattr(extra, option) for option in own}
    changes["columns"] = roles | dict(extra.columns)
    changes["missing"] = [*options.missing, *extra.missing]
    return replace(options, **changes)


def _together(
    asked: Mapping[str, list[Question]], count: int, primary: str | None
) -> list[Question]:
    """What all questions leave open is asked once, and the rest for each by its name."""
    times = Counter(each.text for own in asked.values() for each in own)
    found: dict[str, Question] = {}
    for name, own in asked.items():
        for each in own:
            options = {x.option for some in (each.to_type, *each.answers.values()) for x in some}
            is_common = times[each.text] == count and not options & set(OF_A_QUESTION)
            if count > 1 and not (is_common or options == {"reference"}):
                each = _about(name, each, name != primary)
            found[each.text] = each
    return list(found.values())


def _about(name: str, question: Question, optional: bool) -> Question:
    def own(settings: list[Setting]) -> list[Setting]:
        return [Setting("per-question", f"{name}:{option}={value}") for option, value in settings]

    answers = {label: own(settings) for label, settings in question.answers.items()}
    text = f"Question {name!r}: {question.text}"
    if optional:
        answers["Leave this question out"] = [Setting("ignore", name)]
        text += f" To leave the question out, give --ignore {name!r}."
    return replace(question, text=text, answers=answers, to_type=own(list(question.to_type)))
