"""The files that tiktoken downloads on first use. A trial's cache starts empty, so the runner keeps them."""

import hashlib
import os
import tempfile
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

from agent_eval.files import write_atomically
from agent_eval.probe.network.hosts import VOCABULARIES

_OF_CURRENT_MODELS = ("cl100k_base", "o200k_base")
_IN_AN_ENVIRONMENT = "share/tiktoken"
_PATIENCE = 20


def read_vocabulary(url: str, environment: Path) -> bytes:
    """From the agent's environment, from tiktoken's own cache, or downloaded into that. tiktoken checks the hash."""
    cache = Path(os.environ.get("TIKTOKEN_CACHE_DIR") or Path(tempfile.gettempdir(), "data-gym-cache"))
    for folder in (environment / _IN_AN_ENVIRONMENT, cache):
        with suppress(OSError):
            return _file_for(url, folder).read_bytes()
    return _download(url, cache)


def add_vocabularies(environment: Path) -> None:
    """For an environment that will run with no network."""
    if any(environment.glob("lib/*/site-packages/tiktoken")):
        for name in _OF_CURRENT_MODELS:
            _download(f"{VOCABULARIES}/encodings/{name}.tiktoken", environment / _IN_AN_ENVIRONMENT)


def _download(url: str, folder: Path) -> bytes:
    """Every failure is an OSError, so that none is taken for the agent's."""
    try:
        with urllib.request.urlopen(url, timeout=_PATIENCE) as response:
            content: bytes = response.read()
    except HTTPException as error:
        raise ConnectionError(f"the answer was broken: {error!r}") from error
    # The cache may be another user's.
    with suppress(OSError):
        write_atomically(_file_for(url, folder), content)
    return content


def _file_for(url: str, folder: Path) -> Path:
    return folder / hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest()
