"""One document model for every report, and its HTML, PDF and workbook forms."""

from tiletrial_core.report.document import (
    Block,
    Caution,
    Chart,
    DataTable,
    Document,
    Finding,
    Gallery,
    Heading,
    Paragraph,
    Picture,
    printed,
)
from tiletrial_core.report.html import to_html, write_report
from tiletrial_core.report.notebook import Shown
from tiletrial_core.report.pdf import to_pdf
from tiletrial_core.report.workbook import to_xlsx

__all__ = [
    "Block",
    "Caution",
    "Chart",
    "DataTable",
    "Document",
    "Finding",
    "Gallery",
    "Heading",
    "Paragraph",
    "Picture",
    "Shown",
    "printed",
    "to_html",
    "to_pdf",
    "to_xlsx",
    "write_report",
]
