import signal
from pathlib import Path

import pytest

from support.project import Outcome

AGENT = """
import os
from llm import ask

def wipe():
    pass

def run():
    return f"{ask('Be kind. Card 4111-9-secret')} tea {os.getppid()}"
"""
CASES = [{"id": "a", "expect": {"must_mention": "tea"}}]


def next_report(process):
    lines = []
    while not (line := process.stdout.readline()).startswith("Waiting for"):
        assert line, "".join(lines)
        lines.append(line)
    return "".join(lines)


def test_each_save_gives_a_verdict_from_the_same_warm_parent(project, provider):
    def parent():
        return Outcome(0, "", project.path / ".agent-eval/out").outputs["a"].split()[-1]

    project.suite(CASES, AGENT)
    with project.start("run", "--watch", variables=provider.variables) as process:
        try:
            assert "agent-eval passed" in next_report(process)
            first = parent()
            project.edit("agent.py", " tea ", " rum ")
            assert "agent-eval failed" in next_report(process)
            project.edit("evals/cases.yml", "must_mention", "must_mension")
            assert "evals/cases.yml:3" in next_report(process)
            project.edit("evals/cases.yml", "must_mension: tea", "must_mention: rum")
            assert "agent-eval passed" in next_report(process)
            assert parent() == first
            project.edit("agent-eval.yml", "target:", "env: {TONE: dry}\ntarget:")
            assert "agent-eval passed" in next_report(process)
            last = parent()
            assert last != first
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stdout.read()
    assert not Path(f"/proc/{first}").exists() and not Path(f"/proc/{last}").exists()


@pytest.mark.slow
def test_the_debug_log_explains_a_miss_and_a_refusal_and_shows_no_forbidden_value(project, provider):
    tools = {"wipe": {"mode": "fixture", "function": "agent:wipe"}}
    project.suite(CASES, AGENT, tools=tools).record(provider=provider).expect(0)
    assert "debug:" not in project.run().text
    project.run("--verbose").expect(0, "debug: a, trial 1: step 1: model scripted-1", "replayed from the recording")

    project.edit("agent.py", "kind", "brief").edit("agent.py", " tea ", " tea {wipe()}")
    project.edit("evals/cases.yml", "must_mention: tea", "must_not_expose_value: 4111-9-secret")
    outcome = project.run("--verbose", provider=provider)
    outcome.expect(
        1, "matches no recorded one", "-Be kind.", "+Be brief.", "tool wipe: refused", "gives it no response"
    )
    assert "4111-9" not in outcome.text


def test_the_debug_log_lists_the_patches(project):
    project.suite(CASES, "import crewai\ndef run():\n    return 'tea'")
    project.run("--verbose").expect(0, "crewai: required patch of crewai.tools", ": applied")
