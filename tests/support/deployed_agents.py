"""Projects of the agents in `deployed`, each with a refund that commits and then times out."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from support.environments import agent_python, node_python
from support.project import EXAMPLES, LLM, clean_environment

SOURCES = Path(__file__).with_name("deployed")
TIMES_OUT = [{"commit": True, "raise": "timeout"}, {"return": {"status": "ok"}}]
SERVICE = {"path": "/refund", "output": "$.answer"}
TARGETS = {
    "vercel": {"command": ["node", "agent.ts"]},
    "python mcp stdio": "mcp_client:run",
    "python mcp http": "mcp_client:run",
    "node mcp stdio": {"command": ["node", "mcp_client.mjs"]},
    "node mcp http": {"command": ["node", "mcp_client.mjs"]},
    "fastapi": {"service": SERVICE | {"command": ["uvicorn", "service:api", "--port", "{port}"]}},
    "asgi": {"service": SERVICE | {"app": "service:api"}},
    "curl": {"command": ["sh", "agent.sh"]},
}


def python_for(way):
    return (
        sys.executable
        if way == "curl"
        else node_python()
        if way.startswith(("node", "vercel"))
        else agent_python("deployed")
    )


@contextmanager
def mcp_over_http(program, bank_url):
    """Starts a server that takes its port as an argument, and yields its URL."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen(
        [*program, str(port)], cwd=program[-1].parent, env=clean_environment(BANK=bank_url)
    ) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()


def with_sources(project):
    for source in (*SOURCES.glob("*.*"), *(EXAMPLES / "typescript-agent").glob("*.ts")):
        project.write(source.name, source.read_text())
    return project.write("llm.py", LLM).write(".gitignore", ".agent-eval\n__pycache__\n")


def refunding(project, way, bank_url, server_url, *, careful):
    settings = {"target": TARGETS[way], "env": {"BANK": bank_url, "PAYMENTS_URL": bank_url, "MODEL": "scripted-1"}}
    refund = {"mode": "fixture", "responses": TIMES_OUT}
    if "mcp" in way:
        program = ["python", "bank_server.py"] if "python" in way else ["node", "bank_server.mjs"]
        settings["mcp"] = {"bank": {"url": server_url} if "http" in way else {"command": program}}
        settings["env"] |= {"SERVER": server_url} if "http" in way else {}
        tools = {"refund": refund | {"writes": True, "idempotency_key": "request_id"}, "look_up": "recorded"}
    else:
        tools = {"refund": refund | {"http": f"POST {bank_url}/v1/refunds", "idempotency_key": "Idempotency-Key"}}
    inputs = {"message": "Refund A-17."} if way == "vercel" else {"careful": careful}
    expect = {"must_mention": "ok", "call_count": {"refund": 2}, "no_duplicate_operation": True}
    with_sources(project).suite([{"id": "refund", "inputs": inputs, "expect": expect}], tools=tools, **settings)
    if not careful:
        project.edit("payments.ts", '"idempotency-key": key', '"idempotency-key": crypto.randomUUID()')
    return project
