"""A report's tables as a workbook, with every digit kept."""

import io
import re

from tiletrial_core.report.document import DataTable, Document, is_figure

_HEADER_ROW = 2
_LONGEST_SHEET_NAME = 31


def to_xlsx(document: Document) -> bytes:
    from xlsxwriter import Workbook

    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True})
        ruled = book.add_format({"bold": True, "bottom": 1})
        for _, label, table in document.numbered():
            if not isinstance(table, DataTable):
                continue
            table = table.with_limits_apart()
            sheet = book.add_worksheet(_sheet_name(label, table.name))
            # `write_string` never makes a formula or a link of what users typed.
            for place, column in enumerate(table.columns):
                sheet.write_string(_HEADER_ROW, place, column, ruled)
            columns = table.columns
            for line, (row, printed) in enumerate(zip(table.rows, table.cells, strict=True), 1):
                for place, column in enumerate(columns):
                    if is_figure(row.get(column)):
                        sheet.write_number(_HEADER_ROW + line, place, row[column])
                    elif printed[place]:
                        sheet.write_string(_HEADER_ROW + line, place, printed[place])
            sheet.autofit()  # Before the long caption, which would widen the first column.
            sheet.write_string(0, 0, f"{label}. {table.caption}", bold)
            sheet.write_string(1, 0, f"{document.subtitle.rstrip('.')}. {table.note}".strip())
            sheet.freeze_panes(_HEADER_ROW + 1, 0)
    return content.getvalue()


def _sheet_name(label: str, name: str) -> str:
    allowed = re.sub(r"[\[\]:*?/\\']", " ", name)
    return (f"{label.split()[-1]} {allowed}" if name else label)[:_LONGEST_SHEET_NAME].strip()
