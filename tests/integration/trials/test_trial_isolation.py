"""The processes and folders that trials run in."""

import json
import threading

import pytest

from agent_eval.trials.workspace import ProjectFiles, Workspace
from support.processes import has_ended

MODES = {"forked": {}, "unforked": {"fork": False}, "worker": {"isolation": "worker"}}
each_mode = pytest.mark.parametrize("mode", MODES)

UNRULY = """
import asyncio, os, signal, subprocess, sys

def note(name, pid):
    with open(f"{os.environ['PIDS']}/{name}", "w") as file:
        file.write(str(pid))

async def later():
    await asyncio.sleep(3600)
    return {"fine": True}

async def parts():
    yield "fi"
    yield "ne"

def run(do):
    if do == "async":
        return later()
    if do == "stream":
        return parts()
    if do == "raise":
        raise KeyError("missing")
    if do == "exit":
        sys.exit(0)
    if do == "vanish":
        os._exit(0)
    if do == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if do == "huge":
        return "x" * 20_000_000
    if do == "fork" and os.fork() == 0:
        return "the copy's answer"
    if do == "flood":
        for _ in range(300):
            print("x" * 100_000)
    if do == "input":
        input()
    if do == "hang":
        note("child", subprocess.Popen(["sleep", "600"]).pid)
        note("daemon", subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
        note("trial", os.getpid())
        os.read(os.pipe()[0], 1)
    if do == "orphaned":
        if pid := os.fork():
            note("holder", pid)
            os._exit(7)
        os.read(os.pipe()[0], 1)
    return "fine"
"""
NOSY = """
import json, os, pathlib, tempfile
calls = []

def run():
    calls.append(1)
    places = [pathlib.Path(folder, "left") for folder in (".", os.path.expanduser("~"), tempfile.gettempdir())]
    seen = {
        "left": [str(place) for place in places if place.exists()],
        "data": [pathlib.Path(name).read_text() for name in ("edited.txt", "deleted.txt")],
        "variables": [name for name in ("LEFT", "SHELL_SECRET", "DOTENV_SECRET") if name in os.environ],
        "settings": [os.environ["OPENAI_API_KEY"].upper(), os.environ["DECLARED"], os.path.exists(".env")],
        "calls": len(calls),
    }
    for place in places:
        place.write_text("x")
    pathlib.Path("edited.txt").write_text("dirty")
    os.remove("deleted.txt")
    os.environ["LEFT"] = "1"
    os.chdir("/")
    return seen
"""


@each_mode
def test_whatever_one_trial_does_the_others_are_unharmed(mode, project, tmp_path):
    crashes = {
        "raise": "KeyError",
        "exit": "sys.exit(0)",
        "vanish": "exited with status 0",
        "killed": "killed by SIGKILL",
        "huge": "over 16 MB",
        "orphaned": "exited with status 7",
        "hang": "still running after 4 s",
    }
    names = ["sync", "input", *crashes, "async", "stream", "fork", "flood"]
    cases = [
        {"id": name, "inputs": {"do": name}, "expect": {"must_mention": "fine"}, "timeout": 4 if name == "hang" else 60}
        for name in names
    ]
    outcome = project.suite(cases, UNRULY, env={"PIDS": str(tmp_path)}, **MODES[mode]).replay().expect(1)
    statuses = {name: "error" if name in crashes else "passed" for name in names}
    assert outcome.statuses == statuses | {"input": "unavailable"}
    for name, phrase in crashes.items():
        assert phrase in outcome.cases[name]["trials"][0]["failures"][0]["message"]
    assert all(has_ended(tmp_path / name) for name in ("child", "daemon", "trial", "holder"))


@pytest.mark.slow
@each_mode
def test_trials_share_no_files_or_variables_and_the_checkout_stays_clean(mode, project):
    cases = [{"id": name, "trials": 2, "expect": {"valid_json": True}} for name in "ab"]
    project.suite(cases, NOSY, parallel=1, env={"DECLARED": "yes"}, **MODES[mode])
    project.write("edited.txt", "clean").write("deleted.txt", "there").write(".env", "DOTENV_SECRET=1\n").commit()
    outcome = project.replay(variables={"SHELL_SECRET": "1", "OPENAI_API_KEY": "sk-of-the-shell"}).expect(0)
    seen = [json.loads(trial["output"]) for case in outcome.cases.values() for trial in case["trials"]]
    assert sorted(each.pop("calls") for each in seen) == ([1, 2, 3, 4] if mode == "worker" else [1] * 4)
    settings = ["AGENT-EVAL-PLACEHOLDER", "yes", False]
    assert seen == [{"left": [], "data": ["clean", "there"], "variables": [], "settings": settings}] * 4
    assert project.git("status", "--porcelain") == ""


def test_a_worker_keeps_one_event_loop_and_ends_each_trials_tasks(project):
    agent = """
        import asyncio
        loops = set()

        async def run():
            loops.add(asyncio.get_running_loop())
            tasks = len(asyncio.all_tasks())
            asyncio.ensure_future(asyncio.Event().wait())
            return await asyncio.to_thread(lambda: f"{len(loops)} loop, {tasks} task")
    """
    cases = [{"id": "a", "trials": 3, "expect": {"equals": "1 loop, 1 task"}}]
    project.suite(cases, agent, isolation="worker", parallel=1).replay().expect(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "code", "phrase"),
    [
        ("import not_installed_anywhere", 2, "has no module not_installed_anywhere"),
        ("def run(:", 1, "SyntaxError"),
        ("def other(): pass", 2, "agent has no run"),
        ("run = 5", 2, "agent:run is a int"),
    ],
)
def test_a_target_that_cannot_be_loaded(project, agent, code, phrase):
    project.suite([{"id": "a", "expect": {"max_len": 9}}], agent).replay().expect(code, phrase)


MEDDLER = """
import mmap, os, pathlib, shutil

def run(do):
    seen = {str(path): path.read_text() for path in pathlib.Path("data").rglob("*") if path.is_file()}
    is_clean = seen == {f"data/{number % 3}/{number}": "clean" for number in range(40)}
    is_clean &= os.access("data/0/0", os.W_OK) and not os.listdir(os.environ["HOME"])
    exec(do)
    return "clean" if is_clean else "dirty"
"""
MEDDLING = [
    "open('data/1/1', 'w').write('dirty')",
    "file = open('data/1/1', 'r+b'); mmap.mmap(file.fileno(), 0)[:] = b'dirty'",
    "open('data/2/new', 'w')",
    "os.remove('data/0/3')",
    "os.rename('data/0', 'data/3')",
    "shutil.rmtree('data/1'); os.mkdir('data/1')",
    "open('data/1/4', 'w').write('again, in a folder that was made anew')",
    "os.rename(os.getcwd(), os.getcwd() + '-moved'); os.mkdir(os.getcwd().removesuffix('-moved'))",
    "open(os.path.expanduser('~/note'), 'w')",
    "os.rmdir(os.environ['HOME'])",
]


@pytest.mark.parametrize("isolation", ["trial", "worker"])
def test_a_large_working_copy_is_put_right_after_any_kind_of_write(isolation, project):
    deeds = [deed for meddling in MEDDLING for deed in ("pass", meddling, "pass")]
    cases = [{"id": f"deed-{number}", "inputs": {"do": deed}} for number, deed in enumerate(deeds)]
    for number in range(40):
        project.write(f"data/{number % 3}/{number}", "clean")
    project.suite(cases, MEDDLER, parallel=1, isolation=isolation, expect={"equals": "clean"}).replay().expect(0)


def test_a_copy_that_is_made_in_slices_is_whole_only_at_the_end(project, tmp_path):
    for number in range(40):
        project.write(f"data/{number % 3}/{number}", "clean")
    (project.path / "link").symlink_to("data/0/0")
    workspace = Workspace(tmp_path / "seat", ProjectFiles(project.path), None)
    assert not workspace.copy_for(0)
    assert not (workspace.working_copy / "data").exists()
    while not workspace.copy_for(0):
        assert not (workspace.working_copy / "link").exists()
    assert [path.read_text() for path in workspace.working_copy.rglob("*") if path.is_file()] == ["clean"] * 41


def test_trials_of_a_large_project_still_run_side_by_side_in_copies_of_their_own(project, provider):
    together = threading.Barrier(3, timeout=60)
    provider.reply = lambda request: str(together.wait())
    for number in range(2000):
        project.write(f"data/{number}", "clean")
    agent = """
    import os
    from llm import ask

    def run(name):
        open(f"data/{name}", "w")
        ask(name)
        return len(os.listdir("data"))
    """
    cases = [{"id": name, "inputs": {"name": name}} for name in "abcdef"]
    project.suite(cases, agent, parallel=3, expect={"equals": "2001"}).run(provider=provider).expect(0)


SDK_TYPES = """
import sys
import openai

def run():
    was_loaded = "openai.types.audio.transcription" in sys.modules
    from openai.types.beta import Thread
    names = {}
    exec("from openai.types.audio import *", names)
    assert Thread is openai.types.beta.thread.Thread and "Thread" in dir(openai.types.beta)
    assert "Transcription" in names and openai.resources.Chat is openai.resources.chat.Chat
    assert not hasattr(openai.types, "NoSuchType")
    return f"loaded: {was_loaded}"
"""


def test_the_sdks_types_are_all_there_though_loaded_on_demand_and_only_once(project):
    cases = [{"id": name, "expect": {"must_mention": "loaded"}} for name in ("first", "second")]
    outcome = project.suite(cases, SDK_TYPES, parallel=1).replay().expect(0)
    assert outcome.outputs == {"first": "loaded: False", "second": "loaded: True"}
