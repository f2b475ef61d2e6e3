"""What a reviewer does with the HTML report of a real run."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow
PHONE = 390


def row(page, case):
    return page.locator(".case", has=page.locator(".id", has_text=case)).first


def opened(page, case):
    if row(page, case).get_attribute("open") is None:
        row(page, case).locator(".id").click()
    expect(row(page, case).locator(".body")).to_be_visible()
    return row(page, case)


def test_a_shared_address_brings_back_the_filter_and_the_open_case(show, replayed):
    page = show(replayed)
    page.get_by_label("Status").select_option("stale")
    opened(page, "reworded")
    page = show(replayed, "#" + urlsplit(page.url).fragment)
    expect(page.get_by_label("Status")).to_have_value("stale")
    expect(page.locator(".case .id")).to_have_text(["outage", "reworded"])
    expect(page.locator(".case[open] .id")).to_have_text(["reworded"])
    expect(row(page, "reworded")).to_be_in_viewport()


def test_back_restores_the_controls_and_the_list_together(show, replayed):
    page = show(replayed)
    page.get_by_label("Status").select_option("stale")
    page.get_by_label("Search").press_sequentially("thorough")
    expect(page.locator(".case .id")).to_have_text(["reworded"])
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("")
    expect(page.locator(".case .id")).to_have_text(["outage", "reworded"])
    page.go_back()
    expect(page.get_by_label("Status")).to_have_value("")
    expect(page.locator(".case")).to_have_count(6)


def test_the_summary_links_to_cases_and_steps_that_a_filter_hides(show, replayed):
    page = show(replayed, "#status=stale")
    page.locator("#blockers").get_by_role("link", name="step 9").click()
    page.reload()
    expect(page.locator(".target")).to_contain_text("Step 9: tool pay")
    expect(page.locator(".target")).to_be_in_viewport()
    page.locator("#blockers").get_by_role("link", name="crash").click()
    expect(row(page, "crash").locator(".body")).to_be_in_viewport()


def test_search_is_for_phrases_and_marks_its_hits(show, replayed):
    page = show(replayed)
    search, ids = page.get_by_label("Search"), page.locator(".case .id")
    search.fill("order not found")
    expect(page.locator("#count")).to_have_text("0 of 6 match")
    search.fill("NOT  yet found")
    expect(ids).to_have_text(["greeting"])
    expect(page.locator("mark:visible")).to_have_text(["not yet found"])
    expect(opened(page, "greeting").locator("pre mark")).to_have_text(["not yet found"])
    search.fill("known failure")
    expect(page.locator(".status mark")).to_have_text(["known failure"])
    search.fill("tool look_up (fix")
    expect(opened(page, "refund").locator("h3 mark")).to_have_text(["tool ", "look_up", " (fix"])
    search.fill("")
    expect(page.locator("mark")).to_have_count(0)


def test_typing_leaves_open_cases_open(show, replayed):
    page = show(replayed)
    opened(page, "crash")
    page.get_by_label("Search").fill("in no case at all")
    page.get_by_label("Search").fill("LookupError")
    expect(page.locator(".case[open] .id")).to_have_text(["crash"])


def test_one_filter_shows_what_blocks_the_pull_request(show, live):
    page = show(live)
    page.get_by_label("Status").select_option(label="Blocks the pull request (4)")
    expect(page.locator(".case .id")).to_have_text(["refund", "crash", "outage", "reworded"])
    expect(page.locator(".case .status")).to_have_text(["failed", "error", "unavailable", "not committed"])
    page.get_by_label("Status").select_option("failed")
    expect(page.locator(".case .id")).to_have_text(["refund"])


def test_a_passing_case_that_is_held_for_its_edit_blocks_too(show, project):
    cases = [{"id": name, "inputs": {"drink": name}, "expect": {"must_mention": name}} for name in ("tea", "milk")]
    project.suite(cases, "def run(drink): return drink").commit().edit("agent.py", "return drink", "return 'tea'")
    page = show(
        project.edit("evals/cases.yml", "must_mention: milk", "max_len: 99").replay(
            "--base", "HEAD", "--hold-loosened-gate"
        )
    )
    page.get_by_label("Status").select_option(label="Blocks the pull request (1)")
    expect(page.locator(".case .id")).to_have_text(["milk"])
    expect(page.locator(".case .status")).to_have_text(["needs approval"])


def test_a_case_that_was_not_evaluated_or_committed_has_its_own_next_step(show, replayed, live):
    expect(opened(show(replayed), "reworded")).to_contain_text("agent-eval record --case reworded")
    page = show(live)
    expect(opened(page, "outage")).to_contain_text("Next: check the provider's key and status")
    expect(row(page, "reworded").locator(".label", has_text="uncommitted answers")).to_be_visible()
    expect(opened(page, "reworded")).to_contain_text("agent-eval record --case reworded")


def test_both_payments_and_the_argument_that_changed_are_marked(show, replayed):
    refund = opened(show(replayed), "refund")
    payments = refund.locator(".own", has_text=": tool pay")
    expect(payments.locator("h3.bad")).to_contain_text(["repeated at step 9", "no_duplicate_operation"])
    expect(payments.locator("ins")).to_have_text(['"request_id": "key-1"', '"request_id": "key-2"'])
    # The change's extra step does not put each payment beside the wrong one.
    expect(refund.locator(".first .own")).to_contain_text("Step 7: tool look_up")
    expect(refund.locator(".pair", has_text="Step 9: tool pay").locator(".base")).to_contain_text("Step 8: tool pay")


def test_the_headings_of_the_columns_stay_in_view(show, replayed):
    page = show(replayed, "#case=regression/refund&trial=1&step=9")
    expect(page.locator('[data-step="1"]')).not_to_be_in_viewport()
    expect(page.get_by_text("This change: failed")).to_be_in_viewport()


def test_a_phone_shows_traces_at_full_width_and_every_column_of_a_table(show, replayed, judged):
    page = show(replayed, width=PHONE)
    widths = [each.bounding_box()["width"] for each in page.locator(".pair pre:visible").all()]
    assert min(widths) > 0.8 * PHONE
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE
    change = show(judged, width=PHONE).locator('td[data-label="Change"]').first
    expect(change).to_have_text("-2.00")
    assert change.bounding_box()["x"] + change.bounding_box()["width"] < PHONE


def test_a_run_that_fails_on_its_score_leads_with_the_case_that_scored_low(show, judged):
    page = show(judged)
    expect(page.locator("#blockers li")).to_have_text(["poem scored 3.0, under min_score 8"])
    expect(page.locator(".case[open] .status.bad")).to_have_text("low score")
    expect(page.locator(".case[open]").get_by_text("Scripted reason for 3").first).to_be_visible()
    expect(page.locator(".case[open]")).to_contain_text("--case poem -m scripted-judge --min-score 8 --base HEAD")
    lowest = page.locator("h3:text('Lowest scores') + .table")
    expect(lowest.get_by_role("link")).to_have_text(["poem"])
    assert lowest.get_by_role("link").get_attribute("href") == "#case=judge/poem"


def test_plots_count_unchanged_cases_on_both_sides_and_name_their_axes(show, judged):
    page = show(judged)
    tokens, scores = (page.locator("figure", has_text=title) for title in ("Tokens", "The judge's scores"))
    for series in (".bar.base span", ".bar.own span"):
        expect(tokens.locator(series)).to_have_text(["2", "1"])
    expect(tokens.locator(".axis")).to_have_text(["Cases", "Mean tokens per trial"])
    expect(scores.locator(".bar.base span")).to_have_text(["6", "3"])
    expect(scores.locator(".bar.own span")).to_have_text(["3", "3", "3"])
    expect(scores.locator(".axis")).to_have_text(["Scores given", "Score"])


def test_a_finding_of_explore_folds_out_its_trace(show, explored):
    page = show(explored)
    finding = page.locator(".finding").first
    expect(finding.locator('[data-step="2"]')).to_be_hidden()
    finding.get_by_role("link", name="Trace").click()
    finding.get_by_role("link", name="step 2", exact=True).first.click()
    page = show(explored, "#" + urlsplit(page.url).fragment)
    expect(page.locator(".finding .target")).to_contain_text("no_duplicate_operation")
    expect(page.locator(".finding .target")).to_be_in_viewport()
    expect(page.get_by_text("refund breaks under a timeout")).to_have_count(1)
    expect(opened(page, "refund")).to_contain_text("agent-eval explore --case refund")


def test_our_backticks_become_code_and_the_agents_stay_text(show, replayed):
    page = show(replayed)
    expect(opened(page, "reworded").locator("p code", has_text="agent-eval record")).to_be_visible()
    expect(opened(page, "crash").locator("p").first).to_contain_text("no `row` in the table")
    expect(opened(page, "old_bug")).to_contain_text("Use `rm` and <b>care</b>.")
    expect(page.get_by_text("Reliability")).to_have_count(0)
