"""Analysing a ratings file that arrives as bytes."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from reader_study.analysis import Analysis, analyze
from tiletrial_core.errors import InputError


def analyze_upload(name: str, content: bytes, **options: Any) -> Analysis:
    """`analyze` for a file called `name`, which is kept only while it is read."""
    with tempfile.TemporaryDirectory() as folder:
        # The sender chose the name, so only its ending reaches the disk.
        path = Path(folder, "upload" + Path(name).suffix[:10].replace("\0", ""))
        path.write_bytes(content)
        try:
            result = analyze(path, **options)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from error
    provenance = result.values["provenance"] | {"Source": name}
    return replace(result, values=result.values | {"provenance": provenance})
