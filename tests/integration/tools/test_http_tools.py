"""HTTP routes as tools, and all that no process may reach, against a bank that counts its own hits."""

import json
import subprocess
import sys

import pytest

from support.bank import Bank
from support.deployed_agents import TIMES_OUT, with_sources
from support.environments import node_python
from support.project import clean_environment
from support.scenarios import messages, only_trial

CLIENTS = """
import asyncio, os, subprocess, sys, urllib.request

URL = os.environ["BANK"] + "/v1/refunds"

def with_urllib(): urllib.request.urlopen(URL, b"A-17", timeout=1)
def with_curl(): subprocess.run(["curl", "-sS", "-m", "1", "-d", "A-17", URL], check=True)
def with_a_child(): subprocess.run([sys.executable, "-c", "import agent; agent.with_urllib()"], check=True)

def with_requests():
    import requests
    requests.post(URL, "A-17", timeout=1)

def with_httpx():
    import httpx
    httpx.post(URL, content="A-17", timeout=1)

def with_aiohttp():
    import aiohttp
    async def pay():
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(1)) as session:
            await session.post(URL, data="A-17")
    asyncio.run(pay())

def run(client):
    try:
        globals()[f"with_{client}"]()
    except Exception:
        globals()[f"with_{client}"]()
    return "done"
"""
PYTHONS = ["urllib", "requests", "httpx", "aiohttp", "curl", "a_child"]


@pytest.fixture
def bank():
    with Bank() as running:
        yield running


def case(name="a", **expect):
    return {"id": name, "expect": expect or {"max_len": 999}}


@pytest.mark.slow
@pytest.mark.parametrize("clients", [PYTHONS, ["fetch", "http", "axios"]], ids=["python", "node"])
def test_the_ledger_holds_what_the_same_code_pays_by_itself(project, bank, clients):
    python = sys.executable if clients is PYTHONS else node_python()
    target = "agent:run" if clients is PYTHONS else {"command": ["node", "clients.mjs"]}
    cases = [case(client) | {"inputs": {"client": client}} for client in clients]
    refund = {"mode": "fixture", "http": f"POST {bank.url}/v1/refunds", "responses": TIMES_OUT}
    settings = {"target": target, "env": {"BANK": bank.url}}
    paid = with_sources(project).suite(cases, CLIENTS, tools={"refund": refund}, **settings).replay("--python", python)
    ledgers = {name: sum(step["committed"] for step in only_trial(paid, name)["steps"]) for name in clients}
    refused = (
        project.suite(cases, CLIENTS, **settings).replay("--python", python, "--out", ".agent-eval/refused").expect(3)
    )
    assert set(refused.statuses.values()) == {"unavailable"} and bank.hits == 0

    if clients is not PYTHONS:
        (project.path / "node_modules").symlink_to(python.parent.parent / "node/node_modules")
    for client in clients:
        bank.requests, bank.slow_at = [], [1]
        in_python = [python, "-c", f"import agent; agent.run({client!r})"]
        command = in_python if clients is PYTHONS else [python.with_name("node"), "clients.mjs"]
        given = {"input": json.dumps({"client": client}), "env": clean_environment(BANK=bank.url), "text": True}
        subprocess.run(command, cwd=project.path, check=True, **given)
        assert ledgers[client] == len(bank.requests) == 2, paid.text
        assert paid.checks_failed(client) == ["no_duplicate_operation"]


ASKS = """
import json, os, time, urllib.error, urllib.request

def run(path, body=None):
    began, headers = time.monotonic(), {"Authorization": "Bearer only-in-a-header", "content-type": "application/json"}
    request = urllib.request.Request(os.environ["BANK"] + path, body and json.dumps(body).encode(), headers)
    try:
        response = urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as error:
        response = error
    except OSError as error:
        return f"{type(error).__name__} after {time.monotonic() - began:.0f} s"
    return f"{response.status} {response.read().decode()} after {time.monotonic() - began:.0f} s"
"""


def test_a_fixture_answers_as_a_server_would(project, bank):
    responses = {
        "made": ({"status": 201, "return": {"id": 1}}, '201 {"id": 1} after 0 s', 1),
        "declined": ({"status": 402, "return": "no funds"}, "402 no funds after 0 s", 0),
        "conflict": ({"raise": "conflict", "message": "late"}, '409 {"error": "late"} after 0 s', 0),
        "slow": ({"delay": 45, "return": "ok"}, "200 ok after 45 s", 1),
        "too-slow": ({"delay": 90, "return": "ok"}, "TimeoutError after 60 s", 1),
        "timeout": ({"raise": "timeout"}, "TimeoutError after 60 s", 0),
        "reset": ({"raise": "connection", "commit": True}, "RemoteDisconnected after 0 s", 1),
    }
    inputs = {"path": "/orders/A%2017/refunds?notify=no&key=only-in-a-query", "body": {"amount": 5, "order": "B"}}
    arguments = {"order": "A 17", "body.order": "B", "notify": "no", "key": "[secret]", "amount": 5}
    cases = [
        case(name, equals=output, operation_count=count, call_arguments={"refund": {"exact": arguments}})
        | {"inputs": inputs, "tools": {"refund": {"responses": response}}}
        for name, (response, output, count) in responses.items()
    ]
    tools = {"refund": {"mode": "fixture", "http": f"POST {bank.url}/orders/{{order}}/refunds"}}
    outcome = project.suite(cases, ASKS, tools=tools, env={"BANK": bank.url}).replay().expect(0)
    assert only_trial(outcome, "made")["coverage"]["tools"] == {"refund": "http"} and bank.hits == 0


@pytest.mark.slow
def test_a_recorded_route_is_asked_once_with_its_credentials_and_stores_none(project, bank):
    tools = {"get_order": {"mode": "recorded", "http": f"GET {bank.url}/orders/{{order}}"}}
    agent = ASKS.replace("+ path,", '+ path + "?api_key=only-in-a-query",')
    cases = [case(must_mention='200 {"number": 1}') | {"inputs": {"path": "/orders/7"}}]
    project.suite(cases, agent, tools=tools, env={"BANK": bank.url}).replay().expect(3, "nothing is recorded")
    bank.status = 503
    project.record().expect(3, "HTTP 503, so nothing was stored")
    bank.status, bank.requests = 200, []
    project.record().expect(0)
    project.replay().expect(0)
    [(_, path, headers, _)] = bank.requests
    assert (path, headers["Authorization"]) == ("/orders/7?api_key=only-in-a-query", "Bearer only-in-a-header")
    recordings = "".join(file.read_text() for file in (project.path / "evals/recordings").rglob("*.json"))
    assert "number" in recordings and "only-" not in recordings


@pytest.mark.slow
@pytest.mark.parametrize("target", ["agent:run", {"command": ["sh", "pay.sh"]}], ids=["python", "shell"])
def test_the_declaration_that_a_refusal_gives_can_be_pasted(project, bank, target):
    cases = [case(must_mention="{}") | {"inputs": {"path": "/orders/17/refunds", "body": {"a": 1}}}]
    project.suite(cases, ASKS, target=target, env={"BANK": bank.url})
    project.write("pay.sh", 'curl -s -d a=1 "$BANK/orders/17/refunds"; echo swallowed')
    advice = messages(project.replay().expect(3), "a").partition("agent-eval.yml:\n")[2].partition("\nallow_hosts")[0]
    with (project.path / "agent-eval.yml").open("a") as config:
        config.write(advice + "\n")
    project.record("--declare").expect(0)
    assert bank.hits == 0


AROUND = """
import ctypes, os, socket, struct, subprocess, sys

PORT = int(os.environ["PORT"])

def native():
    libc, address = ctypes.CDLL(None), struct.pack("=H", socket.AF_INET) + struct.pack(">H4B8x", PORT, 127, 0, 0, 1)
    return libc.connect(libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0), address, 16)

def shell(): return os.system(f"curl -s --noproxy '*' http://127.0.0.1:{PORT}")
def daemon(): return subprocess.run(["setsid", "-w", "env", "-i", "curl", "-s", f"http://127.0.0.1:{PORT}"]).returncode

def own_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()})"
        return subprocess.run([sys.executable, "-c", code]).returncode

def tool(): return shell()
def run(way): return str(globals()[way]())
"""
WAYS_AROUND = ["native", "shell", "daemon"]


def around(project, bank, ways, **settings):
    cases = [case(way, equals="0") | {"inputs": {"way": way}} for way in ways]
    return project.suite(cases, AROUND, env={"PORT": bank.server_port}, **settings).replay()


def test_no_process_and_no_native_code_reaches_what_is_not_declared(project, bank):
    outcome = around(project, bank, [*WAYS_AROUND, "own_server"])
    assert outcome.statuses == dict.fromkeys(WAYS_AROUND, "unavailable") | {"own_server": "passed"}, outcome.text
    assert all(f"localhost:{bank.server_port}" in messages(outcome, way) for way in WAYS_AROUND)
    route = {"refund": {"mode": "fixture", "http": f"POST {bank.url}/v1/refunds"}}
    outcome = around(project, bank, WAYS_AROUND, tools=route, allow_hosts=[bank.address])
    assert all("has declared routes" in messages(outcome, way) for way in WAYS_AROUND)
    assert bank.hits == 0


def test_they_reach_what_is_declared(project, bank):
    allowed = around(project, bank, WAYS_AROUND, allow_hosts=[bank.address]).expect(0)
    assert all(allowed.cases[way]["live_sources"] for way in WAYS_AROUND)
    around(project, bank, ["tool"], tools={"tool": {"mode": "real", "function": "agent:tool"}}).expect(0)
    assert bank.hits == 4


def test_where_the_kernel_cannot_be_asked_a_check_on_a_route_is_inconclusive(project, bank, tmp_path):
    # This makes the kernel report a version from before it could ask.
    (python := tmp_path / "python").write_text(f'#!/bin/sh\nexec setarch --uname-2.6 "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    tools = {"refund": {"mode": "fixture", "http": f"POST {bank.url}/v1/refunds"}}
    project.suite([case(must_not_call="refund")], target={"command": ["echo", "done"]}, tools=tools)
    project.replay().expect(0)
    project.replay("--python", python).expect(3, "could have reached refund unseen")
