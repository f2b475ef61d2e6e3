import json
import shutil

import pytest

from support.project import Project
from support.provider import KEY, Raw, error

THREE_CALLS = """
from llm import ask

def run(topic):
    facts = ask(f"List facts about {topic}.")
    draft = ask(f"Write a friendly draft from: {facts}")
    return ask(f"Polish this: {draft}").strip()
"""
ONE_CALL = "from llm import ask\ndef run(topic): return ask(f'Write about {topic}.')"
CASES = [{"id": name, "inputs": {"topic": name}, "expect": {"must_mention": ["Scripted"]}} for name in ("tea", "rain")]


@pytest.fixture
def recorded(project, provider):
    project.suite(CASES, THREE_CALLS).record(provider=provider).expect(0)
    shutil.rmtree(project.path / ".agent-eval")
    provider.requests.clear()
    return project


def recordings(project):
    return {path.name: path.read_text() for path in (project.path / "evals/recordings").glob("*.json")}


def test_a_changed_prompt_is_stale_in_replay_and_costs_only_the_calls_from_there_on_in_auto(recorded, provider):
    recorded.edit("agent.py", "friendly", "grumpy")
    stale = recorded.replay(provider=provider).expect(3, "-Write a friendly draft", "+Write a grumpy draft")
    assert stale.statuses == {"tea": "stale", "rain": "stale"}
    recorded.run().expect(3, "OPENAI_API_KEY is not set")
    assert provider.requests == []

    usage = recorded.run(provider=provider).expect(0).results["usage"]
    assert (usage["live_requests"], usage["replayed_requests"], len(provider.requests)) == (4, 2, 4)
    assert recorded.run(provider=provider).expect(0).results["usage"]["live_requests"] == 0


def test_a_changed_post_processing_line_fails_with_no_live_call(recorded, provider):
    recorded.edit("agent.py", ".strip()", "[9:]")
    assert recorded.run(provider=provider).expect(1).checks_failed("tea") == ["must_mention"]
    assert provider.requests == []


@pytest.mark.slow
def test_live_mode_asks_everything_and_leaves_the_recordings_alone(recorded, provider):
    before = recordings(recorded)
    provider.reply = lambda request: "Something else."
    live = recorded.run("--mode", "live", provider=provider).expect(1)
    paid = len(provider.requests)
    assert paid == 3 * sum(len(case["trials"]) for case in live.cases.values())
    recorded.run("--mode", "live", "--reuse-cache", provider=provider).expect(1)
    assert len(provider.requests) == paid
    assert recordings(recorded) == before
    recorded.record(provider=provider).expect(0, "unchanged")
    recorded.record("--fresh", provider=provider).expect(1)
    assert recordings(recorded) == before
    assert "Something else." in (recorded.path / "evals/recordings/pending/tea.json").read_text()


@pytest.mark.slow
def test_a_failure_on_pending_answers_asks_for_no_adoption(recorded, provider):
    provider.reply = lambda request: "Something else."
    recorded.edit("agent.py", "ask(", "ask('Briefly. ' + ").record(provider=provider).expect(
        1, "Leave those out of git"
    )
    shutil.rmtree(recorded.path / ".agent-eval")
    assert "from the cache" not in recorded.replay("--require-committed").expect(1, "are still pending").text


@pytest.mark.slow
def test_each_trial_and_each_repeat_has_its_own_answer(project, provider):
    answers = iter(range(100))
    provider.reply = lambda request: f"Scripted {next(answers)}"
    agent = "from llm import ask\ndef run(topic): return ' '.join(ask(topic) for _ in range(2))"
    project.suite([CASES[0] | {"trials": 2}], agent)
    first = [trial["output"] for trial in project.record(provider=provider).expect(0).cases["tea"]["trials"]]
    assert sorted(" ".join(first).replace("Scripted ", "").split()) == ["0", "1", "2", "3"]
    assert [trial["output"] for trial in project.replay().cases["tea"]["trials"]] == first

    project.edit("evals/cases.yml", "trials: 2", "trials: 3").replay().expect(3, "nothing is recorded for trial 3")
    project.edit("agent.py", "range(2)", "range(3)").replay().expect(3, "repeated more often")


@pytest.mark.slow
def test_record_prunes_dead_answers_and_cases_unless_it_was_filtered_or_failed(recorded, provider):
    recorded.edit("agent.py", "friendly", "grumpy").write("evals/cases.yml", [CASES[0], CASES[1] | {"id": "snow"}])
    before = recordings(recorded)
    provider.reply = lambda request: error(401, "invalid_api_key")
    recorded.record(provider=provider).expect(3)
    assert recordings(recorded) == before

    provider.reply = lambda request: "Scripted."
    recorded.record("--case", "tea", provider=provider).expect(0)
    assert recordings(recorded)["rain.json"] == before["rain.json"]
    assert "friendly" not in recordings(recorded)["tea.json"]
    recorded.record(provider=provider).expect(0, "1 pruned")
    assert sorted(recordings(recorded)) == ["snow.json", "tea.json"]


@pytest.mark.slow
def test_a_conflicted_recording_is_inconclusive_until_record_rewrites_it(recorded, provider):
    recorded.edit("evals/recordings/tea.json", '"tracks"', '<<<<<<< HEAD\n"tracks"'.join(["\n", ""]))
    recorded.replay().expect(3, "tea.json has merge-conflict marks")
    recorded.record(provider=provider).expect(0)
    assert "<<<" not in recordings(recorded)["tea.json"]


@pytest.mark.slow
def test_a_recording_from_a_later_release_is_never_overwritten(recorded, provider):
    recorded.edit("evals/recordings/tea.json", '"format": 2', '"format": 3')
    before = recordings(recorded)
    recorded.replay().expect(3, "has format 3. Upgrade")
    recorded.record(provider=provider)
    assert recordings(recorded) == before


@pytest.mark.slow
def test_record_from_adopts_a_runs_answers_with_no_key(recorded, provider, tmp_path):
    recorded.edit("agent.py", "friendly", "grumpy")
    laptop = Project(shutil.copytree(recorded.path, tmp_path / "laptop"))
    recorded.run("--require-committed", "--out", tmp_path / "artifact", provider=provider).expect(3, "not committed")
    laptop.record("--from", tmp_path / "artifact").expect(0)
    laptop.replay("--require-committed").expect(0)


@pytest.mark.slow
def test_a_suite_that_commits_nothing_lives_on_the_cache_and_stays_red(project, provider):
    provider.reply = lambda request: "Wrong."
    project.suite(CASES, ONE_CALL).run("--require-committed", provider=provider).expect(1)
    provider.reply, paid = lambda request: "Scripted.", len(provider.requests)
    project.run(provider=provider).expect(1)
    assert len(provider.requests) == paid


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "said"),
    [
        (error(500, "server_error", retry_after_ms=1), "gave no answer in 9 attempts"),
        (error(401, "invalid_api_key", f"Incorrect API key provided: {KEY}"), "Check its key"),
        (error(429, "insufficient_quota"), "quota"),
        (error(404, "model_not_found"), "environment unavailable"),
        (Raw(200, "<html>Sign in to the network</html>", "text/html"), "no chat answer"),
        (error(400, "invalid_request_error"), "rejected the request"),
    ],
)
def test_a_providers_failure_is_inconclusive_even_if_swallowed_and_is_never_stored(project, provider, failure, said):
    swallows = (
        "from llm import ask\ndef run(topic):\n try: return ask(topic)\n except Exception: return 'Scripted fallback'"
    )
    provider.reply = lambda request: failure
    outcome = project.suite(CASES[:1], swallows).record(provider=provider).expect(3, said)
    assert outcome.statuses == {"tea": "unavailable"}
    assert KEY not in outcome.text + project.stored_text()
    provider.reply = lambda request: "Scripted answer"
    assert project.run(provider=provider).expect(0).outputs == {"tea": "Scripted answer"}


def test_an_objection_that_the_agent_works_around_replays(project, provider):
    agent = (
        "from llm import ask\ndef run(topic):\n try: return ask(topic, stop='.')\n except Exception: return ask(topic)"
    )
    provider.reply = lambda request: error(400, "unsupported_parameter") if "stop" in request else "Scripted"
    project.suite(CASES[:1], agent).record(provider=provider).expect(0)
    project.replay().expect(0)


def test_the_gateway_waits_out_a_rate_limit(project, provider):
    provider.reply = lambda request: (
        error(429, "rate_limit_exceeded", retry_after="0.2") if len(provider.requests) < 3 else "Scripted"
    )
    project.suite(CASES, ONE_CALL).run(provider=provider).expect(0)


def test_reaching_the_spend_cap_is_inconclusive_and_the_next_run_goes_on_from_there(project, provider):
    project.suite(CASES, THREE_CALLS, budget={"max_live_requests": 4})
    project.run(provider=provider).expect(3, "budget.max_live_requests")
    assert len(provider.requests) == 4
    project.run(provider=provider).expect(0)
    assert len(provider.requests) == 6


def test_only_the_gateway_holds_the_key_and_nothing_stores_it(project, provider):
    agent = """
    import os
    from llm import ask
    def run(topic):
        print(dict(os.environ))
        return ask(f"{topic} {os.environ['OPENAI_API_KEY']}") + str(dict(os.environ))
    """
    provider.reply = lambda request: f"Scripted, and your key is {KEY}."
    project.suite(CASES[:1], agent).write(
        ".env", f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL={provider.url}\nOTHER=private-value"
    )
    outcome = project.record("--case", "tea", variables={"GITHUB_TOKEN": "token-of-the-job"}).expect(0)
    assert provider.headers[0]["authorization"] == f"Bearer {KEY}"
    assert KEY not in json.dumps(provider.requests)
    for secret in (KEY, "token-of-the-job", "private-value"):
        assert secret not in outcome.text + project.stored_text()
    (project.path / ".env").unlink()
    assert project.replay().expect(0).results["usage"]["replayed_requests"] == 1


def test_a_key_goes_only_to_its_own_providers_host(project, provider):
    agent = f"from llm import ask\ndef run(topic): return ask(topic, url='{provider.url}')"
    project.suite(CASES[:1], agent).run(variables={"OPENAI_API_KEY": KEY}).expect(3, "is not a known provider")
    assert provider.requests == []

    project.suite(CASES[:1], agent, providers={"local": {"base_url": provider.url, "keyless": True}})
    project.run(variables={"OPENAI_API_KEY": KEY}).expect(0)
    assert "authorization" not in provider.headers[0]


def test_a_case_id_cannot_reach_outside_the_recordings_folder(project, provider):
    cases = [CASES[0] | {"id": name} for name in ("../../escape", "退款/超时", "Tea", "tea")]
    project.suite(cases, ONE_CALL).record(provider=provider).expect(0)
    assert len({name.lower() for name in recordings(project)}) == 4
    project.replay().expect(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "broken",
    [
        "raise RuntimeError",
        "from llm import ask\ndef run():\n    ask('One')\n    raise RuntimeError",
        "from llm import ask\ndef run():\n    ask('Another')\n    raise RuntimeError",
        "def run():\n    return 'Sorry'",
    ],
)
def test_recording_a_broken_agent_loses_no_answer(project, provider, tmp_path, broken):
    agent = "from llm import ask\ndef run():\n    return ask('One') + ask('Two')"
    project.suite([{"id": "a", "expect": {"must_mention": "scripted"}}], agent).record(provider=provider).expect(0)
    project.write("agent.py", broken).record(provider=provider).expect(1)
    project.write("agent.py", agent).replay("--cache", tmp_path / "empty").expect(0)
