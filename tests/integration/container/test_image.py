"""Building and running the image on a real Docker engine."""

import contextlib
import gzip
import io
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from docker.errors import NotFound
from uv import find_uv_bin

from agent_eval.action.images import Images
from agent_eval.container import image
from agent_eval.container.dependencies import read_dependencies
from agent_eval.container.index import PackageIndex
from agent_eval.container.install import POETRY_REQUIREMENTS
from agent_eval.container.run import Confinement, borrowed_environment, run_container
from agent_eval.errors import UsageError
from support.action_steps import BASE_IMAGE, ROOT, Steps, needs_engine, write_files
from support.fake_github import FakeGitHub
from support.needs import needs
from support.package_index import PASSWORD, private_index

pytestmark = pytest.mark.slow

VERSION = "import house_style; print(house_style.VERSION)"


@pytest.fixture(scope="module")
def client():
    return needs_engine()


@pytest.fixture(scope="module")
def address():
    with private_index() as address:
        yield address


@pytest.fixture
def images_for(tmp_path, client):
    """The images of a job whose project has these files. A comment makes each test's dependencies its own."""
    unique = f"# {secrets.token_hex()}\n"
    with FakeGitHub() as github:

        def make(files, **inputs):
            steps = Steps(tmp_path, github, **{"base_image": BASE_IMAGE, "network": "host"} | inputs)
            write_files(steps.workspace, {name: text + unique for name, text in files.items()})
            steps.job.home.mkdir(parents=True, exist_ok=True)
            images = Images(steps.job)
            recipe = images.recipe()
            tags.add(recipe.tag)
            return images, recipe

        tags = set()
        yield make
    for tag in tags:
        if image.find(client, tag):
            client.images.remove(tag, force=True, noprune=True)


def python_in(client, built, code, python="/opt/project/bin/python", **confinement):
    output = []
    confined = Confinement(**{"readable": [], "writable": [], "variables": {}, "network": "none"} | confinement)
    exit_code = run_container(client, built, [python, "-c", code], confined, output.append, output.append)
    assert exit_code == 0, "".join(output)
    return "".join(output).strip()


def test_the_dockerfiles_default_base_is_the_pinned_one():
    assert f"ARG BASE_IMAGE={image.PINNED_BASES[image.DEFAULT_PYTHON]}\n" in (ROOT / "Dockerfile").read_text()


def test_a_source_edit_builds_nothing_and_a_lockfile_edit_does(images_for, client, address, capsys):
    images, recipe = images_for({"requirements.txt": "house-style==1.0\n"}, package_index=address)
    first = images.for_head(recipe)
    assert "Step 1" in capsys.readouterr().out

    images, recipe = images_for({"agent.py": "changed = True\n"}, package_index=address)
    assert images.for_head(recipe).id == first.id
    assert capsys.readouterr().out == ""

    images, recipe = images_for({"requirements.txt": "house-style==2.0\n"}, package_index=address)
    second = images.for_head(recipe)
    assert python_in(client, second, VERSION) == "2.0"
    with borrowed_environment(client, first, "/opt/base") as volume:
        assert python_in(client, second, VERSION, "/opt/base/bin/python", volumes=[volume]) == "1.0"
    separate = "import importlib.util as u; print([bool(u.find_spec(m)) for m in ('house_style', 'pydantic')])"
    assert python_in(client, second, separate) == "[True, False]"
    assert python_in(client, second, separate, image.RUNNER_PYTHON) == "[False, True]"


def test_index_credentials_are_in_no_layer_and_no_history(images_for, client, address):
    started = int(time.time())
    images, recipe = images_for({"requirements.txt": "house-style==1.0\n"}, package_index=address)
    built = images.for_head(recipe)
    assert python_in(client, built, VERSION) == "1.0"
    mark = PASSWORD[-16:]
    with tarfile.open(fileobj=io.BytesIO(b"".join(built.save()))) as saved:
        for member in filter(tarfile.TarInfo.isfile, saved):
            content = saved.extractfile(member).read()
            assert mark.encode() not in (gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content)
    for listed in client.api.images(all=True):
        if listed["Created"] >= started:
            with contextlib.suppress(NotFound):
                assert mark not in json.dumps(client.api.inspect_image(listed["Id"]))
    assert mark not in json.dumps(built.history())


def test_removing_the_credentials_leaves_the_layers_that_another_build_may_be_using(images_for, client, address):
    _, recipe = images_for({"requirements.txt": "house-style==1.0\n"}, package_index=address)
    log = []
    image.build(client, recipe, "host", log.append)
    before_the_install = "".join(log).partition("agent_eval.container.install")[0]
    layers = re.findall(r"(?m)^ ---> ([0-9a-f]{12})$", before_the_install)
    # Each step leaves one, but for the ARG before the first FROM and the install itself.
    assert len(layers) == len(re.findall(r"(?m)^Step \d+/", before_the_install)) - 2 >= 10
    assert [layer for layer in layers if not image.find(client, layer)] == []


def test_jobs_on_one_engine_build_the_same_private_image_at_once(images_for, client, address):
    _, recipe = images_for({"requirements.txt": "house-style==1.0\n"}, package_index=address)
    with ThreadPoolExecutor() as pool:
        others = []

        def start_another_once_installed(text):
            if "USER 1001:1001" in text and not others:
                others.append(pool.submit(image.build, image.connect(), recipe, "host", len))
            if "FROM runner" in text and others:
                others[0].result()

        first = image.build(client, recipe, "host", start_another_once_installed)
    assert [python_in(client, built, VERSION) for built in (first, others[0].result())] == ["1.0", "1.0"]


def test_the_container_has_no_privileges_no_network_and_no_token(images_for, client, tmp_path):
    images, recipe = images_for({"requirements.txt": ""})
    checkout = write_files(tmp_path / "checkout", {".git/config": "token", "other/.git/config": "token", "a.txt": "a"})
    (tmp_path / "out").mkdir()
    code = f"""
import json, os, pathlib, socket
status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines() if ":\\t" in line)
pathlib.Path("{tmp_path}/out/written").touch()
print(json.dumps([
    os.getuid() != 0, status["CapBnd"], status["NoNewPrivs"], os.listdir("/sys/class/net").count("eth0"),
    [path.name for path in pathlib.Path("{checkout}").rglob("*") if path.is_file()],
    bool(os.statvfs("{checkout}").f_flag & os.ST_RDONLY), "PYTEST_CURRENT_TEST" in os.environ,
]))"""
    seen = python_in(client, images.for_head(recipe), code, readable=[checkout], writable=[tmp_path / "out"])
    assert json.loads(seen) == [True, "0" * 16, "1", 0, ["a.txt"], True, False]
    assert (tmp_path / "out/written").exists()


def test_a_prebuilt_image_is_used_only_while_it_matches(images_for, client):
    images, recipe = images_for({"requirements.txt": ""})
    built = images.for_head(recipe)
    images, recipe = images_for({}, image=built.id, base_image="")
    assert images.for_head(recipe).id == built.id
    assert images.prebuilt_digest == built.id

    images, recipe = images_for({"requirements.txt": "# another\n"}, image=built.id)
    assert images.for_head(recipe).id != built.id
    assert "was not used" in images.warnings[0]

    images, recipe = images_for({}, image=BASE_IMAGE)
    with pytest.raises(UsageError, match="give this one as base-image"):
        images.for_head(recipe)


def test_an_archived_image_is_loaded_instead_of_built(images_for, client, capsys):
    images, recipe = images_for({"requirements.txt": ""})
    built = images.for_head(recipe)
    images.archive(built)
    client.images.remove(recipe.tag, noprune=True)
    capsys.readouterr()
    assert images.for_head(recipe).id == built.id
    assert capsys.readouterr().out == ""


def test_a_bare_tag_is_resolved_to_its_digest(client):
    tag = f"{BASE_IMAGE.partition('@')[0].removesuffix(':3.12')}:bare-{secrets.token_hex(4)}"
    image.obtain(client, BASE_IMAGE).tag(tag)
    try:
        assert image.pin(client, tag).endswith(BASE_IMAGE.partition("@")[2])
    finally:
        client.images.remove(tag, noprune=True)


def test_system_packages_are_installed(images_for, client):
    images, recipe = images_for({"requirements.txt": ""}, system_packages="hello")
    assert python_in(client, images.for_head(recipe), "import os; os.system('hello')") == "Hello, world!"


def test_a_poetry_lock_is_installed_and_an_outdated_one_is_a_clear_error(images_for, client, address, tmp_path):
    index = PackageIndex.parse(address)
    pyproject = (
        '[project]\nname = "agent"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = ["house-style==1.0"]\n'
        f'[[tool.poetry.source]]\nname = "house"\nurl = "{index.url}"\n'
    )
    source = write_files(tmp_path / "source", {"pyproject.toml": pyproject, "netrc": index.netrc})
    subprocess.run(
        [
            *(find_uv_bin(), "tool", "run", "--quiet", "--python", sys.executable),
            *("--constraints", POETRY_REQUIREMENTS, "poetry", "lock", "--quiet", "--no-cache"),
        ],
        cwd=source,
        env=os.environ | {"NETRC": str(source / "netrc"), "POETRY_VIRTUALENVS_CREATE": "false"},
        check=True,
    )
    files = {"pyproject.toml": pyproject, "poetry.lock": (source / "poetry.lock").read_text()}
    images, recipe = images_for(files, package_index=address)
    assert python_in(client, images.for_head(recipe), VERSION) == "1.0"

    images, recipe = images_for({"pyproject.toml": pyproject.replace("==1.0", "==2.0")}, package_index=address)
    with pytest.raises(UsageError, match=r"poetry\.lock is out of date with pyproject\.toml\. Run `poetry lock`"):
        images.for_head(recipe)


def buildkit_command():
    """Docker 23 and later need the buildx plugin for it. Earlier clients have it built in."""
    for directory in os.get_exec_path():
        if docker := shutil.which("docker", path=directory):
            usage = subprocess.run(
                [docker, "build", "--help"], env=os.environ | {"DOCKER_BUILDKIT": "1"}, capture_output=True, text=True
            )
            if "--secret" in usage.stdout:
                return docker
    return None


def test_the_dockerfile_builds_under_buildkit(client, address, tmp_path):
    docker = buildkit_command()
    needs(docker, "a docker command with BuildKit")
    index, tag = PackageIndex.parse(address), f"agent-eval:buildkit-{secrets.token_hex(4)}"
    project = write_files(tmp_path, {"requirements.txt": "house-style==1.0\n"})
    arguments = {
        "BASE_IMAGE": BASE_IMAGE,
        "PROJECT_FILES": "project",
        "INDEX_URL": index.url,
        "INDEX_NETRC": index.netrc,
    }
    done = subprocess.run(
        [
            docker,
            "build",
            "--network=host",
            f"--tag={tag}",
            *(f"--build-arg={k}={v}" for k, v in arguments.items()),
            "-",
        ],
        input=image.build_context(read_dependencies(project, project)).read(),
        env=os.environ | {"DOCKER_BUILDKIT": "1"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    built = client.images.get(tag)
    try:
        assert "buildkit" in json.dumps(built.history())
        assert PASSWORD not in json.dumps([built.attrs, built.history()])
        assert python_in(client, built, VERSION) == "1.0"
    finally:
        client.images.remove(tag, noprune=True)
