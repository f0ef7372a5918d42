"""Why a tile was kept or not."""

from enum import IntEnum


class Verdict(IntEnum):
    """The numbers are stored in tile sets, so they never change."""

    KEPT = 0
    BACKGROUND = 1
    LITTLE_TISSUE = 2
    INK = 3
    BLURRED = 4
    FEW_NUCLEI = 5
    NOT_SAMPLED = 6
    DAMAGED = 7

    @property
    def words(self) -> str:
        """The verdict as reports print it."""
        return self.name.lower().replace("_", " ")
