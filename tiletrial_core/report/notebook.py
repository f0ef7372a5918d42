"""Results that show themselves in a notebook, and offer their tables as DataFrames."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tiletrial_core.report.document import Block, DataTable, Document
from tiletrial_core.report.html import to_html

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 20


class Shown(ABC):
    """A result that is made of a report's blocks."""

    @abstractmethod
    def _blocks(self) -> Sequence[Block]:
        """All that there is to say of it."""

    def _glance(self) -> Sequence[Block]:
        """What a notebook shows of that."""
        return self._blocks()

    @property
    def tables(self) -> "dict[str, pd.DataFrame]":
        """Each table by its name, with every digit, and with two columns for an interval."""
        import pandas as pd

        return {
            block.name or block.caption.rstrip("."): pd.DataFrame(block.with_limits_apart().rows)
            for block in self._blocks()
            if isinstance(block, DataTable)
        }

    def _repr_html_(self) -> str:
        return to_html(Document("", "", [*map(_shortened, self._glance())]), "notebook.html")


def _shortened(block: Block) -> Block:
    if not isinstance(block, DataTable) or len(block.rows) <= _ROWS_SHOWN:
        return block
    note = f"The first {_ROWS_SHOWN} of {len(block.rows):,} rows. {block.note}"
    return replace(block, rows=block.rows[:_ROWS_SHOWN], note=note.strip())
