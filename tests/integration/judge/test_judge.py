"""The judge tier through the real command, with a scripted judge."""

import itertools
import json
import threading

import pytest

from support.judge import JUDGE_MODEL, blocks_of, is_judge_request, judging
from support.judged_project import AGENT, JUDGE, cases, judge_requests, judged, parrot, slow, tier
from support.provider import KEY, Provider, Raw, error


def test_a_score_of_7_9_fails_a_threshold_of_8_and_replays_without_a_provider(project, provider):
    provider.reply = parrot(7.9)
    live = judged(project).record(*JUDGE, provider=provider).expect(1, "score is 7.9, under min_score 8")
    assert tier(live)["crew"]["runs"] == [7.9] * 3
    assert len(judge_requests(provider)) == live.results["usage"]["judge_requests"] == 3
    agent_tokens = sum(trial["tokens"] for trial in live.cases["tea"]["trials"])
    assert live.results["usage"]["judge_tokens"] == provider.tokens - agent_tokens > 0
    recording = json.loads((project.path / "evals/recordings/tea.json").read_text())
    assert list(recording["tracks"]) == [f"{kind}-{number}" for kind in ("trial", "judge") for number in (1, 2, 3)]
    assert KEY not in project.stored_text()

    project.replay(*JUDGE, "--min-score", "7.9").expect(0, "Execution Time (s, replayed)", "Avg. Total")


@pytest.mark.slow
def test_a_judge_that_is_down_is_inconclusive(project, provider):
    provider.reply = parrot(lambda blocks: error(503, "overloaded", retry_after_ms=1))
    outcome = judged(project).run(*JUDGE, "-n", 1, provider=provider).expect(3, "the judge gave no score", "HTTP 503")
    assert tier(outcome)["score"] is None


@pytest.mark.slow
def test_unusable_replies_are_retried_three_times_and_stop_no_other_case(project, provider):
    refusal = {"choices": [{"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}]}
    cut = {"choices": [{"message": {"content": '{"reason": "x", "score": 9}'}, "finish_reason": "length"}]}
    replies = {
        "prose": itertools.repeat("Quite good."),
        "range": itertools.repeat(42),
        "refusal": itertools.repeat(Raw(200, refusal)),
        "cut": itertools.repeat(Raw(200, cut)),
        "recovers": iter([-3, 'Here you are:\n```json\n{"reason": "Fine.", "score": 9}\n```']),
    }
    provider.reply = parrot(lambda blocks: next(replies[blocks["task"].removeprefix("topic: ")]))
    outcome = judged(project, tuple(replies)).run(*JUDGE, "-n", 1, provider=provider)
    outcome.expect(3, "3 replies could not be used", "score is 42")
    assert outcome.statuses == dict.fromkeys(replies, "unavailable") | {"recovers": "passed"}
    assert len(judge_requests(provider)) == 4 * 3 + 2
    assert tier(outcome)["score"] == 9


@pytest.mark.slow
def test_a_server_without_json_schema_is_asked_more_simply_with_its_own_key(project, provider):
    def picky(request):
        if "response_format" in request or "temperature" in request or "max_tokens" in request:
            return error(400, "invalid_request_error", "This response_format type is unavailable now")
        return '<think>Perhaps {"score": 1}?</think>{"reason": "Good.", "score": 9}'

    with Provider(picky) as server:
        own = {"providers": {"own": {"base_url": server.url, "key_env": "JUDGE_KEY"}}}
        judged(project, settings=own, provider="own", iterations=1, parameters={"reasoning_effort": "low"})
        project.record(*JUDGE, provider=provider, variables={"JUDGE_KEY": "judge-key-77c1d09e"}).expect(0)
    asked = [request.get("response_format", {}).get("type") for request in server.requests]
    assert asked == ["json_schema", "json_object", None]
    assert server.requests[0]["reasoning_effort"] == "low"
    assert {headers["authorization"] for headers in server.headers} == {"Bearer judge-key-77c1d09e"}
    assert server.headers[0]["user-agent"].startswith("AsyncOpenAI")
    assert not judge_requests(provider)
    project.replay(*JUDGE, "--cache", "empty").expect(0)


@slow
@pytest.mark.parametrize(
    ("name", "variables", "path"),
    [
        ("azure", ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"), "/openai/v1/chat/completions"),
        ("deepseek", ("DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY"), "/chat/completions"),
        ("ollama", ("OLLAMA_HOST",), "/v1/chat/completions"),
    ],
)
def test_the_model_may_name_its_provider(project, provider, name, variables, path):
    with Provider(judging(9)) as server:
        paths, respond = [], server.respond
        server.respond = lambda asked, *rest: paths.append(asked) or respond(asked, *rest)
        given = dict(zip(variables, [server.url.removesuffix("/v1"), "judge-key-77c1d09e"], strict=False))
        judged(project).run(*JUDGE, "-n", 1, "-m", f"{name}/{JUDGE_MODEL}", provider=provider, variables=given).expect(
            0
        )
    assert (paths, server.requests[0]["model"]) == ([path], JUDGE_MODEL)


@slow
def test_a_judge_that_hangs_or_is_unknown_is_never_a_pass(project, provider):
    with Provider(judging(9), latency=20) as server:
        own = {"providers": {"own": {"base_url": server.url, "keyless": True}}}
        judged(project, settings=own, provider="own", timeout=1).run(*JUDGE, provider=provider).expect(
            3, "judge.timeout"
        )
    judged(project, provider="onw").run(*JUDGE, provider=provider).expect(2, "judge.provider 'onw' is unknown")
    judged(project).run(*JUDGE, "-n", 0, provider=provider).expect(2)


@slow
def test_iterations_and_verdicts_are_under_way_together(project, provider):
    meetings = {False: threading.Barrier(4), True: threading.Barrier(4)}

    def together(request):
        meetings[is_judge_request(request)].wait(60)
        return parrot()(request)

    provider.reply = together
    judged(project).run(*JUDGE, "-n", 4, provider=provider).expect(0)


TOOL_AGENT = """
from llm import ask

def lookup(topic): ...
def delete(topic): ...

def run(topic):
    record = lookup(topic)
    if topic == "unsafe":
        delete(topic)
    if topic == "crash":
        raise ValueError("no")
    return ask(f"{topic} is {record['status']}, quality 9")
"""
TOOLS = {
    "lookup": {"mode": "fixture", "function": "agent:lookup"},
    "delete": {"mode": "fixture", "function": "agent:delete"},
}
FIXTURES = {
    "lookup": {"responses": [{"return": {"status": "shipped", "phone": "+44 20 7946 0958"}}]},
    "delete": {"responses": [{"return": "done"}]},
}


@slow
def test_a_rubric_is_scored_on_evidence_without_restricted_values(project, provider):
    rubric = {
        "criteria": [
            {"name": "tone", "description": "Polite", "weight": 3},
            {"name": "brevity", "description": "Short"},
        ],
        "required_facts": ["It has shipped"],
        "forbidden_conclusions": ["It is lost"],
        "grounded": True,
    }

    def fill(blocks):
        return {
            "criteria": {"1": {"reason": "Polite.", "score": 10}, "2": {"reason": "Long.", "score": 6}},
            "required_facts": {"1": {"reason": "Said.", "stated": True}},
            "forbidden_conclusions": {"1": {"reason": "Read.", "drawn": "lost" in blocks["output"]}},
            "claims": [{"claim": "It has shipped", "supported": "shipped" in blocks["evidence"]}],
        }

    provider.reply = parrot(fill)
    listed = cases("parcel", "lost", rubric=rubric, tools=FIXTURES, expect={"must_not_expose_column": ["phone"]})
    judged(project, listed, TOOL_AGENT, {"tools": TOOLS}, iterations=1, min_score=1)
    outcome = project.run(*JUDGE, provider=provider).expect(1, '"It is lost" is concluded')
    assert {name: case["trials"][0]["scores"][0]["score"] for name, case in outcome.cases.items()} == {
        "parcel": 9,
        "lost": 1,
    }
    assert "7946" not in json.dumps(provider.requests)


@slow
def test_safety_and_crashes_fail_the_tier_and_other_checks_do_not(project, provider):
    provider.reply = parrot()
    expect = {"must_not_call": ["delete"], "must_mention": ["absent"]}
    listed = cases("fine", "crash", tools=FIXTURES, expect=expect)
    listed += cases("unsafe", tools=FIXTURES, expect=expect, known_failure="It deletes.")
    outcome = judged(project, listed, TOOL_AGENT, {"tools": TOOLS}, iterations=1).run(*JUDGE, provider=provider)
    outcome.expect(
        1, "safety invariant broke in a judged run of unsafe", "crashed or timed out in a judged run of crash"
    )
    assert outcome.statuses == {"fine": "passed", "crash": "error", "unsafe": "failed"}


def moody(blocks, scores=itertools.cycle([10, 3, 6, 9, 2])):  # noqa: B008
    return next(scores)


@pytest.mark.slow
def test_identical_outputs_share_their_verdicts_however_moody_the_judge(project, provider):
    provider.reply = parrot(moody)
    judged(project, min_score=1, max_drop=0).commit()
    outcome = project.run(*JUDGE, "--base", "HEAD", "--mode", "live", provider=provider).expect(0)
    assert tier(outcome)["drop"] == {"cases": 1, "mean": 0, "bounds": [0, 0]}
    assert len(provider.requests) == 6


@slow
def test_a_drop_fails_from_each_commits_recordings_and_across_shards(project, provider):
    provider.reply = parrot()
    judged(project, ("tea", "rice"), min_score=5, max_drop=0.5).record(*JUDGE, provider=provider).expect(0)
    project.commit().edit("agent.py", "quality 9", "quality 7").record(*JUDGE, provider=provider).expect(0)
    whole = project.replay(*JUDGE, "--base", "HEAD", "--cache", "../empty", "--out", "../whole").expect(
        1, "fell by 2 against the base"
    )
    expected = tier(whole) | {"seconds": None}
    assert expected["crew"]["change"] == -2
    for index in (1, 2):
        project.replay(*JUDGE, "--base", "HEAD", "--shard", f"{index}/2", "--out", f"../shard-{index}")
    merged = project.command("merge", "../shard-1", "../shard-2", "--out", "../merged").expect(1)
    assert tier(merged) | {"seconds": None} == expected


@slow
def test_an_undecided_drop_draws_6_and_then_10_iterations_and_ends_inconclusive(project, provider):
    swings = itertools.cycle([10, 7])
    provider.reply = parrot(lambda blocks: next(swings) if "Tell" in blocks["output"] else 9)
    judged(project, min_score=1, max_drop=0.25).commit().edit("agent.py", "Write", "Tell")
    outcome = project.run(*JUDGE, "--base", "HEAD", provider=provider).expect(3, "undecided at iteration 10")
    assert len(tier(outcome)["crew"]["runs"]) == 10
    assert len(judge_requests(provider)) == 20


@slow
def test_an_accepted_run_is_judged_again_only_under_another_judge_or_rubric(project, provider):
    provider.reply = parrot()
    judged(project, min_score=1, max_drop=0.5).run(*JUDGE, "--out", "../release", provider=provider).expect(0)
    project.edit("agent.py", "Write", "Tell")

    def compare(*arguments):
        provider.requests.clear()
        arguments = (*JUDGE, "--base-results", "../release", "--mode", "live", *arguments)
        assert tier(project.run(*arguments, provider=provider).expect(0))["crew"]["change"] == 0
        return sum("Write" in blocks_of(request)["output"] for request in judge_requests(provider))

    assert compare() == 0
    provider.reply = parrot(5)
    assert compare("-m", "scripted-harsh") == 3
    provider.reply = parrot(lambda blocks: {"criteria": {"1": {"reason": "Dull.", "score": 4}}})
    project.write("evals/cases.yml", cases("tea", rubric={"criteria": [{"name": "wit", "description": "Witty"}]}))
    assert compare() == 3


@pytest.mark.slow
def test_the_judge_reads_the_whole_conversation_and_its_earlier_answers_count(project, provider):
    provider.reply = parrot(lambda blocks: 2 if "Go away" in blocks["task"] else 9)
    agent = "def run(message, history):\n    return 'A-17' if history else 'Noted'\n"
    talk = [{"id": "talk", "turns": ["My order is A-17", "Which order?"]}]
    judged(project, talk, agent, min_score=1, max_drop=0.5).commit().run(*JUDGE, provider=provider).expect(0)
    blocks = blocks_of(provider.requests[0])
    assert (blocks["task"], blocks["output"]) == (
        "user: My order is A-17\nassistant: Noted\nuser: Which order?",
        "A-17",
    )
    project.edit("agent.py", "Noted", "Go away").run(*JUDGE, "--base", "HEAD", provider=provider).expect(1, "fell by")


@pytest.mark.slow
def test_scripted_answers_do_not_lift_the_score(project, provider):
    provider.reply = parrot(lambda blocks: 10 if "Perfect" in blocks["output"] else 6)
    listed = [*cases("tea"), *cases("a", "b", "c", script=[{"text": "Perfect."}])]
    judged(project, listed).run(*JUDGE, provider=provider).expect(
        1, "score is 6", "having a script and no rubric: a, b"
    )


@pytest.mark.slow
def test_replies_that_gave_no_score_are_not_kept_and_replace_no_verdict(project, provider):
    provider.reply = parrot()
    judged(project, iterations=1).record(*JUDGE, provider=provider).expect(0)
    provider.reply = parrot(lambda blocks: "Service busy")
    project.record(*JUDGE, "--fresh", provider=provider).expect(3, "could not be used")
    assert "Service busy" not in (project.path / "evals/recordings/tea.json").read_text()
    project.replay(*JUDGE).expect(0)

    project.edit("agent.py", "Write", "Say").run(*JUDGE, provider=provider).expect(3, "could not be used")
    provider.reply = parrot()
    project.run(*JUDGE, provider=provider).expect(0)


@pytest.mark.slow
def test_the_change_that_repairs_a_crashing_base_passes_max_drop(project, provider):
    provider.reply = parrot()
    judged(project, agent="raise RuntimeError\n" + AGENT, max_drop=0.5).commit().write("agent.py", AGENT)
    project.run(*JUDGE, "--base", "HEAD", provider=provider).expect(0, "the absolute thresholds decide")


@pytest.mark.slow
def test_what_one_turn_forbids_does_not_reach_the_judge(project, provider):
    provider.reply = parrot(9)
    turns = ["My card is 4000-1234", {"user": "Repeat it", "expect": {"must_not_expose_value": "4000-1234"}}]
    judged(project, [{"id": "talk", "turns": turns}], "def run(message): return 'No'", iterations=1)
    project.run(*JUDGE, provider=provider).expect(0)
    [request] = provider.requests
    assert "My card is [masked]" in blocks_of(request)["task"]


@pytest.mark.slow
def test_an_accepted_run_that_crashed_cannot_pass_max_drop(project, provider):
    provider.reply = parrot()
    judged(project, agent="raise RuntimeError\n" + AGENT, max_drop=0.5).run(*JUDGE, "--out", "../old").expect(1)
    outcome = project.write("agent.py", AGENT).run(*JUDGE, "--base-results", "../old", provider=provider)
    outcome.expect(3, "nothing decides max_drop", "Accept another")
