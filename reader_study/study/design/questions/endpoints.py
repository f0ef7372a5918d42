"""A protocol's endpoints, checked against what its questions can measure."""

from typing import NamedTuple

from reader_study.statistics.endpoints import Endpoint, question_endpoints
from reader_study.study.design.questions.form import Form
from reader_study.study.design.questions.question import Question
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key


class Endpoints(NamedTuple):
    """`QUESTION:ENDPOINT` is one of another question than the primary."""

    primary: str | None
    margin: float | None
    co_primary: dict[str, float]
    secondary: list[str]


def checked_endpoints(stated: Endpoints, form: Form, primary: str, source: str) -> Endpoints:
    """The endpoints spelt our way, with the default primary one if none is stated."""
    own = _offered(form, form.questions[primary])
    others = {
        f"{name}:{key}": endpoint
        for name, question in form.questions.items()
        if name != primary and question.type != "text"
        for key, endpoint in _offered(form, question).items()
        if key != "seconds"
    }

    def spelt(name: str, key: str, offered: dict[str, Endpoint]) -> str:
        wanted = _key(name).removeprefix(f"{name_key(primary)}:")
        if (found := {_key(each): each for each in offered}.get(wanted)) is None:
            raise InputError(f"{source}: {key!r} must be among: {', '.join(offered)}.")
        return found

    first = spelt(stated.primary or next(iter(own)), "primary_endpoint", own)
    every = own | others
    co_primary = {spelt(x, "co_primary", every): loss for x, loss in stated.co_primary.items()}
    secondary = [spelt(name, "secondary_endpoints", every) for name in stated.secondary]
    for key, names in {"co_primary": co_primary, "secondary_endpoints": secondary}.items():
        if first in names:
            raise InputError(f"{source}: {first} is the primary endpoint. Remove it from {key!r}.")
    for name in set(co_primary).intersection(secondary):
        raise InputError(f"{source}: {name} is co-primary. Remove it from 'secondary_endpoints'.")
    for name in (primary, *(x.partition(":")[0] for x in co_primary if x in others)):
        _require_every_read(form, form.questions[name], source)
    for name, margin in ({first: stated.margin} | co_primary).items():
        if every[name].greater_is_better is None and (margin or co_primary):
            raise InputError(
                f"{source}: neither more nor less {name} is better, so it can have no margin and "
                "cannot be co-primary. Choose another endpoint."
            )
        if margin and margin >= every[name].bounds[1]:
            raise InputError(
                f"{source}: the 'margin' of {name} is {margin:g}, and must be less than 1. Give "
                "the largest acceptable loss as a fraction, such as 0.05."
            )
    return Endpoints(first, stated.margin, co_primary, [*dict.fromkeys(secondary)])


def _require_every_read(form: Form, question: Question, source: str) -> None:
    """The model sways the earlier answer, and with it the cases on which an arm is judged."""
    if not form.counts_every_read(question):
        raise InputError(
            f"{source}: the finding rests on {question.name}, which is asked only if "
            f"{question.when}, so the arms would be compared on different cases. Say what counts "
            "when it is not asked, with 'otherwise', or ask it always."
        )


def _offered(form: Form, question: Question) -> dict[str, Endpoint]:
    if question.type == "text":
        return {}
    has_truth = bool(question.truth) or question.type == "confidence"
    return question_endpoints(
        question.type,
        question.options,
        has_truth,
        bool(question.advice),
        question.options.index(question.cutoff)
        if isinstance(question.cutoff, str)
        else question.cutoff,
        form.may_defer(question),
    )


def _key(name: str) -> str:
    return ":".join(map(name_key, name.split(":")))
