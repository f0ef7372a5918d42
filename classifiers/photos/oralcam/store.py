"""The examinations that people agreed to give, as a case table to label and train on."""

import secrets
import shutil
from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd
from filelock import FileLock
from PIL import Image

from classifiers.photos.intake import bare_jpeg
from classifiers.photos.oralcam.columns import ANSWER, MAP
from classifiers.photos.oralcam.priors import Priors
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.folders import claim_folder
from tiletrial_core.names import CASES_FILE
from tiletrial_core.progress import note
from tiletrial_core.sheets import read_sheet, write_csv

KIND, VERSION = "store of self-examinations", 1


class Store:
    """A folder that only its owner can open. It holds no name, address or time of day."""

    def __init__(self, folder: PathLike) -> None:
        self._folder = claim_folder(folder, KIND, VERSION)
        self._folder.chmod(0o700)

    def keep(
        self, photographs: Sequence[np.ndarray], priors: Sequence[Priors], consent: str
    ) -> bool:
        """Keep all of one examination, or none of it. Returns whether it was kept."""
        person, table = f"exam-{secrets.token_hex(8)}", self._folder / CASES_FILE
        facts = {"patient": person, "date": date.today().isoformat(), "consent": consent}
        try:
            (self._folder / person).mkdir()
            rows = pd.DataFrame(
                self._write(f"{person}/{person}-{number}", *shot) | facts
                for number, shot in enumerate(zip(photographs, priors, strict=True), start=1)
            )
            with FileLock(self._folder / ".lock"):
                earlier = [read_sheet(table, ("case", "image")).rows] if table.exists() else []
                write_csv(pd.concat([*earlier, rows]).fillna(""), table)
        except (OSError, InputError) as error:
            shutil.rmtree(self._folder / person, ignore_errors=True)
            note(f"Error: an examination could not be stored in {self._folder}: {error}")
            return False
        return True

    def _write(self, stem: str, pixels: np.ndarray, priors: Priors) -> dict[str, str]:
        row = {"case": stem.rpartition("/")[2], "image": f"{stem}.jpg"}
        (self._folder / row["image"]).write_bytes(bare_jpeg(pixels, quality=95))
        for name, mask in priors.drawings.items():
            row[name + MAP] = f"{stem}-{name}.png"
            Image.fromarray(mask).save(self._folder / row[name + MAP])
        return row | {ANSWER + question: answer for question, answer in priors.answers.items()}
