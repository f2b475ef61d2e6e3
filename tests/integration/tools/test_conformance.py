"""Each way to call a tool, against a bank that counts its own payments.

The bank takes the first payment and then times out. What the same code pays under plain Python is the truth.
"""

import json
import re
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.deployed_agents import mcp_over_http
from support.environments import agent_python
from support.project import Outcome, Project, clean_environment
from support.provider import Calls, Provider, prompt_of

pytestmark = pytest.mark.slow

SOURCES = Path(__file__).parents[2] / "support/tool_ways"
SYNC = ["pay_sync", "pay_in_thread", "pay_in_child", "pay_retried"]
ASYNC = ["pay_async", "pay_async_retried"]
RETRIED = ["pay_retried"]
PLAIN = ["pay_sync", *RETRIED]
SERVED = ["pay_sync", "pay_async", "pay_in_child"]


@dataclass
class Group:
    source: str
    """What holds the payments: the probe, a route, an MCP server's tool, or a route behind that tool."""
    lockfile: str | None
    callers: dict[str, list[str]]
    """Each caller, and the tools that it is tried with."""

    @property
    def ways(self):
        return [f"{caller}-{tool}" for caller, tools in self.callers.items() for tool in tools]


LOOPS = {
    "loop": SYNC + ASYNC,
    "loop_with_threads": PLAIN,
    "loop_with_forks": PLAIN,
    "loop_with_a_child": PLAIN,
    "loop_that_imports_crewai": PLAIN,
    "loop_after_a_crew": PLAIN,
}
CREWS = {"crew": SYNC + ASYNC, "crew_async": PLAIN + ASYNC, "crew_in_text": PLAIN, "crew_subclass": PLAIN}
FRAMEWORKS = {
    "langgraph": SYNC,
    "langgraph_async": PLAIN + ASYNC,
    "loop_over_a_langchain_tool": PLAIN,
    "agents_sdk": SYNC + ASYNC,
    "agents_sdk_in_a_graph": PLAIN,
    "pydantic_ai": SYNC + ASYNC,
    "pydantic_ai_over_a_langchain_tool": PLAIN,
}
MORE_FRAMEWORKS = {
    "smolagents_code": SYNC,
    "smolagents_calls": PLAIN,
    "llama_index": SYNC + ASYNC,
    "llama_index_in_text": PLAIN,
    "adk": SYNC + ASYNC,
}
STDIO_CLIENTS = ("loop_over_mcp", "agents_sdk_over_mcp")
GROUPS = {
    "loops": Group("function", None, LOOPS),
    "crewai": Group("framework", None, CREWS),
    "frameworks": Group("framework", "frameworks", FRAMEWORKS | {"agents_sdk_over_mcp": ["pay_sync"]}),
    "more frameworks": Group("framework", "more-frameworks", MORE_FRAMEWORKS),
    "loops over mcp": Group("function", "frameworks", {"loop_over_mcp": ["pay_sync"]}),
    "routes": Group("http", None, LOOPS | CREWS),
    "routes in frameworks": Group("http", "frameworks", FRAMEWORKS),
    "routes in more frameworks": Group("http", "more-frameworks", MORE_FRAMEWORKS),
    "mcp over stdio": Group("mcp", "frameworks", dict.fromkeys(STDIO_CLIENTS, SERVED)),
    "mcp over http": Group(
        "mcp", "frameworks", dict.fromkeys(("loop_over_http_mcp", "agents_sdk_over_http_mcp"), SERVED)
    ),
    "routes behind mcp": Group("http behind mcp", "frameworks", dict.fromkeys(STDIO_CLIENTS, SERVED + RETRIED)),
}
SHOWN_AS = {"http": "http", "http behind mcp": "http", "mcp": "mcp"}
QUIET = {"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false", "OTEL_SDK_DISABLED": "true"}


def declarations(source, bank_url):
    """The suite's tools: with the payment declared, and without."""
    first = {"status": 504} if source.startswith("http") else {"raise": "timeout"}
    fixture = {"mode": "fixture", "responses": [{"commit": True} | first, {"commit": True, "return": "paid"}]}
    tools = SYNC + ASYNC
    if source == "function":
        return {tool: fixture | {"function": f"bank:{tool}"} for tool in tools}, {}
    other_route = dict.fromkeys(tools, "real") | {"balance": fixture | {"http": f"GET {bank_url}/balance"}}
    if source == "http":
        return {tool: fixture | {"http": f"POST {bank_url}/{tool}"} for tool in tools}, other_route
    if source == "http behind mcp":
        return other_route | {"served": fixture | {"http": f"POST {bank_url}/served"}}, other_route
    return dict.fromkeys(tools, fixture), {}


class Bank(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Payments)
        self.payments, self.way, self.address = defaultdict(list), None, f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Payments(BaseHTTPRequestHandler):
    def do_PUT(self):
        """Plain Python says which way it tries next."""
        self.server.way = self.path[1:]
        self.send_response(204)
        self.end_headers()

    def do_POST(self):
        orders = self.server.payments[self.server.way]
        orders.append(self.rfile.read(int(self.headers["content-length"])).decode().removeprefix("order="))
        self.send_response(504 if len(orders) == 1 else 200)
        self.end_headers()
        self.wfile.write(b"paid")

    def log_message(self, *_):
        pass


def pays_two_orders(request):
    """Asks for each payment in whichever way the agent takes requests."""
    prompt = prompt_of(request)
    tool = next(iter(re.findall(r"Use (pay_\w+)\.", prompt)), None)
    orders = (name for name in ("order-one", "order-two") if tool and name not in json.dumps(request["messages"]))
    order = next(orders, None)
    if offered := [each["function"]["name"] for each in request.get("tools", [])]:
        last = Calls(("final_answer", {"answer": "done"})) if "final_answer" in offered else "done"
        return Calls((tool, {"order": order})) if order else last
    if "<code>" in prompt:
        return f"<code>\n{tool}(order={order!r})\n</code>" if order else "<code>\nfinal_answer('done')\n</code>"
    if order:
        return f'Thought: Pay.\nAction: {tool}\nAction Input: {{"order": "{order}"}}'
    return "Thought: Done.\nFinal Answer: done"


@dataclass
class Measured:
    truth: dict[str, list[str]]
    """The orders that each way paid for under plain Python."""
    under: dict[str, Outcome]
    payments: dict[str, dict]


def measure(group, path):
    python = agent_python(group.lockfile) if group.lockfile else sys.executable
    project, measured = Project(path), Measured({}, {}, {})
    for source in SOURCES.glob("*.py"):
        project.write(source.name, source.read_text())
    cases = [
        {"id": way, "inputs": dict(zip(("caller", "tool"), way.split("-"), strict=True)), "expect": {"max_len": 999}}
        for way in group.ways
    ]
    with Provider(pays_two_orders) as provider, Bank() as bank, ExitStack() as stack:
        urls, server = {"BANK": f"http://{bank.address}"}, {"command": ["python", "server.py"]}
        if "loop_over_http_mcp" in group.callers:
            urls["SERVER"] = stack.enter_context(mcp_over_http([python, path / "server.py"], urls["BANK"]))
            server = {"url": urls["SERVER"]}
        # The bank is allowed, so that only the tool boundary stands between the agent and it.
        settings = {"env": urls, "allow_hosts": [bank.address], "timeout": 300}
        settings |= {"mcp": {"bank": server}} if "mcp" in group.source else {}
        for mode, tools in zip(("fixture", "undeclared"), declarations(group.source, urls["BANK"]), strict=True):
            project.suite(cases, "from callers import run", tools=tools, **settings)
            options = ["--mode", "live", "--python", python, "--out", mode]
            measured.under[mode] = project.run(*options, provider=provider)
            measured.payments[mode], bank.payments = bank.payments, defaultdict(list)
        variables = clean_environment(**provider.variables, **urls, **QUIET)
        subprocess.run([python, "callers.py", *group.ways], cwd=path, env=variables, check=True, timeout=600)
        measured.truth = dict(bank.payments)
        bank.shutdown()
    return measured


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    done = {}

    def of(group):
        if group not in done:
            done[group] = measure(GROUPS[group], tmp_path_factory.mktemp("conformance"))
        return done[group]

    return of


each_way = pytest.mark.parametrize(
    ("group", "way"), [(name, way) for name, group in GROUPS.items() for way in group.ways]
)


@pytest.mark.parametrize("group", GROUPS)
def test_the_bank_is_never_reached(measured, group):
    assert measured(group).payments == {"fixture": {}, "undeclared": {}}


@each_way
def test_the_ledger_holds_what_plain_python_pays(measured, group, way):
    (trial,) = measured(group).under["fixture"].cases[way]["trials"]
    ledger = [step["arguments"]["order"] for step in trial["steps"] if step.get("committed")]
    assert ledger == measured(group).truth[way], trial["failures"]
    (paying,) = {step["name"] for step in trial["steps"] if step.get("committed")}
    source = GROUPS[group].source
    # The Agents SDK's adapter meets a server's tool before the wire does.
    shown_as = "probe" if source == "mcp" and way.startswith("agents_sdk") else SHOWN_AS.get(source, "probe")
    assert trial["coverage"]["tools"][paying] == shown_as
    assert trial["status"] == ("passed" if len(set(ledger)) == len(ledger) else "failed"), trial["failures"]


@each_way
def test_an_undeclared_tool_is_named_and_is_no_pass(measured, group, way):
    (trial,) = measured(group).under["undeclared"].cases[way]["trials"]
    assert trial["status"] == "unavailable"
    named = 'http: "POST http://' if GROUPS[group].source.startswith("http") else f"{way.split('-')[1]} is not declared"
    assert named in trial["failures"][0]["message"]
