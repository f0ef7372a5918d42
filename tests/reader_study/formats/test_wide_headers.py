"""Headers that name readers, arms, cases or questions, and times in other units."""

import numpy as np
import pandas as pd
import pytest

from reader_study import analyze
from tests.reader_study.simulated_answers import AnswerStudy
from tiletrial_core.errors import InputError

STUDY = AnswerStudy(readers=3, slides=15, tiles=1)
KEY = ["reader", "arm", "case"]
GRADES, NUMBERS = STUDY.table(grades=True)[[*KEY, "truth", "answer"]], STUDY.table()
TIMES = NUMBERS[KEY].assign(seconds=NUMBERS["seconds"].round())


def outcome(values):
    (found,) = values["endpoints"][values["primary_endpoint"]]["comparisons"]
    return np.round([found["difference"], *found["ci"]], 9).tolist()


@pytest.fixture(scope="module")
def expected():
    return outcome(analyze(GRADES, scale="ordinal").values)


def wide(table, header, index=("case", "truth"), values="answer"):
    table = table.assign(header=header)
    return table.pivot(index=list(index), columns="header", values=values).reset_index()


@pytest.mark.parametrize(
    ("header", "pattern", "arms"),
    [
        ("Dr_{}_{}", "{reader}_{arm}", ["glass", "digital"]),
        ("{}_{}", "{reader}_{arm}", ["on_glass", "screen"]),
        ("Grade [{1}] ({0})", "grade [{arm}] ({reader})", ["glass", "digital"]),
    ],
)
def test_a_header_names_a_reader_and_an_arm(expected, header, pattern, arms):
    arm = GRADES["arm"].map({"unaided": arms[0], "aided": arms[1]})
    table = wide(GRADES, list(map(header.format, GRADES["reader"], arm)))
    for each in (table, table.drop(columns="truth")):
        with pytest.raises(InputError, match="--headers"):
            analyze(each, scale="ordinal")
    for each in (table, table.drop(columns="case")):
        values = analyze(each, scale="ordinal", headers=pattern, reference=arms[0]).values
        assert (values["design"]["arms"], outcome(values)) == (arms, expected)


def test_scores_and_calls_take_a_pattern_too():
    truth = np.where(GRADES["truth"] > 1, "cancer", "benign")
    calls = np.where(GRADES["answer"] > 1, "cancer", "benign")
    for cells in (calls, NUMBERS["answer"]):
        long = GRADES[KEY].assign(truth=truth, score=cells)
        table = wide(long, long["arm"] + "/" + long["reader"], values="score")
        found = analyze(table, headers="{arm}/{reader}", positive="cancer").values
        assert outcome(found) == outcome(analyze(long, positive="cancer").values)


def test_a_reader_beside_the_same_with_ai_is_unaided(expected):
    table = wide(GRADES, GRADES["reader"] + np.where(GRADES["arm"] == "aided", " AI", ""))
    raters = list(table.columns[2:])
    assert outcome(analyze(table, scale="ordinal", raters=raters).values) == expected
    with pytest.raises(InputError, match="these do not: R3"):
        analyze(table, scale="ordinal", raters=raters[:-1])


@pytest.mark.parametrize(("name", "stated"), [("Truth", {}), ("Panel consensus", None)])
def test_a_column_for_each_case_with_a_row_of_truths(expected, name, stated):
    truths = GRADES.drop_duplicates("case").assign(reader=name, arm="", answer=GRADES["truth"])
    long = pd.concat([GRADES, truths])
    table = wide(long, long["case"].to_numpy(), ["reader", "arm"])
    with pytest.raises(InputError, match="If each case has a column"):
        analyze(table, scale="ordinal")
    if stated is None:
        with pytest.raises(InputError, match="Is the row 'Panel consensus' the truth"):
            analyze(table, scale="ordinal", headers="{case}")
        stated = {"columns": {"truth": name}}
    assert outcome(analyze(table, scale="ordinal", headers="{case}", **stated).values) == expected


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        *[(x, "each once") for x in ("reader", "{who}", "{arm}_{arm}", "{reader}{arm}")],
        ("{reader}-{arm}", "under two headers fit"),
        ("{case}_{arm}", "has a column for the case"),
    ],
)
def test_a_pattern_that_cannot_be_meant_is_refused(pattern, message):
    with pytest.raises(InputError, match=message):
        analyze(wide(GRADES, GRADES["reader"] + "_" + GRADES["arm"]), headers=pattern)


def test_a_column_for_each_question(expected):
    own = {"Ki-67": NUMBERS["answer"], "Ki-67 truth": NUMBERS["truth"]}
    table = GRADES.rename(columns={"answer": "grade"}).assign(**own)
    table["mitoses"] = NUMBERS["seconds"].round()
    numbers = {name: {"scale": "continuous"} for name in ("ki-67", "mitoses")}

    values = analyze(table, question="grade", scale="ordinal", per_question=numbers).values

    others = values["other_questions"]
    assert outcome(values) == expected
    alone = analyze(NUMBERS.drop(columns="slide"), scale="continuous").values
    assert outcome(others["Ki-67"]) == outcome(alone)
    assert others["mitoses"]["primary_endpoint"] == "agreement"
    with pytest.raises(InputError, match="neither a column 'dysplasia'"):
        analyze(table, question="dysplasia")


def test_a_truth_under_a_longer_name_is_not_passed_over():
    with pytest.raises(InputError, match="Is 'grade_truth' the truth"):
        analyze(GRADES.rename(columns={"truth": "grade_truth"}), scale="ordinal")


@pytest.mark.parametrize(
    "names", ["none mild moderate severe CIS", "0 1+ 2+ 3+ 4+", "B G1 G2 G3 G4"]
)
def test_calls_that_sound_like_grades_are_asked_about(expected, names):
    names = names.split()
    table = GRADES.assign(**{x: np.array(names)[GRADES[x]] for x in ("truth", "answer")})
    with pytest.raises(InputError, match="If they are grades"):
        analyze(table)
    assert outcome(analyze(table, grades=names).values) == expected
    assert analyze(table, scale="nominal").values["primary_endpoint"] == "accuracy"


def test_the_answer_of_a_deferred_read_needs_no_option():
    deferred = NUMBERS["deferred"]
    table = GRADES.assign(answer=GRADES["answer"].astype(str).mask(deferred, "order IHC"))
    stated = analyze(table, scale="ordinal", defer="order IHC").values
    marked = analyze(table.assign(deferred=deferred), scale="ordinal").values
    assert marked["endpoints"] == stated["endpoints"]


def test_times_in_any_unit_and_layout():
    seconds, key = TIMES["seconds"], TIMES[KEY]
    expected = outcome(analyze(TIMES).values)
    clock = [f"{x // 60:.0f}:{x % 60:02.0f}" for x in seconds]
    columns = {"Reading time (s)": seconds, "time_min": seconds / 60, "seconds": clock}
    for header, cells in (columns | {"Duration [ms]": seconds * 1000}).items():
        assert outcome(analyze(key.assign(**{header: cells})).values) == expected
    stated = analyze(key.assign(t_ms=seconds * 1000), columns={"seconds": "t_ms"})
    assert outcome(stated.values) == expected
    by_arm = wide(TIMES, TIMES["arm"], ["reader", "case"], "seconds")
    assert outcome(analyze(by_arm, headers="{arm}", primary="seconds").values) == expected
    with pytest.raises(InputError, match="--column seconds=time"):
        analyze(key.assign(time=seconds))
    with pytest.raises(InputError, match=r"row 1: 'seconds' is '75'\. Write every time like"):
        analyze(key.assign(seconds=["75", *clock[1:]]))
