"""One `record` gets through a whole case, executes nothing that is missing, and lists all of it."""

import os
import pty
import subprocess
import sys

import pytest

from support.project import clean_environment
from support.provider import Calls

AGENT = """
import os, pathlib
from dataclasses import dataclass
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

def ran(name):
    pathlib.Path(os.environ["MARKS"], name).touch()
    return name

@dataclass
class Order:
    status: str
    items: list[int]

@tool("Look Up")
def look_up() -> Order:
    "Look."
    return ran("look_up")

@tool
def pay() -> str:
    "Pay."
    return ran("pay")

@tool
def audit() -> str:
    "Audit."
    return ran("audit")

@tool
def unused() -> str:
    "Unused."

def run():
    settings = {"tools": [look_up, pay, audit, unused], "llm": LLM(model="scripted-1", provider="openai")}
    clerk = Agent(role="Clerk", goal="Pay", backstory="Brief.", **settings)
    return Crew(agents=[clerk], tasks=[Task(description="Pay.", expected_output="A line.", agent=clerk)])
"""
SETTINGS = """\
# Our agent.
target: agent:run
cases: [evals/cases.yml]
env: {{MARKS: "{marks}"}}
tools:
  Pay: fixture # never for real
  audit: real
"""


@pytest.fixture
def marks(project, provider, tmp_path):
    def reply(request):
        done = sum(message["role"] == "tool" for message in request["messages"])
        return Calls((["look_up", "pay", "audit"][done], {})) if done < 3 else "Paid."

    (tmp_path / "marks").mkdir()
    provider.reply = reply
    project.suite([{"id": "a", "expect": {"must_call": ["look_up", "pay"]}}], AGENT)
    project.write("agent-eval.yml", SETTINGS.format(marks=tmp_path / "marks"))
    return lambda: {path.name for path in (tmp_path / "marks").iterdir()}


def test_all_that_is_missing_is_listed_and_then_written(project, provider, marks):
    first = project.record(provider=provider)
    first.expect(
        3, "look_up is not declared; Pay is a fixture with no response", '"unused": {mode: fixture', "--declare"
    )
    assert (marks(), len(provider.requests)) == (set(), 4)
    assert not (project.path / "evals/recordings/a.json").exists()
    steps = (
        project.record("--declare", provider=provider)
        .expect(0, "free). Recording again")
        .cases["a"]["trials"][0]["steps"]
    )
    assert steps[1]["result"] == {"status": "placeholder status", "items": [1]}
    # Only the answer after the tool that now really ran is new.
    assert (marks(), len(provider.requests)) == ({"audit"}, 5)
    written = (project.path / "agent-eval.yml").read_text()
    assert ("# Our agent." in written, "# never for real" in written, written.count("# placeholder")) == (True, True, 3)
    assert "placeholder" not in project.replay().expect(0).text
    project.write("evals/cases.yml", [{"id": "a", "expect": {"must_mention": "never said"}}])
    project.replay().expect(1, "look_up gave the agent a placeholder", "Pay gave the agent a placeholder")


@pytest.mark.slow
def test_a_terminal_is_asked_for_each_mode(project, provider, marks):
    ours, theirs = pty.openpty()
    os.write(ours, b"sure\nrecorded\nfixture\nskip\n")
    command, variables = [sys.executable, "-m", "agent_eval", "record"], clean_environment(**provider.variables)
    options = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=project.path, env=variables, **options) as process:
        os.close(theirs)
        with pytest.raises(OSError, match="Input/output error"):
            while os.read(ours, 65536):
                pass
    os.close(ours)
    assert (process.returncode, marks()) == (0, {"look_up", "audit"})
    assert "unused" not in (project.path / "agent-eval.yml").read_text()
