"""What came of tiling."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tiletrial_core.errors import TiletrialError
from tiletrial_core.names import name_key
from tiletrial_core.report import Block, Caution, DataTable, Finding, Shown
from tiletrial_core.wording import counted
from wsi.tileset import store
from wsi.verdict import Verdict

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class SlideResult:
    """One slide's tiles, counted by label and by verdict. `mpp` is that of the tiles."""

    name: str
    source: Path
    mpp: float | None = None
    colour: str = ""
    labels: Counter[str] = field(default_factory=Counter)
    verdicts: Counter[str] = field(default_factory=Counter)
    median_sharpness: float | None = None
    median_nuclei: float | None = None
    warnings: list[str] = field(default_factory=list)
    drawn: list[str] = field(default_factory=list)
    annotations: Path | None = None
    annotation_origin: str = ""
    failure: str = ""
    thumbnail: bytes = field(default=b"", repr=False)

    @property
    def tiles(self) -> int:
        """How many tiles were written."""
        return self.labels.total()


@dataclass(frozen=True)
class TileSet(Shown):
    """A folder of tiles. `warnings` concern the cohort as a whole."""

    folder: Path
    slides: list[SlideResult] = field(repr=False)
    warnings: list[str]

    @property
    def cases(self) -> Path:
        """The case table."""
        return self.folder / store.CASES

    @property
    def report(self) -> Path:
        """The quality report."""
        return self.folder / store.REPORT

    @property
    def labels(self) -> Counter[str]:
        """The number of tiles with each label; the empty label means unlabelled."""
        spellings: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for slide in self.slides:
            for label, count in slide.labels.items():
                counts[spellings.setdefault(name_key(label), label)] += count
        return counts

    @property
    def tiles(self) -> int:
        """How many tiles there are."""
        return self.labels.total()

    @property
    def failures(self) -> list[str]:
        """One message for each slide that is missing in whole or in part."""
        return [slide.failure for slide in self.slides if slide.failure]

    @property
    def summary(self) -> str:
        """The result in a sentence."""
        used = sum(slide.tiles > 0 for slide in self.slides)
        text = (
            f"{counted(self.tiles, 'tile')} from {used:,} of {counted(len(self.slides), 'slide')}"
        )
        text += f": {listed(self.labels)}." if any(self.labels) else "."
        inked = sum(slide.verdicts[Verdict.INK.words] for slide in self.slides)
        return text + f" Left out for marker ink (--max-ink): {inked:,}." * bool(inked)

    @property
    def tables(self) -> "dict[str, pd.DataFrame]":
        """`slides`, and the `cases`."""
        from tiletrial_core.cases import read_cases

        return super().tables | ({"cases": read_cases(self.cases)} if self.tiles else {})

    def findings(self) -> list[Block]:
        """The summary, and all that went wrong."""
        warnings = [f"{slide.name}: {text}" for slide in self.slides for text in slide.warnings]
        return [Finding(self.summary), *map(Caution, (*self.failures, *self.warnings, *warnings))]

    def slide_table(self) -> DataTable:
        return DataTable(
            "Tiles kept from each slide.",
            [_row(slide) for slide in self.slides],
            note="Sharpness (variance of the Laplacian) and nuclei (share of pixels) are medians "
            "of the kept tiles. A slide that is far less sharp than the rest may be out of focus.",
            name="slides",
            formats={"Sharpness": ",.0f"},
        )

    def _blocks(self) -> list[Block]:
        return [*self.findings(), self.slide_table()]

    def raise_for_failures(self) -> None:
        """Raise a `TiletrialError` that names every slide that failed, if any did."""
        if self.failures:
            heading = f"{counted(len(self.failures), 'slide')} failed, in whole or in part:"
            raise TiletrialError("\n".join([heading, *self.failures]))


def _row(slide: SlideResult) -> dict[str, object]:
    return {
        "Slide": slide.name,
        "Kept": slide.tiles,
        "Labels": "failed" if slide.failure and not slide.tiles else listed(slide.labels),
        "µm per pixel": slide.mpp,
        "Sharpness": slide.median_sharpness,
        "Nuclei": slide.median_nuclei,
        "Colour": slide.colour,
    }


def listed(counts: Counter[str]) -> str:
    """Counts in words, largest first."""
    return ", ".join(f"{count:,} {name or 'unlabelled'}" for name, count in counts.most_common())
