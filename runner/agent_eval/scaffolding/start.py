"""Writes the files that a project lacks, and says what to do next."""

import os
import shlex
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from agent_eval.errors import UsageError
from agent_eval.fields import Reference
from agent_eval.files import write_atomically
from agent_eval.reports.escape import plain_text
from agent_eval.scaffolding.environment import PLACEHOLDER_ADDRESS, action_address, dependency_findings
from agent_eval.scaffolding.suite_files import CASES_DIRECTORY, case_text, config_text
from agent_eval.scaffolding.survey import Survey, survey
from agent_eval.scaffolding.workflow import workflow_file
from agent_eval.suite.load import SETTINGS_FILE

_IGNORED = ".agent-eval/"


def initialise(folder: Path, target: str | None, command: str | None, action: str | None = None) -> str:
    project = folder.resolve()
    if not project.is_dir():
        raise UsageError(f"{folder} is not a folder. Name the project's with -C")
    has_suite = os.path.lexists(project / SETTINGS_FILE)
    found = survey(project, _named_target(target, command), needs_target=not has_suite)
    address, (dependencies, lacking) = action_address(action), dependency_findings(project)
    workflow, workflow_text = workflow_file(project, found.secrets, address)
    in_ci = [lacking] if lacking else []
    if address == PLACEHOLDER_ADDRESS and not os.path.lexists(workflow):
        in_ci.append(
            f"In {os.path.relpath(workflow)}, replace `org`, a placeholder, with the account that hosts this Action. "
            "Do that before you push: whoever owns that address is given your key."
        )
    files = {project / SETTINGS_FILE: config_text(found), workflow: workflow_text}
    if not has_suite:
        files = {project / CASES_DIRECTORY / "first.yml": case_text(found)} | files
    lines = [] if has_suite else [*_findings(found), f"Dependencies: {dependencies}", ""]
    for path, text in files.items():
        is_kept = os.path.lexists(path)
        if not is_kept:
            write_atomically(path, text)
        lines.append(f"{'kept ' if is_kept else 'wrote'}  {os.path.relpath(path)}")
    if _ignore_cache(project / ".gitignore"):
        lines.append(f"added  {_IGNORED} to {os.path.relpath(project / '.gitignore')}")
    return plain_text("\n".join([*lines, "", *_next_steps(found, folder, in_ci, is_new=not has_suite)]))


def _named_target(target: str | None, command: str | None) -> str | dict[str, list[str]] | None:
    try:
        if command is not None and not shlex.split(command):
            raise ValueError("it is empty")
        return {"command": shlex.split(command)} if command else TypeAdapter(Reference | None).validate_python(target)
    except ValidationError:
        raise UsageError(f"--target {target!r} names no Python object. Write it as package.module:name") from None
    except ValueError as error:
        raise UsageError(f"--command cannot be read: {error}. Write it as you would in a shell") from None


def _ignore_cache(path: Path) -> bool:
    content = path.read_bytes() if path.exists() else b""
    if any(line.strip().strip(b"/") == _IGNORED.strip("/").encode() for line in content.splitlines()):
        return False
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    # Appending keeps the file's mode, and keeps a link a link.
    with path.open("ab") as file:
        file.write(newline * bool(content and not content.endswith(b"\n")) + _IGNORED.encode() + newline)
    return True


def _findings(found: Survey) -> list[str]:
    target = (
        found.target
        if isinstance(found.target, str)
        else found.target and shlex.join(found.target.get("service", found.target)["command"])
    )
    return [
        f"Target: {f'the {found.layout.type} of [tool.crewai]' if found.layout else target}",
        f"Inputs: {', '.join(found.inputs.values) or 'none found'}",
        f"Tools:  {', '.join([*(tool.name for tool in found.tools), *found.library_tools]) or 'none found'}",
    ]


def _next_steps(found: Survey, folder: Path, in_ci: list[str], *, is_new: bool) -> list[str]:
    where, keys = "" if folder == Path() else f" -C {shlex.quote(str(folder))}", ", ".join(found.secrets)
    steps = []
    if is_new and found.other_targets:
        steps.append(f"Check that the target is what your users reach. {SETTINGS_FILE} lists other candidates.")
    if is_new and found.tools:
        steps.append(f"Choose each tool's mode in {SETTINGS_FILE}, or let `record --declare` write placeholders.")
    if is_new and found.inputs.made_up:
        steps.append(f"In {CASES_DIRECTORY}/first.yml, replace the made-up {', '.join(found.inputs.made_up)}.")
    steps.append(f"With {keys} set here or in .env, run: agent-eval record{where}")
    steps += in_ci
    steps.append(f"Commit these files and evals/recordings, and add {keys} to the repository's secrets.")
    return ["Next:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1))]
