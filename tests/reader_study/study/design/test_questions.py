"""What a list of questions may say, which answers it takes, and what labellers settle."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reader_study.study import Protocol
from reader_study.study.design.panel import Panel
from reader_study.study.design.protocol import Reader
from reader_study.study.design.questions.consensus import settle
from reader_study.study.design.questions.form import Form
from tests.reader_study.study.helpers import GRADES, QUESTIONS
from tiletrial_core.errors import InputError
from tiletrial_core.settings import validated

CHOICE, GRADE, NUMBER, CONFIDENCE, TEXT = QUESTIONS
ALONE = {"name": "grade", "type": "grade", "options": GRADES, "defer": ["unfit"]}
ANSWERS = {"diagnosis": "scc", "grade": "mild", "ki67": 12, "invasion": 70}


def protocol_of(*questions, **more):
    usual = {"cases": "c.csv", "assistance": "s.csv", "readers": ["ann", "bob"]}
    usual |= {"questions": list(questions), "primary_question": questions[0]["name"]}
    return validated(Protocol, usual | more, "STUDY.toml")


def form_of(*questions):
    return Form(protocol_of(*questions).questions)


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        ([CHOICE, CHOICE], "two questions are called"),
        ([GRADE, CHOICE], "must name an earlier question"),
        ([CHOICE, GRADE | {"when": {"question": "diagnosis", "answers": "sc"}}], "among: normal"),
        ([NUMBER, GRADE | {"when": {"question": "ki67", "at_least": 101}}], "from 0 to 100"),
        ([CHOICE, GRADE | {"otherwise": "zero"}], "otherwise must be one of"),
        ([ALONE | {"otherwise": "none"}], "add 'when'"),
        ([ALONE | {"cutoff": "none"}], "not the first"),
        ([ALONE | {"unit": "%"}], "questions.1.*unit has no meaning in a grade"),
        ([ALONE | {"options": ["3+4", "3 + 4"]}], "offered twice"),
        ([ALONE | {"required": False}], "only free text"),
        ([ALONE | {"name": "image"}], "cannot be a question's name"),
        ([NUMBER | {"name": "Extent"}], "means something else"),
        ([ALONE | {"defer": "N/A"}], "for a missing answer"),
        ([ALONE | {"reference": "median"}], "belong to design"),
        ([NUMBER | {"max": None}], "needs its range"),
        ([NUMBER | {"cutoff": 200}], "cutoff must be a number from 0 to 100"),
        ([CHOICE | {"positive": "scc"}], "one of two options"),
        ([TEXT], "add a question of another type"),
        ([TEXT, CHOICE], "primary_question must be"),
        ([CHOICE | {"name": f"q{n}"} for n in range(21)], "at most 20"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(questions, message):
    with pytest.raises(InputError, match=message):
        protocol_of(*questions)


def test_the_primary_one_of_several_questions_is_not_guessed():
    assert protocol_of(NUMBER, TEXT, primary_question=None).primary.name == "ki67"
    with pytest.raises(InputError, match="which question the finding rests on"):
        protocol_of(CHOICE, NUMBER, primary_question=None)


def test_grades_may_be_numbers_and_are_stored_as_spelt():
    first = {"name": "Score", "type": "grade", "options": [0, 1, 2], "cutoff": 2}
    protocol = protocol_of(first, TEXT | {"when": {"question": "score", "answers": 2}})
    grade, text = Protocol.model_validate_json(protocol.model_dump_json()).questions
    assert (grade.options, grade.cutoff, str(text.when)) == (["0", "1", "2"], "2", "Score is 2")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grade": None}, "Please answer: Grade of dysplasia"),
        ({"diagnosis": "normal"}, "grade is asked only if diagnosis is scc or other"),
        ({"grade": 1}, "grade: Choose one of"),
        ({"ki67": 12.5}, "from 0 to 100 %, in steps of 1"),
        ({"ki67": 101}, "from 0 to 100"),
        ({"ki67": float("nan")}, "from 0 to 100"),
        ({"ki67": True}, "from 0 to 100"),
        ({"ki67": "12"}, "from 0 to 100"),
        ({"invasion": {"absent": 1, "present": 2}}, "invasion: Give a number from 0"),
        ({"remarks": "x" * 2001}, "at most 2,000"),
        ({"colour": "red"}, "by its question: diagnosis"),
    ],
)
def test_a_wrong_answer_is_refused_by_its_question(change, message):
    with pytest.raises(InputError, match=message):
        form_of(*QUESTIONS).checked(ANSWERS | change)


def test_zero_is_an_answer_and_text_is_kept_apart():
    filled = form_of(*QUESTIONS).checked(ANSWERS | {"ki67": 0, "remarks": " a\r\nb\x1b "})
    assert filled == (ANSWERS | {"ki67": 0}, {"remarks": "a\nb"})


def test_otherwise_counts_down_a_chain_but_not_after_deferring():
    later = NUMBER | {"when": {"question": "grade", "answers": ["severe"]}, "otherwise": 0}
    form = form_of(CHOICE, GRADE, later)
    assert form.counted({"diagnosis": "normal"}) == {
        "diagnosis": "normal",
        "grade": "none",
        "ki67": 0,
    }
    assert form.counted({"diagnosis": "order IHC"}) == {"diagnosis": "order IHC"}


@pytest.mark.parametrize(
    ("question", "rule", "votes", "verdict", "expected"),
    [
        (ALONE, "majority", ["mild", "mild", "severe"], None, ("mild", "majority")),
        (ALONE, "majority", ["none", "mild", "severe"], None, (None, "unsettled")),
        (ALONE, "majority", ["none", "mild", "severe"], "severe", ("severe", "adjudicated")),
        (ALONE, "majority", ["mild", "mild", "none", "severe"], None, (None, "unsettled")),
        (ALONE, "majority", ["mild", "mild", None, None, None], None, (None, "unsettled")),
        (ALONE, "majority", ["unfit", "unfit", "mild"], None, (None, "deferred")),
        (ALONE, "median", ["none", "mild", "severe"], None, ("mild", "median")),
        (ALONE, "median", ["none", "moderate"], None, (None, "unsettled")),
        (ALONE, "median", ["none", "mild", "mild", "severe"], None, ("mild", "median")),
        (ALONE, "median", ["mild", None, None], None, (None, "unsettled")),
        (ALONE, "adjudicator", ["mild", "mild", "none"], None, (None, "unsettled")),
        (ALONE, "adjudicator", ["mild", "mild"], "none", ("mild", "agreed")),
        (NUMBER, "majority", [1.0, 4.0, 6.0, 90.0], None, (5, "median")),
        (NUMBER, "adjudicator", [10.0, 14.0], None, (12, "agreed")),
        (NUMBER, "adjudicator", [10.0, 16.0], 0.0, (0, "adjudicated")),
        (CONFIDENCE, "majority", [90.0, 60.0, 0.0], None, ("present", "majority")),
        (CONFIDENCE, "adjudicator", [50.0, 50.0], 50.0, (None, "unsettled")),
    ],
)
def test_a_panel_settles_only_what_its_rule_decides(question, rule, votes, verdict, expected):
    name = question["name"]
    more = {"ki67": {"tolerance": 5}, "invasion": {"positive": "present"}}.get(name, {})
    form = Form([form_of(question).coded[0].changed(**more)])
    *panel, last = (None if vote is None else {name: vote} for vote in [*votes, verdict])
    assert settle(form, rule, panel, last)[name] == expected


def test_a_dependent_reference_follows_its_parents():
    form, normal = form_of(CHOICE, GRADE), {"diagnosis": "normal"}
    mild, severe = ({"diagnosis": "scc", "grade": grade} for grade in ("mild", "severe"))
    found = [
        settle(form, "majority", panel)["grade"]
        for panel in (
            [mild, mild, normal],
            [mild, severe, normal],
            [mild, normal, normal],
            [mild, normal],
        )
    ]
    assert found == [
        ("mild", "agreed"),
        (None, "unsettled"),
        ("none", "not asked"),
        (None, "unsettled"),
    ]


def test_a_median_grade_counts_the_members_who_saw_no_disease():
    form, normal = form_of(CHOICE, GRADE), {"diagnosis": "normal"}
    mild, severe = ({"diagnosis": "scc", "grade": grade} for grade in ("mild", "severe"))
    for panel in ([normal, mild, severe], [normal, normal, mild, severe, severe]):
        assert settle(form, "median", panel)["grade"] == ("mild", "median")
    split = [normal, normal, severe, severe, {"diagnosis": "order IHC"}]
    assert settle(form, "median", split, mild)["grade"] == ("severe", "agreed")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*GRADES, "unfit"]), min_size=2, max_size=7))
def test_neither_the_order_of_members_nor_the_direction_of_grades_decides(votes):
    panel = [{"grade": vote} for vote in votes]
    forms = form_of(ALONE), form_of(ALONE | {"options": GRADES[::-1]})
    for rule in ("majority", "median"):
        assert settle(forms[0], rule, panel) == settle(forms[1], rule, panel[::-1])


def test_a_panel_knows_its_members_by_name_or_address_and_names_none():
    members = [Reader(name="Dr. Ann Müller"), Reader(name="Bob", email="b@example.org")]
    members += [Reader(name="C. Wu"), Reader(name="Reader 10")]
    panel = Panel.from_cell(Panel.of("0123abcd", "median", 2, members).cell)
    same = ["Muller, Ann, M.D.", "A. Müller", "Ann B. Muller", "Cy Wu"]
    same.append({"name": "R2", "email": "B@example.org"})
    others = ["Ann Miller", "Alan Müller", "B. Müller", "Di Wu", "Reader 1"]
    people = [*same, *others]
    assert [x for x in people if panel.includes(Reader.model_validate(x))] == same
    assert "bob" not in panel.cell.lower()
