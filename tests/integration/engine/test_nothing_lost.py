"""Interrupted and concurrent runs, and what earlier releases stored."""

import json
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest

from support.project import ROOT, Project
from support.provider import echo, error, prompt_of

AGENT = """
import subprocess
from llm import ask

def run(topic):
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    return ask("Shorten: " + ask("Write about " + topic))
"""
CASES = [{"id": name, "inputs": {"topic": name}, "expect": {"must_mention": "scripted"}} for name in ("tea", "jam")]


def recordings(project):
    return {path.name: path.read_text() for path in project.path.glob("evals/recordings/*.json")}


def processes_under(directory):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process.name] * os.readlink(process / "cwd").startswith(str(directory))
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_killed_run_leaves_old_files_whole_and_nothing_running_and_no_answer_is_bought_twice(
    number, project, provider, tmp_path
):
    project.suite(CASES, AGENT).record(provider=provider).expect(0)
    before, released, scratch = recordings(project), threading.Event(), tmp_path / "scratch"
    scratch.mkdir()
    project.edit("agent.py", "Write about", "Sing about")
    provider.requests.clear()
    provider.reply = lambda request: ("Shorten" not in prompt_of(request) or released.wait(60)) and echo(request)

    run = project.start("record", variables=provider.variables | {"TMPDIR": str(scratch)})
    wait_until(lambda: len(provider.requests) == 4)
    assert processes_under(scratch)
    run.send_signal(number)
    assert run.wait(30) not in (0, 1)
    run.stdout.close()
    released.set()

    wait_until(lambda: not processes_under(scratch) and not list(scratch.iterdir()))
    assert recordings(project) == before
    assert not (project.path / ".agent-eval/out/results.json").exists()
    provider.requests.clear()
    project.record(provider=provider).expect(0)
    assert ["Shorten" in prompt_of(request) for request in provider.requests] == [True, True]


def test_two_runs_in_one_checkout_leave_recordings_that_replay(project, provider):
    project.suite(CASES, AGENT)
    answers = iter(range(1000))
    provider.reply, provider.latency = lambda request: f"Scripted {next(answers)}", 0.05
    runs = [project.start("record", variables=provider.variables) for _ in range(2)]
    assert [(run.communicate()[0], run.returncode)[1] for run in runs] == [0, 0]
    shutil.rmtree(project.path / ".agent-eval")
    project.replay().expect(0)


@pytest.mark.slow
def test_a_filtered_or_failed_record_prunes_nothing(project, provider):
    project.suite([*CASES, CASES[0] | {"id": "old"}], AGENT).record(provider=provider).expect(0)
    before = recordings(project)
    project.suite(CASES, AGENT).record("--case", "tea", provider=provider).expect(0)
    provider.reply = lambda request: error(401, "invalid_api_key")
    project.record("--fresh", provider=provider).expect(3)
    assert recordings(project) == before
    project.record().expect(0, "1 pruned")
    assert sorted(recordings(project)) == ["jam.json", "tea.json"]


def test_a_case_id_cannot_put_its_recording_outside_the_folder(project, provider):
    ids = ["../../escape", "/tmp/escape", "..", "TEA", "tea", "茶/1"]
    project.suite([CASES[0] | {"id": name} for name in ids], AGENT).record(provider=provider).expect(0)
    assert sorted(json.loads(text)["case"] for text in recordings(project).values()) == sorted(ids)
    assert not list(project.path.parent.rglob("escape"))


@pytest.mark.slow
@pytest.mark.parametrize("sample", sorted(ROOT.glob("tests/stored/format-*")), ids=lambda path: path.name)
def test_what_a_release_stored_still_opens_whole(sample, tmp_path):
    """A sample is never regenerated. A new format adds a folder."""
    project = Project(shutil.copytree(sample, tmp_path / "project"))
    stored = json.loads((sample / "results.json").read_text())
    tiers = ("--tier", "regression", "--tier", "judge")
    outcome = project.replay(*tiers, "--base-results", "results.json").expect(0)

    def outputs(results):
        return [[trial["output"] for trial in case["trials"]] for case in results["cases"]]

    assert outputs(outcome.results) == outputs(stored)
    assert outcome.results["tiers"]["judge"]["score"] == stored["tiers"]["judge"]["score"]
    assert set(outcome.results["comparison"]["changed_bundles"]) <= {"runtime"}
    project.command("report", "results.json", "--format", "markdown").expect(0, "passed")


@pytest.mark.slow
@pytest.mark.parametrize("removed", ["cache", "evals/recordings"])
def test_answers_in_format_1_replay_and_record_rewrites_them_with_no_key(removed, tmp_path):
    project = Project(shutil.copytree(ROOT / "tests/stored/cache-1", tmp_path / "project"))
    answer = json.loads(recordings(project)["talk.json"])["tracks"]["trial-1"][-1]["response"]
    expected = {"talk": answer["choices"][0]["message"]["content"]}
    shutil.rmtree(project.path / removed)
    assert project.replay("--cache", "cache", "--out", "out").expect(0).outputs == expected
    project.record("--cache", "cache").expect(0, "1 written")
    assert json.loads(recordings(project)["talk.json"])["format"] == 2
    assert len(list(project.path.glob("evals/recordings/embeddings/*"))) == 2
    assert project.replay().expect(0).outputs == expected
