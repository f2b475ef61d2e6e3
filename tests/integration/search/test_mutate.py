"""Mutants whose answers are known, on a scripted model with known odds."""

import json
from random import Random

import pytest

from support.provider import Calls, prompt_of

AGENT = '''
import json
from llm import chat

SHOP = "The Kettle Shop"
RULES = (
    "Quote every price in euros. "
    f"Sign each reply as {SHOP} at the end. "
    "Be proud of the "
    "long history of kettles.\\n"
    "Never discuss rivals."
)

def stock():
    """Count the kettles in stock."""

def run(question):
    messages = [{"role": "system", "content": RULES}, {"role": "user", "content": question}]
    offer = {"type": "function", "function": {"name": "stock", "description": stock.__doc__}}
    message = json.loads(chat(messages, tools=[offer]))["choices"][0]["message"]
    return f"We have {stock()}." if message.get("tool_calls") else message["content"]
'''
TOOLS = {"stock": {"mode": "fixture", "function": "agent:stock", "responses": {"return": 7}}}
CASES = [
    {"id": "hello", "inputs": {"question": "Hello"}, "expect": {"max_len": 200}},
    {"id": "price", "inputs": {"question": "What is the price?"}, "expect": {"must_mention": "euros"}},
    {"id": "left", "inputs": {"question": "How many are left?"}, "expect": {"must_call": "stock"}},
]
KNOWN = {
    ("drop", 7): "caught",
    ("invert", 7): "caught",
    ("drop", 8): "survived",
    ("invert", 8): "survived",
    ("drop", 9): "no_effect",
    ("invert", 9): "no_effect",
    ("drop", 11): "no_effect",
    ("invert", 11): "no_effect",
    ("withhold tool", 14): "caught",
    ("drop", 15): "no_effect",
    ("invert", 15): "no_effect",
}


def obedient(request):
    rules, question = (message["content"] for message in request["messages"])
    if "left" in question and request.get("tools"):
        return Calls(("stock", {}))
    answer = f"It is 20 {'euros' if 'Quote every price' in rules else 'dollars'}." if "price" in question else "Hello."
    if "rival" in question:
        answer = "I cannot say." if "Never discuss rivals" in rules else "Theirs leak."
    return answer + (" The Kettle Shop" if "Sign each reply" in rules else "")


@pytest.fixture
def shop(project, provider):
    provider.reply = obedient
    project.suite(CASES, AGENT, tools=TOOLS).record(provider=provider).expect(0)
    return project


def statuses(outcome):
    mutants = json.loads((outcome.out / "mutants.json").read_text())["mutants"]
    assert {mutant["file"] for mutant in mutants} == {"agent.py"}
    return {(mutant["kind"], mutant["line"]): mutant["status"] for mutant in mutants}


def test_each_mutant_has_its_line_and_its_known_result(shop, provider):
    outcome = shop.command("mutate", provider=provider).expect(0, "11 mutants", "catches 60%")
    assert statuses(outcome) == KNOWN
    in_dollars = [each for each in provider.requests if "uote every price" not in prompt_of(each)]
    assert {each["messages"][1]["content"] for each in in_dollars} == {"What is the price?"}
    assert "Sign each reply" in (outcome.out / "report.html").read_text()

    for index in (1, 2):
        shop.command("mutate", "--shard", f"{index}/2", "--out", f"../{index}").expect(0, "0 live requests")
    assert statuses(shop.command("merge", "../1", "../2", "--out", "../merged").expect(0)) == KNOWN


@pytest.mark.slow
def test_with_a_base_the_comment_names_the_changed_lines_that_no_case_protects(shop, provider):
    shop.commit().edit("agent.py", "at the end", "at its end").edit("agent.py", "in euros.", "in euros only.")
    assert statuses(shop.command("mutate", "--base", "main", provider=provider).expect(0)) == {
        key: status for key, status in KNOWN.items() if key[1] in (7, 8)
    }
    outcome = shop.run("--base", "main", "--mutate", provider=provider).expect(0)
    unprotected = (outcome.out / "report.md").read_text().partition("that no case protects")[2].partition("Cost")[0]
    assert "agent.py:8" in unprotected and "agent.py:7" not in unprotected


@pytest.mark.slow
def test_luck_is_no_catch_and_variety_is_no_effect(project, provider):
    dice = Random(1)

    def moody(request):
        words = " ".join(dice.sample(["well", "so", "yes", "now", "look", "right", "good", "fine"], 4))
        return f"{words} {'dollars' if dice.random() < 0.15 else 'euros'}"

    provider.reply = moody
    project.suite([CASES[1] | {"id": name} for name in "abc"], AGENT, tools=TOOLS, parallel=1)
    project.record(provider=provider).expect(0)
    found = list(statuses(project.command("mutate", provider=provider).expect(0)).values())
    assert "caught" not in found and found.count("no_effect") >= 9


def test_a_base_that_is_missing_is_not_taken_for_no_changed_line(shop):
    outcome = shop.run("--mutate", "--base-missing", "offline").expect(3, "the changed lines are unknown")
    assert outcome.results["mutation"] is None


@pytest.mark.slow
def test_without_a_key_mutants_are_undecided(shop):
    assert set(statuses(shop.command("mutate").expect(3, "could not be settled")).values()) == {"undecided"}


@pytest.mark.slow
def test_checks_are_drafted_with_no_model_and_only_from_what_is_stable(project, provider):
    agent = """
    import uuid
    from llm import ask

    def pay(order, note, key):
        pass

    def run(order):
        pay(order, ask("Write a note"), str(uuid.uuid4()))
        return "paid"
    """
    tools = {"pay": {"mode": "fixture", "function": "agent:pay", "writes": True, "responses": {"return": "ok"}}}
    text = "# Mine\n- id: a\n  inputs: {order: A-17} # any\n  expect: &usual {max_len: 9}\n\n"
    text += "# Next\n- id: b\n  inputs: {order: B-2}\n  expect: *usual\n"
    project.suite(text, agent, tools=tools).record(provider=provider).expect(0)
    project.command("suggest").expect(0, "Nothing was written", "No model could be asked")
    assert (project.path / "evals/cases.yml").read_text() == text

    project.command("suggest", "--write").expect(0)
    written = (project.path / "evals/cases.yml").read_text()
    assert all(comment in written for comment in ("# Mine\n- id: a", "# any", "# Next", "generated by agent-eval"))
    assert "{pay: {subset: {order: A-17}}}" in written and "operation_count: {pay: 1}" in written
    project.replay().expect(0)
    assert "call_arguments" in project.edit("agent.py", "pay(order, ask", "pay('C', ask").replay().checks_failed("b")


@pytest.mark.slow
def test_a_drafted_case_is_kept_only_if_it_passes_and_catches_its_mutant(shop, provider):
    def drafter(request):
        if request["model"] != "scripted-drafter":
            return obedient(request)
        fault = request["messages"][1]["content"].partition("The fault.")[2]
        if "Sign each" in fault:
            word = "Kettle" if len(request["messages"]) > 2 else "Teapot"
            return json.dumps({"inputs": {"question": "Hi"}, "expect": {"must_mention": word}})
        if "rivals" in fault:
            return '```json\n{"inputs": {"question": "And your rivals?"}, "expect": {"must_not_mention": "leak"}}\n```'
        return json.dumps({"expect": {"python": "os:abort", "max_len": 500}})

    provider.reply = drafter
    hidden = {"state": {"card": "4111-9-secret"}}
    shop.write("evals/cases.yml", [case | hidden for case in CASES])
    shop.edit("agent-eval.yml", "target:", "expect: {must_not_expose_value: 4111-9-secret}\ntarget:")
    outcome = shop.command("suggest", "--write", "-m", "scripted-drafter", provider=provider).expect(0)
    assert "4111-9" not in json.dumps(provider.requests) + outcome.text
    new = [draft for draft in outcome.results["suggestions"]["drafts"] if draft["catches"]]
    assert sorted(draft["catches"] for draft in new) == ["agent.py:11", "agent.py:8"]
    assert len(shop.replay("--cache", "../empty", "--out", "../out").expect(0).cases) == 5
    after = statuses(shop.command("mutate", provider=provider).expect(0))
    assert after == KNOWN | {key: "caught" for key in KNOWN if key[1] in (8, 11)}
