"""What `init` picks in projects that offer it a wrong choice, and what it says of their environment."""

import pytest

from agent_eval.cli import main
from agent_eval.suite.load import load_suite

ASKS = "OpenAI().chat.completions.create(messages=[message])"
CHOICES = {
    "a method of a plain class": (
        {"app.py": "class Me:\n    def chat(self, message):\n        return self.ai.chat.completions.create(message)"},
        "app:Me.chat",
    ),
    "langgraph.json": (
        {
            "langgraph.json": '{"graphs": {"agent": "./src/shop/graph.py:served"}}',
            "src/shop/graph.py": "from langgraph.graph import StateGraph\n"
            "draft = StateGraph(dict).compile()\nserved = StateGraph(dict).compile()",
        },
        "shop.graph:served",
    ),
    "a tool and a GET endpoint": (
        {"app.py": f"@tool\ndef a(message): {ASKS}\n@app.get('/')\ndef b(message): {ASKS}\ndef chat(message): {ASKS}"},
        "app:chat",
    ),
    "a module that asks at import": (
        {"app.py": f"def chat(message): {ASKS}\nchat(input())"},
        "app:__main__",
    ),
    "an agent whose dependencies only a script makes": (
        {
            "app.py": "from pydantic_ai import Agent\nagent = Agent(deps_type=Bank)\n"
            "if __name__ == '__main__':\n    agent.run_sync('Hi', deps=Bank(connect()))"
        },
        "app:__main__",
    ),
    "agents that hand over to each other": (
        {
            "desk/agents.py": "from agents import Agent\nseats = Agent()\ntriage = Agent()\ntriage.handoffs = [seats]",
            "server.py": "from desk.agents import triage",
        },
        "desk.agents:triage",
    ),
    "a crew in a plain class": (
        {"app.py": "from crewai import Crew\nclass Trip:\n    def run(self, city): return Crew(tasks=[]).kickoff()"},
        "app:Trip.run",
    ),
}


def init(project, files, *arguments):
    for name, text in files.items():
        project.write(name, text)
    assert main(["init", "-C", str(project.path), *arguments]) == 0
    return load_suite(project.path).settings


@pytest.mark.parametrize("choice", CHOICES)
def test_the_target(project, choice):
    files, target = CHOICES[choice]
    assert init(project, files).target == target


@pytest.mark.parametrize(
    ("file", "neighbour", "env"),
    [("agents", "", {}), ("desk", "from .tools import pay", {}), ("desk", "import tools", {"PYTHONPATH": "shop"})],
)
def test_only_a_scripts_folder_goes_on_the_search_path(project, file, neighbour, env):
    files = {"shop/tools.py": "", f"shop/{file}.py": f"from agents import Agent\n{neighbour}\ndesk = Agent()"}
    assert init(project, files).env == env


def test_the_variables_that_are_read_are_listed_and_those_that_are_set_are_not(project):
    settings = 'os.environ["SET"] = config("BY_DECOUPLE")\nos.environ["COMPARED"] == os.getenv("PLAIN")'
    init(project, {"app.py": f"{settings}\ndef chat(message): {ASKS}"})
    assert "It reads BY_DECOUPLE, COMPARED, PLAIN." in (project.path / "agent-eval.yml").read_text()


def test_a_librarys_tool_is_declared_by_the_name_in_its_source(project):
    files = {
        ".venv/lib/python3.12/site-packages/crewai_tools/tools/web.py": "class WebTool(B):\n    name = 'Web'",
        "app.py": "from crewai import Crew\nfrom crewai_tools import WebTool\ncrew = Crew(tools=[WebTool()])",
    }
    assert {name: tool.mode for name, tool in init(project, files).tools.items()} == {"Web": "fixture"}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({}, "list it in a requirements.txt"),
        ({"Pipfile": "[packages]"}, "Pipfile locks no versions"),
        ({"requirements.txt": "-r gone.txt"}, "The Action would stop here"),
    ],
)
def test_what_the_action_will_make_of_the_dependencies(project, capsys, files, said):
    init(project, {"app.py": f"def chat(message): {ASKS}"} | files)
    assert said in capsys.readouterr().out


def test_the_workflow_names_the_given_action(project, capsys):
    init(project, {"app.py": f"def chat(message): {ASKS}"}, "--action", "acme/gate@v2")
    assert "uses: acme/gate@v2\n" in (project.path / ".github/workflows/agent-eval.yml").read_text()
    assert "`org`" not in capsys.readouterr().out
