"""A report with its downloads, and the page that makes one from an uploaded file."""

import base64
from importlib.resources import files
from typing import Any

import streamlit as st

import reader_study
from apps.pairs import pairs
from tiletrial_core.errors import InputError
from tiletrial_core.grids import WORKBOOK_SUFFIXES

MAX_UPLOAD_MEGABYTES = 100
_DOWNLOADS = {
    "report.pdf": "PDF",
    "report.html": "HTML",
    "tables.xlsx": "Tables",
    "figures.zip": "Figures",
    "results.json": "JSON",
}


def show_report(downloads: dict[str, bytes]) -> None:
    show_files(downloads, _DOWNLOADS)


def show_files(content: dict[str, bytes], labels: dict[str, str]) -> None:
    """Show report.html below a download for each file that has a label, itself among them.

    The files travel inside this session's own connection. Streamlit's download buttons would
    put them at /media addresses, which anyone could fetch without signing in.
    """
    assets = files("apps.web") / "assets"
    panel = st.components.v2.component(
        "tiletrial_report",
        css=(assets / "report.css").read_text(),
        js=(assets / "report.js").read_text(),
    )
    downloads = [
        {"name": name, "label": label, "base64": base64.b64encode(content[name]).decode()}
        for name, label in labels.items()
    ]
    panel(data=downloads, key="report")


def upload_page() -> None:
    """Analyse a ratings file without a terminal. Nothing of it stays on disk."""
    st.title("Analyse a ratings file")
    upload = st.file_uploader(
        "A table with the columns reader, arm, case, truth and scores (CSV or xlsx), "
        "an iMRMC file or an RJafroc workbook",
        type=["csv", "tsv", "txt", "imrmc", *WORKBOOK_SUFFIXES],
        max_upload_size=MAX_UPLOAD_MEGABYTES,
    )
    options = _options()
    if upload is None:
        return
    try:
        options["columns"] = pairs("--column", options["columns"], "ROLE=HEADER")
        with st.spinner("Analysing"):
            result = reader_study.analyze_upload(upload.name, upload.getvalue(), **options)
            show_report(result.downloads())
    except InputError as error:
        # The message quotes the file, so it must not be read as Markdown.
        st.error("The file cannot be analysed.")
        st.text(str(error))


def _options() -> dict[str, Any]:
    with st.expander("Options"):
        table, method = st.columns(2)

        def listed(label: str) -> list[str]:
            typed = table.text_input(label, placeholder="with commas between")
            return [name.strip() for name in typed.split(",") if name.strip()]

        return {
            "columns": listed("Columns, as reader=Who (--column)"),
            "sheets": listed("Worksheets (--sheet)"),
            "raters": listed("Columns that are readers (--raters)"),
            "standalone": listed("Readers that are models (--standalone)"),
            "positive": table.text_input("Positive class (--positive)") or None,
            "reference": table.text_input("Arm to compare with (--reference)") or None,
            "threshold": table.number_input("Positive from this score (--threshold)", value=None),
            "primary": table.text_input("Primary endpoint (--primary)") or None,
            "cluster_by": method.text_input("Column of clusters, or none (--cluster-by)") or None,
            "covariance": method.selectbox("Covariance (--covariance)", ["jackknife", "delong"]),
            "normalize": method.selectbox("Rescaling (--normalize)", ["none", "sum", "softmax"]),
            "fixed": method.selectbox("Fixed (--fixed)", ["none", "readers", "cases"]),
            "margin": method.number_input(
                "Non-inferiority margin (--margin)", value=None, format="%.3f"
            ),
        }
