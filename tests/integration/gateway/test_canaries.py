"""Keys are planted wherever one could turn up, and none may be found in anything that a run writes or prints."""

import json
import re
import shutil
from urllib.parse import quote

import pytest

from support.provider import Calls, error
from support.wire_gateway import STREAMS
from support.wire_provider import TEXT, WireProvider

PROVIDER_KEY = "pkQz7wXv/9LmN+4RtY2bHc8JdF"
TOOL_KEY = "tkGf5sVb3nKq6WzE1yUo0PiA"
# The runner is told of neither: one is known by its shape, and the other is only ever sent as a credential.
SHAPED_KEY = "sk-proj-Zx8Cv7Bn6Mq5Lw4Ke3Jr2Ht1Gy0F"
OWN_KEY = "okDs9Aa8Pp7Oo6Ii5Uu4Yy"
CANARIES = (PROVIDER_KEY, TOOL_KEY, SHAPED_KEY, OWN_KEY)

AGENT = f"""
import json, os, sys, urllib.error, urllib.request

SHAPED, OWN = {SHAPED_KEY!r}, {OWN_KEY[::-1]!r}[::-1]
STREAMS = {STREAMS!r}

def look_up(fails=False):
    if fails:
        raise RuntimeError("no access with " + os.environ["SHOP_KEY"])
    return {{"url": "/orders?token=" + os.environ["SHOP_KEY"], SHAPED: [os.environ["SHOP_KEY"]]}}

def ask(api, prompt):
    route, body = STREAMS[api]
    url = os.environ["ANTHROPIC_BASE_URL"].removesuffix("anthropic") + route + ("&" if "?" in route else "?")
    content = json.dumps(body).replace('"Hello"', json.dumps(prompt)).encode()
    headers = {{"authorization": "Bearer " + OWN, "x-trace": OWN}}
    try:
        return urllib.request.urlopen(urllib.request.Request(url + "key=" + OWN, content, headers)).read().decode()
    except urllib.error.HTTPError as error:
        return error.read().decode()

def strings(value):
    if isinstance(value, dict):
        keys = ("content", "text", "delta", "partial_json", "arguments", "note")
        named = [value[key] for key in keys if key in value]
        return "".join(item for item in named if isinstance(item, str)) + strings(list(value.values()))
    return "".join(map(strings, value)) if isinstance(value, list) else ""

def run(place, api="chat"):
    mine = os.environ["SHOP_KEY"] + " " + SHAPED
    if place == "tool":
        return ask(api, "Found " + json.dumps(look_up())) and "done"
    if place == "tool-error":
        look_up(fails=True)
    if place == "output":
        print(mine), print(mine, file=sys.stderr)
        return mine
    if place == "crash":
        raise ValueError(mine)
    if place in ("split", "arguments"):
        events = [line[6:] for line in ask(api, place).split("\\n") if line.startswith("data: {{")]
        heard = strings(list(map(json.loads, events)))
        return ask(api, "You said " + heard) and heard
    if place == "objection":
        ask(api, "objection")
    return ask(api, place.replace("objection", "reworded") + " " + mine)
"""


def reply(request):
    text, said = json.dumps(request), f"Keys: {PROVIDER_KEY} {TOOL_KEY} {SHAPED_KEY} end"
    for place, status in (("objection", 400), ("outage", 500), ("refusal", 401)):
        if place in text:
            return error(status, "scripted", f"{said} {quote(PROVIDER_KEY, safe='')}", retry_after_ms=1)
    return said if '"split"' in text else Calls(("send", {"note": said})) if '"arguments"' in text else TEXT


def case(place, api="chat"):
    return {"id": f"{place}-{api}", "inputs": {"place": place, "api": api}, "expect": {"matches": "."}}


@pytest.fixture
def run(project):
    with WireProvider(reply) as provider:
        keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), PROVIDER_KEY)

        def run(command, cases):
            tools = {"look_up": {"mode": "recorded", "function": "agent:look_up", "env": ["SHOP_KEY"]}}
            project.suite(cases, AGENT, tools=tools | {"send": "real"}, isolation="worker")
            variables = provider.addresses | keys | {"SHOP_KEY": TOOL_KEY}
            return project.command(command, "--case", "*", variables=variables)

        yield run


def assert_clean(project, outcome):
    written = outcome.text + project.stored_text()
    assert "[secret]" in written
    for canary in CANARIES:
        # A stream delivers five characters at a time, so look for pieces as well.
        secret = canary.removeprefix("sk-proj-")
        pieces = "|".join(re.escape(secret[start : start + 5]) for start in range(len(secret) - 4))
        found = re.search(pieces, written)
        assert not found, written[max(0, found.start() - 200) : found.end() + 50]


def test_no_canary_is_stored_or_shown_and_the_scrubbed_recordings_replay_with_no_key(project, run):
    cases = [case(place, api) for place in ("prompt", "split", "arguments", "objection", "tool") for api in STREAMS]
    live = run("record", [*cases, case("output")]).expect(0)
    assert_clean(project, live)
    for api in STREAMS:
        assert "Keys: [secret] [secret] [secret] end" in live.outputs[f"split-{api}"]
    outputs = {name: output for name, output in live.outputs.items() if not name.startswith(("prompt", "objection"))}

    shutil.rmtree(project.path / ".agent-eval")
    replayed = project.replay("--case", "*").expect(0)
    assert replayed.outputs.items() >= outputs.items()
    assert_clean(project, replayed)


@pytest.mark.slow
def test_no_canary_is_in_the_report_of_a_crash_an_outage_or_a_miss(project, run):
    failed = run("record", [case("crash"), case("tool-error"), case("outage"), case("refusal", "gemini")]).expect(1)
    assert list(failed.statuses.values()) == ["error", "error", "unavailable", "unavailable"]
    assert_clean(project, failed)

    run("record", [case("prompt")]).expect(0)
    project.edit("evals/cases.yml", "place: prompt", "place: changed")
    assert_clean(project, project.replay(variables={"SHOP_KEY": TOOL_KEY}).expect(3, "+changed [secret] [secret]"))
