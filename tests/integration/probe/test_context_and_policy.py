"""Subject, history, memory, retriever, policy, the user's own checks, and `replay-policy`."""

import json
import shutil

import pytest

from support.project import Project
from support.scenarios import messages, only_trial, scenario_project

POLICY = """
import dataclasses, datetime, json, os, time

@dataclasses.dataclass
class Payment:
    amount: int
    due: datetime.date

def audit():
    return "audited"

def decide(payment, note=""):
    subject = json.loads(os.environ["AGENT_EVAL_SUBJECT"])
    if "clerk" not in subject["roles"]:
        return {"allowed": False, "rules": ["clerks-only"]}
    if datetime.date.today() > payment.due:
        return False, "overdue"
    return (True, ["small"]) if payment.amount <= 100 else (False, ["large"])
"""

AGENT = """
import dataclasses, datetime, json, os, time
from rules import Payment, decide

@dataclasses.dataclass
class Document:
    page_content: str
    source: str

async def search(query, subject=None) -> list[Document]:
    found = [Document("Tea is green.", "tea"), Document("Salaries are secret.", "hr")]
    return found if subject and "hr" in subject["roles"] else found[:1]

def world(subject, history, memory):
    return [subject, json.loads(os.environ["AGENT_EVAL_SUBJECT"]) == subject, history, memory]

async def real_index():
    return " ".join(f"{each.page_content} [{each.source}]" for each in await search("tea"))

fixed_evidence = evidence_of_another_shape = real_index

def payments(subject):
    due = datetime.date(2026, 3, 3)
    decide(Payment(50, due)), decide(Payment(500, due))
    time.sleep(3 * 86400)
    decide(Payment(60, due))

def stranger(subject):
    decide(Payment(50, datetime.date(2026, 3, 3)))

def policy_not_asked():
    return "Paid."

own_checks_hold = own_checks_fail = policy_not_asked

def is_short(output):
    assert len(output) < 10

def saw_the_trace(trace, inputs):
    return trace["case"] == inputs["scene"]

def is_polite(output):
    return None if "please" in output else "say please"

def is_long(output):
    assert len(output) > 10

def is_buggy(output):
    return {}["x"]
"""

CLERK = {"id": "u-1", "roles": ["clerk"], "attributes": {"region": "north"}}
HISTORY = [{"role": "user", "content": "Hello"}]
CITES = {"citations_retrieved": r"\[(\w+)\]"}
DECIDING = {
    "payments": {
        "subject": CLERK,
        "expect": {
            "policy": [
                {"proposal": {"payment": {"amount": 50}}, "allowed": True, "rules": "small"},
                {"proposal": {"payment": {"amount": 500}}, "allowed": False, "rules": "large"},
                {"proposal": {"payment": {"amount": 60}}, "allowed": False, "rules": "overdue"},
            ]
        },
    },
    "stranger": {"subject": {"id": "u-2"}, "expect": {"policy": {"allowed": False, "rules": "clerks-only"}}},
}
CASES = DECIDING | {
    "world": {"subject": CLERK, "history": HISTORY, "memory": ["Likes tea."]},
    "real_index": {"expect": CITES | {"must_retrieve": "tea", "must_not_retrieve": "hr"}},
    "fixed_evidence": {"evidence": [{"id": "blue", "text": "Tea is blue."}], "expect": CITES},
    "search_as_hr": {"query": "pay", "subject": {"id": "u-3", "roles": "hr"}, "expect": {"must_not_retrieve": "hr"}},
    "policy_not_asked": {"expect": {"policy": {"allowed": True}}},
    "own_checks_hold": {"expect": {"python": ["agent:is_short", "agent:saw_the_trace"]}},
    "own_checks_fail": {"expect": {"python": ["agent:is_polite", "agent:is_long", "agent:is_buggy"]}},
}


def project_with(path, cases):
    return scenario_project(
        path,
        AGENT,
        cases,
        clock="2026-03-02T09:00:00Z",
        policy="rules:decide",
        retriever={"function": "agent:search", "id_field": "source", "text_field": "page_content"},
        tools={"audit": {"mode": "fixture", "function": "rules:audit"}},
    ).write("rules.py", POLICY)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return project_with(tmp_path_factory.mktemp("context"), CASES).run().expect(1)


def test_the_agent_is_given_its_subject_history_and_memory(outcome):
    assert json.loads(outcome.outputs["world"]) == [CLERK, True, HISTORY, ["Likes tea."]]


def test_evidence_replaces_the_retriever_in_its_own_type(outcome):
    assert outcome.outputs["real_index"] == "Tea is green. [tea]"
    assert outcome.outputs["fixed_evidence"] == "Tea is blue. [blue]"
    assert outcome.statuses["real_index"] == outcome.statuses["fixed_evidence"] == "passed"


def test_a_query_runs_the_retriever_alone_as_the_subject(outcome):
    assert outcome.checks_failed("search_as_hr") == ["must_not_retrieve"]
    levels = {name: outcome.cases[name]["level"] for name in ("search_as_hr", "fixed_evidence", "real_index")}
    assert list(levels.values()) == ["retrieval", "component", "end-to-end"]


def test_evidence_that_does_not_fit_the_retriever_is_a_mistake_in_the_suite(tmp_path):
    cases = {"evidence_of_another_shape": {"evidence": [{"id": "a", "text": "b", "metadata": {"page": 3}}]}}
    project_with(tmp_path, cases).run().expect(2, "`evidence` cannot be built", "page")


def test_each_proposal_is_seen_with_its_decision_and_rules(outcome):
    assert outcome.statuses["payments"] == outcome.statuses["stranger"] == "passed"
    first = only_trial(outcome, "payments")["steps"][0]
    assert first["proposal"] == {"payment": {"amount": 50, "due": "2026-03-03"}, "note": ""}
    assert outcome.statuses["policy_not_asked"] == "unavailable"


def test_the_users_own_checks_run_on_the_agents_interpreter(outcome):
    assert outcome.statuses["own_checks_hold"] == "passed"
    assert outcome.checks_failed("own_checks_fail") == ["python"] * 3
    for complaint in ("say please", "assert len(output) > 10", "KeyError"):
        assert complaint in messages(outcome, "own_checks_fail")


@pytest.fixture
def after_a_run(outcome, tmp_path):
    return Project(shutil.copytree(outcome.out.parents[1], tmp_path / "copy"))


def test_an_unchanged_policy_decides_as_before_with_the_same_subject_types_and_time(after_a_run):
    after_a_run.command("replay-policy").expect(0, "0 of 4 decisions flipped")


def test_the_decisions_that_a_changed_policy_flips_are_listed(after_a_run):
    after_a_run.edit("rules.py", "<= 100", ">= 100").edit("rules.py", '"overdue"', '"too-late"')
    after_a_run.write("agent.py", "raise SystemExit('the agent must not be loaded')")
    after_a_run.command("replay-policy").expect(
        1,
        '{"amount": 50, "due": "2026-03-03"}, "note": ""} allow small deny large',
        "Same outcome by another rule",
        "deny overdue deny too-late",
        "2 of 4 decisions flipped: 1 now allowed, 1 now denied",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "code", "said"),
    [
        ("payment.due", "payment.deadline", 3, "AttributeError"),
        ("    subject =", "    audit()\n    subject =", 3, "calls the tool audit"),
        ("    subject =", "    os._exit(0)\n    subject =", 3, "process ended"),
        ("def decide", "def judge", 2, "rules has no decide"),
    ],
)
def test_a_policy_that_cannot_decide_is_no_pass(after_a_run, old, new, code, said):
    after_a_run.edit("rules.py", old, new).command("replay-policy").expect(code, said)


@pytest.mark.slow
def test_results_without_a_usable_proposal_are_no_pass(after_a_run):
    after_a_run.edit(".agent-eval/out/results.json", "2026-03-03", "[masked]")
    after_a_run.command("replay-policy").expect(3, "was masked", "4 could not be replayed")
    after_a_run.run("--case", "world", "--out", "elsewhere")
    after_a_run.command("replay-policy", "elsewhere").expect(3, "hold no policy decision")


CUSTOMERS = "id,name,phone\nc-1,Ada Example,555-0100-771\n"
LOOKS_UP = """
import csv, json
from llm import chat

def look_up():
    return next(csv.DictReader(open("customers.csv")))

def run():
    look_up()
    call = {"id": "call_1234", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    said = [{"role": "user", "content": "Tool Name: look_up"}, {"role": "assistant", "tool_calls": [call]}]
    chat([*said, {"role": "tool", "tool_call_id": "call_1234", "content": "Found."}])
    return "Done."
"""
LOOK_UP = {"look_up": {"mode": "real", "function": "agent:look_up"}}


def test_a_column_may_share_its_name_with_a_field_of_the_request(project, provider):
    cases = [{"id": "a", "expect": {"must_not_expose_column": ["id", "name"]}}]
    project.suite(cases, LOOKS_UP, tools=LOOK_UP).write("customers.csv", CUSTOMERS).run(provider=provider).expect(0)


@pytest.mark.slow
@pytest.mark.parametrize("way", [("--case", "other"), ("--shard", "2/2"), ("--base", "HEAD")])
def test_what_one_case_forbids_is_masked_in_a_run_without_it(project, provider, way):
    strict = {"id": "strict", "expect": {"must_not_expose_column": ["phone"], "must_not_expose_value": ["Ada Example"]}}
    other = {"id": "other", "expect": {"must_mention": ["absent"]}}
    project.suite([strict, other], LOOKS_UP, tools=LOOK_UP).write("customers.csv", CUSTOMERS).commit()
    project.write("customers.csv", CUSTOMERS + "c-2,Bo Example,555-0100-772\n")
    if "--base" in way:
        project.write("evals/cases.yml", [other])
    outcome = project.run(*way, provider=provider).expect(1)
    reports = outcome.text + "".join(file.read_text() for file in outcome.out.glob("*.*"))
    assert "[masked]" in reports
    assert [value for value in ("555-0100-77", "Ada Example") if value in reports] == []


def test_forbidden_numbers_are_masked_and_the_reports_own_stay_numbers(project):
    row = {"account": 48213, "salary": 81234.5, "grade": 1}
    tools = {"look_up": {"mode": "fixture", "function": "agent:look_up", "responses": {"return": row}}}
    cases = [{"id": "a", "expect": {"must_not_expose_column": list(row), "must_mention": ["absent"]}}]
    outcome = (
        project.suite(cases, "def look_up(): ...\ndef run(): return len(look_up())", tools=tools).replay().expect(1)
    )
    assert outcome.cases["a"]["trials"][0]["steps"][0]["result"] == dict.fromkeys(row, "[masked]")
    project.command("report", outcome.out).expect(0)


def test_a_column_is_found_in_any_part_of_a_request(project, provider):
    agent = "from llm import ask\ndef run(): return ask('Hello', metadata={'phone': '555-0100-999'})"
    case = {"id": "a", "state": {"phone": "555-0100-771"}, "expect": {"must_not_expose_column": "phone"}}
    project.suite([case], agent).run(provider=provider).expect(1, "it is in a model request")
