"""What a report is made of. All text is plain: no block takes markup."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Literal

NO_FIGURE = "–"


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[1, 2] = 1


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Finding:
    """The sentence that a reader in a hurry should take away."""

    text: str


@dataclass(frozen=True)
class Caution:
    """A limit on what the results mean."""

    text: str


@dataclass(frozen=True)
class DataTable:
    """Rows of text and numbers; from a DataFrame, pass `frame.to_dict("records")`.

    Pages show floats to three decimals unless `formats` gives a column another format
    specification, or "p" for p values. A tuple (low, high) is an interval. A workbook keeps
    every digit, on a worksheet called `name`.
    """

    caption: str
    rows: Sequence[Mapping[str, object]]
    note: str = ""
    name: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers and so is aligned to the right."""
        cells = ([row.get(column) for row in self.rows] for column in self.columns)
        return [any(is_figure(cell) or isinstance(cell, tuple) for cell in own) for own in cells]

    @property
    def cells(self) -> list[list[str]]:
        """The rows as they are printed."""
        columns = self.columns
        return [
            [printed(row.get(column), self.formats.get(column)) for column in columns]
            for row in self.rows
        ]

    def with_limits_apart(self) -> "DataTable":
        """Give each interval two columns, so that its limits stay numbers."""
        intervals = {name for row in self.rows for name in row if isinstance(row[name], tuple)}
        rows, columns = [], self.columns
        for row in self.rows:
            cells: dict[str, object] = {}
            for name in columns:
                cell = row.get(name)
                if name in intervals:
                    low, high = cell if isinstance(cell, tuple) else (None, None)
                    cells |= {f"{name}, lower": low, f"{name}, upper": high}
                else:
                    cells[name] = cell
            rows.append(cells)
        return replace(self, rows=rows)


@dataclass(frozen=True)
class Chart:
    """A vector figure, from a `charts.drawing` function. `name` is for a file of its own."""

    caption: str
    svg: str
    name: str = ""


@dataclass(frozen=True)
class Picture:
    content: bytes
    format: Literal["png", "jpeg"]
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    caption: str
    pictures: Sequence[Picture]
    columns: int = 4


Block = Heading | Paragraph | Finding | Caution | DataTable | Chart | Gallery


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    blocks: Sequence[Block]

    def numbered(self) -> Iterator[tuple[str, str, Block]]:
        """Each block with the name of its type and its label, such as `Table 2`, if it has one."""
        counts: Counter[str] = Counter()
        for block in self.blocks:
            series = {DataTable: "Table", Chart: "Figure", Gallery: "Figure"}.get(type(block), "")
            counts[series] += 1
            yield type(block).__name__, series and f"{series} {counts[series]}", block


def is_figure(value: object) -> bool:
    """Whether a cell is a finite number."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def printed(value: object, specification: str | None = None) -> str:
    """A cell, or a figure in a sentence, as it is shown."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        if not all(map(is_figure, value)):
            return NO_FIGURE
        # Which side of zero a limit lies on is the point of an interval.
        return " to ".join(
            printed(limit, specification or ("z.4f" if 0 < abs(limit) < 0.0005 else None))
            for limit in value
        )
    if specification == "p" and isinstance(value, float) and is_figure(value):
        # One more digit shows the side of 0.05, and spares an exact 0.0625 from rounding.
        digits = 4 if round(value, 3) == 0.05 or round(value * 1000, 9) % 1 == 0.5 else 3
        return "<0.001" if value < 0.001 else f"{value:.{digits}f}"
    if is_figure(value):
        default = "," if isinstance(value, Integral) else "z.3f"
        text = format(value, specification or default)
        return "−" + text[1:] if text.startswith("-") else text
    if isinstance(value, float) and math.isinf(value):
        return "∞" if value > 0 else "−∞"
    return NO_FIGURE if value is None or isinstance(value, float) else str(value)
