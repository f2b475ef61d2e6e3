"""Stand-ins for the nested actions, which act cannot download here. Run as `stand_in_actions.py NAME`.

They keep the rules that matter: cache entries are immutable and match by path too, a restore key takes the newest
entry, artifact names are unique in a run, uploads skip hidden files, and a lone download has no directory of its own.
"""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

ACTIONS = {
    "cache/restore": (["path", "key", "restore-keys"], ["cache-hit"]),
    "cache/save": (["path", "key"], []),
    "upload-artifact": (["name", "path", "overwrite"], ["artifact-url"]),
    "download-artifact": (["pattern", "path"], []),
}


def write_actions(directory):
    """With a copy of this file, which a workflow's user may be unable to read where it is."""
    directory.mkdir()
    script = shutil.copy(__file__, directory)
    for name, (inputs, outputs) in ACTIONS.items():
        step = {
            "id": "step",
            "shell": "bash",
            "env": {"WITH": "${{ toJSON(inputs) }}"},
            "run": f'python3 -I -S "{script}" {name}',
        }
        action = {
            "name": name,
            "inputs": {one: {"default": ""} for one in inputs},
            "outputs": {one: {"value": f"${{{{ steps.step.outputs.{one} }}}}"} for one in outputs},
            "runs": {"using": "composite", "steps": [step]},
        }
        (directory / name).mkdir(parents=True)
        (directory / name / "action.yml").write_text(json.dumps(action))


def main(name, given):
    store = Path(os.environ["STAND_IN_STORE"])
    path = Path(given["path"])
    # GitHub's runners have one RUNNER_TEMP, but act makes up a new one for each job.
    cache = store / "cache" / hashlib.sha256(bytes(path.relative_to(os.environ["RUNNER_TEMP"]))).hexdigest()
    artifacts = store / "artifacts" / os.environ["GITHUB_RUN_ID"]
    if name == "cache/save":
        shutil.copytree(path, cache / given["key"])
        (cache / given["key"]).touch()
    elif name == "cache/restore":
        for prefix in [given["key"], *given["restore-keys"].split()]:
            if entries := sorted(cache.glob(f"{prefix}*"), key=os.path.getmtime):
                shutil.copytree(entries[-1], path, dirs_exist_ok=True)
                return f"cache-hit={str(entries[-1].name == given['key']).lower()}"
    elif name == "upload-artifact":
        if given["overwrite"] == "true":
            shutil.rmtree(artifacts / given["name"], ignore_errors=True)
        shutil.copytree(path, artifacts / given["name"], ignore=shutil.ignore_patterns(".*"))
        return f"artifact-url={os.environ['GITHUB_SERVER_URL']}/artifacts/{given['name']}"
    else:
        found = list(artifacts.glob(given["pattern"]))
        for artifact in found:
            shutil.copytree(artifact, path / artifact.name if len(found) > 1 else path)
    return None


if __name__ == "__main__":
    if output := main(sys.argv[1], json.loads(os.environ["WITH"])):
        Path(os.environ["GITHUB_OUTPUT"]).write_text(f"{output}\n")
