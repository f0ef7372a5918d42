"""A study that was opened by skimming is the study that reading every entry gives."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from reader_study.study import open_study, verify_study
from reader_study.study.storage import trail
from reader_study.study.storage.chain import TamperedError, chained
from tests.reader_study.study.helpers import DAY, make_study, read, scores, tamper


@pytest.fixture
def skimmed(monkeypatch):
    """Opens a study as if it were long. `reads` counts the times that its answers were read."""
    replay = trail.Trail._replay

    def counted(*arguments):
        open_skimming.reads += 1
        return replay(*arguments)

    def open_skimming(folder, *clock, newest=0):
        with monkeypatch.context() as patch:
            patch.setattr(trail, "READ_AT_ONCE", newest)
            patch.setattr(trail.Trail, "_replay", counted)
            return open_study(folder, *clock)

    open_skimming.reads = 0
    return open_skimming


def test_status_and_invitations_need_no_answer_and_equal_a_full_reading(new_study, skimmed, clock):
    study = new_study(count=6, readers=["ann", "bob", "cyd"], repeats=2)
    ann, bob = study.room("ann"), study.room("bob")

    def compare():
        for newest in (0, 2):
            quick = skimmed(study.folder, lambda: clock.now, newest=newest)
            assert quick.status() == study.status()
            assert quick.clock_notes() == study.clock_notes()
            quick.trail.engine.dispose()

    read(ann)
    ticket, step = bob.due()
    bob.answer(ticket, scores())
    bob.flag(ticket, "A fold")
    bob.correct(ticket, scores(99))
    compare()
    study.amend("A fold", exclude_case=step.case.code, replace_reader={"cyd": "dee"})
    compare()
    clock.now += 15 * DAY
    read(ann, 2)
    clock.now -= 3600
    read(bob, 2)
    compare()

    quick = skimmed(study.folder, clock)
    quick.access.invite("dee")
    read(study.room("dee"), 2)
    study.amend("Blurred", exclude_case=read(bob, 1)[0].case.code)
    assert (quick.status(), skimmed.reads) == (study.status(), 0)
    quick.close()
    pd.testing.assert_frame_equal(quick.results().ratings, study.results().ratings)
    assert skimmed.reads == 1
    quick.trail.engine.dispose()


def test_a_study_of_format_1_is_skimmed_too(tmp_path, skimmed):
    shutil.unpack_archive(Path(__file__).parents[1] / "crossover-format-1.zip", tmp_path)
    quick = skimmed(tmp_path / "study")
    assert quick.status() == open_study(tmp_path / "study").status()
    quick.check_trail()
    assert skimmed.reads == 1


def test_an_edit_that_opening_passes_over_stops_every_use_of_the_answers(tmp_path, skimmed):
    study = make_study(tmp_path, count=6)
    read(study.room("ann"))
    tamper(study, "UPDATE audit_trail SET detail = replace(detail, '[', '[1') WHERE number = 3")
    quick = skimmed(study.folder)
    for use in (
        lambda: quick.results(early_look=True),
        lambda: quick.export(tmp_path / "audit.csv", "audit", early_look=True),
        lambda: quick.backup(tmp_path / "backup.zip"),
        lambda: quick.amend("Why not", exclude_case="C01"),
        quick.room("bob").view,
        quick.close,
        lambda: verify_study(study.folder),
    ):
        with pytest.raises(TamperedError, match=r"entry 3 .* edited"):
            use()
    assert quick.trail.length == study.trail.length


def test_an_amendment_that_was_forged_only_while_the_study_opened_is_found(tmp_path, skimmed):
    study = make_study(tmp_path, count=6)
    study.amend("Blurred", exclude_case="C01")
    read(study.room("ann"))
    with study.trail.reading() as connection:
        created, true = trail.entries(connection, 0, 2)
    forged = true._replace(detail=true.detail.replace("C01", "C02"))
    forged = forged._replace(hash=chained(created.hash, *forged[:-1]))
    edit = "UPDATE audit_trail SET detail = '{0.detail}', hash = '{0.hash}' WHERE number = 2"
    tamper(study, edit.format(forged))
    quick = skimmed(study.folder)
    assert quick.setup.excluded == {"C02"}
    with study.trail.engine.begin() as connection:
        connection.exec_driver_sql(edit.format(true))
    with pytest.raises(TamperedError, match=r"entry 2 .* replaced"):
        quick.results(early_look=True)


def test_opening_finds_a_deleted_entry_or_an_edited_invitation(tmp_path, skimmed):
    study = make_study(tmp_path, count=6)
    study.access.invite("ann")
    read(study.room("ann"))
    tamper(study, "DELETE FROM audit_trail WHERE number = 5")
    with pytest.raises(TamperedError, match=r"entry 5 .* deleted"):
        skimmed(study.folder)
    with study.trail.engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO audit_trail VALUES (5, '', '', 'answered', '', '')")
        connection.exec_driver_sql("UPDATE audit_trail SET actor = 'kim' WHERE number = 2")
    with pytest.raises(TamperedError, match=r"entry 2 .* edited"):
        skimmed(study.folder)
