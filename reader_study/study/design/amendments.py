"""The one place where amendments take effect: the set-up and the plan as they now stand."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from reader_study.study.design.plan import Plan
from reader_study.study.design.protocol import Reader
from reader_study.study.design.setup import Case, Setup
from reader_study.study.storage import events


@dataclass(frozen=True)
class AmendedSetup(Setup):
    """`cases` keeps the `excluded` ones, whose files and key remain part of the study.

    `former` has the labellers who gave up their seat, and `later_seats` each newcomer's place
    in the counterbalancing.
    """

    excluded: frozenset[str] = frozenset()
    former: dict[str, Reader] = field(default_factory=dict)
    later_seats: dict[str, int] = field(default_factory=dict)

    @cached_property
    def readers(self) -> dict[str, Reader]:
        """Everyone who is or was a reader, by code."""
        return dict(zip(self.reader_codes, self.protocol.everyone, strict=True)) | self.former

    @cached_property
    def counted_cases(self) -> list[Case]:
        return [case for case in self.cases if not (case.practice or case.code in self.excluded)]

    def seat_of(self, reader: str) -> int:
        return self.later_seats.get(reader, self.reader_codes.index(reader))


def amended(
    setup: AmendedSetup, plan: Plan, amendments: Iterable[events.Amendment]
) -> tuple[AmendedSetup, Plan]:
    """No step of the plan moves, so nobody's order changes and their tickets stay good."""
    excluded, corrected = set(setup.excluded), dict[str, Case]()
    cases = setup.cases_by_code
    for event in amendments:
        match event:
            case events.ReaderAdded():
                setup, plan = with_reader(setup, event), _with_blocks(plan, event)
            case events.CaseExcluded():
                excluded.add(event.case)
            case events.ReferenceCorrected():
                case = corrected.get(event.case, cases[event.case])
                corrected[case.code] = with_truth(setup, case, event.now, event.question)
            case events.InstructionsReworded():
                protocol = setup.protocol.model_copy(update={"instructions": event.instructions})
                setup = replace(setup, protocol=protocol)
    now = [corrected.get(case.code, case) for case in setup.cases]
    return replace(setup, cases=now, excluded=frozenset(excluded)), plan


def with_truth(setup: Setup, case: Case, truth: str, question: str) -> Case:
    """An empty `truth` takes the reference away, from a question that no longer applies."""
    if truth:
        return setup.corrected_case(case, truth, question or None)
    return replace(case, truths={name: x for name, x in case.truths.items() if name != question})


def with_reader(setup: AmendedSetup, event: events.ReaderAdded) -> AmendedSetup:
    """A trial keeps whoever is replaced among its readers. A reference has one voice a seat."""
    protocol, newcomer = setup.protocol, Reader.model_validate(event.reader)
    people, codes, former = [*protocol.everyone], [*setup.reader_codes], dict(setup.former)
    if isinstance(event, events.ReaderReplaced) and protocol.labelling:
        place = codes.index(event.replaces)
        former[event.replaces] = people[place]
        people[place], codes[place] = newcomer, event.code
    else:
        people, codes = [*people, newcomer], [*codes, event.code]
    adjudicator = people.pop() if protocol.adjudicator else None
    return replace(
        setup,
        protocol=protocol.model_copy(update={"readers": people, "adjudicator": adjudicator}),
        reader_codes=codes,
        former=former,
        later_seats=setup.later_seats | {event.code: event.seat},
    )


def _with_blocks(plan: Plan, event: events.ReaderAdded) -> Plan:
    heirs = {event.replaces: event.code} if isinstance(event, events.ReaderReplaced) else {}
    blocks = {
        reader: [
            block.model_copy(update={"settles": tuple(heirs.get(c, c) for c in block.settles)})
            for block in own
        ]
        for reader, own in plan.blocks.items()
    }
    return plan.model_copy(update={"blocks": blocks | {event.code: event.blocks}})
