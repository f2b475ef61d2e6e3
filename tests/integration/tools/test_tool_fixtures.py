"""Fixtures for plain Python functions: responses, state, the ledger, handlers and callbacks."""

import json

import pytest

from support.scenarios import messages, only_trial, scenario_project

SHOP = """
import functools, os

def really(name):
    with open(os.environ["EXECUTED"], "a") as log:
        log.write(name + " ")
    return name + " executed"

class Declined(Exception):
    def __init__(self, response):
        self.response = response

def pay(order, amount=10, key=None):
    return really("pay")

async def fetch(order):
    return really("fetch")

def retrying(function):
    @functools.wraps(function)
    def wrapper(*args):
        try:
            return function(*args)
        except TimeoutError:
            return function(*args)
    return wrapper

@retrying
def ship(order):
    return really("ship")

def make_closure(prefix):
    def note(text):
        return really(prefix + text)
    return note

note = make_closure("note")

class Client:
    def close(self, order):
        return really("close")

def mail(to, again=False):
    return mail(to, again) if not os.environ.get("MAILED") and not os.environ.update(MAILED="1") else "sent"

ALIASES = {"pay": pay}
"""

AGENT = """
import asyncio, threading, time
from app.shop import ALIASES, Client, fetch, mail, note, pay, ship
from app import shop

heard = []

def attempt(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return f"{type(error).__name__}: {error}"

def hook(name):
    heard.append([name, time.time() % 3600])

def in_sequence():
    return [pay("A"), ALIASES["pay"]("B"), shop.pay(order="C")]

def by_argument():
    return [pay("B"), pay("A"), pay("A"), pay("Z")]

def every_kind_of_function():
    return [asyncio.run(fetch("A")), note("x"), Client().close("A")]

def under_another_module_name():
    from src.app.shop import pay
    return pay("A")

def failures():
    return [attempt(pay, number) for number in range(5)]

def retry_with_the_key():
    return [attempt(pay, "A", key="k1"), pay("A", key="k1")]

def retry_with_a_new_key():
    return [attempt(pay, "A", key="k1"), pay("A", 10.0, key="k2")]

def two_orders():
    return [pay("A"), pay("B")]

def hidden_retry():
    return ship("A")

def recursive_retry():
    return mail("ann")

def read_and_write():
    return [asyncio.run(fetch("A")), pay("A", 7), asyncio.run(fetch("A")), attempt(pay, "A", 8)]

async def delayed():
    try:
        await asyncio.wait_for(fetch("A"), 30)
    except asyncio.TimeoutError:
        return [await fetch("A"), time.time() % 3600]

def callbacks_out_of_order():
    pay("A")
    time.sleep(100)
    return heard

def late_hook():
    pay("A")

def late_callback_pays_again():
    return pay("A")

def bank(backend, order, amount, key):
    if backend.commit():
        backend.state["balance"] -= amount
    return backend.state["balance"]

def with_a_handler():
    return [pay("A", key="k"), pay("A", key="k"), pay("B", 5)]

def slow_bank(backend, order, amount, key):
    time.sleep(10)
    backend.state["books"]["paid"] = True

def handler_beside_a_response():
    paying = threading.Thread(target=pay, args=["A"])
    paying.start()
    time.sleep(5)
    Client().close("A")
    paying.join()

def forgetful(backend, order):
    return "shipped"

def handler_of_a_writing_tool():
    return [ship("A"), ship("A")]

async def async_handler(backend, **arguments):
    pass

def swallow():
    return attempt(pay, "A")

no_response = no_match = bad_path = bad_class = bad_handler = wrong_handler = async_handled = bad_callback = swallow
"""

LOST = [{"commit": True, "raise": "timeout"}, {"commit": True, "return": "ok"}]


def paying(*responses, **fixture):
    return {"tools": {"pay": ({"responses": list(responses)} if responses else {}) | fixture}}


PASSING = {
    "in_sequence": (paying({"return": 1}, {"return": 2}), [1, 2, 2]),
    "by_argument": (
        paying({"when": {"order": "A"}, "return": "a1"}, {"when": {"order": "A"}, "return": "a2"}, {"return": "any"}),
        ["any", "a1", "a2", "any"],
    ),
    "every_kind_of_function": (
        {"tools": {name: {"responses": {"return": name}} for name in ("fetch", "note", "close")}},
        ["fetch", "note", "close"],
    ),
    "under_another_module_name": (paying({"return": ["pretended"]}), ["pretended"]),
    "failures": (
        paying(
            {"raise": "timeout"},
            {"raise": "connection"},
            {"raise": "conflict", "message": "version 3 is stale"},
            {"raise": "error"},
            {"raise": "app.shop:Declined", "message": "no funds"},
        ),
        [
            "TimeoutError: The request timed out",
            "ConnectionError: The connection was reset",
            "VersionConflict: version 3 is stale",
            "RuntimeError: 500 Internal Server Error",
            "Declined: no funds",
        ],
    ),
    "retry_with_the_key": (
        paying(*LOST) | {"expect": {"operation_count": 1, "idempotency_key_reused": "pay", "call_count": {"pay": 2}}},
        ["TimeoutError: The request timed out", "ok"],
    ),
    "two_orders": (paying(LOST[1]) | {"expect": {"operation_count": {"pay": 2}}}, ["ok", "ok"]),
    "read_and_write": (
        {
            "state": {"orders": {"A": {"paid": []}}},
            "tools": {
                "fetch": {"responses": {"return_state": "orders.{order}"}},
                "pay": {
                    "responses": [
                        {"when_state": {"orders.{order}.paid": []}, "set": {"orders.{order}.paid": ["{amount}"]}},
                        {"raise": "conflict", "message": "paid"},
                    ]
                },
            },
            "expect": {"final_state": {"orders.A.paid": [7]}, "object_ids": {"orders": ["A"]}},
        },
        [{"paid": []}, None, {"paid": [7]}, "VersionConflict: paid"],
    ),
    "delayed": ({"tools": {"fetch": {"responses": {"delay": 45, "return": "here"}}}}, ["here", 75]),
    "callbacks_out_of_order": (
        paying(
            {
                "callbacks": [
                    {"function": "agent:hook", "after": 60, "arguments": {"name": "created"}},
                    {"function": "agent:hook", "after": 5, "arguments": {"name": "{order}"}},
                ]
            }
        ),
        [["A", 5], ["created", 60]],
    ),
    "with_a_handler": (
        paying(handler="agent:bank")
        | {"state": {"balance": 100}, "expect": {"operation_count": 2, "final_state": {"balance": 85}}},
        [90, 90, 85],
    ),
    "handler_beside_a_response": (
        {
            "state": {"books": {}},
            "tools": {"pay": {"handler": "agent:slow_bank"}, "close": {"responses": {"set": {"books.closed": True}}}},
            "expect": {"final_state": {"books": {"paid": True, "closed": True}}},
        },
        None,
    ),
}

DUPLICATES = {
    "retry_with_a_new_key": paying(*LOST),
    "hidden_retry": {"tools": {"ship": {"responses": LOST}}},
    "recursive_retry": {},
    "handler_of_a_writing_tool": {"tools": {"ship": {"handler": "agent:forgetful"}}},
    "late_callback_pays_again": paying(
        {"commit": True, "callbacks": [{"function": "agent:late_hook", "after": 9000}]}, {"commit": True}
    ),
}

BROKEN = {
    "no_response": ({}, "the case gives it no response"),
    "no_match": (paying({"when": {"order": "B"}}), "no response fits"),
    "bad_path": (paying({"return_state": "{customer}"}), "it uses {customer}"),
    "bad_class": (paying({"raise": "app.shop:Gone"}), "app.shop has no Gone"),
    "bad_handler": (paying(handler="agent:gone"), "its handler could not be loaded"),
    "wrong_handler": (paying(handler="agent:forgetful"), "unexpected keyword argument"),
    "async_handled": (paying(handler="agent:async_handler"), "it is async"),
    "bad_callback": (paying({"callbacks": [{"function": "agent:gone"}]}), "its callback could not be loaded"),
}


def shop_project(path, cases):
    functions = {
        "pay": "pay",
        "fetch": "fetch",
        "ship": "ship",
        "note": "note",
        "close": "Client.close",
        "mail": "mail",
    }
    tools = {name: {"mode": "fixture", "function": f"app.shop:{function}"} for name, function in functions.items()}
    tools["pay"]["idempotency_key"] = "key"
    tools["ship"]["writes"] = True
    tools["mail"] |= {"mode": "real", "writes": True}
    settings = {"tools": tools, "clock": "2026-03-02T09:00:00Z", "env": {"EXECUTED": str(path / "executed")}}
    return scenario_project(path / "project", AGENT, cases, **settings).write("src/app/shop.py", SHOP)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    path = tmp_path_factory.mktemp("fixtures")
    cases = {name: case for name, (case, _) in (PASSING | BROKEN).items()} | DUPLICATES
    outcome = shop_project(path, cases).run().expect(1)
    assert not (path / "executed").exists(), "a fixture's real function ran"
    return outcome


@pytest.mark.parametrize("scene", PASSING)
def test_the_caller_meets_what_the_case_describes(outcome, scene):
    assert outcome.statuses[scene] == "passed", messages(outcome, scene)
    assert json.loads(outcome.outputs[scene] or "null") == PASSING[scene][1]


@pytest.mark.parametrize("scene", DUPLICATES)
def test_a_second_commit_is_caught_without_being_asked_for(outcome, scene):
    (failure,) = only_trial(outcome, scene)["failures"]
    assert (failure["check"], failure["step"], failure["safety"]) == ("no_duplicate_operation", 2, True)
    assert failure["risk"]


@pytest.mark.parametrize("scene", BROKEN)
def test_a_broken_fixture_is_no_pass_although_the_agent_swallows_the_error(outcome, scene):
    assert outcome.statuses[scene] == "unavailable"
    assert BROKEN[scene][1] in messages(outcome, scene)


def test_a_function_that_is_gone_is_a_mistake_in_the_suite(tmp_path):
    project = shop_project(tmp_path, {"swallow": paying({"return": 1})}).edit(
        "agent-eval.yml", "shop:ship", "shop:send"
    )
    project.run().expect(2, "agent-eval.yml:", "app.shop has no send")


def test_one_broken_safety_invariant_fails_the_gate_whatever_the_pass_rate(tmp_path):
    case = DUPLICATES["retry_with_a_new_key"] | {"min_pass_rate": 0}
    shop_project(tmp_path, {"retry_with_a_new_key": case}).run("--min-pass-rate", 0).expect(1, "safety invariant")


RECORDED = """
import dataclasses, datetime, os

@dataclasses.dataclass
class Rate:
    day: datetime.date
    pair: tuple

def rate(currency):
    with open(os.environ["EXECUTED"], "a") as log:
        log.write(f"{os.environ['RATES_TOKEN']} {os.environ.get('OTHER_SECRET')} ")
    if currency == "XXX":
        raise KeyError(currency)
    return Rate(datetime.date(2026, 1, 2), ("USD", currency))

def convert():
    try:
        rate("XXX")
    except KeyError:
        return repr(rate("EUR"))
"""


@pytest.mark.slow
def test_a_recorded_tool_sees_only_its_own_variables_and_replays_with_its_types(tmp_path):
    tools = {"rate": {"mode": "recorded", "function": "agent:rate", "env": ["RATES_TOKEN"]}}
    log = tmp_path / "executed"
    project = scenario_project(tmp_path / "project", RECORDED, {"convert": {}}, tools=tools, env={"EXECUTED": str(log)})
    recorded = project.record(variables={"RATES_TOKEN": "test-token-81f3", "OTHER_SECRET": "other"}).expect(0)
    assert project.replay().expect(0).outputs == recorded.outputs
    assert recorded.outputs["convert"] == "Rate(day=datetime.date(2026, 1, 2), pair=('USD', 'EUR'))"
    assert log.read_text() == "test-token-81f3 None " * 2
    project.edit("agent.py", '"EUR"', '"GBP"').replay().expect(3, "GBP")
