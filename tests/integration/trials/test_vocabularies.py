"""tiktoken's download on first use. No test reaches its real host: the proxy is a closed port on loopback."""

import socket
import subprocess
import threading

import pytest

from agent_eval.probe.network.hosts import VOCABULARIES, is_vocabulary
from agent_eval.tools import vocabularies
from support.bank import Bank
from support.environments import agent_python
from support.project import clean_environment

CASE = {"id": "a", "expect": {"max_len": 99}}
AGENT = (
    "import tiktoken\nCOUNTER = tiktoken.encoding_for_model('gpt-4o')\ndef run(): return COUNTER.encode('Refund it.')"
)
OFFLINE = {"https_proxy": "http://127.0.0.1:1"}


@pytest.mark.slow
def test_an_agent_counts_tokens_as_under_plain_python_with_no_setting(project, tmp_path):
    python = agent_python("more-frameworks")
    (stored,) = python.parents[1].glob("lib/*/site-packages/llama_index/core/_static/tiktoken_cache")
    project.suite([CASE], AGENT)
    empty = OFFLINE | {"TIKTOKEN_CACHE_DIR": str(tmp_path / "empty")}
    project.replay("--python", python, variables=empty).expect(3, "o200k_base.tiktoken, which could not be downloaded")

    cached = OFFLINE | {"TIKTOKEN_CACHE_DIR": str(stored)}
    program = [python, "-c", "import agent; print(agent.run())"]
    truth = subprocess.check_output(program, cwd=project.path, env=clean_environment(**cached), text=True)
    assert str(project.replay("--python", python, variables=cached).expect(0).outputs["a"]) == truth.strip()


@pytest.fixture
def host(monkeypatch, tmp_path):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    with Bank() as server:
        monkeypatch.setattr(vocabularies, "VOCABULARIES", server.url)
        yield server


def test_a_vocabulary_is_downloaded_once_and_an_error_page_is_not_kept(host, tmp_path):
    url, host.status = f"{host.url}/encodings/p50k_base.tiktoken", 503
    with pytest.raises(OSError, match="503"):
        vocabularies.read_vocabulary(url, tmp_path)
    host.status = 200
    assert [vocabularies.read_vocabulary(url, tmp_path) for _ in range(2)] == [b'{"number": 2}'] * 2


@pytest.mark.parametrize("answer", [b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf", b"no HTTP\r\n"])
def test_a_broken_download_is_a_failure_of_the_network_and_is_not_kept(answer, monkeypatch, tmp_path):
    def serve():
        with server.accept()[0] as client:
            client.recv(65536)
            client.sendall(answer)

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        with pytest.raises(OSError, match="the answer was broken"):
            vocabularies.read_vocabulary(f"http://127.0.0.1:{server.getsockname()[1]}/a", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_an_environment_with_tiktoken_gets_the_current_vocabularies(host, tmp_path):
    vocabularies.add_vocabularies(tmp_path)
    assert host.hits == 0
    (tmp_path / "lib/python3.12/site-packages/tiktoken").mkdir(parents=True)
    vocabularies.add_vocabularies(tmp_path)
    assert vocabularies.read_vocabulary(f"{host.url}/encodings/o200k_base.tiktoken", tmp_path) == b'{"number": 2}'
    assert host.hits == 2


@pytest.mark.parametrize(
    "rest", ["/encodings/a.tiktoken?secret=1", "/other/a.tiktoken", ".example.com/encodings/a.tiktoken"]
)
def test_no_other_address_is_let_out_as_one(rest):
    assert not is_vocabulary("GET", VOCABULARIES + rest, [])


@pytest.mark.parametrize(("block_hosts", "is_served"), [([], True), (["*.blob.core.windows.net"], False)])
def test_a_suite_can_do_without_them(block_hosts, is_served):
    assert is_vocabulary("GET", f"{VOCABULARIES}/encodings/o200k_base.tiktoken", block_hosts) == is_served
