"""The stored plan, typed events, and studies of format 1, which had neither."""

import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from reader_study.study import open_study, records, verify_study
from reader_study.study.design.plan import Block, Plan
from reader_study.study.storage import database, events
from reader_study.study.storage.chain import Entry, TamperedError, chained
from reader_study.study.storage.trail import entries
from tests.reader_study.study.helpers import DAY, make_study, read, read_only_copy, scores, tamper
from tiletrial_core.errors import InputError


@pytest.fixture
def old(tmp_path):
    """A crossover of format 1 with readers in both passes, and what that release said of it."""
    shutil.unpack_archive(Path(__file__).with_name("crossover-format-1.zip"), tmp_path)
    return tmp_path / "study", json.loads((tmp_path / "expected.json").read_bytes())


def plans(study):
    return {
        reader.name: [" ".join(map(str, step.key)) for step in study.schedule.plan(code)]
        for code, reader in study.setup.readers.items()
    }


def actions(study):
    with study.trail.reading() as connection:
        return [entry.action for entry in entries(connection, 0, study.trail.length)]


def test_a_study_follows_its_stored_plan_whatever_would_be_drawn_now(new_study, monkeypatch):
    study = new_study(practice=2, repeats=2)
    read(study.room("ann"), 5)
    monkeypatch.delattr(records, "draw_plan")
    again = open_study(study.folder)
    assert plans(again) == plans(study)
    assert again.room("ann").due()[1].key == study.room("ann").due()[1].key
    again.trail.engine.dispose()

    tamper(study, "UPDATE setup SET content = replace(content, '/order/', '/') WHERE name = 'plan'")
    with pytest.raises(TamperedError, match="plan"):
        open_study(study.folder)


def test_answers_keep_their_meaning_when_steps_are_put_before_them(tmp_path, monkeypatch):
    study = make_study(tmp_path, design="unaided-first", washout_days=0)
    room = study.room("ann")
    done, stored = read(room, 5), Plan.model_validate_json

    def amended(document):
        plan = stored(document)
        plan.case_lists["more"] = [done[0].case.code]
        plan.blocks[room.reader].insert(0, Block(cases="more", arms=["other"], seed="", stop=1))
        return plan

    monkeypatch.setattr(Plan, "model_validate_json", amended)
    extra, *rest = read(open_study(study.folder).room("ann"))
    assert extra.arm == "other"
    assert [step.key for step in done + rest] == [s.key for s in study.schedule.plan(room.reader)]


def test_a_study_of_format_1_in_mid_pass_is_migrated_and_can_be_finished(old, clock, tmp_path):
    folder, expected = old
    study = verify_study(folder, expected["fingerprint"])
    assert plans(study) == expected["plans"]
    assert actions(study)[-2:] == ["backed up", "migrated"]
    before = pd.read_csv(tmp_path / "ratings.csv")
    now = pd.read_csv(io.StringIO(study.results(early_look=True).ratings.to_csv(index=False)))
    columns = ["reader", "arm", "case", "repeat", "score_normal", "score_scc", "seconds"]
    pd.testing.assert_frame_equal(now[columns], before[columns])
    assert before.query("score_normal == 99")["repeat"].tolist() == [1]

    clock.now = study.trail.clock()
    study = open_study(folder, clock)
    for _ in range(2):
        for name in ("ann", "bob", "cyd", "dee"):
            read(study.room(name))
        clock.now += 15 * DAY
    assert study.status().unfinished == []
    for code, reader in list(study.setup.readers.items())[:4]:
        given = [" ".join(map(str, answer.key)) for answer in study.ledger.work[code].in_order]
        assert given == expected["plans"][reader.name]

    study.close()
    study.backup(tmp_path / "backup.zip")
    shutil.unpack_archive(tmp_path / "backup.zip", tmp_path / "restored")
    restored = verify_study(tmp_path / "restored", expected["fingerprint"])
    assert (plans(restored), actions(restored).count("migrated")) == (expected["plans"], 1)


def test_a_study_is_migrated_once_and_never_by_a_wrong_clock(old):
    folder, expected = old
    assert open_study(folder, lambda: 0).trail.fingerprint == expected["fingerprint"]
    with ThreadPoolExecutor(4) as pool:
        study, *_ = pool.map(open_study, [folder] * 4)
    assert actions(study).count("migrated") == 1


def test_a_read_only_study_of_format_1_has_the_same_plan(old):
    folder, expected = old
    with read_only_copy(folder) as (copy, _):
        study = verify_study(copy)
        assert (study.trail.fingerprint, plans(study)) == tuple(expected.values())
        assert [reader.done for reader in study.status().readers] == [23, 7, 1, 0, 3]


@pytest.mark.parametrize(
    ("action", "detail"),
    [("excluded a case", '{"case": "C01"}'), ("closed", '{"until": 5}'), ("revoked", "{}")],
)
def test_an_unknown_event_is_refused_and_not_skipped(tmp_path, action, detail):
    study = make_study(tmp_path, 3)
    room = study.room("ann")
    ticket, _ = room.due()
    fields = (2, study.trail.timeline.moment().time, "operator", action, detail)
    with study.trail.engine.begin() as connection:
        database.append(connection, [Entry(*fields, chained(study.trail.fingerprint, *fields))])
    for use in (lambda: open_study(study.folder), lambda: room.answer(ticket, scores())) * 2:
        with pytest.raises(InputError, match=f"Entry 2 .*{action}.*upgrade"):
            use()


def test_no_event_is_stored_that_opening_would_refuse(tmp_path):
    study = make_study(tmp_path, 3)
    with pytest.raises(InputError), study.trail.writing() as record:
        record("operator", events.LookedEarly("many"))
    study.withdraw("bob", "a file name that is not UTF-8: \udce9")
    assert actions(verify_study(study.folder)) == ["created", "withdrew"]
