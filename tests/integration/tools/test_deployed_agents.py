"""Agents as they are deployed, against a bank that counts its own hits."""

import os
from contextlib import nullcontext

import pytest

from support.bank import Bank
from support.deployed_agents import SERVICE, SOURCES, TARGETS, mcp_over_http, python_for, refunding, with_sources
from support.environments import agent_python
from support.project import Project
from support.provider import Calls

pytestmark = pytest.mark.slow
REPLAYS = int(os.environ.get("AGENT_EVAL_TEST_REPLAYS", "1"))


def says_the_result(request):
    last = request["messages"][-1]
    return Calls(("refund", {"order": "A-17"})) if request.get("tools") and last["role"] == "user" else last["content"]


@pytest.fixture
def bank(provider):
    provider.reply = says_the_result
    with Bank() as running:
        yield running


@pytest.mark.parametrize("way", TARGETS)
def test_a_double_payment_is_caught_and_the_fixed_agent_replays_from_a_clone(way, project, provider, bank, tmp_path):
    python = ("--python", python_for(way))
    url = f"https://{bank.address}"
    program = [agent_python("deployed"), SOURCES / "bank_server.py"]
    with mcp_over_http(program, bank.url) if way.endswith("http") else nullcontext() as server:
        careless = refunding(project, way, url, server, careful=False).run(*python, provider=provider).expect(1)
        assert careless.checks_failed("refund") == ["no_duplicate_operation"]
        recorded = refunding(project, way, url, server, careful=True).record(*python, provider=provider).expect(0)
    assert "opens-the-vault" not in str(recorded.cases)
    project.commit().git("clone", "-q", ".", str(tmp_path / "clone"))
    for _ in range(REPLAYS):
        assert Project(tmp_path / "clone").replay(*python).expect(0).outputs == recorded.outputs
    assert bank.hits == 0


def test_an_edit_to_a_server_is_not_replayed_away_and_shows_in_the_tool_bundle(project, provider, bank):
    python = ("--python", python_for("python mcp stdio"))
    refunding(project, "python mcp stdio", bank.url, None, careful=True).record(*python, provider=provider).expect(0)
    project.commit().edit("bank_server.py", "Refund an order.", "Refund any order.")
    project.replay(*python).expect(3, "the code of the MCP server bank has changed")
    changes = project.run("--base", "HEAD", *python, provider=provider).expect(0).results["comparison"]["changes"]
    assert any("+Refund any order." in each["diff"] for each in changes if each["bundle"] == "tool")


def test_an_undeclared_tool_of_a_server_is_not_executed(project, provider, bank):
    refunding(project, "node mcp stdio", bank.url, None, careful=True).edit("agent-eval.yml", "  refund:", "  other:")
    project.edit("evals/cases.yml", "refund: 2", "other: 2")
    project.run("--python", python_for("node"), provider=provider).expect(3, "the tool refund is not declared")
    assert bank.hits == 0


@pytest.mark.parametrize("way", ["fastapi", "asgi"])
def test_a_service_holds_one_conversation_over_a_stream(way, project):
    talking = {"path": "/chat", "output": "$.delta", "carry": {"thread": "$.thread"}}
    turns = [{"user": "one", "expect": {"equals": "one new "}}, {"user": "two"}]
    cases = [{"id": name, "turns": turns, "expect": {"equals": "one two known "}} for name in "ab"]
    target = {"service": TARGETS[way]["service"] | talking}
    with_sources(project).suite(cases, target=target).replay("--python", python_for(way)).expect(0)
    project.suite(cases, target={"service": TARGETS[way]["service"] | SERVICE})
    project.replay("--python", python_for(way)).expect(1, "POST /refund was answered with HTTP 422")
