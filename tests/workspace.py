"""A folder with one small, synthetic example of everything that commands take in."""

import shutil

import pandas as pd

import classifiers
from reader_study import create_study
from reader_study.simulated_readers import simulate_readers
from tests.classifiers.photos.oralcam.helpers import TINY_RECIPE, marked_set
from tests.classifiers.samples import FROZEN, write_slide, write_tiles
from tests.classifiers.slides.cohorts import SMALL, write_cohort
from tests.wsi.slides import feature, square, write_geojson

RECIPE = 'extends = "default"\n[network]\nmodel = "tiny"\nsize = 32\n[split]\nfolds = 1\n'
PROTOCOL = """\
cases = "model/test_cases.csv"
assistance = "model/test_scores.csv"
readers = ["r1", "r2", "r3"]
simulated = true
washout_days = 0
"""


def fill(folder):
    (folder / "slides").mkdir()
    write_slide(folder / "slides" / "a.svs", mpp=0.5)
    (folder / "qupath").mkdir()
    write_geojson(folder / "qupath" / "a.geojson", feature("Tumor", square(512, 0, 1024, 768)))
    (folder / "slides.csv").write_text("slide,patient\na,p1\n")
    (folder / "recipe.toml").write_text(RECIPE)
    classifiers.train(write_tiles(folder / "tiles"), folder / "model", FROZEN, folds=3)
    shutil.copytree(folder / "model", folder / "twin")
    write_cohort(folder / "cohort").to_csv(folder / "cohort.csv", index=False)
    classifiers.train(folder / "cohort", folder / "slide-model", SMALL, sheet=folder / "cohort.csv")
    marked_set(folder, 24)
    (folder / "oralcam.toml").write_text(TINY_RECIPE.format(epochs=1).replace("= 6", "= 1"))
    (folder / "STUDY.toml").write_text(PROTOCOL)
    study = create_study(folder / "STUDY.toml", folder / "closed")
    simulate_readers(study)
    study.close()
    study.export(folder / "ratings.csv")
    pd.read_csv(folder / "ratings.csv").to_excel(folder / "book.xlsx", index=False)
    return folder
