"""The commands in the README and the docs run, page by page and in order, and the links hold.

Training is cut down to one fold, one epoch and, where it fits, the `tiny` network.
"""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import classifiers
import reader_study
import wsi
from apps.cli import app
from reader_study.simulated_readers import simulate_readers
from tests.classifiers.slides.cohorts import SMALL
from tests.processes import Terminal
from tests.wsi.slides import feature, square, tissue, write_geojson, write_slide

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# A synopsis; a database on another machine; the demo, which has a test of its own.
NOT_RUN = ("[--", "example.org/oral", "tiletrial demo")


def commands(page):
    text = page.read_text().replace("\\\n", " ")
    shown = re.findall(r"^(?: {4})?(tiletrial (?:[a-z]+) .*)$", code_of(text), re.MULTILINE)
    runnable = [line for line in shown if not any(sign in line for sign in NOT_RUN)]
    return [shlex.split(line, comments=True)[1:] for line in runnable]


def code_of(text):
    return "\n".join(re.findall(r"^```sh\n(?s:.*?)^```|^ {4}.*", text, re.MULTILINE))


def cut_down(words):
    if words[0] == "embed":
        return [*words, "--model", "tiny"]
    if words[0] not in ("train", "compare"):
        return words
    line = re.sub(r" --(model|epochs|seeds|folds) \S+", "", shlex.join(words))
    line += " --folds 2" if "--sheet" in words else " --folds 1"
    if not re.search(r"--recipe (photo|oralcam) ", line):  # These name their networks' stages.
        line += " --model tiny"
    if re.search(r"^compare|--optimizer|--recipe (?!photo |slides )", line):
        line += " --epochs 1"
    if words[0] == "compare" and "--sheet" in words:
        line += " --method blend"
    return shlex.split(line + (" --seeds 2" if words[0] == "compare" else ""))


@pytest.fixture
def desk(workspace, page):
    """The workspace, with its files under the other names that the pages use."""
    shutil.copytree("tiles", "other-tiles")
    halves = feature("normal", square(0, 0, 512, 512)), feature("scc", square(512, 0, 1024, 512))
    for seed, name in enumerate("abcde"):
        write_slide(Path(f"slides/{name}.svs"), tissue(1024, 512, seed))
        write_geojson(Path(f"qupath/{name}.geojson"), *halves)
    Path("masks").mkdir()
    for name in "abcde":
        Image.fromarray(np.uint8([[1, 2]]).repeat(64, 0).repeat(64, 1)).save(f"masks/{name}.png")
    Path("slides.csv").write_text("slide,patient\na,p1\nb,p2\nc,p3\nd,p4\ne,p5\n")
    labelled = pd.read_csv("slides.csv").assign(label=["normal", "scc"] * 2 + ["scc"], site="North")
    labelled.to_csv("other-hospital.csv", index=False)
    if "diagnoses.csv" in page.read_text():
        write_diagnosed_slides(halves)
    shutil.copytree("qupath", "drawn")
    shutil.copy("ratings.csv", "pilot.csv")
    pd.read_csv("slides.csv").to_excel("slides.xlsx", index=False)
    cases = pd.read_csv("tiles/cases.csv", dtype=str).groupby(["slide", "label"]).head(1)
    for case in cases.itertuples():
        Path("photos", case.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(Path("tiles", case.image), Path("photos", case.label))
        label_file = Path("export/labels", case.image).with_suffix(".txt")
        label_file.parent.mkdir(parents=True, exist_ok=True)
        label_file.write_text("0 0.5 0.5 0.4 0.4\n" if case.label == "scc" else "")
    shutil.copytree("photos/scc", "new-photos")
    Path("export/data.yaml").write_text("names: [caries]\n")
    labels = cases["label"].map({"normal": "normal", "other": "mimic", "scc": "cancer"})
    photos = cases.assign(image="tiles/" + cases["image"], label=labels, lesion_type="ulcer")
    photos.to_csv("cases.csv", index=False)
    write_biopsies(photos[["case", "image", "patient"]].head(12))
    return workspace


def write_diagnosed_slides(regions):
    """Enough slides to learn from their diagnoses, and two of other patients."""
    for seed, name in enumerate("fghijklmn", start=5):
        folder = "slides" if name < "m" else "new-slides"
        write_slide(Path(folder, f"{name}.svs"), tissue(512, 256, seed))
    for name in "fghijkl":
        write_geojson(Path(f"qupath/{name}.geojson"), regions[0])
    sheet = pd.DataFrame({"slide": [*"abcdefghijklmn"], "patient": [f"p{n}" for n in range(1, 15)]})
    sheet[:12].to_csv("slides.csv", index=False)
    sheet = sheet.assign(label=["benign", "carcinoma"] * 7, site=[*"AABBCCAABBCCDD"])
    sheet = sheet.assign(grade=(["none", "low", "high"] * 5)[:14])
    sheet[:12].to_csv("diagnoses.csv", index=False)
    sheet[12:].to_csv("new.csv", index=False)


def write_biopsies(cases):
    """The tables of docs/questions.md, and the protocols that it shows."""
    place = np.arange(len(cases))
    grades = np.array(["none", "mild", "moderate", "severe"])[place % 4]
    answers = pd.DataFrame({"diagnosis": np.where(place % 4, "dysplasia", "benign")}, cases.index)
    answers = answers.assign(grade=grades, ki67=5 * place)
    cases.join(answers).assign(simulated=True).to_csv("biopsies.csv", index=False)
    cases[["case"]].join(answers.add_prefix("advice_")).to_csv("advice.csv", index=False)
    for page in ("questions.md", "slide-models.md"):
        text = (ROOT / "docs" / page).read_text()
        for name, protocol in re.findall(r"```toml\n# (\S+)\n(.*?)```", text, re.DOTALL):
            Path(name).write_text(protocol)


def make_way_for(words):
    """A page may write to a folder that the workspace has filled for other pages."""
    if words[0] in ("tile", "train") and "-o" in words:
        shutil.rmtree(words[words.index("-o") + 1], ignore_errors=True)
    if words[0] == "serve" and not Path(words[1]).exists():
        reader_study.create_study("STUDY.toml", words[1])
    if words[:2] == ["study", "close"]:
        simulate_readers(reader_study.open_study(words[2]))


@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run(page, desk, executable):
    for words in commands(page):
        make_way_for(words)
        if words[0] in ("serve", "view"):
            with Terminal(executable, *words, "--port", 0) as terminal:
                terminal.wait_for("Ctrl\\+C")
        else:
            done = CliRunner().invoke(app, cut_down(words), catch_exceptions=False)
            assert done.exit_code == 0, f"{words}: {done.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("package", [wsi, classifiers, reader_study])
def test_every_public_name_is_documented(package):
    page = (ROOT / "docs" / "api.md").read_text()

    assert [name for name in package.__all__ if not re.search(rf"`{name}\b", page)] == []


@pytest.mark.parametrize("page", PAGES[:1] + PAGES[2:], ids=lambda page: page.name)
def test_every_name_that_a_page_imports_is_in_the_api(page):
    text, ours = page.read_text(), r"(?:wsi|classifiers|reader_study|tiletrial_core)(?:\.\w+)*"
    imported = ", ".join(re.findall(rf"from {ours} import (.*)", text)).split(", ")
    called = re.findall(rf"\b{ours}\.(\w+)\(", text)
    api = (ROOT / "docs" / "api.md").read_text()

    assert [name for name in imported + called if not re.search(rf"[`.]{name}\b", api)] == []


def python_blocks(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    return [block for block in blocks if "SLURMCluster" not in block]


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_the_python_of_a_page_runs(page, desk, monkeypatch):
    train = classifiers.train

    def brief(cases, output, recipe=None, **options):
        shutil.rmtree(output, ignore_errors=True)
        recipe = "oralcam.toml" if "annotations" in options else "recipe.toml"
        return train(cases, output, SMALL if "sheet" in options else recipe, **options)

    monkeypatch.setattr(classifiers, "train", brief)
    shutil.copy("slides/a.svs", "slide.svs")
    names = {}
    for block in python_blocks(page):
        for folder in re.findall(r'(?:wsi.tile|draw_marks)\("\w+", "(\w+)"', block):
            shutil.rmtree(folder, ignore_errors=True)
        assert "assert " in block, "an example has to show what it gives"
        exec(block, names)
