"""Work that happens where the probe is not: at the provider, in another program, in an outside service."""

import pytest

from support.provider import Provider, Raw
from support.scenarios import messages, only_trial, scenario_project

HOSTED = """
import json, os, urllib.request

def run():
    tools = [{"type": "mcp", "server_label": "shop", "server_url": "http://127.0.0.1:9/mcp"}]
    body = json.dumps({"model": "scripted-1", "input": "Tidy up.", "tools": tools}).encode()
    headers = {"content-type": "application/json", "authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/responses", body, headers)).read()
    return "done"
"""
DELETED = {
    "type": "mcp_call",
    "server_label": "shop",
    "name": "delete_order",
    "arguments": '{"id":"A"}',
    "output": "ok",
}


def test_a_providers_tool_is_refused_until_declared_and_is_then_a_step(project, provider):
    answer = {"object": "response", "model": "scripted-1", "status": "completed", "output": [DELETED]}
    provider.reply = lambda request: Raw(200, answer)
    cases = [{"id": "a", "expect": {"must_not_call": "delete_order"}}]
    project.suite(cases, HOSTED).run(provider=provider).expect(3, "the request was not sent", "shop: real")
    assert provider.requests == []
    project.suite(cases, HOSTED, tools={"shop": "real"}).record(provider=provider).expect(1, "must_not_call")
    step = only_trial(project.replay().expect(1, "must_not_call"), "a")["steps"][-1]
    assert (step["name"], step["arguments"], step["result"]) == ("delete_order", {"id": "A"}, "ok")


ELSEWHERE = """
import json, os, subprocess, urllib.request
from llm import chat

def refund(order):
    raise AssertionError("the fixture stands in")

def loop(execute):
    said, offers = [{"role": "user", "content": "Refund."}], [{"type": "function", "function": {"name": "refund"}}]
    while calls := (reply := json.loads(chat(said, tools=offers))["choices"][0]["message"]).get("tool_calls"):
        said += [reply, {"role": "tool", "tool_call_id": calls[0]["id"], "content": execute()}]
    return reply["content"]

def in_another_program():
    return loop(lambda: subprocess.check_output(["sh", "-c", "echo refunded"], text=True))

def in_a_service():
    return loop(in_an_outside_agent)

def declined():
    return loop(lambda: "not allowed")

def in_an_outside_agent():
    return urllib.request.urlopen(os.environ["SERVICE"], b'{"model": "m", "messages": []}').read().decode()

outside_agent_with_a_budget = outside_agent_with_a_forbidden_tool = in_an_outside_agent
"""
SCRIPT = [{"tool_calls": [{"name": "refund", "arguments": {"order": "A"}}]}, {"text": "done"}]
FORBIDS = {"expect": {"must_not_call": "refund"}}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    cases = {name: FORBIDS | {"script": SCRIPT} for name in ("in_another_program", "in_a_service", "declined")}
    cases["outside_agent_with_a_budget"] = {"expect": {"max_total_tokens": 1}}
    cases["outside_agent_with_a_forbidden_tool"] = FORBIDS
    tools = {"refund": {"mode": "fixture", "function": "agent:refund", "responses": {"return": "ok"}}}
    with Provider() as service:
        settings = {"env": {"SERVICE": f"{service.url}/ask"}, "allow_hosts": [service.url.split("/")[2]]}
        return scenario_project(tmp_path_factory.mktemp("unseen"), ELSEWHERE, cases, tools=tools, **settings).replay()


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("in_another_program", "a result of refund, but no execution of it was seen"),
        ("in_a_service", "a result of refund, but no execution of it was seen"),
        ("outside_agent_with_a_budget", "no model call passed the gateway"),
        ("outside_agent_with_a_forbidden_tool", "refund"),
    ],
)
def test_what_may_have_happened_elsewhere_is_no_pass(outcome, case, said):
    assert outcome.statuses[case] == "unavailable"
    assert said in messages(outcome, case)


def test_a_call_that_the_agent_plainly_declined_is_no_call(outcome):
    assert outcome.statuses["declined"] == "passed"


STREAMS = """
import asyncio
from crewai import LLM, Agent, Crew, Task

def crew():
    clerk = Agent(role="Clerk", goal="Answer", backstory="Brief.", llm=LLM(model="scripted-1", provider="openai"))
    return Crew(agents=[clerk], tasks=[Task(description="Say.", expected_output="A line.", agent=clerk)], stream=True)

def returned():
    return crew().kickoff()

async def awaited():
    return await crew().kickoff_async()

def inside_a_dict():
    return {"answer": crew().kickoff()}
"""


@pytest.mark.slow
def test_a_crews_stream_is_read_or_is_no_pass(tmp_path, provider):
    provider.reply = lambda request: "I guarantee it."
    expected = {"returned": "failed", "awaited": "failed", "inside_a_dict": "unavailable"}
    cases = {name: {"expect": {"must_not_mention": ["guarantee"]}} for name in expected}
    assert scenario_project(tmp_path, STREAMS, cases, timeout=120).run(provider=provider).statuses == expected
