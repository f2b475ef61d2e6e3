"""Each way to lay a project out, from `init` to a green pull request under act, as a user other than root."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import pytest
from uv import find_uv_bin

from agent_eval.git import LFS_POINTER
from support.act import Act
from support.action_steps import commit, write_files
from support.fake_github import FakeGitHub
from support.needs import needs
from support.project import LLM, Project
from support.provider import Provider

pytestmark = pytest.mark.slow

AGENT = "import idna\nfrom llm import ask\n\ndef run(message):\n    return ask(idna.decode(message))\n"
PROJECT = '[project]\nname = "shop"\nversion = "4.2"\n'
NEEDS = {"needs.txt": "idna"}
DYNAMIC = 'dynamic = ["dependencies"]\n[tool.setuptools]\npackages = []\n[tool.setuptools.dynamic]\n'
LAYOUTS = {
    "pyproject.toml with no lockfile, and a package that reads its own version": {
        "pyproject.toml": f'{PROJECT}requires-python = ">=3.11"\ndependencies = ["idna"]\n',
        "agent.py": f"{AGENT}\nfrom importlib.metadata import version\nassert version('shop') == '4.2'\n",
    },
    "requirements.txt above the suite": {"requirements.txt": "idna", "agents/support/agent.py": AGENT},
    "Pipfile": {"Pipfile": '[packages]\nidna = "*"\n', "agent.py": AGENT},
    "setup.py": NEEDS
    | {
        "setup.py": "from setuptools import setup\nsetup(name='shop', install_requires=[open('needs.txt').read()])\n",
        "agent.py": AGENT,
    },
    "uv.lock with dynamic dependencies, under another uv": NEEDS
    | {"pyproject.toml": f'{PROJECT}{DYNAMIC}dependencies = {{file = ["needs.txt"]}}\n', "agent.py": AGENT},
    "Git LFS pointers": {
        "requirements.txt": "idna",
        "agent.py": AGENT,
        ".gitattributes": "*.bin filter=lfs -text\n",
        "weights.bin": f"{LFS_POINTER.decode()}.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 1000000\n",
    },
}


@pytest.fixture(scope="module")
def machine():
    """Not under pytest's own folder, which only its owner can enter."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@pytest.fixture
def act(machine):
    needs(shutil.which("git-lfs"), "git-lfs")
    directory = Path(tempfile.mkdtemp(dir=machine))
    directory.chmod(0o755)
    # As on GitHub's runners. The fake GitHub has no LFS store, so a download would cost the run its base.
    lfs = '[filter "lfs"]\nprocess = git-lfs filter-process\nrequired = true\n'
    write_files(directory / "home", {".gitconfig": lfs})
    with FakeGitHub() as github:
        yield Act(directory, github, machine / "act", user=None if os.getuid() else 1500)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_init_and_record_lead_to_a_green_pull_request_with_its_base(act, layout):
    (agent,) = (name for name in LAYOUTS[layout] if name.endswith("agent.py"))
    project = Project((act.origin / agent).parent).write("llm.py", LLM)
    commit(act.origin, LAYOUTS[layout])
    if layout.startswith("uv.lock"):
        subprocess.run([find_uv_bin(), "lock", "--quiet", "--python", sys.executable], cwd=act.origin, check=True)
        write_files(act.origin, {"uv.toml": f'required-version = "<{metadata.version("uv")}"\n'})
    project.command("init").expect(0, "Target: agent:run")
    project.write("evals/cases/first.yml", [{"id": "a", "inputs": {"message": "shop"}, "expect": {"equals": "Fine."}}])
    with Provider(lambda request: "Fine.") as provider:
        project.record(provider=provider).expect(0)
    commit(act.origin)

    facts = act.pull_request({agent: f"{LAYOUTS[layout][agent]}\nUNUSED = 1\n"})
    (workflow,) = (act.origin / ".github/workflows").iterdir()
    done = act.run(workflow, "pull_request", facts)
    assert done.succeeded
    results = act.artifact(done) / "results.json"
    assert results.stat().st_uid != 0
    assert [change["name"] for change in json.loads(results.read_text())["comparison"]["changes"]] == ["agent.py"]
