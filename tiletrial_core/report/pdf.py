"""A report as a PDF, typeset by Typst, which brings its own fonts."""

import json
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

from tiletrial_core.report.document import Block, Chart, DataTable, Document, Gallery


def to_pdf(document: Document) -> bytes:
    import typst

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # The template reads all text as data, so none of it can act as Typst markup.
        blocks = [
            {"type": kind, "label": label, **_fields(block, folder / str(place))}
            for place, (kind, label, block) in enumerate(document.numbered())
        ]
        content = {"title": document.title, "subtitle": document.subtitle, "blocks": blocks}
        (folder / "document.json").write_text(json.dumps(content))
        template = folder / "report.typ"
        template.write_bytes((files(__package__) / "templates" / template.name).read_bytes())
        chart_fonts = files("matplotlib") / "mpl-data" / "fonts" / "ttf"
        return typst.compile(str(template), format="pdf", font_paths=[str(chart_fonts)])


def _fields(block: Block, stem: Path) -> dict[str, Any]:
    match block:
        case DataTable():
            names = ("caption", "note", "columns", "numeric", "cells")
            return {name: getattr(block, name) for name in names}
        case Chart():
            return {"caption": block.caption, "svg": block.svg}
        case Gallery():
            pictures = []
            for place, picture in enumerate(block.pictures):
                file = stem.with_suffix(f".{place}.{picture.format}")
                file.write_bytes(picture.content)
                pictures.append({"file": file.name, "caption": picture.caption})
            return {"caption": block.caption, "columns": block.columns, "pictures": pictures}
    return vars(block)
