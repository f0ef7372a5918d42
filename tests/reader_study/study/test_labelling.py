import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import cohen_kappa_score

from tests.reader_study.study.helpers import SECRET, write_tables
from tiletrial_core.cases import read_cases
from tiletrial_core.errors import InputError

# For each case: the two labellers, the adjudicator if asked, and the label that results.
SCRIPT = [
    ("scc", "scc", None, "scc"),
    ("normal", "normal", None, "normal"),
    ("no cells", "no cells", None, None),
    ("scc", "other", "other", "other"),
    ("scc", "normal", "other", "other"),
    ("no cells", "scc", "no cells", None),
    ("no cells", "scc", "scc", "scc"),
]


def label(room, seat):
    numbers = []
    while due := room.due():
        numbers.append(int(due[1].case.name.rpartition("-")[2]))
        room.answer(due[0], SCRIPT[numbers[-1]][seat])
    return sorted(numbers)


@pytest.fixture
def study(new_study, tmp_path):
    cases, _ = write_tables(tmp_path, len(SCRIPT))
    cases.drop(columns="label").assign(colour="macenko").to_csv(tmp_path / "cases.csv", index=False)
    return new_study(design="labelling")


def test_the_adjudicator_gets_the_disagreements_and_nobodys_labels(study):
    adjudicator = study.room("cyd")
    label(study.room("ann"), 0)
    assert (adjudicator.view()["state"], adjudicator.view()["total"]) == ("waiting", 0)
    with pytest.raises(InputError, match="Choose one of"):
        study.room("bob").answer(study.room("bob").due()[0], "tumour")
    label(study.room("bob"), 1)
    assert adjudicator.view()["total"] == 4
    assert not any(name in str(adjudicator.view()) for name in ("scc", "normal", "no cells"))
    with pytest.raises(InputError, match="still open"):
        study.labels()
    assert study.labels(early_look=True).counts["unsettled"] == 4
    assert label(adjudicator, 2) == [3, 4, 5, 6]
    assert study.status().unfinished == []


def test_the_export_is_a_case_table_with_agreement_figures(study, tmp_path):
    for seat, name in enumerate(("ann", "bob", "cyd")):
        label(study.room(name), seat)
    study.close()
    labels = study.labels()
    assert labels.counts == {"agreed": 2, "adjudicated": 3, "unsettled": 0, "excluded": 2}
    one, other, *_ = zip(*SCRIPT, strict=True)
    assert labels.agreement["proportion"] == pytest.approx(3 / 7)
    assert labels.agreement["Cohen's kappa"] == pytest.approx(cohen_kappa_score(one, other))

    assert "Cohen's kappa" in " ".join(study.export(tmp_path / "out/coded.csv"))
    assert SECRET not in (tmp_path / "out/coded.csv").read_text()
    coded = read_cases(tmp_path / "out/coded.csv")
    assert (coded["slide"].nunique(), set(coded["colour"])) == (4, {"macenko"})
    study.export(tmp_path / "named.csv", "identified")
    named = read_cases(tmp_path / "named.csv").set_index("case")
    assert named["label"].to_dict() == {
        f"{SECRET}-case-{number}": row[3] for number, row in enumerate(SCRIPT) if row[3]
    }
    for name, image in named["image"].items():
        assert np.array_equal(Image.open(image), Image.open(tmp_path / f"tiles/{name}.png"))
