"""Real CrewAI projects, made by CrewAI's own scaffolder, against a scripted provider."""

import os
import shutil

import pytest

from support.project import Project
from support.provider import KEY, Calls, Provider, echo, prompt_of
from support.scaffolds import SCAFFOLDS, scaffold
from support.trainable_crew import trainable_crew

# The full check replays ten times. That takes minutes, so it is a setting.
REPLAYS = int(os.environ.get("AGENT_EVAL_TEST_REPLAYS", "1"))

MEMORY_AND_KNOWLEDGE = """
from crewai import LLM, Agent, Crew, Task
from crewai.knowledge.source.text_file_knowledge_source import TextFileKnowledgeSource

def build():
    llm = LLM(model="scripted-1", provider="openai")
    analyst, writer = (Agent(role=role, goal="Help", backstory="Helps.", llm=llm) for role in ("Analyst", "Writer"))
    tasks = [
        Task(description=f"{verb} {{topic}}.", expected_output="A sentence.", agent=agent)
        for verb, agent in (("Research", analyst), ("Compare", analyst), ("Summarise", writer))
    ]
    knowledge = TextFileKnowledgeSource(file_paths=["tea.txt", "rain.txt"])
    return Crew(agents=[analyst, writer], tasks=tasks, memory=True, knowledge_sources=[knowledge])
"""


def tokens_by_case(outcome):
    return {name: case["trials"][0]["tokens"] for name, case in outcome.cases.items()}


def record_then_replay_elsewhere(project, tmp_path, reply=echo):
    with Provider(reply) as provider:
        recorded = project.record(provider=provider).expect(0)
    assert recorded.results["usage"]["live_tokens"] == provider.tokens
    for number in range(REPLAYS):
        ignored = shutil.ignore_patterns(".agent-eval")
        elsewhere = Project(shutil.copytree(project.path, tmp_path / f"another place {number}", ignore=ignored))
        replayed = elsewhere.replay().expect(0)
        assert replayed.outputs == recorded.outputs
        # The provider serves a repeated embedding once, so a replay is held to what the agent used.
        assert tokens_by_case(replayed) == tokens_by_case(recorded)
        assert replayed.results["usage"]["replayed_tokens"] == sum(tokens_by_case(recorded).values())
        assert replayed.results["usage"]["live_requests"] == 0
    return recorded


@pytest.mark.slow
@pytest.mark.parametrize("layout", SCAFFOLDS)
def test_each_layout_is_detected_recorded_and_replayed_elsewhere(layout, tmp_path):
    arguments, inputs = SCAFFOLDS[layout]
    project = scaffold(tmp_path, arguments)
    project.suite([{"id": "first", "inputs": inputs, "expect": {"must_mention": "Scripted"}}])
    record_then_replay_elsewhere(project, tmp_path)
    assert not (project.path / "report.md").exists()
    assert not (project.path / "output").exists()


@pytest.mark.slow
def test_three_tasks_with_memory_and_knowledge_replay_identically(project, tmp_path):
    def reply(request):
        is_search_query = "rewrite the user query" in str(request["messages"])
        return "green tea is picked in spring" if is_search_query else echo(request)

    project.write("crew.py", MEMORY_AND_KNOWLEDGE)
    project.write("knowledge/tea.txt", "Green tea is picked in spring.").write(
        "knowledge/rain.txt", "Clouds bring rain."
    )
    expect = {"must_mention": "Scripted", "must_retrieve": "tea.txt"}
    cases = [
        {"id": "whole", "inputs": {"topic": "tea"}, "memory": ["The customer likes oolong."], "expect": expect},
        {
            "id": "fixed",
            "inputs": {"topic": "tea"},
            "evidence": [{"id": "tea.txt", "text": "Tea is blue."}],
            "expect": expect,
        },
        {"id": "search", "query": "clouds bring rain", "expect": {"recall": {"ids": "rain.txt", "k": 1}}},
    ]
    recorded = record_then_replay_elsewhere(project.suite(cases, target="crew:build"), tmp_path, reply)
    whole, fixed = (str(recorded.cases[name]["trials"][0]["steps"]) for name in ("whole", "fixed"))
    assert "Additional Information: Green tea" in whole and "likes oolong" in whole
    assert "Additional Information: Tea is blue" in fixed and "Green tea is picked" not in fixed
    assert set(recorded.results["tiers"]["regression"]["levels"]) == {"end-to-end", "component", "retrieval"}


@pytest.mark.slow
def test_two_agents_sharing_one_llm_behind_a_hard_coded_url_report_the_providers_tokens(project, provider):
    crew = """
    import os
    from crewai import LLM, Agent, Crew, Task

    key = os.environ["DEEPSEEK_API_KEY"]
    llm = LLM(model="openai/scripted-chat", base_url="http://127.0.0.1:9/v1", api_key=key, stream=True)
    agents = [Agent(role=role, goal="Write", backstory="Writes.", llm=llm) for role in ("Writer", "Editor")]
    tasks = [Task(description="Write on {topic}.", expected_output="A line.", agent=agent) for agent in agents]
    crew = Crew(agents=agents, tasks=tasks)
    """
    cases = [{"id": "tea", "inputs": {"topic": "tea"}, "expect": {"max_total_tokens": 5000}}]
    project.write("team.py", crew).suite(
        cases, target="team:crew", providers={"deepseek": {"base_url": "http://127.0.0.1:9/v1"}}
    )
    live = project.record(variables={"DEEPSEEK_API_KEY": KEY, "DEEPSEEK_BASE_URL": provider.url}).expect(0)
    assert len(provider.requests) == 2
    assert live.cases["tea"]["trials"][0]["tokens"] == provider.tokens
    assert project.replay().expect(0).cases["tea"]["trials"][0]["tokens"] == provider.tokens

    stale = project.edit("team.py", "Write on", "Sing of").replay().expect(3, "Sing of tea")
    assert len(stale.cases["tea"]["trials"][0]["steps"]) <= 3


def test_tools_run_only_as_declared(project, provider, tmp_path):
    crew = f"""
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import BaseTool, tool

    def executed(name):
        with open({str(tmp_path / "executed")!r}, "a") as log:
            log.write(name + " ")
        return name + " done"

    @tool("Add Numbers")
    def add(order: str) -> str:
        "Add."
        return executed("add")

    class Search(BaseTool):
        name: str = "search"
        description: str = "Search."
        def _run(self, order: str) -> str:
            return executed("search")

    @tool
    async def refund(order: str) -> str:
        "Refund."
        return executed("refund")

    @tool
    def delete(order: str) -> str:
        "Delete."
        return executed("delete")

    def build():
        llm = LLM(model="scripted-1", provider="openai")
        agent = Agent(role="Clerk", goal="Help", backstory="Helps.", llm=llm, tools=[add, Search(), refund, delete])
        return Crew(agents=[agent], tasks=[Task(description="Use <{{tools}}>", expected_output="A line.", agent=agent)])
    """

    def reply(request):
        if results := [message["content"] for message in request["messages"] if message["role"] == "tool"]:
            return " / ".join(results)
        names = request["messages"][1]["content"].partition("<")[2].partition(">")[0].split()
        return Calls(*((name, {"order": "A-17"}) for name in names))

    provider.reply = reply
    declared = {
        "id": "declared",
        "inputs": {"tools": "add_numbers search refund"},
        "tools": {"refund": {"responses": [{"return": "refund pretended"}]}},
        "expect": {
            "equals": "add done / search done / refund pretended",
            "call_order": ["add_numbers", "search", "refund"],
        },
    }
    undeclared = {"id": "undeclared", "inputs": {"tools": "delete"}, "expect": {"max_len": 999}}
    tools = {"add_numbers": "real", "search": "recorded", "refund": "fixture"}
    project.write("team.py", crew).suite([declared, undeclared], target="team:build", tools=tools)

    outcome = project.record(provider=provider).expect(3, "delete", "record --declare")
    assert outcome.statuses == {"declared": "passed", "undeclared": "unavailable"}
    project.replay("--case", "declared").expect(0)
    assert sorted((tmp_path / "executed").read_text().split()) == ["add", "add", "add", "search"]


@pytest.mark.slow
def test_a_case_that_fills_no_placeholder_is_refused_before_any_call(project, provider):
    trainable_crew(project, provider).write("evals/cases.yml", [{"id": "tea", "expect": {"must_mention": ["quality"]}}])
    project.run(provider=provider).expect(2, "evals/cases.yml:1", "Add `inputs: {topic: ...}`")
    assert not provider.requests

    project.edit("crew.py", "return Crew(", "return Crew(before_kickoff_callbacks=[lambda _: {'topic': 'tea'}], ")
    project.run(provider=provider).expect(0)
    assert "Study tea." in prompt_of(provider.requests[0])
