"""The cohort's quality report."""

from collections import Counter
from dataclasses import asdict

from tiletrial_core.options import flag
from tiletrial_core.report import (
    Block,
    DataTable,
    Document,
    Gallery,
    Heading,
    Paragraph,
    Picture,
)
from tiletrial_core.wording import counted
from wsi.options import TileOptions
from wsi.tileset.result import TileSet, listed
from wsi.verdict import Verdict

_REASONS = {
    Verdict.BACKGROUND: "No stained tissue was found in the tile.",
    Verdict.LITTLE_TISSUE: "It holds some tissue, but not enough (--min-tissue).",
    Verdict.INK: "Marker ink covers too much of it (--max-ink).",
    Verdict.BLURRED: "Its sharpness is below --min-sharpness.",
    Verdict.FEW_NUCLEI: "Its share of nuclei is below --min-nuclei.",
    Verdict.NOT_SAMPLED: "The random sample was full (--per-slide, --per-class).",
    Verdict.DAMAGED: "The file's image data could not be decoded there.",
}


def tiling_report(tiles: TileSet, options: TileOptions) -> Document:
    """One page with every slide's counts, problems and overview."""
    verdicts = sum((slide.verdicts for slide in tiles.slides), Counter[str]())
    rejected = [
        {"Reason": verdict.words, "Tiles": verdicts[verdict.words], "Meaning": meaning}
        for verdict, meaning in _REASONS.items()
        if verdicts[verdict.words]
    ]
    pictures = [
        Picture(slide.thumbnail, "jpeg", f"{slide.name}: {listed(slide.verdicts) or 'no tiles'}")
        for slide in tiles.slides
        if slide.thumbnail
    ]
    blocks: list[Block] = [
        *tiles.findings(),
        Heading("Slides"),
        tiles.slide_table(),
        *([DataTable("Tiles that were rejected, by reason.", rejected)] if rejected else []),
        Heading("Overviews"),
        Gallery(
            "Kept tiles are outlined in the colour of their class. Rejected tiles are filled in "
            "the colour of the reason, and background is left bare. The folder overviews holds "
            "each picture at full size.",
            pictures,
            columns=min(2, len(pictures)) or 1,
        ),
        Heading("Settings"),
        Paragraph(_settings(options)),
    ]
    subtitle = f"{counted(len(tiles.slides), 'slide')}, tiles of {options.size} pixels"
    return Document("Tiling quality report", subtitle, blocks)


def _settings(options: TileOptions) -> str:
    defaults = asdict(TileOptions())
    chosen = [
        flag(name) if value is True else f"{flag(name)} {value}"
        for name, value in asdict(options).items()
        if value != defaults[name]
    ]
    return f"Defaults, except for {', '.join(chosen)}." if chosen else "All defaults."
