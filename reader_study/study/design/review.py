"""A summary of a new study's set-up, for its coordinator to check."""

from collections import Counter
from collections.abc import Callable, Mapping

from reader_study.answers import Choice, Grade, Number, Part, Scale, Text, plain
from reader_study.statistics.endpoints import endpoint_named
from reader_study.statistics.sizing.precision import answer_precision, expected_precision
from reader_study.study.design.protocol import Protocol
from reader_study.study.design.questions.consensus import rule_for
from reader_study.study.design.questions.question import Column, Question
from reader_study.study.design.setup import Case, Setup
from tiletrial_core.wording import counted, few

_READERS_NAMED = 30
_FROM_A_PILOT = "`tiletrial power` tells from a pilot what this many readers and cases can show."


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
        sentences += [_described(question, setup) for question in protocol.questions]
        if not protocol.questions and protocol.rule != "adjudicator":
            sentences.append(f"The reference is {_reference(setup.primary_question, protocol)}.")
        return sentences + setup.notes

    primary = setup.primary_question
    sizes = Counter(setup.truth_of(case) for case in cases)
    spelt = {name: name if name[0].isalpha() else f"of {name!r}" for name in primary.options}
    shares = ", ".join(f"{sizes[name]:,} {spelt[name]}" for name in spelt)
    has_shares = shares and primary.truth is not False
    sentences.append(f"{counted(len(cases), 'case')}{f': {shares}' if has_shares else ''}.")
    sentences += [_described(question, setup) for question in protocol.questions]
    if primary.positive:
        sentences.append(f"Positive class, which sensitivity refers to: {primary.positive}.")
    sentences += _endpoints(setup)
    sentences += map(str, setup.reference_panels)
    if members := [repr(reader.name) for reader in protocol.readers if setup.on_panel(reader)]:
        sentences.append(f"Readers who helped to make the reference: {few(members)}.")
    return [*sentences, _precision(setup), *setup.notes]


def _endpoints(setup: Setup) -> list[str]:
    protocol = setup.protocol
    margin = f", with a non-inferiority margin of {protocol.margin:g}" if protocol.margin else ""
    is_of_one = bool(protocol.questions) and setup.primary_endpoint != "seconds"
    about = f" of {setup.primary_question.name}" * is_of_one
    sentences = [f"Primary endpoint: {setup.primary_endpoint}{about}{margin}."]
    for name, loss in protocol.co_primary.items():
        claim = f"no worse than by {loss:g}" if loss else "better"
        sentences.append(f"Co-primary endpoint: {name}, which must be {claim}.")
    if protocol.secondary_endpoints:
        sentences.append(f"Secondary endpoints: {', '.join(protocol.secondary_endpoints)}.")
    return sentences


def _precision(setup: Setup) -> str:
    primary, endpoint = setup.primary_question, str(setup.primary_endpoint)
    readers, (unit, clusters) = len(setup.protocol.readers), setup.clusters
    truths = [setup.truth_of(case) for case in setup.counted_cases]
    needs = endpoint_named(endpoint).needs
    if needs not in ("seconds", "deferred") and primary.truth is not False:
        clusters = [x for x, truth in zip(clusters, truths, strict=True) if truth is not None]
    if needs not in ("scores", "decisions"):
        return str(answer_precision(readers, clusters, unit or "case", endpoint) or _FROM_A_PILOT)
    classes, positive = [str(x) for x in truths if x is not None], primary.positive
    if primary.cutoff is not None:
        place = primary.options.index if primary.options else float
        limit, positive = place(str(primary.cutoff)), "positive"
        classes = [positive if place(x) >= limit else "negative" for x in classes]
    shared = clusters if unit else None
    return str(expected_precision(readers, classes, shared, unit or "patient", endpoint, positive))


def _described(question: Question, setup: Setup) -> str:
    protocol, cases = setup.protocol, setup.counted_cases

    def extent(known: Callable[[Case], Mapping[str, Part]]) -> str:
        count = sum(question.name in known(case) for case in cases)
        return f", for {count:,} of {counted(len(cases), 'case')}" * (count < len(cases))

    parts = [as_asked(question)]
    if question.type != "text" and protocol.labelling:
        parts.append(f"the reference is {_reference(question, protocol)}")
    elif question.type != "text":
        truth, advice = question.truth, question.advice
        parts.append(
            f"truth from {_place(truth)}{extent(setup.truths_of)}" if truth else "no truth"
        )
        top = "the highest of " * (question.type != "confidence" and not (advice and advice.column))
        place = advice and f"{top}{_place(advice)}{extent(setup.advice_on)}"
        parts.append(f"advice from {place}" if place else "no advice")
    return "; ".join(parts) + "."


def as_asked(question: Question) -> str:
    """What someone who has only a table of its answers must know of a question."""
    parts = [f"Question {question.name}: {_asked_for(question)}"]
    if question.defer:
        parts.append(f"{' or '.join(question.defer)} defers the case")
    if question.cutoff is not None:
        parts.append(f"positive from {plain(question.cutoff)}")
    if question.when:
        parts.append(f"asked if {question.condition}")
    return "; ".join(parts)


def _asked_for(question: Question) -> str:
    match kind := question.answer_type:
        case Number():
            return f"a number {kind.span}" + f", in steps of {plain(kind.step)}" * bool(kind.step)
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
