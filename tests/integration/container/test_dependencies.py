"""Each kind of lockfile: which files decide the environment, and what is installed from them."""

import os
import subprocess
import sys
from importlib import metadata

import pytest
from uv import find_uv_bin

from agent_eval.container.dependencies import read_dependencies
from agent_eval.container.index import PackageIndex
from agent_eval.errors import UsageError
from support.action_steps import write_files
from support.package_index import private_index


@pytest.fixture(scope="module")
def index():
    with private_index() as address:
        yield PackageIndex.parse(address)


def pyproject(index, requirement="house-style==1.0", name="agent"):
    return (
        f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = ["{requirement}"]\n'
        f'[[tool.uv.index]]\nname = "house"\nurl = "{index.url}"\ndefault = true\n'
    )


def uv(index, directory, *arguments):
    netrc = write_files(directory.parent, {"netrc": index.netrc}) / "netrc"
    variables = os.environ | {"NETRC": str(netrc)}
    subprocess.run([find_uv_bin(), "--quiet", "--no-cache", *arguments], cwd=directory, env=variables, check=True)


def lock(index, project, kind):
    write_files(project, {"pyproject.toml": pyproject(index)})
    if kind == "uv.lock":
        uv(index, project, "lock", "--python", sys.executable)
    else:
        uv(index, project, "pip", "compile", "--python", sys.executable, "pyproject.toml", "-o", kind)


def install(tmp_path, index, root, project=".", netrc=None):
    """From a copy of only the files that were found, as in the image."""
    found = read_dependencies(root, root / project)
    copy = write_files(tmp_path / "copy", {name: (root / name).read_text() for name in found.files})
    arguments = [copy, project, tmp_path / "environment", "--python", sys.executable, "--index-url", index.url]
    return subprocess.run(
        [sys.executable, "-m", "agent_eval.container.install", *arguments],
        env=os.environ | {"INDEX_NETRC": index.netrc if netrc is None else netrc, "UV_NO_CACHE": "1"},
        capture_output=True,
        text=True,
    )


def installed(tmp_path):
    return {path.name.removesuffix(".dist-info") for path in (tmp_path / "environment").rglob("*.dist-info")}


@pytest.mark.parametrize("kind", ["uv.lock", "pylock.toml", "requirements.txt"])
def test_the_locked_version_is_installed_and_an_outdated_lock_is_refused(tmp_path, index, kind):
    project = tmp_path / "my project"
    lock(index, project, kind)
    write_files(project, {"pyproject.toml": pyproject(index) + "[tool.ruff]\nline-length = 99\n"})
    done = install(tmp_path, index, project)
    assert installed(tmp_path) == {"house_style-1.0"}, done.stderr
    assert list((tmp_path / "environment").rglob("house_style.*.pyc"))

    write_files(project, {"pyproject.toml": pyproject(index, "house-style>=2")})
    done = install(tmp_path / "again", index, project)
    assert done.returncode == 2
    assert f"{kind} is out of date with pyproject.toml" in done.stderr


def test_a_pylock_that_lists_the_project_itself_installs_only_the_rest(tmp_path, index):
    project = tmp_path / "project"
    lock(index, project, "pylock.toml")
    with (project / "pylock.toml").open("a") as file:
        file.write('\n[[packages]]\nname = "agent"\ndirectory = { path = ".", editable = true }\n')
    assert install(tmp_path, index, project).returncode == 0
    assert installed(tmp_path) == {"house_style-1.0"}


def test_requirements_with_a_bom_includes_and_the_project_itself(tmp_path, index):
    files = {
        "pyproject.toml": pyproject(index, "house-style"),
        "requirements.txt": "\ufeff# 依赖\r\n-c pins/all.txt  # pins\r\n-e .\r\n",
        "pins/all.txt": "house-style==1.0\n",
    }
    done = install(tmp_path, index, write_files(tmp_path / "project", files))
    assert installed(tmp_path) == {"house_style-1.0"}, done.stderr


def test_without_credentials_the_message_points_at_the_input(tmp_path, index):
    lock(index, tmp_path / "project", "uv.lock")
    done = install(tmp_path, index, tmp_path / "project", netrc="")
    assert done.returncode == 2
    assert "set package-index" in done.stderr


def test_a_workspace_member_uses_the_lock_above_it_and_the_sources_of_its_siblings(tmp_path, index):
    def package(name, dependency):
        return f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = [{dependency}]\n'

    files = {
        "pyproject.toml": pyproject(index, name="all")
        + '[tool.uv.workspace]\nmembers = ["packages/*"]\n[tool.uv.sources]\nshared = {workspace = true}\n',
        "packages/agent/pyproject.toml": package("agent", '"shared"'),
        "packages/agent/agent.py": "",
        "packages/shared/pyproject.toml": package("shared", '"house-style==1.0"')
        + '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n',
        "packages/shared/src/shared/__init__.py": "",
        "packages/other/pyproject.toml": package("other", ""),
        "packages/other/other.py": "",
    }
    root = write_files(tmp_path / "repository", files)
    uv(index, root, "lock", "--python", sys.executable)
    found = read_dependencies(root, root / "packages/agent")
    assert set(found.files) == {"uv.lock", *files} - {"packages/agent/agent.py", "packages/other/other.py"}
    done = install(tmp_path, index, root, "packages/agent")
    assert installed(tmp_path) == {"house_style-1.0", "shared-1"}, done.stderr


def test_only_a_change_of_dependencies_changes_the_digest(tmp_path, index):
    def digest(files):
        return read_dependencies(tmp_path, write_files(tmp_path, files)).digest

    first = digest({"pyproject.toml": pyproject(index), "requirements.txt": "-r more.txt", "more.txt": "a==1"})
    assert digest({"agent.py": "", "pyproject.toml": pyproject(index) + "[tool.ruff]\nfix = true\n"}) == first
    second = digest({"more.txt": "a==2"})
    assert len({first, second, digest({"pyproject.toml": pyproject(index, "b")})}) == 3


SETUP = "from setuptools import setup\nsetup(name='agent', install_requires=open('needs.txt').read().split())\n"
DYNAMIC = (
    '[project]\nname = "agent"\nversion = "1"\ndynamic = ["dependencies"]\n'
    '[tool.setuptools.dynamic]\ndependencies = {file = ["needs.txt"]}\n'
)
LAYOUTS = {
    "pyproject.toml": {"pyproject.toml": '[project]\nname = "a"\nversion = "1"\ndependencies = ["house-style==1.0"]'},
    "requirements.txt": {"requirements.txt": "house-style==1.0"},
    "Pipfile": {"Pipfile": '[packages]\nhouse-style = {version = "==1.0.*"}'},
    "Pipfile.lock": {"Pipfile": "", "Pipfile.lock": '{"default": {"house-style": {"version": "==1.0"}}}'},
    "setup.py": {"setup.py": SETUP, "needs.txt": "house-style==1.0"},
    "dynamic dependencies": {"pyproject.toml": DYNAMIC, "needs.txt": "house-style==1.0"},
}


@pytest.mark.slow
@pytest.mark.parametrize("suite", [".", "agents/support"])
@pytest.mark.parametrize(
    "layout", [pytest.param(name, marks=pytest.mark.slow) if "needs.txt" in LAYOUTS[name] else name for name in LAYOUTS]
)
def test_each_layout_is_installed_wherever_the_suite_is(tmp_path, index, layout, suite):
    root = write_files(tmp_path / "root", LAYOUTS[layout] | {f"{suite}/agent.py": "", "secret.py": ""})
    assert "secret.py" not in read_dependencies(root, root / suite).files
    done = install(tmp_path, index, root, suite)
    assert installed(tmp_path) == {"house_style-1.0"}, done.stderr


@pytest.mark.slow
def test_a_lock_of_dynamic_dependencies_is_current_under_the_projects_own_uv(tmp_path, index):
    house = f'[[tool.uv.index]]\nname = "house"\nurl = "{index.url}"\n'
    root = write_files(tmp_path / "root", LAYOUTS["dynamic dependencies"] | {"pyproject.toml": DYNAMIC + house})
    uv(index, root, "lock", "--python", sys.executable)
    write_files(root, {"uv.toml": f'required-version = "<{metadata.version("uv")}"\n{house.replace("tool.uv.", "")}'})
    done = install(tmp_path, index, root)
    assert installed(tmp_path) == {"house_style-1.0"}, done.stderr


def test_a_project_with_no_dependencies_needs_no_file(tmp_path):
    assert read_dependencies(tmp_path, tmp_path).files == []


@pytest.mark.parametrize("target", [".git/config", "../private.txt"])
def test_a_lockfile_cannot_lead_to_the_checkouts_token(tmp_path, target):
    root = write_files(tmp_path / "repository", {target: "secret", "requirements.txt": f"-r {target}"})
    with pytest.raises(UsageError, match="leads outside"):
        read_dependencies(root, root)
    (root / "requirements.txt").unlink()
    (root / "requirements.txt").symlink_to(target)
    with pytest.raises(UsageError, match="leads outside"):
        read_dependencies(root, root)


@pytest.mark.slow
@pytest.mark.parametrize(
    "locking", ["npm install --package-lock-only", "npx -y pnpm@10 install --lockfile-only", "npx -y yarn@1 install"]
)
def test_a_node_lockfile_is_installed_and_an_outdated_one_is_refused(tmp_path, index, locking):
    manifest = '{"scripts": {"postinstall": "test -f agent.mjs"}, "dependencies": {"ms": "2.1.2"}}'
    suite = "cases: [cases.yml]\ntarget: {command: [node, agent.mjs]}"
    root = write_files(tmp_path / "root", {"package.json": manifest, "agent-eval.yml": suite, "agent.mjs": ""})
    subprocess.run(locking.split(), cwd=root, check=True, capture_output=True)
    done = install(tmp_path, index, root)
    assert '"2.1.2"' in (tmp_path / "environment/node/node_modules/ms/package.json").read_text(), done.stderr
    write_files(root, {"package.json": manifest.replace("2.1.2", "2.1.3")})
    assert "is out of date with package.json" in install(tmp_path / "again", index, root).stderr
