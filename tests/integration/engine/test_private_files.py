"""What git does not hold, and a secret under `env`, reach no result, report or log."""

import pytest

from support.project import Project

OLD, NEW = "Hq4tV8nB2xK7cW1mP5sD", "Zk9pQ2v7LmW4xR8tNs3B"
CASES = [{"id": "a", "expect": {"must_mention": "tea"}}]
# It fails as soon as the file holds the new secret, so the file is the cause.
READER = """
import os
def run():
    text = open({name!r}).read() if os.path.exists({name!r}) else ""
    return "rum" if text.endswith("3B") else "tea"
"""


def shown(project, outcome):
    return outcome.text + project.stored_text()


def named(outcome):
    (regression,) = outcome.results["comparison"]["regressions"]
    return [(hunk["file"], hunk["diff"]) for hunk in regression["hunks"] + regression["suspects"]]


@pytest.mark.parametrize(
    ("name", "ignored"),
    [("config.json", "config.json"), ("local/settings.py", "local/"), ("credentials.json", ""), ("prod.env", "")],
)
def test_a_private_file_is_named_as_the_cause_and_never_shown(project, name, ignored):
    project.suite(CASES, READER.format(name=name)).write(".gitignore", f".agent-eval\n{ignored}\n").commit()
    outcome = project.write(name, f"TOKEN = {NEW}").run("--base", "main").expect(1)
    assert named(outcome) == [(name, "")] and NEW not in shown(project, outcome)


def test_a_file_that_the_change_takes_out_of_git_is_shown_on_neither_side(project):
    project.suite(CASES, READER.format(name="keys.txt")).write("keys.txt", OLD).commit()
    project.write(".gitignore", "keys.txt\n").write("keys.txt", NEW).git("rm", "--cached", "-f", "keys.txt")
    outcome = project.run("--base", "main").expect(1)
    assert named(outcome) == [("keys.txt", "")]
    assert NEW not in shown(project, outcome) and OLD not in outcome.text + (outcome.out / "results.json").read_text()


def test_a_command_target_publishes_no_ignored_file(project):
    project.write("main.sh", "echo tea").write(".gitignore", "*.json\n").write("service.json", NEW)
    project.suite(CASES, target={"command": ["sh", "main.sh"]}).commit()
    outcome = project.run("--base", "main").expect(0)
    assert "echo tea" in shown(project, outcome) and NEW not in shown(project, outcome)


@pytest.mark.parametrize("way", ["link", "path"])
def test_a_file_outside_the_repository_is_never_shown(tmp_path, way):
    outside = Project(tmp_path / "home").write("notes.txt", NEW).path / "notes.txt"
    project = Project(tmp_path / "repository")
    project.suite(CASES, READER.format(name="notes.txt")).commit()
    if way == "link":
        (project.path / "notes.txt").symlink_to(outside)
    else:
        project.write("agent.py", READER.format(name=str(outside)))
    outcome = project.run("--base", "main").expect(1)
    assert named(outcome) and NEW not in shown(project, outcome)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("DB_PASSWORD", OLD, NEW),
        ("DB_PASSWORD", "hunt1", "hunt3B"),
        ("DATABASE", f"postgres://app:{OLD}@db", f"postgres://app:{NEW}@db/3B"),
    ],
)
def test_a_secret_under_env_is_masked_on_both_sides_of_the_line(project, name, old, new):
    agent = f"import os\ndef run():\n    return 'rum' if os.environ[{name!r}].endswith('3B') else 'tea'"
    project.suite(CASES, agent, env={name: old}).commit()
    outcome = project.suite(CASES, agent, env={name: new}).run("--base", "main").expect(1)
    assert named(outcome) == [("agent-eval.yml", f"-{name}: '[secret]'\n+{name}: '[secret]'")]
    assert not any(secret in shown(project, outcome) for secret in (OLD, NEW, old, new))


@pytest.mark.parametrize("kind", ["ignored", "submodule"])
def test_a_base_that_crashes_without_uncommitted_files_leaves_its_limits_undecided(project, kind):
    folder = "built"
    project.suite(CASES, "def run():\n    return open('built/motto.txt').read()", regression={"max_token_growth": 0.2})
    inner = Project(project.path / folder).write("motto.txt", "tea")
    if kind == "submodule":
        inner.commit()
        project.write(".gitmodules", '[submodule "built"]\npath = built\nurl = ./built\n')
    else:
        project.write(".gitignore", folder)
    project.commit().run("--base", "main").expect(3, f"The base crashed without {folder}", "max_token_growth")
