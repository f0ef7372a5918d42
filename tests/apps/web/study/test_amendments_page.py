from playwright.sync_api import expect

from reader_study.study import open_study
from tests.apps.web.driver import RatingPage, answers, http_client, link_for, sign_in

STUDIES = {"running": {}}
AGREE = "Record this in the audit trail, for good"


def test_a_hurried_coordinator_amends_once_and_never_over_a_colleague(site, chromium):
    study = site.running
    page = sign_in(chromium, link_for(study, "kim", "coordinator"))
    submit = page.get_by_role("button", name="Amend the study")
    page.get_by_text("Amendments", exact=True).click()
    page.get_by_label("Cases, by code or name").fill("c01")
    page.get_by_label("Reason").fill("**Folded**")
    page.get_by_label("Reason").press("Enter")
    page.get_by_text(AGREE).click()
    submit.dblclick()
    expect(page.get_by_role("row").filter(has_text="C01 was excluded")).to_contain_text("**Folded")
    expect(page.get_by_label("Reason")).to_have_value("")
    expect(page.get_by_test_id("stAlert")).to_have_count(1)

    page.get_by_text("Add a reader").click()
    page.get_by_label("New reader").fill("Zoe Ray; 12; yes")
    page.get_by_label("Reason").fill("More power")
    page.get_by_text(AGREE).click()
    open_study(study.folder).amend("Clearer", instructions="Look twice.", by="lee")
    submit.click()
    expect(page.get_by_text("amended while you were filling this in")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="reworded")).to_be_visible()
    submit.click()
    expect(page.locator("code")).to_contain_text("/join#")
    briefing = http_client(page.locator("code").inner_text()).get("/api/room").json()["briefing"]
    assert (briefing["name"], briefing["instructions"]) == ("Zoe Ray", "Look twice.")
    assert [made.by for made in study.amendments()] == ["kim", "lee", "kim"]
    page.context.close()


def test_a_reader_whose_case_is_excluded_is_told_and_moves_on(site, visit):
    study = site.running
    room = RatingPage(visit(study, "ann"))
    study.amend("Blurred", exclude_case=study.room("ann").due()[1].case.code)
    room.rate([10, 20, 30])
    expect(room.page.get_by_text("taken that case out of the study")).to_be_visible()
    room.rate([10, 20, 30])
    assert len(answers(study, "ann")) == 1
