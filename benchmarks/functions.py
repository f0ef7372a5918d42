"""Every public Python function, on an input of the usual size and on ten times that.

Imports are left out. The inputs are those of `benchmarks.commands`, or made slides.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from openslide import OpenSlide

import classifiers
import reader_study
import wsi
from benchmarks.commands import (
    ASKING_CASES,
    RECIPE,
    STUDY_CASES,
    TILE_COUNTS,
    rated_study,
    tile_set,
)
from benchmarks.harness import header, made_slide, main, row, seconds
from tests.reader_study.simulated import Simulation
from tests.wsi.slides import feature, write_geojson
from tiletrial_core.cases import read_cases, write_cases
from tiletrial_core.scores import read_scores, write_scores

Work = Callable[[], object]
Times = Iterator[tuple[str, str]]


def once(work: Work) -> str:
    return f"{seconds(work):.3g} s"


def repeated(work: Work, peer: Work | None = None) -> str:
    """The median of three calls, and in brackets that of the peer."""
    return f"{seconds(work, 3):.3g} s" + (f" ({seconds(peer, 3):.3g})" if peer else "")


def table(measure: Callable[[int], Times], sizes: tuple[int, int], unit: str) -> None:
    dict(measure(sizes[0] // 2))  # Pays for the imports.
    columns = [dict(measure(size)) for size in sizes]
    header("Function", *(f"{size:,} {unit}" for size in sizes))
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


def slides(scratch: Path) -> None:
    def measure(copies: int) -> Times:
        path = made_slide(scratch, copies // 4, 4)
        yield "`info`", repeated(partial(wsi.info, path))
        yield "`tile`", once(partial(wsi.tile, path, scratch / f"tiles of {copies}"))
        corners = [(tile.x, tile.y) for tile in wsi.stream_tiles(path)]

        def by_openslide() -> None:
            with OpenSlide(path) as slide:
                for corner in corners:
                    np.asarray(slide.read_region(corner, 0, (256, 256)).convert("RGB"))

        def by_region() -> None:
            with wsi.open_slide(path) as slide:
                for corner in corners:
                    slide.read_region(*corner, 256, 256)

        def overview() -> None:
            with wsi.open_slide(path) as slide:
                slide.overview(1024)

        def streamed() -> int:
            return sum(1 for _ in wsi.stream_tiles(path))

        yield "`stream_tiles`", repeated(streamed, by_openslide)
        yield "`read_region` on the same tiles", repeated(by_region, by_openslide)
        opened = repeated(lambda: wsi.open_slide(path).close(), lambda: OpenSlide(path).close())
        yield "`open_slide`", opened
        yield "`overview`", repeated(overview, lambda: OpenSlide(path).get_thumbnail((1024, 1024)))

    table(measure, (16, 160), "copies of 6.6 MP")


def tables(scratch: Path) -> None:
    def measure(count: int) -> Times:
        folder = scratch / f"{count} things"
        (folder / "slides").mkdir(parents=True)
        for number in range(count):
            (folder / f"slides/{number}.svs").hardlink_to(made_slide(scratch, 1, 1))
        found = wsi.find_slides(folder / "slides")
        yield "`find_slides`", repeated(partial(wsi.find_slides, folder / "slides"))
        yield "`slide_names`", repeated(partial(wsi.slide_names, found))

        ring = shapely.get_coordinates(shapely.Point(50, 50).buffer(40, quad_segs=25)).round(2)
        areas = (feature("Tumor", (ring + 100 * number).tolist()) for number in range(count))
        drawn = write_geojson(folder / "areas.geojson", *areas)

        def by_shapely() -> list[shapely.Geometry]:
            features = json.loads(drawn.read_text())["features"]
            return [shapely.geometry.shape(each["geometry"]) for each in features]

        yield "`read_regions`", repeated(partial(wsi.read_regions, drawn), by_shapely)

        scores = Simulation(readers=5, slides=count // 5, tiles=50, classes=3).table()
        cases = pd.DataFrame({"case": range(100 * count), "label": "scc", "slide": "one"})
        cases["image"] = [str(folder / f"{case}.png") for case in cases["case"]]
        for frame, write, read in (
            (cases, write_cases, read_cases),
            (scores, write_scores, read_scores),
        ):
            file = folder / "table.csv"
            plain = partial(frame.to_csv, folder / "plain.csv", index=False)
            yield f"`{write.__name__}`", repeated(partial(write, frame, file), plain)
            yield f"`{read.__name__}`", repeated(partial(read, file), partial(pd.read_csv, file))

    table(measure, (1000, 10_000), "slides or polygons, and 100 times as many rows")


def models(scratch: Path) -> None:
    def measure(count: int) -> Times:
        folder = tile_set(scratch, count)
        tiles, model, other = folder / "tiles", folder / "model", folder / "other"
        (folder / "tiny.toml").write_text(RECIPE)
        recipe = classifiers.load_recipe(folder / "tiny.toml")
        yield "`load_recipe`", repeated(partial(classifiers.load_recipe, folder / "tiny.toml"))
        yield "`train`", once(partial(classifiers.train, tiles, model, recipe))
        yield (
            "`compare`",
            once(partial(classifiers.compare, tiles, folder / "grid", recipe, seeds=2)),
        )
        classifiers.train(tiles, other, recipe.changed(network={"pooling": ["mean"]}))
        yield "`ensemble`", once(partial(classifiers.ensemble, [model, other], folder / "both"))
        yield "`load_model`", repeated(partial(classifiers.load_model, model))
        yield "`predict`", once(partial(classifiers.predict, model, tiles, folder / "scores"))

    table(measure, TILE_COUNTS, "tiles")


def studies(scratch: Path) -> None:
    def measure(cases: int) -> Times:
        folder = rated_study(scratch, cases)
        protocol, study, ratings = folder / "STUDY.toml", folder / "study", folder / "ratings.csv"
        yield (
            "`create_study`",
            once(partial(reader_study.create_study, protocol, folder / "another")),
        )
        yield (
            "`open_study`, and its `status`",
            repeated(lambda: reader_study.open_study(study).status()),
        )
        reader_study.open_study(study).close()
        reader_study.open_study(study).export(ratings)
        yield "`analyze` on the study", repeated(lambda: reader_study.analyze(study).to_dict())
        upload = partial(reader_study.analyze_upload, ratings.name, ratings.read_bytes())
        yield "`analyze_upload` on its export", repeated(lambda: upload().to_dict())
        yield "`power`", repeated(partial(reader_study.power, ratings, readers=8, effect=0.05))
        export = partial(reader_study.export_ratings, ratings, folder / "out.imrmc", positive="scc")
        yield "`export_ratings`", once(export)

    table(measure, STUDY_CASES, "cases")


def questions(scratch: Path) -> None:
    def measure(cases: int) -> Times:
        folder = rated_study(scratch, cases, asking=True)
        create = partial(reader_study.create_study, folder / "STUDY.toml", folder / "another")
        yield "`create_study`", once(create)
        study = reader_study.open_study(folder / "study")
        first, second = (case.code for case in study.setup.counted_cases[:2])
        for name, change in {
            "add_reader": "r7",
            "replace_reader": {"r1": "r8"},
            "exclude_case": [first],
            "correct_label": {second: {"ki67": 99}},
        }.items():
            yield f"`amend`, `{name}`", once(partial(study.amend, "Timing", **{name: change}))
        study.close()
        yield "`results`", repeated(study.results)
        yield "`export`", once(partial(study.export, folder / "answers.csv", overwrite=True))
        yield "`analyze` on the study", once(lambda: reader_study.analyze(study.folder).to_dict())

    table(measure, ASKING_CASES, "cases, with five questions")


if __name__ == "__main__":
    main(slides, tables, models, studies, questions)
