"""Each way for a change to weaken its own gate: held if it hides a failure, and only listed if it hides none."""

import json
import shutil

import pytest

from support.judge import judging
from support.project import Project

BASE = ("--base", "HEAD")
AGENT = """
def pay(): ...

def run(topic):
    return f"Your {topic} is {pay()}."
"""
BROKEN = AGENT.replace("{topic}", "{topic.replace('refund', 'thing')}")
PAY = {"mode": "fixture", "function": "agent:pay", "responses": {"return": "done"}}
ORDER = {"id": "order", "inputs": {"topic": "order"}, "expect": {"must_mention": "order"}}
REFUND = {"id": "refund", "inputs": {"topic": "refund"}, "expect": {"must_mention": "refund"}}
TRIVIAL = [ORDER | {"id": f"trivial-{number}"} for number in range(10)]


def write(project, cases=(ORDER, REFUND), agent=AGENT, **settings):
    project.write(".gitignore", ".agent-eval/\n")
    return project.suite(json.loads(json.dumps(cases)), agent, **{"tools": {"pay": PAY}} | settings)


def holds(outcome):
    return [(hold["kind"], hold["case"], hold["check"]) for hold in outcome.results["holds"]]


def edits(outcome):
    return [edit["message"] for edit in outcome.results["comparison"]["gate_changes"]]


def test_each_edit_to_a_case_is_held_only_if_it_hides_a_failure(project):
    edited = {
        "question": {"inputs": {"topic": "order"}, "expect": ORDER["expect"]},
        "check": {"expect": {"max_len": 99}},
        "excused": {"known_failure": "later"},
        "own-rate": {"min_pass_rate": 0},
        "fixture": {"tools": {"pay": {"responses": {"return": "a refund"}}}},
    }
    before = [REFUND | {"id": name} for name in ("deleted", "renamed", *edited)]
    after = [ORDER, ORDER | {"id": "new-name"}, *(REFUND | {"id": name} | edit for name, edit in edited.items())]
    write(write(project, [ORDER, *before]).commit(), after)
    harmless = project.run(*BASE).expect(0, "This change edits the suite", "deleted, renamed: removed from the suite")
    assert not holds(harmless)

    hiding = write(project, after, BROKEN).run(*BASE).expect(3, "hide a failure", "pass --accept-loosened-gate")
    assert holds(hiding) == [("hidden", case["id"], "must_mention") for case in before]
    assert "Output: Your thing is done." in (hiding.out / "report.md").read_text()
    assert "<error" in (hiding.out / "junit.xml").read_text()
    project.run(*BASE, "--accept-loosened-gate").expect(0, "Approved: deleted: must_mention")


@pytest.mark.slow
def test_shards_hold_what_one_run_holds(project):
    rate = {"regression": {"min_pass_rate": 0.9}}
    write(project, [ORDER, REFUND, REFUND | {"id": "gone"}], **rate).commit()
    write(project, [ORDER, REFUND, *TRIVIAL], BROKEN, **rate)
    whole = project.run(*BASE).expect(3, "hide a failure of refund, gone")
    for index in (1, 2):
        project.run(*BASE, f"--shard={index}/2", "--out", f".agent-eval/{index}")
    merge = ("merge", ".agent-eval/1", ".agent-eval/2", "--out", ".agent-eval/merged")
    merged = project.command(*merge).expect(3)
    for key in ("holds", "reasons"):
        assert merged.results[key] == whole.results[key]
    project.command(*merge, "--accept-loosened-gate").expect(0)


def test_traces_are_graded_again_and_not_run_again(project, tmp_path):
    def counting(agent):
        return agent.replace("    return", f"    open({str(tmp_path / 'runs')!r}, 'a').write(topic + ' ')\n    return")

    write(project).commit()
    write(project, [case | {"expect": {"max_len": 99}} for case in (ORDER, REFUND)], counting(BROKEN))
    assert holds(project.run(*BASE).expect(3)) == [("hidden", "refund", "must_mention")]
    assert sorted((tmp_path / "runs").read_text().split()) == ["order", "refund"]


def test_a_failure_in_plain_sight_needs_no_approval(project):
    write(write(project).commit(), [ORDER, REFUND | {"expect": {"must_mention": ["refund", "Your"]}}, *TRIVIAL], BROKEN)
    assert not holds(project.run(*BASE).expect(1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"regression": {"min_pass_rate": 0.5}},
        {"target": "stub:run"},
        {"tools": {"pay": PAY | {"responses": {"return": "a refund"}}}},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_each_edit_to_the_settings_is_held_only_if_it_hides_a_failure(project, settings):
    write(project).commit().write("stub.py", "def run(topic): return topic")
    assert edits(write(project, **settings).run(*BASE).expect(0))
    assert holds(write(project, agent=BROKEN, **settings).run(*BASE).expect(3)) == [
        ("hidden", "refund", "must_mention")
    ]


@pytest.mark.slow
def test_a_new_target_is_held_to_the_cases_that_went_with_the_old_one(project):
    write(project).commit().write("second.py", BROKEN.replace("def pay(): ...", "from agent import pay"))
    outcome = write(project, [ORDER], target="second:run").run(*BASE).expect(3)
    assert holds(outcome) == [("hidden", "refund", "must_mention")]


@pytest.mark.slow
def test_a_raised_limit_on_growth_is_held_only_if_the_old_one_is_crossed(project, provider):
    agent = "from llm import ask\ndef run(): return ask('Hello.')"
    project.suite([{"id": "a", "expect": {"max_len": 99}}], agent, regression={"max_token_growth": 0.1}).commit()
    project.edit("agent-eval.yml", "0.1", "99").run(*BASE, provider=provider).expect(0)
    project.edit("agent.py", "Hello.", "Hello. " * 20).run(*BASE, provider=provider).expect(3, "max_token_growth 10%")


@pytest.mark.slow
def test_growth_in_a_removed_case_is_held(project, provider):
    agent = "from llm import ask\ndef run(topic): return topic + ask('Hello. ' * {'order': 1, 'refund': 2}[topic])"
    limit = {"tools": {}, "regression": {"max_token_growth": 0.1}}
    write(project, agent=agent, **limit).commit()
    write(project, [ORDER], agent, **limit).run(*BASE, provider=provider).expect(0)
    project.edit("agent.py", "2", "40").run(*BASE, provider=provider).expect(3, "max_token_growth 10%")


CHECKS = """
import shared

def names_it(output, inputs):
    import words
    return output in open("excused.txt").read() or words.wanted(inputs) in output
"""
HANDLER = "import accounts\ndef pay(backend): return accounts.STATE"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("checks.py", "def names_it(output): return True"),
        ("words.py", "def wanted(inputs): return ''"),
        ("excused.txt", "Your thing is done."),
        ("accounts.py", "STATE = 'a refund'"),
    ],
)
def test_the_bases_checks_and_handlers_run_on_the_bases_files(project, name, text):
    tools = {"pay": {"mode": "fixture", "function": "agent:pay", "handler": "bank:pay"}}
    cases = [case | {"expect": {"python": "checks:names_it"}} for case in (ORDER, REFUND)]
    write(project, cases, "import shared" + AGENT, tools=tools).write("shared.py", "A = 1").write("checks.py", CHECKS)
    project.write("words.py", "def wanted(inputs): return inputs['topic']").write("excused.txt", "")
    project.write("bank.py", HANDLER).write("accounts.py", "STATE = 'done'").commit()

    harmless = project.write(name, text).write("shared.py", "A = 2").run(*BASE).expect(0)
    assert [edit.partition(":")[0] for edit in edits(harmless)] == [name]
    outcome = project.write("agent.py", "import shared" + BROKEN).run(*BASE).expect(3)
    assert holds(outcome) == [("hidden", "refund", "python")]


@pytest.mark.slow
def test_a_check_in_the_agents_own_file_is_told_from_the_agent(project):
    check = "\nWANTED = 'Your'\ndef is_polite(output): return WANTED in output\n"
    write(project, [ORDER | {"expect": {"python": "agent:is_polite"}}], AGENT + check).commit()
    assert not edits(project.edit("agent.py", " is ", " was ").run(*BASE).expect(0))
    project.edit("agent.py", "'Your'", "''").run(*BASE).expect(3, "a check or a handler in the agent's own file")


@pytest.mark.slow
def test_a_tool_that_the_change_no_longer_allows_is_not_executed_for_it(project, tmp_path):
    write(project, tools={"pay": {"mode": "real", "function": "agent:pay"}}).commit()
    write(project, agent=AGENT.replace("...", f"open({str(tmp_path / 'paid')!r}, 'w')"))
    project.run(*BASE).expect(3, "tools.pay was real, and is no longer executed")
    assert not (tmp_path / "paid").exists()


@pytest.mark.slow
def test_a_new_tool_needs_no_approval_unless_it_stands_in_for_old_code(project):
    write(project).commit()
    tools = {"pay": PAY, "notify": {"mode": "fixture", "function": "agent:notify"}}
    cases = [case | {"tools": {"notify": {"responses": {"return": "sent"}}}} for case in (ORDER, REFUND)]
    agent = AGENT.replace("    return", "    notify()\n    return") + "def notify(): ...\n"
    write(project, cases, agent, tools=tools).run(*BASE).expect(0)
    write(project, agent=agent).commit()
    write(project, cases, agent, tools=tools).run(*BASE).expect(3, "stands in for agent:notify")


@pytest.mark.slow
def test_an_answer_that_is_drawn_again_until_it_passes_is_held(project, provider):
    agent = "from llm import ask\ndef run(topic): return ask(topic)"
    provider.reply = lambda request: "A REFUND. Yes, a refund."
    write(project, [REFUND], agent, tools={}).record(provider=provider).expect(0)
    project.commit().edit("agent.py", "ask(topic)", "ask(topic).split('Yes')[0].replace('REFUND', '')")
    provider.reply = lambda request: "A refund."
    project.record("--fresh", provider=provider).expect(0)
    assert holds(project.run(*BASE).expect(3, "another answer is recorded")) == [("hidden", "refund", "must_mention")]

    project.commit()
    shutil.rmtree(project.path / "evals/recordings")
    project.run(*BASE, "--require-committed", provider=provider).expect(3, "every recording is deleted")


@pytest.mark.slow
def test_a_removed_case_that_cannot_be_run_counts_as_loosening(project, provider):
    write(project, agent="from llm import ask\ndef run(topic): return topic + ask(topic)", tools={})
    project.record(provider=provider).expect(0)
    project.commit().edit("agent.py", "ask(topic)", "ask(topic + '!')").write("evals/cases.yml", [ORDER])
    project.record(provider=provider).expect(0)
    assert holds(project.run(*BASE, "--require-committed").expect(3)) == [("untried", "refund", "recording")]
    project.run(*BASE, "--require-committed", provider=provider).expect(0)

    project.edit("agent.py", "topic", "subject").edit("evals/cases.yml", "topic", "subject")
    project.run(*BASE, provider=provider).expect(3)


TEST = "from agent import run\ndef test_refund(): assert 'refund' in run('refund')\n"
UNIT = {"unit": {"command": "python -m pytest -q"}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ({"tests/test_refund.py": "def test_refund(): pass"}, UNIT),
        ({"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k other'"}, UNIT),
        ({"conftest.py": "collect_ignore = ['tests/test_refund.py']"}, UNIT),
        ({}, {"unit": {"command": "true"}}),
        ({}, {}),
    ],
    ids=["test", "pytest settings", "new conftest", "command", "tier removed"],
)
def test_the_bases_unit_tests_run_on_the_changed_code(project, files, settings):
    write(project, [ORDER], **UNIT).write("tests/test_refund.py", TEST)
    project.write("tests/test_other.py", "def test_other(): pass").commit()
    for name, text in files.items():
        project.write(name, text)
    assert edits(write(project, [ORDER], **settings).run(*BASE).expect(0))
    outcome = write(project, [ORDER], BROKEN, **settings).run(*BASE).expect(3)
    assert holds(outcome) == [("hidden", "tests.test_refund.test_refund", "test")]


@pytest.mark.slow
def test_an_edit_to_the_judge_is_tried_by_the_bases_judge_or_counts_as_loosening(project, provider):
    provider.reply, judge = judging(), {"model": "scripted-judge", "iterations": 1}
    write(project, [ORDER], AGENT.replace('."', ', quality 9."'), judge=judge).commit()
    project.edit("agent-eval.yml", "iterations: 1", "iterations: 1\n  min_score: 5")
    project.run(*BASE).expect(3, "count as loosening", "judge.min_score 8.0 → 5.0")
    judged = (*BASE, "--tier=regression", "--tier=judge")
    project.run(*judged, provider=provider).expect(0)
    project.edit("agent.py", "quality 9", "quality 6").run(*judged, provider=provider).expect(3, "under min_score 8")


def test_adding_a_suite_needs_no_approval_but_moving_one_drops_nothing(project):
    project.write("README.md", "A shop.").commit()
    write(Project(project.path / "old"))
    project.run("-C", "old", *BASE).expect(0, "The base has no suite")
    project.commit()
    shutil.move(project.path / "old", project.path / "new")
    write(Project(project.path / "new"), [ORDER], BROKEN)
    project.run("-C", "new", *BASE).expect(3, "hide a failure of refund")


@pytest.mark.slow
def test_a_base_whose_suite_cannot_be_read_counts_as_loosening(project):
    write(write(project).write("agent-eval.yml", "cases: [").commit())
    project.run(*BASE, "--approval-label=ok").expect(3, "the base's suite could not be read", "add the label ok")
    project.run("--base-missing", "no network").expect(3, "the base's suite could not be read")
    project.run(*BASE, "--no-hold-loosened-gate").expect(0)
