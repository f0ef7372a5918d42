"""Files as their authors saved them, and those that once gave a wrong answer."""

import pandas as pd
import pytest

from reader_study import analyze, export_ratings
from tiletrial_core.errors import InputError


@pytest.fixture
def failing(shared_data):
    return shared_data / "failing"


@pytest.fixture
def as_saved(shared_data):
    return shared_data / "ratings/as-saved"


def means(values, endpoint="auc"):
    return {name: arm["estimate"] for name, arm in values["endpoints"][endpoint]["arms"].items()}


RIGHT = pytest.approx({"unaided": 0.837, "aided": 0.934}, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("by-slide", {}),
        ("by-slide", {"columns": {"case": "slide"}}),
        ("lost-zeros", {}),
        ("probabilities", {}),
        ("mixed-scales", {}),
    ],
)
def test_sixty_cases_are_analysed_and_exported(failing, tmp_path, name, options):
    table = failing / f"{name}.csv"
    exports = [export_ratings(table, tmp_path / f"a.{end}", **options) for end in ("imrmc", "xlsx")]

    for values in (analyze(table, **options).values, *(analyze(path).values for path in exports)):
        assert (values["design"]["cases"], means(values)) == (60, RIGHT)


def test_sensitivity_is_for_melanoma_once_that_is_stated(failing):
    path = failing / "melanoma-or-nevus.csv"
    with pytest.raises(InputError, match=r"(?s)positive.*melanoma, nevus.*--positive CLASS"):
        analyze(path)

    melanomas = pd.read_csv(path).query("truth == 'melanoma'")
    expected = (melanomas["call"] == "melanoma").groupby(melanomas["arm"]).mean().to_dict()
    assert means(analyze(path, positive="melanoma").values, "sensitivity") == pytest.approx(
        expected
    )


def test_non_assisted_is_the_reference(failing):
    values = analyze(failing / "non-assisted.csv", margin=0.05).values

    (found,) = values["endpoints"]["auc"]["comparisons"]
    assert (found["against"], round(found["difference"], 3)) == ("Non-assisted", 0.097)


def test_99_is_asked_about_with_its_rows(failing):
    path = failing / "code-99.csv"
    with pytest.raises(InputError, match=r"(?s)99 in 9 rows \(5, 155, .*--missing 99"):
        analyze(path)

    expected = means(analyze(pd.read_csv(path).query("score != 99")).values)
    assert means(analyze(path, missing=99).values) == pytest.approx(expected)


def test_a_threshold_needs_one_scale(failing):
    path = failing / "mixed-scales.csv"
    with pytest.raises(InputError, match=r"(?s)scores of R4 reach 0.96.*--rescale R4=100"):
        analyze(path, threshold=50)

    found = analyze(path, threshold=50, rescale={"R4": 100}).values
    clean = analyze(failing / "by-slide.csv", threshold=50).values
    assert means(found, "sensitivity") == means(clean, "sensitivity")
    assert analyze(path).values["agreement"]["between_readers"]["aided"]["alpha_of_scores"] is None


def test_a_session_column_is_no_call(failing):
    table = pd.read_csv(failing / "session-column.csv")

    assert means(analyze(table).values) == means(analyze(table.drop(columns="session")).values)


def test_kiani(as_saved):
    path = as_saved / "kiani_model_input.csv"
    with pytest.raises(InputError, match=r"could be the reader.*participant, name"):
        analyze(path)

    values = analyze(path, columns={"reader": "name", "advice": "probHCC"}).values

    assert (values["primary_endpoint"], len(values["design"]["readers"])) == ("accuracy", 11)
    assert means(values, "accuracy") == pytest.approx({"0": 0.897727, "1": 0.913636}, abs=1e-6)
    assert set(values["reliance"]) == {"model_wrong", "model_right"}


def test_cardioct_with_its_truth_apart(as_saved):
    path, truth = as_saved / "cardioct_raw.csv", as_saved / "cardioct_truth.csv"
    with pytest.raises(InputError, match="--truth FILE --reference ARM"):
        analyze(path)

    values = analyze(path, truth=truth, reference="Grayscale").values

    test = values["endpoints"]["auc"]["test"]
    assert (round(test["f"], 3), round(test["p"], 3)) == (2.623, 0.088)
    assert "Truth file SHA-256" in values["provenance"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mitotic_counts_roi", "--scale continuous for counts and measurements"),
        ("htt_experts", "no column 'truth'"),
        ("steiner_control", "has no header"),
    ],
)
def test_grades_and_measurements_are_asked_about(as_saved, name, message):
    with pytest.raises(InputError, match=message) as refusal:
        analyze(as_saved / f"{name}.csv")
    assert "--positive" not in str(refusal.value)


def test_percentages_without_truth_get_no_kappa(as_saved):
    table = pd.read_csv(as_saved / "htt_experts.csv")
    wide = table.pivot_table("densityTILs", "caseID", "readerID").reset_index()

    with pytest.raises(InputError, match="--scale continuous") as refusal:
        analyze(wide)
    assert "nominal" not in str(refusal.value)


def test_mitotic_counts_on_a_microscope_and_four_scanners(as_saved):
    values = analyze(
        as_saved / "mitotic_counts_roi.csv",
        scale="continuous",
        columns={"case": "roiID", "slide": "wsiName"},
        reference="microscope",
    ).values

    assert (values["primary_endpoint"], values["design"]["clusters"]) == ("absolute_error", 4)
    errors, biases = ([*means(values, name).values()] for name in ("absolute_error", "bias"))
    assert errors == pytest.approx([0.630, 0.995, 0.795, 1.050, 0.905])
    assert biases == pytest.approx([-0.440, -0.695, -0.665, -0.960, -0.735])


def test_steiner_grades_without_truth(as_saved):
    table = pd.concat(
        pd.read_csv(as_saved / f"steiner_{arm}.csv", header=None)
        .add_prefix("R")
        .reset_index(names="case")
        .assign(arm=arm)
        for arm in ("control", "treatment")
    )

    plain = analyze(table, scale="nominal").values
    weighted = analyze(table, scale="ordinal", fixed="readers").values

    assert [*means(plain, "agreement").values()] == pytest.approx([0.54761, 0.70663], abs=5e-6)
    assert [*means(weighted, "agreement").values()] == pytest.approx([0.7718, 0.8551], abs=5e-6)
    # irrCAC linearises where we leave cases out.
    errors = [arm["se"] for arm in weighted["endpoints"]["agreement"]["arms"].values()]
    assert errors == pytest.approx([0.02434, 0.01957], rel=0.02)
    assert plain["finding"].startswith("Readers agreed with each other more in the arm “treatment”")


def test_the_icc_of_six_experts(as_saved):
    experts = [f"expert{number}" for number in (2240, 3854, 5857, 6200, 7608, 8744)]
    options = {"scale": "continuous", "columns": {"answer": "densityTILs"}, "icc": True}

    (found,) = (
        analyze(as_saved / "htt_experts.csv", raters=experts, **options).values["icc"].values()
    )

    icc = found["forms"]["ICC(A,1)"]
    assert (found["readers"], found["cases"], len(found["forms"])) == (6, 52, 6)
    assert [icc["estimate"], *icc["ci"]] == pytest.approx([0.900512, 0.856089, 0.935684], abs=1e-6)


def test_the_odds_ratio_of_kiani(as_saved):
    result = analyze(
        as_saved / "kiani_model_input.csv", columns={"reader": "name"}, odds_ratio=True
    )

    (found,) = result.values["odds_ratios"]
    assert found["ratio"] == pytest.approx((804 / 76) / (790 / 90))
    assert found["ci"][0] < 1 < 1.28 < found["ci"][1]
    assert found["p"] > 0.05
