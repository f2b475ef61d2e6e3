"""What the reports of real runs say, and what they leave out."""

import re
import shlex

import pytest

from agent_eval.reports.blocking import blockers
from agent_eval.results.run import read_results
from support.judge import JUDGE_MODEL, judging
from support.project import Project
from support.provider import Provider
from support.scenarios import scenario_project


def reports_of(outcome):
    return [outcome.text, *((outcome.out / name).read_text() for name in ("report.md", "report.html", "junit.xml"))]


def blocking(outcome):
    return [str(blocker.summary()) for blocker in blockers(read_results(outcome.out))]


def test_a_green_run_of_one_case_has_no_statistics(tmp_path):
    outcome = scenario_project(tmp_path, "def hello(): return 'Hello.'", {"hello": {}}).run().expect(0)
    for report in reports_of(outcome):
        assert not re.search("Smallest drop|too few trials|Reliability|95% interval", report)


def test_our_backticks_are_code_and_the_agents_are_text(replayed):
    comment = (replayed.out / "report.md").read_text()
    assert "Run `agent-eval record`" in comment
    assert r"no \`row\` in the table" in comment
    replayed.expect(1, "Run agent-eval record", "no `row` in the table")


@pytest.mark.slow
def test_the_command_for_a_local_runs_uncommitted_answers_settles_it_without_a_key(tmp_path):
    project = scenario_project(tmp_path, "from llm import ask\ndef hello(): return ask('Hello')", {"hello": {}})
    with Provider() as provider:
        project.record(provider=provider).expect(0)
        outcome = project.edit("agent.py", "Hello", "Hi").run("--require-committed", provider=provider).expect(3)
    assert not any("artifact" in report for report in reports_of(outcome))
    project.command(*shlex.split(outcome.text.splitlines()[-1])[1:]).expect(0)
    project.replay("--require-committed").expect(0)


def test_crashes_that_differ_only_in_a_number_are_one_finding(tmp_path):
    agent = "import os\ndef crash(): raise OSError(f'worker {os.getpid()} went away')"
    outcome = scenario_project(tmp_path, agent, {"crash": {}}, regression={"trials": 3}).run().expect(1)
    assert len({trial["failures"][0]["message"] for trial in outcome.cases["crash"]["trials"]}) == 3
    outcome.expect(1, "crash (trials 1, 2, 3; the numbers vary): OSError: worker")
    assert "more finding" not in (outcome.out / "report.md").read_text()


@pytest.mark.slow
def test_passing_cases_block_when_they_cause_the_growth_or_the_drop(tmp_path):
    agent = """
    from llm import ask
    LENGTH, QUALITY = {"steady": 1, "changed": 1}, {"steady": 9, "changed": 9}
    def run(kind):
        ask("Write. " * LENGTH[kind])
        return f"{kind} quality {QUALITY[kind]}"
    """
    cases = [{"id": kind, "inputs": {"kind": kind}, "expect": {"max_len": 99}} for kind in ("steady", "changed")]
    judge = {"model": JUDGE_MODEL, "max_drop": 0.5, "min_score": 5}
    project = Project(tmp_path).suite(cases, agent=agent, judge=judge, regression={"max_token_growth": 0.1}).commit()
    project.edit("agent.py", '"changed": 1', '"changed": 50').edit("agent.py", '"changed": 9', '"changed": 5')
    with Provider(judging()) as provider:
        grown = project.run("--tier", "regression", "--base", "HEAD", provider=provider).expect(1)
        assert blocking(grown) == ["changed adds to the growth that is over max_token_growth"]
        dropped = project.run("--tier", "judge", "--base", "HEAD", provider=provider).expect(1)
        assert blocking(dropped) == ["changed scored 5.0, under the base's 9.0"]
