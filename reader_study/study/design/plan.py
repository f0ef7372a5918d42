"""Who reads which cases, in which arm and order. It is drawn once, and stored with the study."""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel

from reader_study.study.design.setup import Setup
from reader_study.study.design.shuffling import shuffled
from reader_study.study.storage.block import Block as Block
from tiletrial_core.names import AIDED, UNAIDED

# The only arm of a labelling study.
LABEL = "label"
# In a crossover design: either arm first, on either half of the cases.
SEQUENCES = 4
_PRACTICE, _ALL, _HALVES = "practice", "all", ("half 0", "half 1")


class Plan(BaseModel, frozen=True, extra="forbid"):
    """Named lists of case codes, and each reader's blocks.

    A new reader or block changes no other step, since each block names its own list and seed.
    """

    case_lists: dict[str, list[str]]
    blocks: dict[str, list[Block]]

    def order(self, block: Block) -> Iterator[tuple[str, int]]:
        """Each case and its repeat. Some of a list's first half come back half a list later."""
        order = shuffled(self.case_lists[block.cases], block.seed)
        gap = len(order) // 2
        early = range(len(order) - gap if block.repeats else 0)
        again = set(shuffled(early, block.repeats_seed)[: block.repeats])
        for place in range(block.start, block.stop):
            yield order[place], 0
            if place - gap in again:
                yield order[place - gap], 1


def draw_plan(setup: Setup) -> Plan:
    """The plan of a new study, or the one that a study of format 1 has been following."""
    lists: dict[str, list[str]] = {_PRACTICE: []}
    for case in setup.cases:
        counted = _HALVES[case.half] if setup.protocol.design == "crossover" else _ALL
        lists.setdefault(_PRACTICE if case.practice else counted, []).append(case.code)
    if setup.protocol.design == "crossover":
        lists = {name: [] for name in _HALVES} | lists
    plan = Plan(case_lists=lists, blocks={})
    for seat, reader in enumerate(setup.reader_codes):
        plan.blocks[reader] = seat_blocks(setup, plan, seat, reader)
    return plan


def seat_blocks(setup: Setup, plan: Plan, seat: int, reader: str) -> list[Block]:
    """The arms and halves of this place in the counterbalancing, in the reader's own order."""
    return [block for block in _Seat(setup, plan.case_lists, seat, reader).blocks() if block.steps]


class _Seat(NamedTuple):
    """A place in the counterbalancing, and the reader who has it."""

    setup: Setup
    lists: dict[str, list[str]]
    number: int
    reader: str

    def blocks(self) -> list[Block]:
        protocol, codes = self.setup.protocol, self.setup.reader_codes
        repeats = protocol.repeats
        match protocol.design:
            case "labelling":
                labellers = tuple(codes[: len(protocol.readers)])
                settles = {"settles": () if self.reader in labellers else labellers}
                block = self._block(1, _ALL, [LABEL], 0).model_copy(update=settles)
                return [*self._practice(LABEL, LABEL), block]
            case "sequential":
                counted = [self._block(1, _ALL, [UNAIDED, AIDED], repeats)]
            case "unaided-first":
                counted = [
                    self._block(1, _ALL, [UNAIDED], repeats),
                    self._block(2, _ALL, [AIDED], repeats, second_pass=True),
                ]
            case "crossover":
                counted = self._crossover()
        # The later half is aided, so that both kinds of page are familiar.
        return [*self._practice(UNAIDED, AIDED), *counted]

    def _crossover(self) -> list[Block]:
        # Four readers in a row cover both first arms with both first halves.
        arms = [UNAIDED, AIDED] if self.number % 2 == 0 else [AIDED, UNAIDED]
        halves = [0, 1] if self.number // 2 % 2 == 0 else [1, 0]
        repeats = self.setup.protocol.repeats
        *first_pass, outer, inner = (
            self._block(number, _HALVES[half], [arm], (repeats + 1 - half) // 2, number > 2)
            for number, half, arm in zip((1, 2, 3, 4), halves * 2, arms + arms[::-1], strict=True)
        )
        if self.setup.format == 1:
            return [*first_pass, outer, inner]
        # With one half after the other again, the two passes' orders would correlate at 0.75.
        before, after = outer.split(outer.stop // 2)
        return [*first_pass, before, inner, after]

    def _block(
        self, number: int, cases: str, arms: list[str], repeats: int, second_pass: bool = False
    ) -> Block:
        protocol, size = self.setup.protocol, len(self.lists[cases])
        return Block(
            cases=cases,
            arms=tuple(arms),
            seed=f"{protocol.seed}/order/{self.reader}/{number}",
            stop=size,
            repeats=min(repeats, (size + 1) // 2),
            repeats_seed=f"{protocol.seed}/repeats/{self.reader}/{number}" if repeats else "",
            after_washout=second_pass and protocol.washout_seconds > 0,
        )

    def _practice(self, first_arm: str, later_arm: str) -> list[Block]:
        size = len(self.lists[_PRACTICE])
        seed, middle = f"{self.setup.protocol.seed}/practice/{self.reader}", (size + 1) // 2
        return [
            Block(cases=_PRACTICE, arms=(first_arm,), seed=seed, stop=middle),
            Block(cases=_PRACTICE, arms=(later_arm,), seed=seed, start=middle, stop=size),
        ]
