"""Generated concurrent agents replay as they recorded, and give the results that they give under plain Python."""

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.project import Project, clean_environment
from support.provider import Provider, prompt_of

FIRST, LAST = map(int, os.environ.get("AGENT_EVAL_TEST_SEEDS", "0-12").split("-"))
SEEDS = range(FIRST, LAST)
AGENT = Path(__file__).parents[2] / "support/generated_agent.py"


def at_random_speed():
    samples, asked = itertools.count(), set()

    def reply(request):
        prompt = prompt_of(request)
        is_late = prompt.startswith("late") and prompt not in asked
        asked.add(prompt)
        time.sleep(1.8 if is_late else random.uniform(0, 0.05))
        return prompt if prompt.startswith("echo") else f"sample {next(samples)}"

    return reply


def outputs_of(outcome):
    assert outcome.statuses == {f"seed-{seed}": "passed" for seed in SEEDS}, outcome.text
    return {name: json.loads(output) for name, output in outcome.outputs.items()}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    cases = [{"id": f"seed-{seed}", "inputs": {"seed": seed}, "expect": {"must_mention": ["last"]}} for seed in SEEDS]
    tools = {"look_up": {"mode": "recorded", "function": "agent:look_up"}}
    return Project(tmp_path_factory.mktemp("generated")).suite(cases, agent=AGENT.read_text(), tools=tools, timeout=300)


@pytest.fixture(scope="module")
def live(project):
    with Provider(at_random_speed()) as provider:
        return outputs_of(project.run(provider=provider))


def test_each_replays_from_its_recording_as_it_ran_live(project, live):
    with Provider() as provider:
        project.record(provider=provider).expect(0)
    assert provider.requests == [], "the cache holds every answer, and their order"
    shutil.rmtree(project.path / ".agent-eval")
    assert outputs_of(project.replay("--parallel", 8)) == live


@pytest.mark.slow
def test_each_gives_the_result_that_it_gives_under_plain_python(project, live):
    with Provider(at_random_speed()) as provider:
        plain = subprocess.check_output(
            [sys.executable, "agent.py", str(FIRST), str(LAST)],
            cwd=project.path,
            env=clean_environment(**provider.variables),
        )
    expected = {f"seed-{seed}": fixed for seed, fixed in json.loads(plain).items()}
    assert {name: output["fixed"] for name, output in live.items()} == expected
