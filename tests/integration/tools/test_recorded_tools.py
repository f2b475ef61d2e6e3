"""A recorded result holds only for the code that produced it, and only if it was the tool's own answer."""

import pytest

from support.environments import agent_python
from support.provider import Calls, prompt_of
from support.scenarios import messages, scenario_project

SHOP = """
import os
from rules import STATUS

GREETING = "Hello."

def look(order):
    with open(os.environ["RUNS"], "a") as runs:
        runs.write(".")
    return describe(order)

def describe(order):
    return f"{order} is {STATUS}"

def other(order):
    return "lost"
"""
AGENT = "import shop\ndef run(): return shop.look('A')"
TOOLS = {"look": {"mode": "recorded", "function": "shop:look"}}
CASES = [{"id": "a", "expect": {"must_mention": ["paid"]}}]


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def shop(project, provider, runs):
    project.write("shop.py", SHOP).write("rules.py", "STATUS = 'paid'")
    project.suite(CASES, AGENT, tools=TOOLS, env={"RUNS": str(runs)}).record(provider=provider).expect(0)
    return project.commit()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("shop.py", "return describe(order)", "return 1 / 0"),
        ("shop.py", "is {STATUS}", "is late"),
        ("rules.py", "paid", "late"),
    ],
)
def test_changed_code_runs_again_or_the_case_is_stale(shop, provider, file, old, new):
    shop.edit(file, old, new).replay().expect(3, "the code of look has changed", "shop.py:")
    shop.run("--base", "HEAD", provider=provider).expect(1)


def test_another_function_under_the_same_name_is_changed_code(shop):
    shop.edit("agent-eval.yml", "shop:look", "shop:other").edit("agent.py", "look", "other")
    shop.replay().expect(3, "the code of look has changed", "shop.py:other")


def test_an_edit_beside_the_tool_runs_nothing_and_is_not_remarked_on(shop, provider, runs):
    shop.edit("shop.py", 'GREETING = "Hello."', '# A comment.\n\nGREETING = "Hi."').edit("shop.py", "lost", "gone")
    assert "untested" not in shop.run("--base", "HEAD", provider=provider).expect(0).text
    assert runs.read_text() == "."


@pytest.mark.slow
def test_recording_again_ties_the_result_to_the_new_code(shop, provider, runs):
    shop.edit("rules.py", "paid", "paid twice").record(provider=provider).expect(0)
    assert shop.replay().expect(0).outputs == {"a": "A is paid twice"}
    assert runs.read_text() == ".."


FAILING = """
import os, sqlite3, urllib.request
from llm import ask

def look(how):
    if how == "asks":
        try:
            return ask("Describe the order.")
        except OSError as error:
            return f"Error: {error}"
    if how == "unknown":
        raise KeyError("no such order")
    if os.path.exists(os.environ["OUTAGE"]):
        try:
            raise sqlite3.OperationalError("database is locked")
        except sqlite3.Error as error:
            if how == "caught":
                return f"Error: {error}"
            raise
    return "paid"

def calls(how):
    def scene():
        try:
            return look(how)
        except Exception as error:
            return repr(error)
    return scene

raised, caught, unknown, asks = map(calls, ["raised", "caught", "unknown", "asks"])
"""


@pytest.mark.slow
def test_neither_an_outage_nor_the_gateways_refusal_is_stored(tmp_path, provider):
    (outage := tmp_path / "outage").touch()
    cases = {name: {} for name in ("raised", "caught", "unknown", "asks")}
    tools = {"look": {"mode": "recorded", "function": "agent:look"}}
    project = scenario_project(tmp_path / "project", FAILING, cases, tools=tools, env={"OUTAGE": str(outage)})
    during = project.record().expect(3)
    assert [name for name, status in during.statuses.items() if status == "passed"] == ["unknown"]
    assert "nothing was stored" in messages(during, "caught")
    outage.unlink()
    provider.reply = lambda request: "described"
    project.record(provider=provider).expect(0)
    after = {"raised": "paid", "caught": "paid", "unknown": "KeyError('no such order')", "asks": "described"}
    assert project.replay().expect(0).outputs == after


WITH_CONTEXT = """
from dataclasses import dataclass
from agents import Agent, RunContextWrapper, Runner, function_tool, set_default_openai_api

set_default_openai_api("chat_completions")

@dataclass
class Booking:
    seat: str = "none"

@function_tool
def find_seat(context: RunContextWrapper[Booking]) -> str:
    context.context.seat = "12A"
    return "found"

def run():
    agent = Agent("a", model="scripted-1", tools=[find_seat], instructions=lambda run, _: f"Seat {run.context.seat}")
    return Runner.run_sync(agent, "Where do I sit?", context=Booking()).final_output
"""


@pytest.mark.slow
def test_what_a_tool_wrote_to_the_run_context_is_replayed(project, provider):
    provider.reply = lambda request: prompt_of(request) if "found" in prompt_of(request) else Calls(("find_seat", {}))
    python = ["--python", agent_python("frameworks")]
    project.suite(
        [{"id": "a", "expect": {"must_mention": ["Seat 12A"]}}], WITH_CONTEXT, tools={"find_seat": "recorded"}
    )
    project.record(*python, provider=provider).expect(0)
    project.replay(*python).expect(0)
    assert len(provider.requests) == 2
