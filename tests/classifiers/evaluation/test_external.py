import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special
from sklearn import metrics

import classifiers
from classifiers.evaluation.external import SlideRule
from classifiers.evaluation.reliability import calibration_slope
from classifiers.inference.prediction_folder import PredictionJob
from classifiers.inference.slides.summary import SlideSummary
from classifiers.methods.slide_results import finish_slides
from classifiers.models.card import Threshold
from classifiers.options import PredictOptions
from tests.classifiers.samples import texture, write_slide
from tests.wsi.slides import write_slide as write_aperio
from tiletrial_core.stats.uncertainty import Units

BINARY = SlideRule(
    "m", ["normal", "scc"], ["scc"], {"scc": Threshold(image=0.3, patient=0.6)}, True
)
GRADES = ["low", "middle", "high"]


def simulated(classes, count=120):
    """Two slides for each patient, at two sites."""
    random = np.random.default_rng(0)
    scores = special.softmax(random.normal(0, 1.5, (count, len(classes))), axis=1)
    labels = [random.choice(classes, p=row) for row in scores]
    summaries = [
        SlideSummary(
            {"slide": f"{n:03}", "patient": f"p{n // 2}", "Site": ("<b>North", "South")[n >= 40]},
            tiles=100,
            seen=False,
            unfamiliar_tiles=20 * (n < 40),
            unfamiliar_share=0.2 * (n < 40),
            scores=row.tolist(),
        )
        for n, row in enumerate(scores)
    ]
    return summaries, labels, scores


def finished(folder, rule, summaries, labels):
    job = PredictionJob("m", [], folder, PredictOptions(), None, None)
    with job.claimed():
        return finish_slides(job, rule, summaries, labels, "float32")


def estimates(table):
    return table.set_index("Figure")["Estimate"]


def test_figures_are_those_of_the_new_labelled_slides_at_the_frozen_threshold(tmp_path):
    summaries, labels, scores = simulated(BINARY.classes)
    summaries[0].seen = summaries[1].seen = True
    summaries[2].failure = "A damaged tile."
    labels[3:5] = "", "unsure"

    result = finished(tmp_path, BINARY, summaries, labels)

    tables, truth, stated = result.tables, np.array(labels[5:]) == "scc", scores[5:, 1]
    found = estimates(tables["slides: scc"])
    assert found["AUC"] == pytest.approx(metrics.roc_auc_score(truth, stated))
    assert found["Sensitivity"] == pytest.approx(metrics.recall_score(truth, stated >= 0.3))
    assert found["Specificity"] == pytest.approx(metrics.recall_score(~truth, stated < 0.3))
    assert found["Brier score"] == pytest.approx(metrics.brier_score_loss(truth, stated))
    assert found["Mean score less share positive"] == pytest.approx(stated.mean() - truth.mean())
    counted = tables["slides counted"]
    assert counted["Number"][~counted["Counted"]].tolist() == [2, 1, 1, 1]

    by_patient = pd.DataFrame({"truth": truth, "score": stated}).groupby(np.arange(5, 120) // 2)
    patients = by_patient.agg({"truth": "any", "score": "mean"})
    sensitivity = metrics.recall_score(patients["truth"], patients["score"] >= 0.6)
    assert estimates(tables["patients: scc"])["Sensitivity"] == pytest.approx(sensitivity)

    north, south = (estimates(own) for _, own in tables["by Site: scc"].groupby("Site"))
    assert south["AUC"] == pytest.approx(metrics.roc_auc_score(truth[35:], stated[35:]))
    assert (north["Unfamiliar tissue"], south["Unfamiliar tissue"]) == pytest.approx((0.2, 0))
    assert tables["slide_scores"]["case"][7] == "007"
    assert "a label that the model does not know (unsure)" in result.summary()
    assert tables["slides"]["score_scc"][7] == pytest.approx(scores[7, 1], abs=1e-4)
    for page in (result.report.read_text(), result._repr_html_()):
        assert "trained on the slide or on its patient: 2 slides (000, 001)" in page
        assert "&lt;b&gt;North" in page


def test_a_slide_counts_once_and_not_if_its_copies_disagree(tmp_path):
    summaries, _, _ = simulated(BINARY.classes, 8)
    for summary, content in zip(summaries, "aabbcdef", strict=True):
        summary.identity["slide_checksum"] = content
    rule = SlideRule("m", ["0", "1"], ["1"], {}, True)

    result = finished(tmp_path, rule, summaries, ["0", "0", "0", "1", "0.0", "1.0", "1", "1"])

    assert result.tables["slides counted"]["Number"].tolist() == [2, 3, 3]
    assert "Left out as copies: 3 slides (001, 002" in result.summary()


def test_more_slides_of_the_same_patients_do_not_narrow_intervals(tmp_path):
    summaries, labels, _ = simulated(BINARY.classes)
    again = [
        SlideSummary(**vars(x) | {"identity": x.identity | {"slide": f"x{n}"}})
        for n, x in enumerate(summaries)
    ]
    once = finished(tmp_path, BINARY, summaries, labels).tables["slides: scc"]
    twice = finished(tmp_path, BINARY, summaries + again, labels * 2).tables["slides: scc"]
    assert once["95% interval, lower"].notna().all()
    pd.testing.assert_frame_equal(once, twice)


def test_ordered_grades_are_judged_at_each_cut_and_by_kappa(tmp_path):
    summaries, labels, scores = simulated(GRADES)
    rule = SlideRule("m", GRADES, GRADES[1:], {"middle": Threshold(image=0.5)}, True, ordered=True)

    tables = finished(tmp_path, rule, summaries, labels).tables

    truth = pd.Index(GRADES).get_indexer(labels)
    kappa = metrics.cohen_kappa_score(truth, scores.argmax(axis=1), weights="quadratic")
    assert estimates(tables["agreement"])["Quadratic weighted kappa"] == pytest.approx(kappa)
    auc = metrics.roc_auc_score(truth > 0, 1 - scores[:, 0])
    assert estimates(tables["slides: middle or higher"])["AUC"] == pytest.approx(auc)
    assert "Sensitivity" not in estimates(tables["slides: high"])


def test_the_calibration_slope_and_its_error_are_a_clustered_logistic_regressions():
    random = np.random.default_rng(0)
    odds, patients = random.normal(0, 2, 600), np.arange(600) // 3
    truth = random.random(600) < special.expit(odds / 2 + random.normal(0, 1, 200)[patients])
    peer = sm.Logit(truth, sm.add_constant(odds))
    fit = peer.fit(disp=0, cov_type="cluster", cov_kwds={"groups": patients})

    slope = calibration_slope(truth, special.expit(odds), Units.of(600, patients))

    assert slope.estimate == pytest.approx(fit.params[1])
    assert slope.se == pytest.approx(fit.bse[1], rel=0.03)
    assert np.isnan(calibration_slope(odds > 0, special.expit(odds), Units.of(600)).estimate)


@pytest.mark.parametrize("labels", [["scc"], ["normal", "normal"], ["normal", "scc"], ["odd"]])
def test_too_few_slides_for_a_figure_still_give_a_report(labels, tmp_path):
    summaries = simulated(BINARY.classes)[0][: len(labels)]
    assert "nan" not in finished(tmp_path, BINARY, summaries, labels).summary().split()
    assert (tmp_path / "report.html").exists()
    assert finished(tmp_path, BINARY, summaries, [""] * len(labels)).report is None
    assert not (tmp_path / "report.html").exists()


def test_a_tile_models_report_says_what_was_not_made_for_slides(frozen, tmp_path):
    clear = texture("normal", np.random.default_rng(0), (256, 256), tint_noise=0)
    slides = [write_aperio(tmp_path / "clear.svs", clear, mpp=1)]
    slides += [write_slide(tmp_path / f"{name}.svs", seed=len(name)) for name in ("new", "relapse")]
    sheet = pd.DataFrame({"slide": ["clear", "new", "relapse"], "patient": ["901", "902", "4"]})
    sheet["Diagnosis"] = ["normal", "scc", "scc"]

    result = classifiers.predict(frozen.folder, slides, tmp_path / "out", sheet=sheet)

    assert "On 2 slides of 2 patients: for scc, AUC 1.000" in result.summary()
    page = result.report.read_text()
    assert "threshold was frozen for tiles" in page
    assert "1 slide (relapse)" in page
