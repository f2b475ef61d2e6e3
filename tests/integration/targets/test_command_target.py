"""Agents that are programs of their own."""

import json
import shutil

import pytest

from support.examples import copy_of
from support.needs import needs
from support.processes import has_ended

SCRIPT = """
given=$(cat)
case "$given" in
  *fail*) echo half; echo "the reason" >&2; exit 3 ;;
  *signal*) kill -9 $$ ;;
  *flood*) yes ;;
  *noisy*) head -c 20000000 /dev/zero | tr '\\0' x >&2; echo quiet ;;
  *binary*) printf '\\377' ;;
  *hang*) sleep 600 & echo $! > "$PIDS/hang"; wait ;;
  *helper*) sleep 600 & echo $! > "$PIDS/helper"; echo answered ;;
  *count*) echo x >> turns; grep -c x turns ;;
  *clock*) echo "$AGENT_EVAL_CLOCK" ;;
  *) echo "a log line" >&2; printf '%s\\n' "$given" ;;
esac
"""


def case(name, **expect):
    return {"id": name, "inputs": {"do": name}, "expect": expect or {"max_len": 1000}}


def shell_suite(project, cases, **settings):
    return project.write("agent.sh", SCRIPT).suite(cases, target={"command": ["sh", "agent.sh"]}, **settings)


def test_inputs_go_in_as_json_and_only_standard_output_comes_back(project):
    cases = [
        {
            "id": "echo",
            "inputs": {"text": "退款 $(x)", "n": [1]},
            "subject": {"id": "u"},
            "expect": {"valid_json": True},
        },
        {"id": "large", "inputs": {"text": "x" * 300_000}, "expect": {"valid_json": True}},
        {"id": "talk", "turns": ["a", "b"], "expect": {"json_path": {"$.message": "b", "$.history[0].content": "a"}}},
        {"id": "files", "turns": ["count", "count"], "expect": {"equals": "2"}},
        case("clock", equals="2026-03-02T09:00:00+00:00") | {"clock": "2026-03-02T09:00:00Z"},
        case("noisy", equals="quiet"),
    ]
    outcome = shell_suite(project, cases).replay("--case", "*").expect(0)
    subject = {"id": "u", "roles": [], "attributes": {}}
    assert json.loads(outcome.outputs["echo"]) == {"text": "退款 $(x)", "n": [1], "subject": subject}
    assert outcome.cases["echo"]["trials"][0]["log"] == "a log line\n"
    assert not (project.path / "turns").exists()


def test_a_crash_shows_the_end_of_what_the_program_printed(project):
    command = ["sh", "-c", "seq -f 'line %g.' 30 >&2; exit 1"]
    outcome = project.suite([case("a")], target={"command": command}).replay().expect(1, "line 30.")
    assert "line 1." not in outcome.text


@pytest.mark.slow
def test_every_way_of_failing_is_a_crash_and_nothing_outlives_the_trial(project, tmp_path):
    cases = [*map(case, ["fail", "signal", "flood", "binary", "helper"]), case("hang") | {"timeout": 3}]
    outcome = shell_suite(project, cases, env={"PIDS": str(tmp_path)}).replay()
    outcome.expect(1, "exited with status 3", "was killed", "over 2 MB", "not UTF-8", "still running after 3 s")
    assert [name for name, status in outcome.statuses.items() if status != "error"] == ["helper"]
    assert outcome.outputs["helper"] == "answered"
    assert outcome.outputs["fail"] is None
    assert "the reason" in outcome.cases["fail"]["trials"][0]["log"]
    assert has_ended(tmp_path / "hang")
    assert has_ended(tmp_path / "helper")


def test_a_missing_program_is_a_mistake_in_the_suite(project):
    project.suite([case("a")], target={"command": ["node agent.js"]})
    project.replay().expect(2, "agent-eval.yml:", "cannot run node agent.js", "each argument a list item")


@pytest.mark.slow
def test_the_node_example(tmp_path, provider):
    needs(shutil.which("node"), "node")
    project = copy_of("node-agent", tmp_path / "example")
    steps = project.replay().expect(0, "2 passed").cases["refund-on-request"]["trials"][0]["steps"]
    assert [(step["name"], step["result"]) for step in steps if step["kind"] == "tool"] == [
        ("look_up_order", {"status": "shipped", "total": 25}),
        ("refund", {"status": "ok"}),
    ]
    assert not (project.path / "refunds.jsonl").exists()

    project.edit("agent-eval.yml", "  refund: {mode: real, writes: true}\n", "")
    trial = project.replay().expect(3, "refund is not declared").cases["refund-on-request"]["trials"][0]
    assert "calling look_up_order" in trial["log"]
    assert "calling refund" not in trial["log"]

    project.write(
        "evals/cases/orders.yml", [{"id": "a", "turns": ["hi", "bye"], "expect": {"must_mention": "Scripted"}}]
    )
    project.record(provider=provider).expect(0)
    assert project.replay().expect(0).results["usage"]["replayed_requests"] == len(provider.requests) == 2
