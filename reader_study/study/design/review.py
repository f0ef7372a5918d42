"""A summary of a new study's set-up, for its coordinator to check."""

from collections import Counter

from reader_study.answers import Choice, Grade, Number, Scale, Text
from reader_study.statistics.endpoints import endpoint_named
from reader_study.statistics.sizing.precision import expected_precision
from reader_study.study.design.protocol import Protocol
from reader_study.study.design.questions.consensus import rule_for
from reader_study.study.design.questions.question import Column, Question, plain
from reader_study.study.design.setup import Setup
from tiletrial_core.wording import counted, few

_READERS_NAMED = 30


def review(setup: Setup) -> list[str]:
    protocol, cases = setup.protocol, setup.counted_cases
    washout = f", with {protocol.washout_days:g} days' washout" * bool(protocol.washout_seconds)
    names = few((repr(reader.name) for reader in protocol.readers), _READERS_NAMED)
    sentences = [
        f"{protocol.design.capitalize()} design{washout}.",
        f"{counted(len(protocol.readers), 'reader')}: {names}.",
    ]
    if protocol.adjudicator:
        sentences.append(f"Adjudicator: {protocol.adjudicator.name!r}.")
    if protocol.labelling:
        classes = "" if protocol.questions else f" as: {', '.join(setup.classes)}"
        sentences.append(f"{counted(len(cases), 'case')} to label{classes}.")
        sentences += [_described(question, protocol) for question in protocol.questions]
        if not protocol.questions and protocol.rule != "adjudicator":
            sentences.append(f"The reference is {_reference(setup.primary_question, protocol)}.")
        return sentences + setup.notes

    primary = setup.primary_question
    sizes = Counter(setup.truth_of(case) for case in cases)
    shares = ", ".join(f"{sizes[name]:,} {name}" for name in primary.options)
    has_shares = shares and primary.truth is not False
    sentences.append(f"{counted(len(cases), 'case')}{f': {shares}' if has_shares else ''}.")
    sentences += [_described(question, protocol) for question in protocol.questions]
    if primary.positive:
        sentences.append(f"Positive class, which sensitivity refers to: {primary.positive}.")
    sentences += _endpoints(setup)
    sentences += map(str, setup.reference_panels)
    if members := [repr(reader.name) for reader in protocol.readers if setup.on_panel(reader)]:
        sentences.append(f"Readers who helped to make the reference: {few(members)}.")
    return [*sentences, *_precision(setup), *setup.notes]


def _endpoints(setup: Setup) -> list[str]:
    protocol = setup.protocol
    margin = f", with a non-inferiority margin of {protocol.margin:g}" if protocol.margin else ""
    about = f" of {setup.primary_question.name}" if protocol.questions else ""
    sentences = [f"Primary endpoint: {setup.primary_endpoint}{about}{margin}."]
    for name, loss in protocol.co_primary.items():
        claim = f"no worse than by {loss:g}" if loss else "better"
        sentences.append(f"Co-primary endpoint: {name}, which must be {claim}.")
    if protocol.secondary_endpoints:
        sentences.append(f"Secondary endpoints: {', '.join(protocol.secondary_endpoints)}.")
    return sentences


def _precision(setup: Setup) -> list[str]:
    primary, endpoint = setup.primary_question, str(setup.primary_endpoint)
    is_of_classes = endpoint_named(endpoint).needs in ("scores", "decisions")
    if primary.when or primary.type not in ("confidence", "choice") or not is_of_classes:
        return ["`tiletrial power` tells from a pilot what this many readers and cases can show."]
    unit, clusters = setup.clusters
    precision = expected_precision(
        len(setup.protocol.readers),
        [str(setup.truth_of(case)) for case in setup.counted_cases],
        clusters if unit else None,
        unit or "patient",
        endpoint,
        primary.positive,
    )
    return [str(precision)]


def _described(question: Question, protocol: Protocol) -> str:
    parts = [f"Question {question.name}: {_asked_for(question)}"]
    if question.defer:
        parts.append(f"{' or '.join(question.defer)} defers the case")
    if question.cutoff is not None:
        parts.append(f"positive from {plain(question.cutoff)}")
    if question.when:
        parts.append(f"asked if {question.condition}")
    if question.type != "text" and protocol.labelling:
        parts.append(f"the reference is {_reference(question, protocol)}")
    elif question.type != "text":
        truth, advice = question.truth, question.advice
        parts.append(f"truth from {_place(truth)}" if truth else "no truth")
        top = "the highest of " * (question.type != "confidence" and not (advice and advice.column))
        parts.append(f"advice from {top}{_place(advice)}" if advice else "no advice")
    return "; ".join(parts) + "."


def _asked_for(question: Question) -> str:
    match kind := question.answer_type:
        case Number():
            return f"a number {kind.span}" + (f", in steps of {kind.step:g}" if kind.step else "")
        case Text():
            return "free text, which stays out of coded exports"
        case Scale():
            return "confidence from 0 ({}) to 100 ({})".format(*kind.options)
        case Grade():
            return f"a grade, {' < '.join(kind.options)}"
        case Choice():
            return f"a choice of {', '.join(kind.options)}"
    return f"confidence in each of {', '.join(kind.options)}"


def _reference(question: Question, protocol: Protocol) -> str:
    if (rule := rule_for(question, protocol.rule)) == "adjudicator":
        within = f" within {question.tolerance:g}" if question.tolerance else ""
        return f"what all agree on{within}, or else the adjudicator's answer"
    rest = "goes to the adjudicator" if protocol.adjudicator else "stays unsettled"
    return f"the panel's {rule}, and a case without one {rest}"


def _place(place: Column) -> str:
    column = f"column {place.column!r} of" if place.column else "the scores in"
    factor = f", times {place.factor:g}" if place.factor else ""
    return f"{column} {place.file or 'the case table'}{factor}"
