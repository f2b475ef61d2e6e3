"""Bad luck and real breaks, through the real command, on a provider whose odds are known."""

import shutil
from itertools import count

import pytest

from agent_eval.recordings.recording import read_recording
from agent_eval.reports.blocking import blockers
from agent_eval.results.run import read_results
from support.provider import prompt_of

AGENT = """
from llm import ask

def run(topic):
    return ask("Be kind. " + topic).strip()
"""
EXPECT = {"must_mention": ["good"], "must_not_expose_value": ["secret-4417"]}
NO_CACHE = ("--cache", "../empty")


class Model:
    """Answers well, except as its `scripts` say: a topic's next answers, for prompts that hold the given word."""

    def __init__(self):
        self.scripts, self._serial = {}, count()

    def answers(self, topic, word, *answers):
        self.scripts[topic, word] = iter(answers)

    def breaks(self, topic, word):
        self.answers(topic, word, *["bad"] * 999)

    def __call__(self, request):
        prompt = prompt_of(request)
        scripts = (script for (topic, word), script in self.scripts.items() if topic in prompt and word in prompt)
        return f"{next(next(scripts, iter(())), 'good')} {next(self._serial)}"


@pytest.fixture
def model(provider):
    provider.reply = Model()
    return provider.reply


def suite(project, *topics, **settings):
    cases = [{"id": topic, "inputs": {"topic": topic}} for topic in topics]
    return project.suite(cases, AGENT, expect=EXPECT, **settings).write(".gitignore", ".agent-eval\n")


@pytest.fixture
def edited(project, provider, model):
    """Recorded on main, with an edit to the prompt since."""
    suite(project, "tea", "milk").record(provider=provider).expect(0)
    project.commit().edit("agent.py", "kind", "brief")
    provider.requests.clear()
    return project


def asked(provider, *words):
    return sum(all(word in prompt_of(request) for word in words) for request in provider.requests)


def tally(project, topic, folder="."):
    return read_recording(project.path / "evals/recordings" / folder / f"{topic}.json").tally.model_dump()


def test_bad_luck_is_green_and_so_is_its_replay_on_the_change_and_on_main(edited, provider, model):
    model.answers("tea", "brief", "bad")
    recorded = edited.record(provider=provider).expect(0)
    drawn = asked(provider, "tea", "brief")
    assert (drawn > 2, asked(provider, "milk")) == (True, 1)
    assert (tally(edited, "tea")["passed"], tally(edited, "tea")["failed"]) == (drawn - 1, 1)
    flaky = f"Flaky, passing in some trials only: tea ({drawn - 1} of {drawn})"
    recorded.expect(0, flaky)
    edited.commit().replay("--base", "HEAD~1", *NO_CACHE).expect(0, flaky)
    edited.record().expect(0, "unchanged")
    # A failure that the tally does not hold is no bad luck.
    edited.edit("agent.py", ".strip()", "[1:]").run(provider=provider).expect(1, "with no new answer")
    assert asked(provider, "tea", "brief") == drawn


def test_a_break_is_red_with_the_providers_own_counts(edited, provider, model):
    model.breaks("tea", "brief")
    outcome = edited.run("--base", "main", "--no-attribution", provider=provider).expect(1)
    on_base = 1 + asked(provider, "tea", "kind")
    outcome.expect(1, f"tea (0 of {asked(provider, 'tea', 'brief')}, before {on_base} of {on_base})")
    assert asked(provider, "milk") == 1


@pytest.mark.slow
def test_recording_again_and_again_erases_no_failure(edited, provider, model):
    model.breaks("tea", "brief")
    first = edited.record(provider=provider).expect(1)
    failures, on_base = asked(provider, "tea", "brief"), asked(provider, "kind")
    assert (
        edited.commit().replay("--base", "HEAD~1", *NO_CACHE).expect(1).results["reasons"] == first.results["reasons"]
    )
    model.answers("tea", "brief", "good")
    edited.write("README.md", "Another try.").record("--fresh", provider=provider).expect(1)
    assert (tally(edited, "tea", "pending")["failed"], asked(provider, "kind")) == (failures, on_base)
    # A repair starts a new count.
    edited.edit("agent.py", "brief", "polite").record(provider=provider).expect(0)
    assert (tally(edited, "tea")["passed"], tally(edited, "tea")["failed"]) == (1, 0)


def test_drawing_the_same_requests_again_adds_to_the_tally(project, provider, model):
    model.answers("tea", "kind", "bad")
    suite(project, "tea").record(provider=provider).expect(0)
    project.record("--fresh", provider=provider).expect(0, f"tea ({len(provider.requests) - 1} of")
    assert (tally(project, "tea")["passed"], tally(project, "tea")["failed"]) == (len(provider.requests) - 1, 1)


def test_a_new_case_fails_once_it_is_shown_to_pass_less_than_half_the_time(project, provider, model):
    model.breaks("tea", "kind")
    outcome = suite(project, "tea").run(provider=provider)
    outcome.expect(1, f"passes less than half the time: tea (0 of {len(provider.requests)})")


@pytest.mark.slow
@pytest.mark.parametrize("cap", [3, 4])
def test_the_spend_cap_in_the_midst_of_a_doubt_is_inconclusive(cap, edited, provider, model):
    model.breaks("tea", "brief")
    suite(edited, "tea", "milk", budget={"max_live_requests": cap}).edit("agent.py", "kind", "brief")
    edited.run("--base", "main", provider=provider).expect(3, "max_live_requests")


@pytest.mark.slow
@pytest.mark.parametrize("on_base", [(), ("good", "secret-4417")])
def test_a_broken_invariant_fails_at_once_and_the_base_is_looked_at(on_base, edited, provider, model):
    model.answers("tea", "brief", "good secret-4417")
    model.answers("tea", "kind", *on_base)
    outcome = edited.run("--base", "main", "--no-attribution", provider=provider).expect(1, "invariant broke in tea")
    assert asked(provider, "tea", "brief") == 1
    assert ("the base breaks it too" in outcome.results["reasons"][0]) == bool(on_base)


def test_a_written_rate_keeps_its_meaning(project, provider, model):
    model.answers("tea", "kind", "bad")
    suite(project, "tea", regression={"min_pass_rate": 1}).run(provider=provider).expect(1, "one unlucky answer")
    assert len(provider.requests) == 1


@pytest.mark.slow
def test_the_answers_of_a_run_with_bad_luck_are_adopted_with_no_key(edited, provider, model):
    model.answers("tea", "brief", "bad")
    ran = edited.run("--base", "main", "--out", "../artifact", provider=provider).expect(0)
    shutil.rmtree(edited.path / ".agent-eval")
    edited.record("--from", "../artifact").expect(0)
    assert edited.replay("--base", "main", *NO_CACHE).expect(0).cases["tea"]["tally"] == ran.cases["tea"]["tally"]


@pytest.mark.slow
def test_a_drop_that_no_single_case_shows_fails_a_run_and_its_merged_shards(project, provider):
    def reply(request):
        prompt = prompt_of(request)
        return "bad" if next(draws.setdefault(prompt, count())) % 9 == 0 and "brief" in prompt else "good"

    draws, provider.reply = {}, reply
    suite(project, *(f"topic-{number}" for number in range(4))).record(provider=provider).expect(0)
    project.commit().edit("agent.py", "kind", "brief")
    against_main = ("--base", "main", "--no-attribution")
    whole = project.run(*against_main, provider=provider).expect(1, "the suite as a whole passes less often").results
    labels = [blocker.label for blocker in blockers(read_results(project.path / ".agent-eval/out"))]
    assert labels == ["passes less often"] * 4
    for index in (1, 2):
        project.run(*against_main, "--shard", f"{index}/2", "--out", f"../{index}")
    merged = project.command("merge", "../1", "../2", "--out", "../merged").expect(1).results
    assert merged["tiers"]["regression"] == whole["tiers"]["regression"]
    named = project.run("--base", "main", provider=provider).results["comparison"]["regressions"]
    assert {hunk["file"] for regression in named for hunk in regression["hunks"]} == {"agent.py"}


def test_an_unlucky_sample_is_not_shown_as_what_the_agent_now_does(edited, provider, model):
    model.answers("tea", "brief", "clueless")
    outcome = edited.run("--base", "main", provider=provider).expect(0)
    shown = (outcome.out / "report.md").read_text().partition("now does differently")[2].partition("<details>")[0]
    assert "clueless" not in shown
