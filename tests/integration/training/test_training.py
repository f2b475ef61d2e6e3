"""`agent-eval train` on real CrewAI, with standard input closed and a scripted model."""

import json
import pickle

import pytest

from agent_eval.suite.trained import read_suggestions, write_trained
from support.judge import is_judge_request
from support.provider import error, prompt_of
from support.trainable_crew import LESSONS, model, trainable_crew

slow = pytest.mark.slow

OLD = pickle.dumps({"Writer": {"suggestions": ["An old lesson."], "quality": 5.0, "final_summary": "Old."}})


@pytest.fixture
def crew(project, provider):
    return trainable_crew(project, provider).write("feedback.txt", "too wordy\n")


def train(crew, provider, *arguments):
    return crew.command("train", "-n", 2, "--feedback", "feedback.txt", *arguments, provider=provider)


@slow
def test_feedback_becomes_a_suggestion_in_the_next_prompt_and_in_the_bundle_diff(crew, provider, crewai_python):
    python = ("--python", crewai_python)
    done = train(crew.commit(), provider, "-f", "lessons", *python)
    [written] = crew.path.glob("lessons.*")
    done.expect(0, "Use one sentence.", "Crew 6.0 9.0 +3", f"says trained: {written.name}")
    done.expect(0, f"Cost: {len(provider.requests)} live requests")
    learnt = {role: "Use one sentence." in texts[0] for role, texts in read_suggestions(written).items()}
    assert learnt == {"Researcher\n": True, "Writer": True}
    assert not [*crew.path.glob("train*")]

    crew.edit("agent-eval.yml", "target:", f"trained: {written.name}\ntarget:")
    provider.requests.clear()
    outcome = crew.run("--base", "HEAD", "--cache", "../empty", "--out", "../out", *python, provider=provider).expect(0)
    assert sum("Use one sentence." in prompt_of(request) for request in provider.requests) == 3
    assert "behavior" in outcome.results["comparison"]["changed_bundles"]
    assert "Use one sentence." in json.dumps(outcome.results["comparison"]["changes"])
    assert "Use one sentence." in (outcome.out / "report.md").read_text()
    assert "not applied" not in outcome.text

    crew.edit("crew.py", '"Researcher\\n"', '"Analyst"').edit("crew.py", "Draft", "Sketch")
    crew.run(*python, provider=provider).expect(0, f"The training of 'Researcher\\n' in {written.name} was not applied")


@slow
@pytest.mark.parametrize("name", ["lessons.pkl", "lessons.json"])
def test_either_kind_of_trained_file_works_on_every_version(crew, provider, crewai_python, name):
    write_trained(crew.path / name, pickle.loads(OLD))
    crew.edit("agent-eval.yml", "target:", f"trained: {name}\ntarget:")
    crew.run("--python", crewai_python, provider=provider).expect(0)
    assert sum("An old lesson." in prompt_of(request) for request in provider.requests) == 2


@slow
def test_feedback_goes_by_task_role_and_iteration_and_none_is_lost(crew, provider):
    crew.write("feedback.yml", {"draft": ["too dull", "too vague"], "polish": "too wordy"})
    crew.edit("agent-eval.yml", "target:", "trained: first.pkl\ntarget:")
    train(crew, provider, "--feedback", "feedback.yml").expect(0, "Task 1 6.0 6.0 0", "draft 6.0 9.0 +3")
    assert read_suggestions(crew.path / "first.pkl") == {"Writer": list(LESSONS.values())}

    crew.write("feedback.yml", {"Wirter": "too dull"})
    train(crew, provider, "--feedback", "feedback.yml").expect(2, "'Wirter' names no task or role", "Writer")


@slow
@pytest.mark.parametrize(("failure", "code"), [(error(401, "invalid_api_key"), 3), (error(400, "bad_request"), 1)])
def test_a_failed_training_leaves_the_old_file(crew, provider, failure, code):
    (crew.path / "trained_agents_data.pkl").write_bytes(OLD)
    provider.reply = lambda request: failure if "too wordy" in prompt_of(request) else model(request)
    train(crew, provider).expect(code, "trained_agents_data.pkl is as it was")
    assert (crew.path / "trained_agents_data.pkl").read_bytes() == OLD
    assert not any(map(is_judge_request, provider.requests))


@slow
def test_a_target_that_is_no_crew_cannot_be_trained(crew, provider):
    crew.write("crew.py", "def build(topic):\n    return topic\n")
    train(crew, provider).expect(2, "no CrewAI crew")
    train(crew, provider, "-f", "../elsewhere.pkl").expect(2, "not inside the project")


def test_a_pickle_with_code_in_it_is_refused_before_any_trial(crew, provider, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (crew.path / "trained_agents_data.pkl").write_bytes(pickle.dumps({"Writer": Payload()}))
    crew.run(provider=provider).expect(2, "could run code")
    train(crew, provider).expect(2, "could run code")
    assert not (tmp_path / "ran").exists()
    assert not provider.requests
