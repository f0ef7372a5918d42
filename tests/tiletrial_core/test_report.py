import io
import subprocess

import openpyxl
import pytest
from matplotlib.figure import Figure
from PIL import Image

from tiletrial_core import report
from tiletrial_core.report.charts import drawing

HOSTILE = ["=1+1", "<b>bold</b>", '#read("x")', "$x^$"]


@drawing
def bars():
    figure = Figure(figsize=(4, 2), layout="constrained")
    figure.subplots().bar(HOSTILE, range(4))
    return figure


@pytest.fixture(scope="module")
def document():
    picture = io.BytesIO()
    Image.new("RGB", (8, 8), "pink").save(picture, "png")
    rows = [{"Reader": name, "AUC": 0.123456789, "Cases": 1200} for name in HOSTILE]
    rows.append({"Reader": "absent", "AUC": float("nan")})
    blocks = [
        report.Finding(HOSTILE[1]),
        report.Caution(HOSTILE[2]),
        report.Heading("Results"),
        report.Paragraph(HOSTILE[3]),
        report.DataTable("Readers", rows, note="A note.", name="by [reader]"),
        report.Chart("Bars", bars()),
        report.Gallery("Tiles", [report.Picture(picture.getvalue(), "png", HOSTILE[1])]),
    ]
    return report.Document("A title", "A subtitle", blocks)


def test_html_shows_users_text_as_text_and_loads_nothing(document, chromium):
    page = chromium.new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_content(report.to_html(document))

    assert page.locator("td:first-child").all_inner_texts() == [*HOSTILE, "absent"]
    assert page.locator("tbody tr").first.inner_text().split() == ["=1+1", "0.123", "1,200"]
    assert page.locator("figcaption b").all_inner_texts() == ["Table 1.", "Figure 1.", "Figure 2."]
    assert page.locator(".chart").evaluate("image => image.naturalWidth") == 384
    assert requests == []


def test_pdf_shows_users_text_as_text(document, program):
    command = [program("pdftotext"), "-", "-"]
    text = subprocess.check_output(command, input=report.to_pdf(document)).decode()

    assert all(name in text for name in HOSTILE)
    assert "nan" not in text


def test_workbook_keeps_digits_and_holds_no_formula(document):
    sheet = openpyxl.load_workbook(io.BytesIO(report.to_xlsx(document))).active

    assert [cell.value for cell in sheet[4]] == ["=1+1", 0.123456789, 1200]
    assert sheet["A4"].data_type == "s"


def test_a_figure_is_reproducible():
    assert bars() == bars()


def test_intervals_and_p_values_are_printed_without_hiding_their_side():
    rows = [{"CI": (-0.0004, 0.088), "p": p} for p in (0.0004, 0.0497, 0.0625, 0.3)]
    table = report.DataTable("Tests.", rows, formats={"p": "p"})
    assert table.cells[0][0] == "−0.0004 to 0.088"
    assert [p for _, p in table.cells] == ["<0.001", "0.0497", "0.0625", "0.300"]
    content = report.to_xlsx(report.Document("Title", "", [table]))
    header, first = openpyxl.load_workbook(io.BytesIO(content)).active.iter_rows(
        3, 4, values_only=True
    )
    assert dict(zip(header, first, strict=True)) == {
        "CI, lower": -0.0004,
        "CI, upper": 0.088,
        "p": 0.0004,
    }


class Result(report.Shown):
    def __init__(self, *blocks):
        self._all = blocks

    def _blocks(self):
        return self._all


def test_a_notebook_shows_users_text_as_text_and_restyles_nothing_else(document, chromium):
    page = chromium.new_page()
    page.set_content("<figure id='other'></figure>" + Result(*document.blocks)._repr_html_())

    assert page.locator("td:first-child").all_inner_texts() == [*HOSTILE, "absent"]
    assert page.locator(".finding").inner_text() == HOSTILE[1]
    assert page.locator("#other").evaluate("each => getComputedStyle(each).marginLeft") == "40px"


def test_a_long_table_is_cut_for_show_and_whole_as_a_data_frame():
    rows = [{"Case": number, "CI": (number / 7, 99.0)} for number in range(50)]
    result = Result(report.Finding("So."), report.DataTable("Cases.", rows))

    assert result._repr_html_().count("<tr>") == 1 + 20
    assert "The first 20 of 50 rows." in result._repr_html_()
    assert result.tables["Cases"].iloc[-1].to_dict() == {
        "Case": 49,
        "CI, lower": 7,
        "CI, upper": 99,
    }
