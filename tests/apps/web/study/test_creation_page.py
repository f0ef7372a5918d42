import shutil

import pytest
from playwright.sync_api import expect

from apps.web.study import question_form
from apps.web.study.form_fields import DESIGNS
from apps.web.study.protocol_form import SECTIONS, settings
from reader_study.study import Protocol, open_study
from reader_study.study.design.questions.question import Question
from tests.apps.web.driver import PATIENCE_MS, RatingPage, Server, http_client, link_for, sign_in
from tests.apps.web.study.test_staff_pages import click, shown_links
from tests.reader_study.study.helpers import make_study, write_tables
from tiletrial_core.errors import InputError

expect.set_options(timeout=PATIENCE_MS)

FIELDS = {name: field for fields in SECTIONS.values() for name, field in fields.items()}
TABLES = {"cases": "cases.csv", "assistance": "scores.csv"}


def test_the_form_has_every_key_of_the_protocol_with_its_default():
    assert {*FIELDS, *TABLES, "design", "questions", "primary_question"} == set(
        Protocol.model_fields
    )
    of_a_type = {name for fields in question_form.FIELDS.values() for name in fields}
    assert {*of_a_type, "name", "type", "text", "when", "otherwise"} == set(Question.model_fields)
    for design in DESIGNS.keys() - {"labelling"}:
        untouched = Protocol(**settings({"readers": "ann"}, design), **TABLES)
        assert untouched == Protocol(design=design, readers=["ann"], **TABLES)


def test_what_is_typed_becomes_the_protocols_values():
    typed = {
        "readers": "Ann Lee, Bob Ray\nLee, Cyd; 12; yes; site = Leeds\ndee; site=York",
        "sample": "normal=4, scc = 5",
        "practice": "2",
        "classes": "scc, invasive\nnormal",
        "margin": "0.05",
        "subgroups": "none",
        "reader_subgroups": "site",
        "secondary_endpoints": "accuracy, sensitivity",
        "adjudicator": "hidden in this design",
    }
    cyd = {"name": "Lee, Cyd", "years": 12, "board_certified": True, "site": "Leeds"}
    assert Protocol(**settings(typed, "crossover"), **TABLES) == Protocol(
        readers=["Ann Lee", "Bob Ray", cyd, {"name": "dee", "site": "York"}],
        sample={"normal": 4, "scc": 5},
        practice=2,
        classes=["scc, invasive", "normal"],
        margin=0.05,
        subgroups=[],
        reader_subgroups=["site"],
        secondary_endpoints=["accuracy", "sensitivity"],
        **TABLES,
    )
    typed |= {"readers": "ann; site=a\nbob", "sample": "7", "practice": "c1, c2"}
    labelling = Protocol(**settings(typed, "labelling"), cases="cases.csv")
    assert (labelling.sample, labelling.practice, labelling.margin) == (7, ["c1", "c2"], None)


def test_what_is_typed_becomes_the_protocols_questions():
    typed = {
        "readers": "ann\nbob\ncyd",
        "question numbers": "1 3 4",
        "primary question number": "1",
    }
    typed |= {"co_primary": "seconds, deferred = 0,05", "reference": "median"}
    grade = {"name": "grade", "options": "low, high", "defer": "IHC", "truth": "a.xlsx: Grade"}
    size = {
        "name": "size",
        "type": "number",
        "min": "0",
        "max": "2,5",
        "advice": "cm * 10",
        "truth": "none",
    }
    size |= {"when": "1", "answers": "high", "otherwise": "0,5", "options": "of another type"}
    for own, fields in {1: grade, 2: {"name": "removed"}, 3: size}.items():
        typed |= {f"question {own} {name}": text for name, text in fields.items()}

    protocol = Protocol(**settings(typed, "crossover"), **TABLES)

    truth, when = {"file": "a.xlsx", "column": "Grade"}, {"question": "grade", "answers": ["high"]}
    assert protocol.questions == [
        Question(name="grade", type="grade", options=["low", "high"], defer=["IHC"], truth=truth),
        Question(
            name="size",
            type="number",
            min=0,
            max=2.5,
            truth=False,
            advice={"column": "cm", "factor": 10},
            when=when,
            otherwise=0.5,
        ),
    ]
    assert protocol.primary_question == "grade"
    with pytest.raises(InputError, match="Choose the primary question"):
        settings(typed | {"primary question number": "2"}, "crossover")
    assert protocol.co_primary == {"seconds": 0, "deferred": 0.05}
    panel = Protocol(**settings(typed, "labelling"), cases="cases.csv")
    assert (panel.reference, len(panel.questions)) == ("median", 2)


def create(page):
    click(page, "The design and its endpoints cannot be changed")
    page.get_by_text("Create the study").dblclick(delay=60)


def test_an_invited_coordinator_drafts_previews_and_commits_one_study(chromium, tmp_path):
    write_tables(tmp_path / "mine")
    archive = shutil.make_archive(tmp_path / "upload", "zip", tmp_path, "mine")
    first = make_study(tmp_path)
    with Server(first.folder) as server:
        page = sign_in(chromium, link_for(first, "kim", "coordinator"))
        click(page, "New study")
        with page.expect_file_chooser() as chooser:
            page.get_by_test_id("stFileUploaderDropzone").click()
        chooser.value.set_files(archive)
        expect(page.get_by_role("combobox", name="score table")).to_have_value("mine/scores.csv")
        title, readers = page.get_by_label("Title"), page.get_by_label("Readers, one on each line")
        readers.fill("ann\nKim")
        title.fill("Second")
        title.press("Enter")
        click(page, "Review the study")
        expect(page.get_by_text("You coordinate as 'kim'")).to_be_visible()
        page.reload()
        expect(readers).to_have_value("ann\nKim")
        readers.fill("Ann Lee, Bob Ray")
        click(page, "Review the study")
        expect(page.get_by_text("2 readers: 'Ann Lee', 'Bob Ray'")).to_be_visible()
        expect(page.get_by_role("listitem").filter(has_text="95%")).to_be_visible()

        with page.context.expect_page() as tab:
            click(page, "Preview as a reader")
        RatingPage(tab.value).rate([1, 2, 3])
        click(page, "Change something")
        expect(title).to_have_value("Second")
        tab.value.reload()
        expect(tab.value.get_by_text("This preview has ended")).to_be_visible()
        assert not list(first.folder.glob("tiletrial-studies/*"))

        page.get_by_text("Review the study").dblclick(delay=60)
        create(page)
        ann = http_client(shown_links(page, 2)[0])
        page.reload()
        click(page, "I have copied them")
        expect(title).to_have_value("Reader study")
        click(page, "Study")
        expect(page.get_by_role("heading", level=1)).to_have_text("Second")
        server.kill()
        server.start()
        page.reload()
        expect(page.get_by_role("heading", level=1)).to_have_text("Second")
        page.context.close()
        assert [ann.get("/api/room").json()[count] for count in ("done", "total")] == [0, 24]
        assert server.errors == ""
    (folder,) = first.folder.glob("tiletrial-studies/*")
    assert open_study(folder).setup.protocol.washout_days == 14


def test_the_operator_makes_a_study_from_files_on_the_server_and_deletes_it(chromium, tmp_path):
    write_tables(tmp_path)
    with Server(cwd=tmp_path) as server:
        page = sign_in(chromium, server.coordinator_link)
        click(page, "New study")
        click(page, "The files are already on the server")
        page.get_by_role("textbox", name="Case table", exact=True).fill(str(tmp_path / "cases.csv"))
        page.get_by_role("textbox", name="score table").fill(str(tmp_path / "scores.csv"))
        page.get_by_label("Readers, one on each line").fill("ann")
        page.get_by_text("Add a question").dblclick(delay=60)
        page.get_by_label("Name", exact=True).fill("kind")
        page.get_by_label("Grades, the lowest first").fill("normal\nother\nscc")
        page.get_by_label("Options that defer").fill("order IHC")
        click(page, "Add a question")
        second = page.locator(".st-key-question-2")
        second.get_by_label("Name", exact=True).fill("why")
        for box, option in (("Type", "Free text"), ("Ask only", "kind"), ("one of", "order IHC")):
            second.get_by_role("combobox", name=box).click()
            page.get_by_role("option", name=option).click()
        page.keyboard.press("Escape")
        click(page, "Review the study")
        create(page)
        coordinator, ann = map(http_client, shown_links(page, 2))
        kind, why = ann.get("/api/room").json()["briefing"]["questions"]
        assert (kind["type"], why["type"]) == ("grade", "text")
        assert (why["when"]["question"], why["when"]["answers"]) == ("kind", ["order IHC"])
        assert [who.get("/api/room").status_code for who in (coordinator, ann)] == [403, 200]

        click(page, "Study")
        click(page, "Delete this study")
        click(page, "Its images, records and links go for good")
        page.get_by_text("Delete the study").dblclick(delay=60)
        expect(page.get_by_role("heading", name="Analyse a ratings file")).to_be_visible()
        page.context.close()
        assert (ann.get("/api/room").status_code, server.errors) == (401, "")
    assert not list(tmp_path.glob("tiletrial-studies/*"))
