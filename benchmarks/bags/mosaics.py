"""Made-up slides of real lung fields (LC25000), whose carcinoma is known field by field.

    python -m benchmarks.bags.mosaics FOLDER

writes 60 slides to FOLDER/slides, with diagnoses.csv, and 60 of other fields to FOLDER/other.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from PIL import Image

FIELD, MPP = 224, 0.5


def lung_fields(lung: Path, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two halves that share no source image, since every field is an augmented copy of one."""
    fields = pd.read_csv(lung / "cases.csv")
    fields["image"] = [lung / name for name in fields["image"]]
    sources = fields.drop_duplicates("slide").sample(frac=1, random_state=seed)
    first = fields["slide"].isin(sources["slide"][sources.groupby("label").cumcount() % 2 == 0])
    return fields[first], fields[~first]


def write_mosaics(
    fields: pd.DataFrame, folder: Path, count: int, side: int = 5, seed: int = 0
) -> pd.DataFrame:
    """Every second slide has 2 to 6 carcinoma fields in 25. Returns a row for each field.

    Slides of one folder repeat fields, so only those of the other half test a model fairly.
    """
    random, placed = np.random.default_rng(seed), []
    normal, carcinoma = fields[fields["label"] == "normal"], fields[fields["label"] != "normal"]
    folder.mkdir(parents=True)
    for number in range(count):
        name, sick = f"{folder.name}-{number:02}", number % 2 * random.integers(2, 7)
        parts = (
            carcinoma.sample(sick, random_state=random),
            normal.sample(side**2 - sick, random_state=random),
        )
        own = pd.concat(parts).sample(frac=1, random_state=random)
        y, x = np.indices((side, side)).reshape(2, -1) * FIELD
        pixels = np.empty((side * FIELD, side * FIELD, 3), np.uint8)
        for image, left, top in zip(own["image"], x, y, strict=True):
            pixels[top : top + FIELD, left : left + FIELD] = Image.open(image)
        tifffile.imwrite(
            folder / f"{name}.svs",
            pixels,
            tile=(FIELD, FIELD),
            compression="jpeg",
            description=f"Aperio Image Library\nA mosaic of unrelated fields|MPP = {MPP}",
            metadata=None,
        )
        placed.append(own.assign(slide=name, x=x, y=y, carcinoma=own["label"] != "normal"))
    return pd.concat(placed, ignore_index=True)[["slide", "x", "y", "carcinoma"]]


def diagnoses(placed: pd.DataFrame) -> pd.DataFrame:
    """The sheet of some mosaics, with a made-up patient for each."""
    labels = placed.groupby("slide")["carcinoma"].any().map({False: "benign", True: "carcinoma"})
    sheet = labels.rename("label").reset_index()
    return sheet.assign(patient="patient-" + sheet["slide"])


def write_cohorts(lung: Path, folder: Path, count: int = 60, seed: int = 0) -> None:
    for name, fields in zip(("slides", "other"), lung_fields(lung, seed), strict=True):
        placed = write_mosaics(fields, folder / name, count, seed=seed + len(name))
        placed.to_csv(folder / f"{name}-fields.csv", index=False)
        sheet = "diagnoses.csv" if name == "slides" else "other-diagnoses.csv"
        diagnoses(placed).to_csv(folder / sheet, index=False)


if __name__ == "__main__":
    write_cohorts(Path(os.environ["TILETRIAL_TEST_DATA"], "tiles", "lung"), Path(sys.argv[1]))
