"""From the answers of a case's labellers to its reference. A tie is never guessed."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from reader_study.answers import Part
from reader_study.study.design.questions.form import Form
from reader_study.study.design.questions.question import Question, Rule, Truth

Parts = Mapping[str, Part]
Basis = Literal["agreed", "majority", "median", "adjudicated", "deferred", "not asked", "unsettled"]


class Settled(NamedTuple):
    truth: Truth | None
    basis: Basis


def rule_for(question: Question, usual: Rule) -> Rule:
    """Numbers have no majority, and names no median."""
    rule = question.reference or usual
    if rule == "adjudicator" or question.type == "grade":
        return rule
    return "median" if question.type == "number" else "majority"


def settle(
    form: Form, usual: Rule, panel: Sequence[Parts | None], verdict: Parts | None = None
) -> dict[str, Settled]:
    """Each question's reference. `panel` has None for a member who has not answered the case."""
    found: dict[str, Settled] = {}
    agreed: dict[str, Part] = {}
    for question in form.coded:
        name, when = question.name, question.when
        if when and not when.holds(agreed.get(when.question)):
            is_out = form.rules_out(question, agreed)
            settled = Settled(question.otherwise, "not asked")
            found[name] = settled if is_out else Settled(None, found[when.question].basis)
            continue
        rule = rule_for(question, usual)
        votes = [parts[name] for parts in panel if parts and name in parts]
        if when and (question.type, rule) == ("grade", "median") and 2 * len(votes) > len(panel):
            # Without the minority who saw no disease, the median would lean high.
            counted = (form.counted(parts) for parts in panel if parts)
            votes = [parts[name] for parts in counted if name in parts]
        # Any other member who was not asked has no say.
        seats = len(panel) if rule == "adjudicator" else len(votes) + panel.count(None)
        part, basis = _by_rule(question, rule, votes, seats)
        if part is None and verdict and call(question, verdict.get(name)) is not None:
            part, basis = verdict[name], "adjudicated"
        if part is None:
            found[name] = Settled(None, "unsettled")
            continue
        agreed[name], defers = part, part in question.defer
        found[name] = Settled(None, "deferred") if defers else Settled(call(question, part), basis)
    return found


def call(question: Question, part: Part | None) -> Truth | None:
    """The class, grade or number that an answer stands for; None if a confidence favours none."""
    if part is None or (question.type != "confidence" and not isinstance(part, list)):
        return part
    scores = question.scores(part)
    return question.options[scores.index(max(scores))] if scores.count(max(scores)) == 1 else None


def _by_rule(
    question: Question, rule: Rule, votes: list[Part], seats: int
) -> tuple[Part | None, Basis]:
    needed = max(2, seats if rule == "adjudicator" else seats // 2 + 1)
    if len(votes) < needed:
        return None, "unsettled"
    if question.type == "number":
        numbers = _numbers(votes)
        if round(max(numbers) - min(numbers), 9) <= (question.tolerance or 0):
            return statistics.median(numbers), "agreed"
        return statistics.median(numbers) if rule == "median" else None, "median"
    winner, count = Counter(call(question, vote) for vote in votes).most_common(1)[0]
    if winner is not None and count >= needed:
        backing = [vote for vote in votes if call(question, vote) == winner]
        part = statistics.median(_numbers(backing)) if _numbers(backing) else backing[0]
        if count == len(votes):
            return part, "agreed"
        return part, "median" if rule == "median" else "majority"
    places = [question.options.index(str(vote)) for vote in votes if vote in question.options]
    if rule != "median" or len(places) < needed:
        return None, "unsettled"
    low, high = statistics.median_low(places), statistics.median_high(places)
    return question.options[low] if low == high else None, "median"


def _numbers(votes: list[Part]) -> list[float]:
    return [vote for vote in votes if isinstance(vote, float)]
