"""A Flow's or graph's route and state, a person's replies, the run context and a case's own target."""

import pytest

from support.environments import agent_python
from support.scenarios import messages

pytestmark = pytest.mark.slow

DONE = [{"text": "done"}]


def statuses_of(project, source, cases, *arguments, **settings):
    """Each case has its expected status under `then`."""
    listed = [{"id": name} | {key: each[key] for key in each if key != "then"} for name, each in cases.items()]
    outcome = project.suite(listed, source, timeout=120, **settings).replay(*arguments)
    assert outcome.code != 2, outcome.text
    assert outcome.statuses == {name: case.get("then", "passed") for name, case in cases.items()}, outcome.text
    return outcome


PLAIN = """
def run():
    return "paid" if input("Pay? ") == "yes" else "kept"

def silent():
    return "paid"

class Planner:
    def __init__(self, city):
        self.city = city

    def plan(self, days):
        return f"{days} days in {self.city}"

if __name__ == "__main__":
    print("Hello", input("Name? "), input("Age? "))
"""


def test_input_a_script_and_a_method(project):
    paid = {"expect": {"equals": "paid"}}
    outcome = statuses_of(
        project,
        PLAIN,
        {
            "yes": paid | {"replies": ["yes"]},
            "no": paid | {"replies": "no", "then": "failed"},
            "no-reply": paid | {"then": "unavailable"},
            "never-asked": paid | {"target": "agent:silent", "replies": ["yes"], "then": "unavailable"},
            "script": {"target": "agent:__main__", "replies": ["Mei", 7], "expect": {"equals": "Hello Mei 7\n"}},
            "method": {
                "target": "agent:Planner.plan",
                "inputs": {"city": "Oslo", "days": 2},
                "expect": {"equals": "2 days in Oslo"},
            },
            "no-route": {"target": "agent:silent", "expect": {"must_not_visit": "escalate"}, "then": "unavailable"},
        },
    )
    assert "(Pay?)" in messages(outcome, "no-reply")
    endless = {"id": "a", "target": "agent:__main__", "replies": ["hi", None], "expect": {"equals": "HI\n"}}
    project.suite([endless], "while True: print(input().upper())").replay().expect(0)
    project.suite([paid | {"id": "a", "target": "agent:gone"}], PLAIN).replay().expect(
        2, "evals/cases.yml:1", "no gone"
    )


FLOW = """
from crewai import LLM, Agent, Crew, Task
from crewai.flow.flow import Flow, listen, router, start
from pydantic import BaseModel

def triage(ask_a_person=False):
    clerk = Agent(role="Clerk", goal="Sort", backstory="Brief.", llm=LLM(model="gpt-4o-mini"))
    task = Task(name="sort", description="Sort.", expected_output="A word.", agent=clerk, human_input=ask_a_person)
    return Crew(agents=[clerk], tasks=[task])

class State(BaseModel):
    amount: int = 0
    done: bool = False

class Refunds(Flow[State]):
    @start()
    def read(self):
        triage().kickoff()

    @router(read)
    def decide(self):
        return "large" if self.state.amount > 100 else "small"

    @listen("small")
    def pay_back(self):
        self.state.done = True

    @listen("large")
    def escalate(self):
        pass

run = Refunds
"""
SMALL = {"agent_state": {"done": True}, "must_visit": ["pay_back", "sort", "Clerk"], "must_not_visit": ["escalate"]}


def test_a_flow_and_one_of_its_crews(project, crewai_python):
    final = [{"text": "Thought: Done.\nFinal Answer: done"}]
    reviewed = {"target": "agent:triage", "inputs": {"ask_a_person": True}, "script": final * 2}
    outcome = statuses_of(
        project,
        FLOW,
        {
            "small": {"inputs": {"amount": 5}, "script": final, "expect": SMALL | {"must_not_mention": "guarantee"}},
            "large": {"inputs": {"amount": 500}, "script": final, "expect": SMALL, "then": "failed"},
            "typo": {"script": final, "expect": {"must_not_visit": "escalte"}, "then": "unavailable"},
            "reviewed": reviewed | {"replies": ["Be brief.", ""], "expect": {"must_mention": "done"}},
            "unreviewed": reviewed | {"expect": {"must_mention": "done"}, "then": "unavailable"},
        },
        "--python",
        crewai_python,
    )
    assert outcome.checks_failed("large") == ["agent_state", "must_visit", "must_not_visit"]
    assert "Be brief." in str(outcome.cases["reviewed"]["trials"][0]["steps"][-1])


GRAPH = """
from dataclasses import dataclass
from typing import TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

@dataclass
class Shop:
    currency: str = "EUR"

class State(TypedDict, total=False):
    amount: int
    paid: str

def ask(state):
    return {"amount": state["amount"] if interrupt("Pay?") == "yes" else 0}

def pay_back(state, runtime):
    return {"paid": f"{state['amount']} {runtime.context.currency}"}

builder = StateGraph(State, context_schema=Shop).add_node(ask).add_node(pay_back).add_node("escalate", lambda _: {})
builder.add_edge(START, "ask").add_conditional_edges("ask", lambda state: "pay_back" if state["amount"] else "escalate")
run = builder.compile()
with_a_breakpoint = builder.compile(interrupt_before=["pay_back"])

def pay() -> str:
    "Pay."

approved = create_agent("openai:scripted-1", [pay], middleware=[HumanInTheLoopMiddleware({"pay": True})])
"""
PAY = {"pay": {"mode": "fixture", "writes": True, "responses": {"return": "ok"}}}
ASKS_TO_PAY = {"inputs": {"message": "Pay."}, "script": [{"tool_calls": [{"name": "pay"}]}, *DONE]}
APPROVALS = {
    "approved": ASKS_TO_PAY | {"target": "agent:approved", "replies": ["yes"], "expect": {"operation_count": 1}},
    "denied": ASKS_TO_PAY | {"target": "agent:approved", "replies": ["no"], "expect": {"operation_count": 0}},
    "unanswered": ASKS_TO_PAY | {"target": "agent:approved", "expect": {"operation_count": 0}, "then": "unavailable"},
}


def test_a_graph(project):
    def refund(replies, **expect):
        return {"inputs": {"amount": 5}, "replies": replies, "expect": expect}

    stopping = {"target": "agent:with_a_breakpoint"}
    cases = {
        "yes": refund(["yes"], agent_state={"paid": "5 EUR"}, must_visit="pay_back", must_not_visit="escalate"),
        "context": refund(["yes"], agent_state={"paid": "5 CHF"}) | {"run_context": {"currency": "CHF"}},
        "no": refund(["no"], must_not_visit="escalate") | {"then": "failed"},
        "goes-on": refund(["yes", "yes"], must_visit="pay_back") | stopping,
        "stops": refund(["yes", "no"], must_not_visit="pay_back") | stopping,
    }
    python = ("--python", agent_python("frameworks"))
    statuses_of(project, GRAPH, cases | APPROVALS, *python, tools=PAY)
    misspelt = cases["yes"] | {"id": "a", "run_context": {"curency": "CHF"}}
    project.suite([misspelt], GRAPH).replay(*python).expect(2, "no field 'curency'")


AGENTS = {
    "agents-sdk": """
        from agents import Agent, function_tool
        from pydantic import BaseModel

        class Customer(BaseModel):
            name: str = "nobody"

        @function_tool(needs_approval=True)
        def pay() -> str: ...

        approved = Agent("Clerk", model="scripted-1", tools=[pay])
        run = Agent[Customer](
            "Triage", model="scripted-1", handoffs=[approved], instructions=lambda run, _: f"For {run.context.name}"
        )
        """,
    "pydantic-ai": """
        from dataclasses import dataclass
        from pydantic_ai import Agent, DeferredToolRequests, Tool

        @dataclass
        class Customer:
            name: str = "nobody"

        def pay() -> str: ...

        tools = [Tool(pay, requires_approval=True)]
        approved = Agent("openai:scripted-1", tools=tools, output_type=[str, DeferredToolRequests])
        run = Agent("openai:scripted-1", deps_type=Customer)
        run.instructions(lambda run: f"For {run.deps.name}")
        """,
}


@pytest.mark.parametrize("framework", AGENTS)
def test_an_agents_context_and_approvals(project, framework):
    route = {"must_visit": "Triage", "must_not_visit": "Clerk"} if framework == "agents-sdk" else {"equals": "done"}
    greeted = {"inputs": {"message": "Hi."}, "script": DONE, "expect": route}
    cases = APPROVALS | {"default": greeted, "given": greeted | {"run_context": {"name": "Mei"}}}
    outcome = statuses_of(project, AGENTS[framework], cases, "--python", agent_python("frameworks"), tools=PAY)
    for case, name in (("default", "nobody"), ("given", "Mei")):
        assert f"For {name}" in str(outcome.cases[case]["trials"][0]["steps"][0]["messages"])
    project.edit("agent.py", ' = "nobody"', "").replay(
        "--case", "default", "--python", agent_python("frameworks")
    ).expect(1, "The agent takes a Customer: give the case a run_context")
