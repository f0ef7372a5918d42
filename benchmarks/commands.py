"""Every command and staff page, on an input of the usual size and on ten times that.

Tiles are synthetic and readers simulated. The network is the `tiny` one, so that the times are
those of everything around it.
"""

import json
import shutil
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from playwright.sync_api import Locator

from benchmarks.harness import TILETRIAL, chromium, data, header, main, row, run, seconds
from reader_study import create_study, open_study
from reader_study.simulated_readers import simulate_readers
from tests.apps.web.driver import RatingPage, Server, link_for, sign_in
from tests.classifiers.samples import write_tiles
from tests.reader_study.study.helpers import QUESTIONS, write_answers, write_tables

RECIPE = 'extends = "default"\n[network]\nmodel = "tiny"\nsize = 32\n'
PROTOCOL = """\
cases = "cases.csv"
assistance = "scores.csv"
readers = ["r1", "r2", "r3", "r4", "r5", "r6"]
washout_days = 0
simulated = true
"""
ASKING = f"""{PROTOCOL}primary_question = "grade"
questions = {json.dumps(QUESTIONS, separators=(", ", " = "))}
"""
TILE_COUNTS, STUDY_CASES, ASKING_CASES = (2000, 20_000), (800, 8000), (240, 2400)


def start(scratch: Path) -> None:
    header("Command", "Seconds, median of 9")
    for command in ("--help", "tile --help"):
        median = statistics.median(run(TILETRIAL, *command.split()).seconds for _ in range(9))
        row(f"`{command}`", f"{median:.2f}")


def demo(scratch: Path) -> None:
    header("Command", "Seconds")
    row("`demo --no-serve`", f"{run(TILETRIAL, 'demo', '--no-serve', cwd=scratch).seconds:.0f}")


def side_by_side(folders: dict[str, Path], commands: Sequence[str]) -> None:
    header("Command", *folders)
    for command in commands:
        runs = (run(TILETRIAL, *command.split(), cwd=folder) for folder in folders.values())
        row(f"`{command}`", *(f"{each.seconds:.1f} s, {each.megabytes:,.0f} MB" for each in runs))


def slides(scratch: Path) -> None:
    (scratch / "tiny.toml").write_text(RECIPE)
    tiles = write_tiles(scratch / "few tiles")
    tiles.write_text(tiles.read_text().replace(",1.0,", ",4.0,"))  # As wide as 256 px at 0.5.
    run(TILETRIAL, "train", tiles, "-o", scratch / "model", "--recipe", scratch / "tiny.toml")
    folders = {}
    for count in (20, 200):
        folder = folders[f"{count} slides"] = scratch / f"{count} slides"
        (folder / "slides").mkdir(parents=True)
        for number in range(count):
            shutil.copy(data("slides/CMU-1-Small-Region.svs"), folder / f"slides/{number}.svs")
    commands = ["info slides", "tile slides -o tiles", "tile slides -o tiles"]
    side_by_side(folders, [*commands, "predict ../model slides -o maps"])


def tile_set(scratch: Path, count: int) -> Path:
    """A folder with this many synthetic tiles in `tiles`."""
    folder = scratch / f"{count} tiles"
    folder.mkdir()
    write_tiles(folder / "tiles", slides=count // 100, per_class=(12, 15, 73), tint_noise=20)
    return folder


def models(scratch: Path) -> None:
    (scratch / "tiny.toml").write_text(RECIPE)
    folders = {}
    for count in TILE_COUNTS:
        folder = folders[f"{count:,} tiles"] = tile_set(scratch, count)
        (folder / "other.toml").write_text(RECIPE + 'pooling = ["mean"]\n')
    commands = (
        "train tiles -o model --recipe ../tiny.toml",
        "train tiles -o other --recipe other.toml",
        "compare tiles -o grid --recipe ../tiny.toml --seeds 2",
        "ensemble model other -o both",
        "predict model tiles -o scores",
        "predict both tiles -o scores",
    )
    side_by_side(folders, commands)


def rated_study(scratch: Path, cases: int, asking: bool = False) -> Path:
    """A folder with the tables, and in `study` an open study that six readers have finished.

    If it is `asking`, it has a question of each of the five types.
    """
    folder = scratch / f"{cases} cases{' with questions' * asking}"
    if not folder.exists():
        write_tables(folder, cases, size=64)
        if asking:
            write_answers(folder)
        (folder / "STUDY.toml").write_text(ASKING if asking else PROTOCOL)
        simulate_readers(create_study(folder / "STUDY.toml", folder / "rated"))
    for name in ("study", "another"):
        shutil.rmtree(folder / name, ignore_errors=True)
    shutil.copytree(folder / "rated", folder / "study")
    return folder


def studies(scratch: Path) -> None:
    commands = (
        "study create STUDY.toml -o another",
        *(f"study {verb} study" for verb in ("invite", "status", "close", "verify")),
        "study export study -o ratings.csv",
        "study backup study -o backup.zip",
        "analyze study -o report",
        "power study --readers 8 --effect 0.05",
        "export study -o ratings.imrmc --positive scc",
    )
    side_by_side({f"{n:,} cases": rated_study(scratch, n) for n in STUDY_CASES}, commands)


def questions(scratch: Path) -> None:
    amendments = ("--add-reader r7", "--replace-reader r1=r8", "--exclude-case SECRET-case-1")
    commands = (
        "study create STUDY.toml -o another",
        *(f"study amend study {change} --reason timing" for change in amendments),
        "study amend study --correct-label SECRET-case-2:ki67=5 --reason timing",
        "study status study",
        "study close study --yes",
        "study export study -o answers.csv --overwrite",
        "analyze study -o report",
        "power study --readers 8 --effect 0.05",
    )
    folders = {f"{n:,} cases": rated_study(scratch, n, asking=True) for n in ASKING_CASES}
    side_by_side(folders, commands)


def pages(scratch: Path) -> None:
    columns = [dict(_page_times(rated_study(scratch, cases))) for cases in STUDY_CASES]
    header("In Chromium", *(f"{cases:,} cases" for cases in STUDY_CASES))
    for step in columns[0]:
        row(step, *(f"{column[step]:.1f} s" for column in columns))


def _page_times(folder: Path) -> Iterator[tuple[str, float]]:
    def from_click(name: str, until: Locator) -> float:
        return seconds(lambda: (page.get_by_text(name, exact=True).click(), until.wait_for()))

    fresh = create_study(folder / "STUDY.toml", folder / "another")
    open_study(folder / "study").close()
    with chromium() as browser:
        with Server(fresh.folder):
            started = time.perf_counter()
            RatingPage(sign_in(browser, link_for(fresh, "r1")))
            yield "A reader's link to their first tile", time.perf_counter() - started

        started = time.perf_counter()
        with Server(folder / "study") as server:
            yield "`serve`, until it listens", time.perf_counter() - started
            started = time.perf_counter()
            page = sign_in(browser, server.coordinator_link)
            progress = page.get_by_role("row").filter(has_text="finished").last
            progress.wait_for()
            yield "The coordinator's link to Progress", time.perf_counter() - started
            report = page.frame_locator("iframe[title=Report]").locator(".finding")
            people = page.get_by_text("New links for all readers")
            yield "People", from_click("People", people)
            yield "Results, with the report", from_click("Results", report)
            yield "Progress", from_click("Progress", progress)
            yield "Results again", from_click("Results", report)


if __name__ == "__main__":
    main(start, demo, slides, models, studies, questions, pages)
