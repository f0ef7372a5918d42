"""The unit in which a reader's part of the plan is stored."""

from pydantic import BaseModel


class Block(BaseModel, frozen=True, extra="forbid"):
    """Places `start` to `stop` of one list of cases, shuffled, each read in all of `arms`.

    An order is stored as its seed, since a study can have 80 million steps. A block that
    `settles` the answers of other readers asks only for the cases on which they disagree.
    """

    cases: str
    arms: tuple[str, ...]
    seed: str
    start: int = 0
    stop: int
    repeats: int = 0
    repeats_seed: str = ""
    after_washout: bool = False
    settles: tuple[str, ...] = ()

    @property
    def steps(self) -> int:
        return (self.stop - self.start + self.repeats) * len(self.arms)

    def split(self, place: int) -> tuple["Block", "Block"]:
        """Repeats go to the second part, so `place` must not be past the middle if it has any."""
        first = self.model_copy(update={"stop": place, "repeats": 0})
        return first, self.model_copy(update={"start": place})
