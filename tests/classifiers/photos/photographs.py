"""Synthetic photographs, and recipes small enough for tests."""

import io

import cv2
import numpy as np
import pandas as pd
import pillow_heif
from PIL import ExifTags, Image

from classifiers import load_recipe

pillow_heif.register_heif_opener()

MUCOSA, RED, WHITE = (205, 120, 115), (200, 45, 60), (225, 205, 215)
SECRET = "Patient Zero"
SMALL = load_recipe("photo").changed(
    network={"model": "tiny", "size": 48, "stages": "last"}, split={"folds": 3}
)


def mouth(random, width=128, height=96, spot=None, place=(0.5, 0.5), mucosa=MUCOSA, grain=4):
    """Mottled mucosa, with a round `spot` of some colour at a `place` given as shares.

    Without `grain` it counts as blurred.
    """
    pixels = np.full((height, width, 3), mucosa, np.float32)
    if spot:
        centre = round(place[0] * width), round(place[1] * height)
        cv2.circle(pixels, centre, min(width, height) // 5, spot, -1)
    mottle = random.normal(0, 12, (24, 32)).astype(np.float32)
    pixels += cv2.resize(mottle, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]
    pixels += random.spawn(1)[0].normal(0, grain, (height, width, 1))
    return pixels.clip(0, 255).astype(np.uint8)


def phone_file(pixels, kind="JPEG", orientation=1, **options):
    """Stored pixels with an orientation, a location and a name, as a phone would save them."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.Base.ImageDescription] = SECRET
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (48.0, 51.0, 30.0)}
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind, exif=exif.tobytes(), **{"quality": 92} | options)
    return content.getvalue()


def write_photographs(folder, patients=18, labels=("benign", "malignant"), seed=0):
    """Two photographs of each patient. Those with the last label have a red spot."""
    random, rows = np.random.default_rng(seed), []
    for number in range(2 * patients):
        patient = number // 2
        label = labels[patient % len(labels)]
        pixels = mouth(random, spot=RED if label == labels[-1] else None)
        (folder / f"{number}.jpg").write_bytes(phone_file(pixels))
        site = ("Tongue", "Cheek", "Palate")[patient % 3]
        rows.append((f"c{number}", f"{number}.jpg", label, f"{patient:03}", site))
    table = pd.DataFrame(rows, columns=["case", "image", "label", "patient", "Site"])
    table.to_csv(folder / "cases.csv", index=False)
    return folder / "cases.csv"
