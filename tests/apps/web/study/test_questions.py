"""Grades, choices, numbers and free text on the rating page."""

import pytest
from playwright.sync_api import expect

from tests.apps.web.driver import (
    A_WHILE_LATER,
    OVERFLOW,
    PHONE,
    STOP_TIME,
    TABLET,
    RatingPage,
    answers,
    middle,
    press,
    resize,
    serious_findings,
    serving,
    values,
)
from tests.apps.web.study.slide_reading import SlidePage
from tests.reader_study.study.helpers import protocol, write_tables
from tests.reader_study.study.media.helpers import write_slide_tables

MARKUP = "<b>order</b> IHC"
DIAGNOSIS = {
    "name": "diagnosis",
    "type": "choice",
    "options": ["benign", "dysplasia"],
    "positive": "dysplasia",
    "defer": [MARKUP],
    "advice": "model diagnosis",
}
GRADE = {"name": "grade", "type": "grade", "options": ["0", "1+", "2+", "3+"]}
KI67 = {"name": "ki67", "text": "Ki-67", "type": "number", "unit": "%", "min": 0, "max": 100}
NOTE = {"name": "note", "type": "text"}
SEVERAL = [
    DIAGNOSIS,
    GRADE | {"when": {"question": "diagnosis", "answers": ["dysplasia"]}},
    KI67 | {"advice": "model ki67", "when": {"question": "grade", "answers": ["2+", "3+"]}},
    NOTE,
]
SURE = {"name": "sure", "type": "confidence", "positive": "scc", "truth": "label"}
MARGIN = {"name": "margin", "type": "number", "unit": "mm", "min": -5, "max": 20, "step": 0.5}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    tiles, slides = folder / "of-tiles", folder / "of-slides"
    for own, (cases, scores) in (
        (tiles, write_tables(tiles, 6, size=256)),
        (slides, write_slide_tables(slides, 6)),
    ):
        cases = cases.assign(diagnosis="dysplasia", grade="2+", ki67=25, margin=1)
        cases.loc[0, ["diagnosis", "grade"]] = "benign", "0"
        advice = {"model diagnosis": "benign", "model grade": "3+", "model ki67": 12.345}
        cases.to_csv(own / "cases.csv", index=False)
        scores.assign(**advice).to_csv(own / "scores.csv", index=False)
    several = {"questions": SEVERAL, "primary_question": "diagnosis", "design": "sequential"}
    dependent = MARGIN | {"when": {"question": "sure", "at_least": 50}}
    grading = [GRADE | {"advice": "model grade"}, NOTE]
    labelling = {"design": "labelling", "questions": [GRADE | {"truth": False}], "sample": 2}
    yield from serving(
        folder,
        {
            "several": protocol(tiles, **several, readers=list("abc")),
            "practice": protocol(tiles, **several, practice=1),
            "grading": protocol(slides, questions=grading),
            "margins": protocol(slides, questions=[SURE, dependent], primary_question="sure"),
            "labelling": protocol(tiles, **labelling) | {"classes": None},
        },
    )


def asked(room):
    return room.page.locator(".question:visible h3").all_inner_texts()


def given(room):
    controls = room.page.locator("#answers :is(:checked, [type=text], textarea):visible")
    return [text for text in controls.evaluate_all("(all) => all.map((x) => x.value)") if text]


def marked(room, mark):
    return room.page.locator(f".choice:has({mark}:visible) .name").all_inner_texts()


def test_questions_follow_the_answers_through_a_reload_the_model_and_a_correction(site, visit):
    room = RatingPage(visit(site.several, "a", in_streamlit=True))
    page = room.page
    expect(room.scales.first).to_be_focused()
    page.keyboard.type("\n\n")
    assert (asked(room), given(room), marked(room, ".advised")) == (["diagnosis", "note"], [], [])

    page.keyboard.type("2\n3\n150\n")
    expect(page.locator("#status")).to_have_text("Give “Ki-67” a number from 0 to 100%, not “150”.")
    page.get_by_label(MARKUP).click()
    assert (asked(room), given(room)) == (["diagnosis", "note"], [MARKUP])
    page.get_by_label("dysplasia").click()
    assert given(room) == ["dysplasia", "3+", "150"]
    page.keyboard.press("Shift+Tab")  # The click has put the caret in the wrong number.
    page.keyboard.type("2\n12,5%")
    page.reload()
    room.wait_until_ready()
    assert (asked(room), given(room)) == (
        ["diagnosis", "grade", "Ki-67", "note"],
        ["dysplasia", "2+", "12,5%"],
    )
    press(room, "\n")

    first = {"diagnosis": "dysplasia", "grade": "2+", "ki67": 12.5}
    assert (given(room), marked(room, ".advised")) == ([], ["benign"])
    page.keyboard.type("k")
    assert marked(room, ".locked") == ["dysplasia", "2+"]
    expect(page.locator(".measurement")).to_contain_text("Model 12.3%")
    assert (serious_findings(page), room.root.evaluate(OVERFLOW)) == ([], [])
    press(room, "\n")
    assert values(site.several, "a") == [first, first]

    press(room, "b")
    assert given(room) == ["dysplasia", "2+", "12.5"]
    press(room, "2\n1\n")
    assert values(site.several, "a")[1] == {"diagnosis": "dysplasia", "grade": "1+"}


def test_a_slide_takes_one_key_and_enter_and_no_shortcut_fires_in_free_text(site, visit):
    study = site.grading
    room = SlidePage(visit(study, "bob"))
    page, words = room.page, "-2 fields? Keep; blurred + pale"
    page.evaluate(STOP_TIME)
    assert (room.arm, marked(room, ".advised")) == ("aided", ["3+"])
    press(room, "0\n")

    room.turn_to("e", "10×")
    page.keyboard.type("3")
    page.keyboard.press("Tab")
    page.keyboard.type(words)
    page.keyboard.press("Shift+Enter")
    assert (given(room), room.power.inner_text()) == (["3+", f"{words}\n"], "10×")
    page.keyboard.press("Escape")
    room.turn_to("r", "20×")
    page.get_by_role("textbox", name="note").press("Control+End")
    press(room, "folded\n")
    page.keyboard.type("for")  # They took Enter for a new line.
    assert page.locator("dialog[open]").count() == 0
    expect(room.power).not_to_have_text("20×")
    expect(page.locator("#status")).to_contain_text("were ignored")

    page.evaluate(A_WHILE_LATER)
    page.keyboard.type("27\n")
    assert given(room) == []
    for key in ("ArrowUp", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    press(room, "\n")
    assert [(answer.value["grade"], answer.texts or {}) for answer in answers(study, "bob")] == [
        ("0", {}),
        ("3+", {"note": f"{words}\nfolded"}),
        ("2+", {}),
    ]

    study.amend(instructions="Grade the worst area.", reason="It was unclear.")
    press(room, "1\n")
    expect(page.get_by_role("dialog", name="have changed")).to_contain_text("the worst area")


def test_fingers_on_a_phone_with_feedback_on_each_question(site, visit):
    phone = TABLET | {"viewport": PHONE}
    room = RatingPage(visit(site.practice, "ann", in_streamlit=True, **phone))
    page = room.page
    page.evaluate(STOP_TIME)
    page.get_by_text("dysplasia").tap()
    page.evaluate(A_WHILE_LATER)
    x, y = middle(page.get_by_text("2+", exact=True))
    for _ in range(2):  # The first tap brings a scale to where the second lands.
        page.touchscreen.tap(x, y + 15)
    assert middle(page.locator(".track"))[1] == pytest.approx(y + 15, abs=12)
    assert given(room) == ["dysplasia", "2+"]
    page.evaluate(A_WHILE_LATER)
    page.get_by_role("textbox", name="note").tap()
    page.keyboard.type("two\nlines")
    page.get_by_role("button", name="Larger image").tap()
    assert page.locator("#viewer").bounding_box()["height"] > 0.65 * PHONE["height"]
    page.locator("#submit").tap(force=True)
    expect(page.locator("#status")).to_contain_text("Give “Ki-67” a number")
    track = page.locator(".track")
    track.tap(position={"x": 0.4 * track.bounding_box()["width"], "y": 14})
    page.locator("#submit").tap()
    expect(page.locator(".reference:visible")).to_have_text(
        [
            "The reference label is dysplasia. You chose dysplasia.",
            "The reference label is 2+. You chose 2+.",
            "The reference is 25%. You gave 40%.",
        ]
    )
    page.get_by_text("benign").tap()
    page.keyboard.type("1")
    assert given(room) == ["dysplasia", "2+", "40", "two\nlines"]
    assert set(room.root.evaluate(OVERFLOW)) <= {"answers"}  # Only the questions scroll.
    resize(page, **TABLET["viewport"])
    assert room.root.evaluate(OVERFLOW) == []


def test_one_scale_for_two_classes_and_a_number_that_can_be_negative(site, visit):
    room = SlidePage(visit(site.margins, "bob"))
    page = room.page
    expect(page.locator(".ends:visible")).to_contain_text("0: certainly normal")
    assert room.advice in ([30], [80])
    press(room, "49\n")
    room.turn_to("e", "10×")
    page.keyboard.type("50\n-1,2\n")
    expect(page.locator("#status")).to_contain_text("from -5 to 20 mm in steps of 0.5, not “-1,2”")
    page.keyboard.type("2 cm\n")
    expect(page.locator("#status")).to_contain_text("not “2 cm”")
    assert room.power.inner_text() == "10×"
    press(room, "-1,5 mm\n")
    first, second = values(site.margins, "bob")
    assert (first, second) == ({"sure": 49}, {"sure": 50, "margin": -1.5})

    def run(module, script, cases):
        loaded = f"import('/assets/room/answers/{module}.js')"
        return page.evaluate(f"(all) => {loaded}.then((m) => all.map({script}))", list(cases))

    readings = {
        **{"1 250": 1250, " ２,５ ": 2.5, "3 / MM2": None, "3 mm2": 3, "0,125": 0.125, "7.": 7},
        **dict.fromkeys(["1,000", "1.250", "1 2", "2001", "1e2", "<1", "1-2", "1,2,3", ""]),
    }
    read = "(text) => new m.Range({ min: 0, max: 2000, unit: 'mm²' }).read(text).value ?? null"
    assert run("numbers", read, readings) == list(readings.values())
    keys = {
        "none,mild,severe": "1 2 3",
        "benign,GG 1,GG 2,defer": "0 1 2 3",
        "benign,6,7,10": "0 6 7 10",
        "0,5,20,50,over": "0 5 20 50 1",
        "3+3,3+4,4+3": "1 2 3",
        "2a,2b,3": "1 2 3",
    }
    assert run("choices", "(x) => m.keysFor(x.split(','), 9).join(' ')", keys) == [*keys.values()]


def test_an_adjudicator_settles_a_grade_and_sees_neither_answer(site, visit):
    study = site.labelling
    for name, grade in (("ann", "1+"), ("bob", "3+")):
        while due := study.room(name).due():
            study.room(name).answer(due[0], {"grade": grade})
    room = RatingPage(visit(study, "cyd"))
    assert (room.classes, given(room), marked(room, ".locked")) == (GRADE["options"], [], [])
    expect(room.page.locator("#question")).to_have_text("grade")
    press(room, "2\n")
    assert values(study, "cyd") == [{"grade": "2+"}]
