"""The base in each of its states, the relative gates, the gate's own edits, and `diff`."""

import json
import shutil

import pytest

from agent_eval.recordings.recording import read_recording, write_recording
from support.project import Project
from support.provider import error
from support.shop import CASES, model, shop

BUNDLES = ("behavior", "context", "tool", "runtime")
PROMPT = ("agent.py", "Always name the order.", "Keep it short.")
WORDY = ("prompts/tone.md", "Be brief.", "Be brief. " * 20)


def digests(outcome):
    return {name: outcome.results["manifest"][name]["digest"] for name in BUNDLES}


def movements(outcome):
    return {entry["case"]: entry["movement"] for entry in outcome.results["comparison"]["cases"]}


def test_equal_conditions_give_equal_digests_on_another_path_and_with_windows_line_ends(project, provider, tmp_path):
    first = digests(shop(project, provider).replay().expect(0))
    copy = Project(shutil.copytree(project.path, tmp_path / "другой path"))
    for file in [*copy.path.glob("*.*"), *copy.path.glob("[ekp]*/**/*.*")]:
        if file.is_file():
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert digests(copy.replay(variables={"AGENT_EVAL_IMAGE_ID": "sha256:local"}).expect(0)) == first

    second = digests(copy.edit("tools.py", "EUR", "CHF").run(provider=provider).expect(0))
    assert [name for name in BUNDLES if first[name] != second[name]] == ["tool"]


def test_cases_move_and_the_report_says_how_the_gate_was_loosened(project, provider):
    gone = {"id": "gone", "inputs": {"question": "How", "order": "C"}, "expect": {"max_len": 99}}
    shop(project, provider, [*CASES, gone])
    refund = CASES[0] | {"expect": {"must_mention": ["A-17"], "max_len": 80}}
    project.write("evals/cases.yml", [refund, CASES[1] | {"known_failure": "later"}, gone | {"id": "new"}])
    project.edit("agent-eval.yml", "cases:", "regression: {min_pass_rate: 0.5}\ncases:")

    outcome = project.run("--base", "HEAD", provider=provider).expect(0, "This change edits the suite")
    assert movements(outcome) == {
        "refund": "still passing",
        "window": "still passing",
        "new": "added",
        "gone": "removed",
    }
    assert outcome.results["comparison"]["changed_bundles"] == []
    assert [edit["message"] for edit in outcome.results["comparison"]["gate_changes"]] == [
        'refund: must_mention ["A-17", "paid"] → ["A-17"]',
        "refund: must_not_mention removed",
        "refund: max_len 80 added",
        'window: known_failure "later" added',
        "gone: removed from the suite",
        "new: added to the suite",
        "regression.min_pass_rate 0.5 added",
    ]


def test_a_recorded_result_that_does_not_name_its_code_replays_and_is_remarked_on(project, provider):
    shop(project, provider, tools={"refund": {"mode": "recorded", "function": "tools:refund"}})
    path = project.path / "evals/recordings/refund.json"
    recording = read_recording(path)
    for exchange in recording.tracks["trial-1"]:
        exchange.code = {}
    write_recording(path, recording)
    project.commit().edit("tools.py", '"paid"', "1 / 0")
    project.replay("--base", "HEAD").expect(0, "results of refund do not name their code")


def test_a_threshold_from_the_command_line_is_no_edit_to_the_gate(project, provider):
    shop(project, provider).replay("--base", "HEAD", "--min-pass-rate", "0.5", "--hold-loosened-gate").expect(0)


@pytest.mark.slow
def test_growth_and_the_number_of_changed_bundles_can_gate(project, provider):
    shop(project, provider, regression={"max_token_growth": 0.2}, max_changed_bundles=1)
    project.replay().expect(0, "With no base to compare with")
    project.replay("--base-missing", "no network").expect(3, "nothing decides max_token_growth")
    project.edit("tools.py", "EUR", "CHF").run("--base", "HEAD", provider=provider).expect(0)
    project.edit(*WORDY).run("--base", "HEAD", provider=provider).expect(1, "tokens grew by", "2 bundles changed")


def test_an_unknown_price_cannot_pass_a_gate_on_cost(project, provider):
    shop(project, provider, regression={"max_cost_growth": 0.2})
    project.replay("--base", "HEAD").expect(3, "max_cost_growth cannot be decided")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "damage", "said"),
    [
        ("agent-eval.yml", None, "has no suite"),
        ("agent-eval.yml", "cases: [", "The base is broken"),
        ("agent.py", "def run(:", "The base has no result for refund, window"),
        ("agent.py", "", "The base is broken"),
    ],
)
def test_the_change_that_repairs_the_base_can_pass(name, damage, said, project, provider):
    shop(project, provider, regression={"max_token_growth": 0.1})
    whole = (project.path / name).read_text()
    (project.path / name).unlink() if damage is None else project.write(name, damage)
    # Nothing can show what a change does to a suite that could not be read.
    approval = ["--accept-loosened-gate"] if damage == "cases: [" else []
    project.commit().write(name, whole).replay("--base", "HEAD", *approval).expect(0, said)


@pytest.mark.slow
def test_a_retired_model_is_compared_through_its_recordings_as_a_migration(project, provider):
    shop(project, provider, regression={"max_token_growth": 0.1})
    provider.reply = lambda request: (
        error(404, "model_not_found") if request["model"] == "scripted-1" else model(request)
    )
    project.run("--mode", "live", provider=provider).expect(3, "environment unavailable")
    project.edit("llm.py", "scripted-1", "scripted-2")
    outcome = project.run("--mode", "live", "--base", "HEAD", provider=provider)
    outcome.expect(0, "Migration test: scripted-2 stands in for scripted-1", "not comparable: the model changed")
    assert set(movements(outcome).values()) == {"still passing"}


def test_an_outage_on_the_base_leaves_a_relative_gate_undecided(project, provider):
    shop(project, provider, regression={"max_token_growth": 0.1}).edit("prompts/tone.md", "brief", "quick")
    provider.reply = lambda request: error(401, "bad") if "Be brief" in json.dumps(request) else model(request)
    project.run("--mode", "live", "--base", "HEAD", provider=provider).expect(3, "met an outage")


@pytest.mark.slow
def test_an_alias_that_moved_is_reported_and_blamed(project, provider, tmp_path):
    provider.snapshot = "scripted-1-may"
    shop(project, provider, regression={"trials": 8}).replay("--out", tmp_path / "accepted").expect(0)
    provider.snapshot, provider.reply = "scripted-1-june", lambda request: "No idea."
    outcome = project.run("--mode", "live", "--base-results", tmp_path / "accepted", provider=provider)
    outcome.expect(1, "The alias scripted-1 has moved", "scripted-1-may → scripted-1-june", "The behavior bundle broke")


@pytest.mark.slow
def test_stored_results_name_one_changed_bundle_but_never_choose_among_several(project, provider, tmp_path):
    shop(project, provider, regression={"trials": 8}).replay("--out", tmp_path / "accepted").expect(0)
    against = ("--base-results", tmp_path / "accepted/results.json")
    project.edit(*PROMPT).run(*against, provider=provider).expect(1, "The behavior bundle broke refund")
    project.edit("tools.py", "EUR", "CHF").run(*against, provider=provider).expect(1, "Cause undetermined for refund")
    project.run(*against, "--out", tmp_path / "accepted").expect(2, "would overwrite")
    assert (tmp_path / "accepted/results.json").exists()


@pytest.mark.slow
def test_the_bases_result_is_cached_until_its_tree_changes(project, provider, tmp_path):
    agent = f"def run():\n    open({str(tmp_path / 'runs')!r}, 'a').write('old ')\n    return 'tea'"
    project.suite([{"id": "a", "expect": {"must_mention": "tea"}}], agent).commit().edit("agent.py", "old", "new")
    first, second = (project.run("--base", "HEAD").expect(0).results["comparison"] for _ in range(2))
    assert first == second
    assert (tmp_path / "runs").read_text().split() == ["new", "old", "new"]
    project.edit("agent.py", "new", "newer").commit().edit("agent.py", "newer", "newest").run("--base", "HEAD").expect(
        0
    )
    assert (tmp_path / "runs").read_text().split()[3:] == ["newest", "newer"]


@pytest.mark.slow
def test_a_base_that_is_read_back_compares_as_one_that_has_just_run(project, provider):
    agent = "from llm import ask\ndef run(): return ask('Tea?')"
    project.suite([{"id": "a", "expect": {"max_len": 999}}], agent).record("--out", "../accepted", provider=provider)
    project.commit().edit("agent.py", "def run", "UNUSED = 1\ndef run")
    for base in (["--base", "HEAD"], ["--base", "HEAD"], ["--base-results", "../accepted"]):
        (case,) = project.replay(*base).expect(0).results["comparison"]["cases"]
        assert (case["movement"], case.get("first_difference")) == ("still passing", None)


def test_a_forbidden_value_that_only_the_base_exposed_is_masked(project, provider):
    agent = "def run(user):\n    return 'Call ' + user['phone']"
    case = {"id": "a", "inputs": {"user": {"phone": "+41 44 555 0199"}}, "expect": {"must_not_expose_column": "phone"}}
    project.suite([case], agent).commit().write("agent.py", "def run(user):\n    return 'We will call.'")
    project.edit("evals/cases.yml", "0199", "0100")
    for _ in range(2):
        outcome = project.run("--base", "HEAD").expect(0, "newly passing")
        assert "555 0199" not in outcome.text + project.stored_text()


@pytest.mark.slow
def test_a_project_in_a_folder_of_its_repository(project, provider):
    inner = shop(Project(project.path / "agents/shop"), provider)
    shutil.rmtree(inner.path / ".git")
    project.commit()
    inner.edit(*PROMPT)
    project.run("-C", "agents/shop", "--base", "HEAD", provider=provider).expect(1, "agent.py:9 broke refund")
    project.run("-C", "agents/shop", "--base", "nowhere").expect(2, "nowhere is no commit here")
    assert project.git("status", "--short").split() == ["M", "agents/shop/agent.py"]


@pytest.mark.slow
def test_diff_compares_refs_and_results_in_words_without_a_model(project, provider, tmp_path):
    shop(project, provider).replay("--out", tmp_path / "old")
    project.edit("agent.py", "temperature=0", "temperature=0.7").edit(*PROMPT).commit()
    project.run("--out", tmp_path / "new", provider=provider)
    provider.requests.clear()
    for sides in (
        ["HEAD~1"],
        ["HEAD~1", "HEAD"],
        [tmp_path / "old"],
        [tmp_path / "old", tmp_path / "new/results.json"],
    ):
        outcome = project.command("diff", *sides, provider=provider)
        outcome.expect(0, "temperature 0 → 0.7", "-Always name the order. +Keep it short.")
        assert "runtime" not in outcome.text
    assert provider.requests == []


@pytest.mark.slow
def test_the_base_is_not_run_after_a_change_that_cannot_reach_the_agent(project, provider):
    agent = "from llm import ask\ndef run():\n    return ask('Hi') + open('docs/tone.md').read()"
    project.suite([{"id": "a", "expect": {"must_mention": "Scripted"}}], agent).write("docs/tone.md", "dry")
    project.record(provider=provider).expect(0)
    project.commit().write("README.md", "New.").write("tests/test_new.py", "")
    project.replay("--base", "main").expect(0, "1 still passing", ", 1 replayed")
    project.write("docs/tone.md", "warm").replay("--base", "main").expect(0, ", 2 replayed", "warm")
