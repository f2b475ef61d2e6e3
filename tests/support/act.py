"""Runs a workflow under act, with the real action.yml, a real Docker engine and a fake GitHub."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

from support.action_steps import BASE_IMAGE, ROOT, commit, copy_action, git, needs_engine, write_files
from support.fake_github import REPOSITORY, TOKEN
from support.github_description import event_payload
from support.needs import needs
from support.pythons import python_of
from support.stand_in_actions import write_actions

THIS_ACTION = "org/agent-eval-action@v1"


@dataclass
class WorkflowRun:
    id: int
    succeeded: bool
    log: str


class Act:
    """A repository on the fake GitHub, and the machine that runs its workflows."""

    def __init__(self, directory, github, act_cache, user=None):
        """`user` is the id that root runs the workflows as. It must be able to enter `directory`."""
        needs(shutil.which("act"), "act")
        needs_engine()
        self.directory, self.github = directory, github
        self.origin = directory / "origin"
        self.store = directory / "store"
        self._act_cache, self._user = act_cache, user
        self._run_id = 100
        github.git_directory, github.artifacts = self.origin / ".git", self.store / "artifacts"
        write_actions(directory / "actions")
        copy_action(directory / "action")

    def pull_request(self, files, source=REPOSITORY):
        """Commit to the branch `change`, and make the test merge as GitHub does. Returns the event's facts."""
        if not git(self.origin, "branch", "--list", "change"):
            git(self.origin, "branch", "change", "main")
        git(self.origin, "switch", "--quiet", "change")
        head = commit(self.origin, files)
        git(self.origin, "switch", "--quiet", "--force-create", "merge", "main")
        git(self.origin, "merge", "--quiet", "--no-ff", "--no-edit", "change")
        pull = self.github.open_pull(7, head, git(self.origin, "rev-parse", "main"), source)
        return {"number": 7, "pull_request": pull}

    def run(self, workflow, event, facts, *, secrets=None, variables=None, inputs=None, attempt=1, ref=None):
        """On a depth-1 checkout of the origin's HEAD. `inputs` are added to each use of the Action."""
        self._run_id += attempt == 1
        checkout = self.directory / "checkout"
        shutil.rmtree(checkout, ignore_errors=True)
        git(self.directory, "clone", "--quiet", "--depth=1", f"file://{self.origin}", checkout.name)
        git(checkout, "remote", "set-url", "origin", f"{self.github.url}/{REPOSITORY}")
        files = {
            "workflow.yml": _for_this_machine(workflow, inputs or {}),
            "event.json": json.dumps(event_payload(event, facts | {"repository": {"full_name": REPOSITORY}})),
        }
        write_files(self.directory, files)
        github_variables = {
            "GITHUB_API_URL": self.github.api_url,
            "GITHUB_GRAPHQL_URL": f"{self.github.url}/api/graphql",
            "GITHUB_SERVER_URL": self.github.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": self._run_id,
            "GITHUB_RUN_ATTEMPT": attempt,
            "SHA_REF": git(checkout, "rev-parse", "HEAD"),
            **({"GITHUB_REF": ref} if ref else {}),
            "STAND_IN_STORE": self.store,
            **(variables or {}),
        }
        nested = set(re.findall(r"uses: actions/([\w-]+)[\w/]*@(\w+)", (ROOT / "action.yml").read_text()))
        command = [
            *("act", event, "-W", self.directory / "workflow.yml", "-e", self.directory / "event.json"),
            *("-P", "ubuntu-latest=-self-hosted", "--action-cache-path", self._act_cache, "--no-cache-server"),
            *("--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1", "--use-gitignore=false"),
            f"--local-repository={THIS_ACTION}={self.directory / 'action'}",
            *(f"--local-repository=actions/{name}@{pin}={self.directory / 'actions' / name}" for name, pin in nested),
            *(f"--env={name}={value}" for name, value in github_variables.items()),
            *(f"--secret={name}={value}" for name, value in {"GITHUB_TOKEN": TOKEN, **(secrets or {})}.items()),
        ]
        machine = {name: value for name, value in os.environ.items() if not re.search("^GITHUB_|_API_KEY$", name)}
        identity = {}
        if self._user:
            own = [checkout, self.store, self._act_cache, self.directory / "home"]
            for folder in own:
                folder.mkdir(exist_ok=True)
            subprocess.run(["chown", "-R", f"{self._user}:{self._user}", *own], check=True)
            engine = os.stat(machine["DOCKER_HOST"].removeprefix("unix://"))
            identity = {"user": self._user, "group": self._user, "extra_groups": [engine.st_gid]}
            # Root's own Python may lie where nobody else can read it.
            machine |= {"HOME": str(own[-1]), "PATH": f"{Path(python_of('3.13')).parent}:{machine['PATH']}"}
        done = subprocess.run(
            command,
            cwd=checkout,
            env=machine | {"ACT_DISABLE_VERSION_CHECK": "1"},
            **identity,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        print(done.stdout)
        assert not re.search(r"Failure - Main (Restore|Save|Upload|Download)", done.stdout)
        return WorkflowRun(self._run_id, done.returncode == 0, done.stdout)

    def artifact(self, run, pattern="*"):
        [directory] = (self.store / "artifacts" / str(run.id)).glob(pattern)
        return directory


def _for_this_machine(workflow, inputs):
    """The workflow as shipped, but on the test's base image and on the host's network, where the fakes are."""
    document = yaml.safe_load(workflow.read_text())
    document["on"] = document.pop(True)
    for job in document["jobs"].values():
        # One at a time, so that the second finds the first one's image.
        job.get("strategy", {})["max-parallel"] = 1
        for step in job["steps"]:
            if step.get("uses") == THIS_ACTION:
                step["with"] = step.get("with", {}) | {
                    "base-image": BASE_IMAGE,
                    "network": "host",
                    "cache-image": False,
                }
                step["with"] |= inputs
    return yaml.safe_dump(document, sort_keys=False)
