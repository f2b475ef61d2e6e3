"""Installs a project's locked dependencies, without the project, into a new environment.

This runs code that the project chooses, so the Action calls it inside the image build.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from agent_eval.container.dependencies import (
    find_lockfile,
    is_project_itself,
    owner_of,
    pipfile_requirements,
    read_pyproject,
    required_uv,
    requirement_lines,
)
from agent_eval.container.node import NODE_FOLDER, install_command, package_files
from agent_eval.errors import UsageError
from agent_eval.files import write_atomically
from agent_eval.tools.vocabularies import add_vocabularies

NETRC_VARIABLE = "INDEX_NETRC"
OUT_OF_DATE = "is out of date with"
_NODE_OUT_OF_DATE = "are in sync|OUTDATED_LOCKFILE|lockfile needs to be updated|lockfile would have been modified"
_HERE = Path(__file__).parent
POETRY_REQUIREMENTS = _HERE / "poetry-requirements.txt"


@dataclass(frozen=True)
class _Installer:
    project: Path
    environment: Path
    extras: Sequence[str]
    index_url: str
    scratch: Path

    def install(self, lockfile: Path | None, python: str) -> None:
        self._uv("venv", "--quiet", "--no-project", "--python", python, self.environment)
        if lockfile:
            {
                "uv.lock": self._from_uv_lock,
                "poetry.lock": self._from_poetry_lock,
                "pylock.toml": self._from_pylock,
                "requirements.txt": self._from_requirements,
                "Pipfile.lock": self._from_pipfile,
                "Pipfile": self._from_pipfile,
            }.get(lockfile.name, self._from_declarations)(lockfile)

    def add_node(self, version: str) -> None:
        """Beside the interpreter, whose folder is first on a trial's path."""
        tools, runtime = self.scratch / "rattler", self.environment / "node-runtime"
        self._uv("venv", "--quiet", "--no-project", "--python", sys.executable, tools)
        self._uv(
            "pip",
            "install",
            "--quiet",
            "--no-config",
            "--python",
            tools,
            "--require-hashes",
            "-r",
            _HERE / "rattler-requirements.txt",
        )
        self._run(tools / "bin/python", "-I", _HERE / "fetch_node.py", version, runtime)
        for name in ("node", "npm", "npx"):
            (self.environment / "bin" / name).symlink_to(f"../{runtime.name}/bin/{name}")

    def add_node_packages(self, files: Sequence[Path]) -> None:
        folder = self.environment / NODE_FOLDER
        for file in files:
            write_atomically(folder / file.relative_to(files[0].parent), file.read_bytes())
        # The project's own scripts need its sources, which are not here. Its packages' scripts do run.
        command, manifest = install_command(folder), json.loads(files[0].read_text("utf-8-sig"))
        write_atomically(folder / files[0].name, json.dumps(manifest | {"scripts": {}}))
        lockfile = files[min(1, len(files) - 1)]
        replace(self, project=folder)._run(*command, out_of_date=(_NODE_OUT_OF_DATE, lockfile, "Install again"))

    def _from_pipfile(self, file: Path) -> None:
        lines = (line for line in pipfile_requirements(file) if not is_project_itself(line))
        self._install_list("agent-eval.txt", "\n".join(lines))

    def _from_declarations(self, file: Path) -> None:
        """With no lockfile, the newest versions that fit. The manifest records which they were."""
        extras = (f"--extra={extra}" for extra in self.extras)
        groups = read_pyproject(self.project).get("dependency-groups", {})
        self._pip_install("-r", file.name, *extras, *(["--group=dev"] if "dev" in groups else []))

    def _from_uv_lock(self, lockfile: Path) -> None:
        _adopt_python_range(lockfile, self.project)
        self._uv(
            *("sync", "--locked", "--active", "--python", self._python, "--compile-bytecode"),
            *("--no-install-project", "--no-editable", *(f"--extra={extra}" for extra in self.extras)),
            out_of_date=("needs to be updated", lockfile, "Run `uv lock`"),
        )

    def _from_poetry_lock(self, lockfile: Path) -> None:
        poetry = self.scratch / "poetry"
        self._uv("venv", "--quiet", "--no-project", "--python", sys.executable, poetry)
        self._uv(
            *("pip", "install", "--quiet", "--no-config", "--python", poetry),
            *("--require-hashes", "-r", POETRY_REQUIREMENTS),
        )
        self._run(
            *(poetry / "bin/poetry", "install", "--no-root", "--no-interaction", "--compile"),
            *(f"--extras={extra}" for extra in self.extras),
            out_of_date=("changed significantly", lockfile, "Run `poetry lock`"),
        )

    def _from_pylock(self, lockfile: Path) -> None:
        head, *packages = re.split(r"(?m)^(?=\[\[packages\]\])", lockfile.read_text("utf-8-sig"))
        others = [
            package
            for package in packages
            if not is_project_itself(tomllib.loads(package)["packages"][0].get("directory", {}).get("path", ""))
        ]
        if others:
            self._install_list("pylock.agent-eval.toml", head + "".join(others))
        self._check_against_pyproject(lockfile)

    def _from_requirements(self, lockfile: Path) -> None:
        lines = requirement_lines(lockfile)
        others = [line for line in lines if not is_project_itself(line)]
        # `-e .` stands for the project's dependencies too.
        self._install_list("agent-eval.txt", "\n".join(others + (self._declared if others != lines else [])))
        self._check_against_pyproject(lockfile)

    def _install_list(self, name: str, content: str) -> None:
        # Beside the lockfile, since its paths are relative. The project here is a copy.
        (self.project / name).write_text(content, "utf-8")
        self._pip_install("-r", name)

    def _pip_install(self, *what: str) -> None:
        index = ["--index", self.index_url] if self.index_url else []
        self._uv("pip", "install", "--python", self._python, "--compile-bytecode", "--no-editable", *index, *what)

    def _check_against_pyproject(self, lockfile: Path) -> None:
        if named := [requirement for requirement in self._declared if "@" not in requirement]:
            self._uv(
                *("pip", "install", "--quiet", "--python", self._python, "--dry-run", "--no-index", "--no-config"),
                *("--", *named),
                out_of_date=("", lockfile, "Generate it again"),
            )

    @property
    def _declared(self) -> list[str]:
        project = read_pyproject(self.project).get("project", {})
        optional = project.get("optional-dependencies", {})
        return [*project.get("dependencies", []), *(line for extra in self.extras for line in optional.get(extra, []))]

    @property
    def _python(self) -> Path:
        return self.environment / "bin/python"

    def _uv(self, *arguments: str | Path, out_of_date: tuple[str, Path, str] | None = None) -> None:
        self._run(self._uv_program, *arguments, out_of_date=out_of_date)

    @cached_property
    def _uv_program(self) -> str | Path:
        """Ours, unless the project's `required-version` rules it out."""
        wanted = required_uv(self.project)
        if not wanted or SpecifierSet(wanted).contains(metadata.version("uv")):
            return find_uv_bin()
        target = self.scratch / "uv"
        self._run(
            find_uv_bin(),
            "pip",
            "install",
            "--quiet",
            "--no-config",
            "--python",
            sys.executable,
            "--target",
            target,
            f"uv{wanted}",
        )
        return target / "bin/uv"

    def _run(self, *command: str | Path, out_of_date: tuple[str, Path, str] | None = None) -> None:
        """`out_of_date` holds the words by which the tool reports a stale lockfile, that file, and the remedy."""
        is_nodes = command[0] in ("npm", "npx")
        variables = os.environ | {
            "VIRTUAL_ENV": str(self.environment),
            "POETRY_CACHE_DIR": str(self.scratch / "cache"),
            "POETRY_KEYRING_ENABLED": "false",
            "PATH": os.pathsep.join([*([str(self._python.parent)] if is_nodes else []), *os.get_exec_path()]),
            "RATTLER_CACHE_DIR": str(self.scratch / "cache"),
            "YARN_NODE_LINKER": "node-modules",
            "NODE_EXTRA_CA_CERTS": os.environ.get("NODE_EXTRA_CA_CERTS") or os.environ.get("SSL_CERT_FILE", ""),
            # The copy has no git history to take a version from, and the project itself is not installed.
            f"SETUPTOOLS_SCM_PRETEND_VERSION_FOR_{_variable_name(self.project)}": "0",
        }
        if netrc := variables.pop(NETRC_VARIABLE, ""):
            variables["NETRC"] = str(self.scratch / "netrc")
            Path(variables["NETRC"]).write_text(netrc)
        done = subprocess.run(
            command, cwd=self.project, env=variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        print(done.stdout, end="", file=sys.stderr, flush=True)
        if done.returncode == 0:
            return
        if out_of_date and re.search(out_of_date[0], done.stdout):
            _, lockfile, remedy = out_of_date
            declared = "package.json" if is_nodes else "pyproject.toml"
            raise UsageError(f"{lockfile.name} {OUT_OF_DATE} {declared}. {remedy} and commit the result.")
        raise UsageError(
            "the dependencies could not be installed. If one needs git or a compiler, name those in the input "
            "system-packages. If one is private, set package-index."
        )


def _adopt_python_range(lockfile: Path, project: Path) -> None:
    """Where a project names none, uv takes the running Python's, and would find a lock of another machine outdated."""
    declared, file = read_pyproject(project).get("project", {}), project / "pyproject.toml"
    locked = re.search(r'(?m)^requires-python = ".*"', lockfile.read_text())
    if declared and locked and "requires-python" not in (*declared, *declared.get("dynamic", [])):
        file.write_text(re.sub(r"(?m)^\[project\].*", rf"\g<0>\n{locked[0]}", file.read_text("utf-8-sig")))


def _variable_name(project: Path) -> str:
    return re.sub(r"[-_.]+", "_", read_pyproject(project).get("project", {}).get("name", "")).upper()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="a disposable copy of the files that define the dependencies")
    parser.add_argument("project", help="the project's directory within it")
    parser.add_argument("environment", type=Path)
    parser.add_argument("--python", required=True)
    parser.add_argument("--extras", default="")
    parser.add_argument("--index-url", default="")
    parser.add_argument("--node", default="", help="the version to install (default: use the one on PATH)")
    args = parser.parse_args()
    root = args.root.resolve()
    project = root / args.project
    project.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            lockfile = find_lockfile(root, project)
            owner = owner_of(lockfile, project)
            installer = _Installer(owner, args.environment, args.extras.split(), args.index_url, Path(scratch))
            installer.install(lockfile, args.python)
            if args.node:
                installer.add_node(args.node)
            if packages := package_files(root, project):
                installer.add_node_packages(packages)
        except UsageError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
    try:
        add_vocabularies(args.environment)
    except OSError as error:
        # Many libraries bring tiktoken along and never use it.
        print(f"tiktoken's vocabularies were not downloaded: {error}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
