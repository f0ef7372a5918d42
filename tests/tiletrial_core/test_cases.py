import pandas as pd
import pytest

from tiletrial_core.cases import cluster_column, has_slide_label, read_cases, write_cases
from tiletrial_core.errors import InputError
from tiletrial_core.folders import claim_folder


def test_a_typed_table_is_tidied(tmp_path):
    table = tmp_path / "cases.csv"
    table.write_text(
        "Case;Image;Label;Patient ID;x;Site\n"
        "007;tiles\\a.png;scc;P1;256;tongue\n"
        "8;/elsewhere/b.png;SCC;p1;;floor\n"
        "9;c.png;scc;P1;0;\n"
        "10;d.png;NA;P2;0;\n"
    )

    cases = read_cases(table)

    assert list(cases["case"]) == ["007", "8", "9", "10"]
    assert list(cases["image"][:2]) == [str(tmp_path / "tiles/a.png"), "/elsewhere/b.png"]
    assert list(cases["label"]) == ["scc", "scc", "scc", ""]
    assert list(cases["patient"]) == ["P1", "P1", "P1", "P2"]
    assert cases["x"][0] == 256
    assert cases["Site"][1] == "floor"
    assert cluster_column(cases) == "patient"


def test_class_folders_may_share_file_names(tmp_path):
    for name in ("normal/10.jpg", "scc/10.jpg", "scc/10.PNG", "scc/._10.jpg", "scc/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    cases = read_cases(tmp_path)

    assert list(cases["case"]) == ["normal/10.jpg", "scc/10.PNG", "scc/10.jpg"]
    assert list(cases["label"]) == ["normal", "scc", "scc"]
    assert cluster_column(cases) is None


def test_a_written_table_moves_with_its_folder(tmp_path):
    (tmp_path / "before").mkdir()
    cases = pd.DataFrame({"case": ["a"], "image": [tmp_path / "before" / "a.png"]})
    write_cases(cases, tmp_path / "before" / "cases.csv")
    (tmp_path / "before").rename(tmp_path / "after")

    assert list(read_cases(tmp_path / "after")["image"]) == [str(tmp_path / "after" / "a.png")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case,label\na,scc\n", "no column 'image'"),
        ("case,image\na,\n", "row 2: 'image' is empty"),
        ("case,image\na,1.png\na,2.png\n", "row 3: case 'a' is already in row 2"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, message):
    (tmp_path / "cases.csv").write_text(text)

    with pytest.raises(InputError, match=message):
        read_cases(tmp_path / "cases.csv")


def test_an_unfinished_tile_set_is_not_taken_for_class_folders(tmp_path):
    claim_folder(tmp_path, "tile set", 1)
    (tmp_path / "overview.png").touch()

    with pytest.raises(InputError, match="Finish the command"):
        read_cases(tmp_path)


def test_our_own_output_inside_a_folder_of_classes_is_not_a_class(tmp_path):
    (claim_folder(tmp_path / "model", "model", 1) / "explanation.png").touch()
    (tmp_path / "scc").mkdir()
    (tmp_path / "scc" / "1.png").touch()

    assert list(read_cases(tmp_path)["label"]) == ["scc"]


@pytest.mark.parametrize("table", ["model/test_cases.csv", "runs/first/test_cases.csv"])
def test_a_table_beside_its_images_moves_with_the_project(tmp_path, table):
    (tmp_path / "before" / table).parent.mkdir(parents=True)
    images = [tmp_path / "before/tiles/a.png", "/elsewhere/b.png"]
    write_cases(pd.DataFrame({"case": ["a", "b"], "image": images}), tmp_path / "before" / table)
    (tmp_path / "before").rename(tmp_path / "after")

    found = read_cases(tmp_path / "after" / table)["image"]

    assert list(found) == [str(tmp_path / "after/tiles/a.png"), "/elsewhere/b.png"]


def test_a_drawing_is_written_relative_to_the_table_as_its_image_is(tmp_path):
    files = {"image": [tmp_path / "a.jpg"] * 2, "Pain Map": [tmp_path / "a-pain.png", None]}
    write_cases(pd.DataFrame({"case": ["a", "b"], **files}), tmp_path / "cases.csv")

    assert (tmp_path / "cases.csv").read_text().split()[-2:] == ["a,a.jpg,a-pain.png", "b,a.jpg,"]


def test_a_link_back_to_a_parent_lists_no_image_twice(tmp_path):
    (tmp_path / "scc").mkdir()
    (tmp_path / "scc/a.png").touch()
    (tmp_path / "scc/again").symlink_to(tmp_path)

    assert list(read_cases(tmp_path)["case"]) == ["scc/a.png"]


def test_a_diagnosis_that_was_copied_to_tiles_is_told_with_or_without_its_column():
    cases = pd.DataFrame(
        {
            "slide": ["copied", "drawn", "drawn", "corrected", "bare"],
            "label": ["scc", "scc", "scc", "normal", ""],
            "slide_label": ["SCC", "scc", "scc", "scc", ""],
            "label_fraction": ["0.0", "1.0", "0.0", "0.0", "0.0"],
        }
    )
    marked = cases.assign(label_source=["slide", "annotation", "annotation", "", ""])

    for table in (cases, marked):
        assert has_slide_label(table).tolist() == [True, False, False, False, False]
    assert has_slide_label(cases.drop(columns="label_fraction")).sum() == 3
    assert not has_slide_label(cases[["slide", "label"]]).any()
