"""A report as one HTML file that loads nothing else."""

import base64
from pathlib import Path

from tiletrial_core.files import write_bytes
from tiletrial_core.names import REPORT_FILE
from tiletrial_core.report.document import Document


def to_html(document: Document, template: str = "report.html") -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template(template).render(document=document)


def write_report(document: Document, folder: Path) -> None:
    # A file's name may hold bytes that are no text.
    write_bytes(folder / REPORT_FILE, to_html(document).encode(errors="replace"))
