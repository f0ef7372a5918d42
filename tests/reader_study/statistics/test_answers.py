"""Grades, numbers, agreement, time and deferrals, against other libraries and brute force."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from reader_study import analyze, power
from reader_study.statistics.agreement import fleiss_kappa
from reader_study.statistics.hillis import compare_crossed
from reader_study.statistics.reader_agreement import agreement
from reader_study.statistics.sizing.power import Part, Size, Variances
from tests.reader_study.simulated import Simulation
from tests.reader_study.simulated_answers import AnswerStudy
from tiletrial_core.errors import InputError
from tiletrial_core.stats.uncertainty import Units

STUDY = AnswerStudy(noise=(1, 0.5), readers=5, slides=15)
GRADES, NUMBERS = STUDY.table(grades=True), STUDY.table()
SCORES = Simulation(aucs=(0.7, 0.92), slides=30, tiles=4).table()
close = pytest.approx


def means(values, name):
    return {arm: found["estimate"] for arm, found in values["endpoints"][name]["arms"].items()}


def over_readers(table, values):
    return values.groupby([table["arm"], table["reader"]]).mean().groupby("arm").mean().to_dict()


def test_weighted_kappa_and_its_jackknife_by_slide_with_missing_reads():
    table = GRADES.sample(frac=0.8, random_state=0)
    values = analyze(table, scale="ordinal").values

    def kappa(rows):
        return cohen_kappa_score(
            rows["truth"], rows["answer"], labels=range(5), weights="quadratic"
        )

    own = table.query("reader == 'R1' and arm == 'aided'")
    left_out = [kappa(own[own["slide"] != slide]) for slide in table["slide"].unique()]
    alone = analyze(own, scale="ordinal").values["endpoints"]["weighted_kappa"]["arms"]["aided"]
    assert own["slide"].nunique() == 15
    assert alone["se"] == close(np.sqrt(14 * np.var(left_out)))
    assert values["endpoints"]["weighted_kappa"]["arms"]["aided"]["readers"]["R1"] == close(
        kappa(own)
    )
    error = table["answer"] - table["truth"]
    shares = {"exact_agreement": error == 0, "within_one": error.abs() < 2}
    for name, counts in (shares | {"overgrading": error > 0, "undergrading": error < 0}).items():
        assert means(values, name) == close(over_readers(table, counts))
    pairs = table.pivot(index=["reader", "case"], columns="arm", values="answer").dropna()
    expected = pd.crosstab(pairs["unaided"], pairs["aided"]).to_numpy().tolist()
    assert values["answers"]["changes"]["aided"]["table"] == expected


def test_grades_in_words_need_their_order():
    names = ["none", "mild", "moderate", "severe", "in situ"]
    words = GRADES.assign(**{x: np.array(names)[GRADES[x]] for x in ("truth", "answer")})

    with pytest.raises(InputError, match="--grades LOWEST"):
        analyze(words, scale="ordinal")
    with pytest.raises(InputError, match=r"row \d+: the answer is 'in situ'"):
        analyze(words, grades=names[:-1])
    expected = analyze(GRADES, scale="ordinal").values["endpoints"]
    assert analyze(words, grades=names).values["endpoints"] == expected


def test_a_lower_error_is_better_and_a_margin_lies_above():
    advice = NUMBERS["truth"].where(NUMBERS["arm"] == "aided") + 1
    result = analyze(NUMBERS.assign(advice=advice), scale="continuous", threshold=50, margin=2)
    values, error = result.values, NUMBERS["answer"] - NUMBERS["truth"]

    assert result.finding.startswith("Readers did better with the model")
    assert "is shown" in result.finding
    assert means(values, "absolute_error") == close(over_readers(NUMBERS, error.abs()))
    assert means(values, "distance_from_advice") == close(over_readers(NUMBERS, (error - 1).abs()))
    agreed = (NUMBERS["answer"] >= 50) == (NUMBERS["truth"] >= 50)
    assert means(values, "accuracy") == close(over_readers(NUMBERS, agreed))
    limits = {(x["between"], x["arm"]): x for x in values["answers"]["limits_of_agreement"]}
    aided = NUMBERS[NUMBERS["arm"] == "aided"]
    pairs = aided.merge(aided, on="case").query("reader_x != reader_y")
    assert limits["readers", "aided"]["sd"] == close(
        (pairs["answer_x"] - pairs["answer_y"]).std(ddof=0)
    )
    assert limits["truth", "aided"]["sd"] == close(error[aided.index].std())
    assert "bland_altman" in [getattr(block, "name", "") for block in result.document.blocks]
    turned = analyze(NUMBERS, scale="continuous", reference="aided", margin=0.5).finding
    assert turned.startswith("Results were worse")
    assert "is not shown" in turned


def icc(table):
    """From every pair of reads by different readers."""
    reader, case = np.nonzero(~np.isnan(table))
    gaps = np.subtract.outer(table[reader, case], table[reader, case]) ** 2
    others, same = reader[:, None] != reader, case[:, None] == case
    return 1 - gaps[others & same].mean() / gaps[others & ~same].mean()


@pytest.mark.parametrize(
    ("scale", "coefficient"), [("nominal", lambda x: fleiss_kappa(x.T)), ("continuous", icc)]
)
@pytest.mark.parametrize("seed", range(3))
def test_agreement_leaves_out_readers_and_clusters_as_brute_force_does(scale, coefficient, seed):
    random = np.random.default_rng(seed)
    table = np.round(random.normal(size=18) + 0.6 * random.normal(size=(5, 18)))
    table[random.random(table.shape) < 0.25] = np.nan
    clusters = np.arange(18) // 3

    found = agreement(table[None], Units.of(18, clusters), scale)[0]

    by_reader = [coefficient(np.delete(table, reader, axis=0)) for reader in range(5)]
    by_cluster = [coefficient(table[:, clusters != cluster]) for cluster in range(6)]
    assert found.value.mean() == close(coefficient(table))
    assert found.value.var(ddof=1) / 5 == close(4 * np.var(by_reader))
    assert np.sum(found.deviations.mean(axis=0) ** 2) == close(5 * np.var(by_cluster))


def test_agreement_is_the_same_from_long_and_wide_tables():
    long = GRADES[["reader", "arm", "case", "slide", "answer"]]
    wide = long.pivot(index=["case", "slide", "arm"], columns="reader", values="answer")

    first, second = (analyze(x, scale="ordinal") for x in (long, wide.reset_index()))

    assert first.finding == second.finding
    assert first.finding.startswith("Readers agreed with each other more with the model")
    assert any("pseudo-value" in getattr(block, "text", "") for block in first.document.blocks)
    pair = analyze(long, scale="ordinal", raters=["R1", "R2"])
    assert pair.finding.endswith("This holds for these readers only.")


def test_what_may_be_a_truth_or_another_unit_is_asked_about():
    with pytest.raises(InputError, match="Is 'consensus' the truth"):
        analyze(NUMBERS.rename(columns={"truth": "consensus"}), scale="continuous")
    with pytest.raises(InputError, match="one were a fraction"):
        analyze(NUMBERS.assign(truth=NUMBERS["truth"] / 100), scale="continuous")
    mixed = NUMBERS["answer"].mask(NUMBERS["reader"] == "R2", NUMBERS["answer"] / 100)
    with pytest.raises(InputError, match="--rescale R2=100"):
        analyze(NUMBERS.assign(answer=mixed), scale="continuous")


def test_a_model_is_compared_on_its_error_when_time_is_primary():
    model = NUMBERS.query("reader == 'R1' and arm == 'aided'").assign(reader="AI", seconds=None)
    result = analyze(
        pd.concat([NUMBERS, model]), scale="continuous", standalone="AI", primary="seconds"
    )

    assert result.finding.startswith("Readers were faster with the model")
    assert means(result.values, "seconds") == close(over_readers(NUMBERS, NUMBERS["seconds"]))
    found = result.values["standalone"]["AI"]["endpoints"]["absolute_error"]["estimate"]
    assert found == close((model["answer"] - model["truth"]).abs().mean())


def test_an_answer_that_defers_counts_only_for_the_share_deferred():
    defers = (SCORES["score"].abs() < np.where(SCORES["arm"] == "aided", 0.1, 0.6)) | (
        SCORES["case"] == "C120"
    )
    table = SCORES.assign(score=SCORES["score"].astype(str).mask(defers, "Order IHC"))

    result = analyze(table, defer="order ihc", primary="deferred", threshold=0)

    assert result.finding.startswith("Readers deferred less often with the model")
    assert means(result.values, "deferred") == close(over_readers(table, defers))
    shares = over_readers(table, defers)
    left_out = f"deferred {shares['aided']:.1%} with the model and {shares['unaided']:.1%} without"
    assert left_out in analyze(table, defer="order ihc").finding
    assert "leaves out" not in result.finding
    answered = analyze(SCORES[~defers], threshold=0).values
    for name in ("auc", "specificity"):
        assert means(result.values, name) == close(means(answered, name))
    assert (result.values["flow"]["absent"], result.values["flow"]["deferred"]) == (0, defers.sum())


@pytest.mark.parametrize(("margin", "met"), [(0.4, True), (0, False)])
def test_co_primary_endpoints_must_all_be_shown(margin, met):
    result = analyze(SCORES, threshold=0, primary="sensitivity", co_primary={"specificity": margin})

    claims = result.values["co_primary"]
    assert [claim["shown"] for claim in claims.values()] == [True, met]
    assert result.finding.startswith("The study meets" if met else "The study does not meet")
    (comparison,) = result.values["endpoints"]["sensitivity"]["comparisons"]
    assert claims["sensitivity"]["p"] == close(comparison["p"] / 2)


def test_power_for_a_margin_is_that_of_an_equal_effect():
    def powered(**options):
        plan = power(NUMBERS, scale="continuous", readers=8, slides=20, tiles=2, **options)
        return plan.values["designs"][0]["power"]

    assert 0.2 < powered(margin=0.8) == close(powered(effect=0.8), abs=1e-3)
    assert powered(margin=0.5, effect=-0.3) == close(powered(margin=0.8))
    both = powered(margin=0.8, co_primary={"seconds": 5})
    # Errors and times are drawn independently, so they correlate by chance alone.
    assert both == close(powered(margin=0.8) * powered(primary="seconds", margin=5), abs=0.01)
    with pytest.raises(InputError, match="no size of study"):
        powered(margin=0.5, effect=0.6)


def test_a_table_of_nothing_but_readers_needs_no_cases_and_no_header(tmp_path):
    unaided = GRADES.query("arm == 'unaided'")
    matrix = unaided.pivot(index="case", columns="reader", values="answer")
    matrix.iloc[:2] = 1  # A first row of equal cells is no title, and the second repeats no header.
    expected = means(analyze(matrix.reset_index(), scale="ordinal").values, "agreement")
    assert means(analyze(matrix, scale="ordinal").values, "agreement") == expected
    matrix.to_csv(path := tmp_path / "matrix.csv", header=False, index=False)
    assert means(analyze(path, scale="ordinal", no_header=True).values, "agreement") == expected


def test_numbers_may_have_a_column_for_each_arm():
    wide = NUMBERS.pivot(index=["reader", "case", "truth"], columns="arm", values="answer")
    wide = wide.reset_index().rename(columns={"unaided": "EstB", "aided": "EstA"})
    values = analyze(wide, scale="continuous", markers=["estb", "EstA"]).values
    long = means(analyze(NUMBERS, scale="continuous").values, "bias")
    assert values["design"]["arms"] == ["EstB", "EstA"]
    assert list(means(values, "bias").values()) == close([long["unaided"], long["aided"]])


def test_a_reader_of_the_low_cases_is_not_in_another_unit():
    table = NUMBERS.assign(answer=NUMBERS["answer"] / np.where(NUMBERS["truth"] < 50, 10, 1))
    table = table.query("reader != 'R1' or truth < 50").drop(columns="truth")
    assert analyze(table, scale="continuous").values["design"]["readers"][0] == "R1"
    table.loc[table["reader"] == "R1", "answer"] /= 100
    with pytest.raises(InputError, match="may be in two units"):
        analyze(table, scale="continuous")


def test_arms_that_share_few_readers_each_have_the_agreement_of_their_own():
    table = AnswerStudy(readers=9, slides=15).table(grades=True).drop(columns="truth")
    number = table["reader"].str[1:].astype(int)
    table = table[np.where(table["arm"] == "aided", number >= 5, number <= 5)]
    named_apart = table.assign(reader=table["reader"] + table["arm"])
    ours, apart = (
        analyze(each, scale="ordinal").values["endpoints"]["agreement"]
        for each in (table, named_apart)
    )
    assert ours["test"] == close(apart["test"])
    assert ours["comparisons"][0]["means"] == close(apart["comparisons"][0]["means"])


def test_one_readers_limits_have_the_intervals_of_normal_theory():
    random = np.random.default_rng(0)
    truth = random.normal(50, 10, 2_000)
    table = pd.DataFrame({"case": range(2_000), "truth": truth, "answer": random.normal(truth, 2)})
    (found,) = analyze(table, scale="continuous").values["answers"]["limits_of_agreement"]
    error = found["sd"] / 2_000**0.5
    assert np.ptp(found["mean_ci"]) == close(2 * 1.96 * error, rel=1e-3)
    for limit, (low, high) in zip(found["limits"], found["limit_cis"], strict=True):
        assert low < limit < high
        assert high - low == close(2 * 1.96 * error * (1 + 1.96**2 / 2) ** 0.5, rel=0.05)


def test_a_large_pilot_foretells_the_error_of_agreement_in_small_panels():
    pilot = AnswerStudy(readers=20, slides=200, tiles=1).table(grades=True).drop(columns="truth")
    parts = power(pilot, scale="nominal", readers=4, cases=200).values["variances"]
    variances = Variances(**{k: Part(**v) if isinstance(v, dict) else v for k, v in parts.items()})
    answers, random = pilot["answer"].to_numpy(float).reshape(2, 20, -1), np.random.default_rng(0)
    panels = (answers[:, random.permutation(20)[:4]] for _ in range(100))
    fits = (compare_crossed(agreement(each, Units.of(200), "nominal")) for each in panels)
    shown = np.mean([fit.difference(1, 0).se ** 2 for fit in fits]) ** 0.5
    assert variances.error(Size(4, None, 200))[0] == close(shown, rel=0.1)


def test_co_primary_endpoints_that_are_one_in_effect_have_the_power_of_one():
    table = NUMBERS.assign(seconds=100 + (NUMBERS["answer"] - NUMBERS["truth"]).abs())

    def powered(**options):
        plan = power(table, scale="continuous", readers=5, slides=10, tiles=3, **options)
        return plan.values["designs"][0]["power"]

    alone = powered(margin=0.8)
    assert 0.2 < alone < 0.8
    assert powered(margin=0.8, co_primary={"seconds": 0.8}) == close(alone, abs=1e-3)


@pytest.mark.parametrize(("readers", "said"), [(["R1", "R2"], "these readers only"), (["R1"], "")])
def test_agreement_beside_a_truth_can_be_asked_of_few_readers(readers, said):
    table = NUMBERS[NUMBERS["reader"].isin(readers)]
    result = analyze(table, scale="continuous", primary="agreement")
    alone = analyze(table.drop(columns="truth"), scale="continuous")
    assert result.finding == alone.finding
    assert said in result.finding
