"""Real pytest runs in throwaway projects."""

import re
import shutil
import subprocess
import sys

import pytest

from support.project import LLM, Outcome, Project, clean_environment
from support.provider import KEY, Raw

AGENT = "from llm import ask\ndef run(question):\n    return ask(question)\n"
SWALLOWING_TESTS = """
import pytest
from llm import ask

pytestmark = pytest.mark.usefixtures("model_traffic")
PROMPT = "tea"

def test_tokens(model_traffic):
    assert "Scripted" in ask(PROMPT * 40)
    print("TOKENS", model_traffic.total_tokens, len(model_traffic.calls))

def test_swallows():
    try:
        ask(PROMPT)
    except Exception:
        pass

def test_skips():
    try:
        ask(PROMPT)
    except Exception:
        pytest.skip("no model")
"""


def case(name, word="Scripted", **keys):
    return {"id": name, "inputs": {"question": name}, "expect": {"must_mention": word}} | keys


def run_pytest(project, *arguments, provider=None, **variables):
    """Other installed plugins only slow these runs down."""
    variables |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | (provider.variables if provider else {})
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "agent_eval.pytest_plugin", "-rA", *arguments],
        cwd=project.path,
        env=clean_environment(**variables),
        capture_output=True,
        text=True,
        timeout=600,
    )
    return Outcome(done.returncode, done.stdout + done.stderr, project.path / ".agent-eval/out")


def test_an_installed_plugin_loads_and_changes_nothing_until_it_is_used(project):
    check = """
    import sys

    def test_untouched():
        assert {name for name in sys.modules if "agent_eval" in name} == {"agent_eval", "agent_eval.pytest_plugin"}
    """
    project.suite([case("one")], AGENT).write("test_own.py", check)
    run_pytest(project).expect(0, "1 passed")
    assert not (project.path / ".agent-eval").exists()


@pytest.mark.slow
def test_each_case_is_a_test_and_only_selected_ones_run(project, provider):
    cases = [case("one"), case("two[1]"), case("bad", "absent"), case("known", "absent", known_failure="not yet")]
    project.suite(cases, AGENT)
    run_pytest(project, "agent-eval.yml", "--agent-eval-mode", "replay", "-k", "one").expect(
        1, "FAILED agent-eval.yml::one", "stale", "2 failed"
    )
    chosen = run_pytest(project, "--agent-eval", "-k", "two or known", "--agent-eval-record", provider=provider)
    chosen.expect(0, "PASSED agent-eval.yml::(verdict)", "2 passed", "1 xfailed")
    assert set(chosen.statuses) == {"two[1]", "known"}
    assert len(list((project.path / "evals/recordings").iterdir())) == len(provider.requests) == 2


@pytest.mark.slow
def test_the_gates_verdict_decides(project, provider):
    project.suite([case("one"), case("bad", "absent")], AGENT, regression={"min_pass_rate": 0.5})
    run_pytest(project, "agent-eval.yml", provider=provider).expect(0, "2 passed, 1 xfailed", "within min_pass_rate")
    run_pytest(project, "agent-eval.yml::bad").expect(1, "must_mention", "absent", "2 failed")

    # No case is red here, and yet nothing gates.
    project.suite([case("bad", "absent", known_failure="not yet")], AGENT)
    run_pytest(project, "agent-eval.yml", "-k", "bad").expect(1, "FAILED agent-eval.yml::(verdict)", "no case gates")


@pytest.mark.slow
def test_xdist_workers_share_one_run(project, provider):
    project.suite([case(f"case-{number}") for number in range(6)] + [case("bad", "absent")], AGENT)
    arguments = "-p", "xdist.plugin", "-n", "2", "agent-eval.yml", "--agent-eval-mode", "live"
    outcome = run_pytest(project, *arguments, provider=provider).expect(1, "2 failed, 6 passed")
    trials = sum(len(case["trials"]) for case in outcome.cases.values())
    assert len(outcome.statuses) == 7 and len(provider.requests) == trials


@pytest.mark.slow
def test_a_mistake_in_the_suite_is_named_without_a_traceback(project):
    project.suite([{"id": "one", "expect": {"must_mentoin": "x"}}], AGENT)
    assert "Traceback" not in run_pytest(project, "agent-eval.yml").expect(2, "evals/cases.yml:3", "must_mentoin").text
    project.suite([case("one")], AGENT, target="agent:walk")
    run_pytest(project, "agent-eval.yml").expect(1, "agent has no walk", "2 failed")


@pytest.mark.slow
def test_the_fixture_records_replays_elsewhere_and_fails_on_a_swallowed_miss(project, provider, tmp_path):
    project.write("llm.py", LLM).write("test_agent.py", SWALLOWING_TESTS)
    run_pytest(project, "--agent-eval-record", provider=provider).expect(0, "3 passed", "TOKENS 38 1")
    assert provider.headers[0]["authorization"] == f"Bearer {KEY}"
    recordings = list((project.path / "evals/pytest-recordings").iterdir())
    assert len(recordings) == 3 and not any(KEY in path.read_text() for path in recordings)

    elsewhere = Project(shutil.copytree(project.path, tmp_path / "other", ignore=shutil.ignore_patterns(".agent-eval")))
    run_pytest(elsewhere).expect(0, "3 passed", "TOKENS 38 1")
    stale = run_pytest(elsewhere.edit("test_agent.py", '"tea"', '"coffee"'))
    stale.expect(1, "3 failed in", "+coffee", "pytest --agent-eval-record")
    assert len(provider.requests) == 3


@pytest.mark.slow
def test_unknown_usage_meets_no_budget(project, provider):
    provider.reply = lambda _: Raw(200, {"choices": [{"message": {"content": "Scripted"}, "finish_reason": "stop"}]})
    project.write("llm.py", LLM).write("test_agent.py", SWALLOWING_TESTS)
    run_pytest(project, "-k", "tokens", provider=provider).expect(1, "the tokens are unknown")


@pytest.mark.slow
def test_the_unit_tier_replays_the_fixture_and_does_not_run_the_suite_again(project, provider):
    """This needs the plugin's entry point, as a user's run does."""
    project.suite([case("one")], AGENT, unit={"command": "python -m pytest --agent-eval"})
    project.write("test_agent.py", SWALLOWING_TESTS)
    run_pytest(project, "--agent-eval", "--agent-eval-record", provider=provider).expect(0, "5 passed")
    shutil.rmtree(project.path / ".agent-eval")
    assert sorted(project.replay().expect(0).statuses) == [
        "one",
        *(f"test_agent.test_{name}" for name in ("skips", "swallows", "tokens")),
    ]


@pytest.mark.slow
def test_existing_tests_of_a_real_crew_gain_replay_and_true_tokens(project, provider):
    tests = """
    import pytest
    from crewai import LLM, Agent, Crew, Task

    pytestmark = pytest.mark.usefixtures("model_traffic")

    def crew():
        llm = LLM(model="scripted-1", provider="openai")
        agents = [Agent(role=role, goal="Write", backstory="Writes.", llm=llm) for role in ("Writer", "Editor")]
        tasks = [Task(description="Write on {topic}.", expected_output="A line.", agent=agent) for agent in agents]
        return Crew(agents=agents, tasks=tasks, memory=True)

    @pytest.mark.parametrize("topic", ["企业微信获客", "tea"])
    def test_regression(topic):
        assert "Scripted" in crew().kickoff(inputs={"topic": topic}).raw

    def test_budget(model_traffic):
        crew().kickoff(inputs={"topic": "mail"})
        print("TOKENS", model_traffic.total_tokens)
        print("PAID", sum(call.tokens.total for call in model_traffic.calls if call.source == "live"))
    """
    switches = {"CREWAI_DISABLE_TELEMETRY": "true", "OTEL_SDK_DISABLED": "true", "CREWAI_TESTING": "true"}
    switches |= {"CREWAI_TRACING_ENABLED": "false", "CREWAI_DISABLE_VERSION_CHECK": "true"}
    switches |= {"HOME": str(project.path.parent)}
    project.write("test_crew.py", tests)
    first = run_pytest(project, "--agent-eval-record", "-k", "budget", provider=provider, **switches)
    counted = re.search(r"TOKENS \d+", first.expect(0, f"PAID {provider.tokens} ").text)[0]
    run_pytest(project, "--agent-eval-record", "-k", "not budget", provider=provider, **switches).expect(0, "2 passed")
    shutil.rmtree(project.path / ".agent-eval")
    run_pytest(project, **switches).expect(0, "3 passed", counted)
