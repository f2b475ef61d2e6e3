"""How hosts and URLs are compared with what the suite declares. The probe and the runner both go by this."""

import json
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

LOOPBACK = ("localhost", "127.0.0.1", "::1")
VOCABULARIES = "https://openaipublic.blob.core.windows.net"
_VOCABULARY = r"/encodings/\w+\.tiktoken|/gpt-2/encodings/main/(vocab\.bpe|encoder\.json)"
_ID = re.compile(r"(?!v\d[\w.]*$).*\d.*")


def place_of(url: str) -> tuple[str, int]:
    """Its host and port. Loopback has one name."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    return LOOPBACK[0] if host in LOOPBACK else host, parts.port or (443 if parts.scheme == "https" else 80)


def is_listed(patterns: Iterable[str], names: list[str], port: Any) -> bool:
    """With no port, as in a lookup, a pattern for any of the host's ports will do."""
    names = [*names, *LOOPBACK] if set(names) & set(LOOPBACK) else names
    spellings = [spelling for name in names for spelling in (name, f"{name}:{port}")]
    patterns = [each.lower() for each in patterns]
    patterns += [] if port else [pattern.rpartition(":")[0] for pattern in patterns]
    return any(fnmatchcase(name, pattern) for name in spellings for pattern in patterns)


def is_vocabulary(method: str, url: str, block_hosts: Iterable[str]) -> bool:
    """Whether it is a download of tiktoken's, which the runner serves unless the suite does without it."""
    is_one = method == "GET" and url.startswith(VOCABULARIES) and re.fullmatch(_VOCABULARY, url[len(VOCABULARIES) :])
    return bool(is_one) and not is_listed(block_hosts, [place_of(url)[0]], 443)


def undeclared(target: str, request: tuple[str, str] | None = None) -> str:
    """What to paste. `request` is the method and the URL, where they are known."""
    if request and re.search(r"/mcp/?$", urlsplit(request[1]).path):
        url = json.dumps(_route_for(*request)[1].partition(" ")[2])
        return f"the agent tried to reach an undeclared MCP server. Add:\nmcp:\n  server: {{url: {url}}}"
    if request:
        name, route = _route_for(*request)
        mode = "recorded" if request[0] in ("GET", "HEAD") else "fixture"
        fix = f"Add one of these to agent-eval.yml:\ntools:\n  {name}: {{mode: {mode}, http: {json.dumps(route)}}}"
    else:
        fix = "Declare the route or the function that does it under `tools`, or add one of these to agent-eval.yml:"
    return (
        f"the agent tried to reach {target}, which the suite does not declare. {fix}\n"
        f'allow_hosts: ["{target}"]  # reach it, and be non-deterministic\n'
        f'block_hosts: ["{target}"]  # the agent does without it'
    )


def kept_from_back_end(target: str) -> str:
    return f"a `real` tool tried to reach {target}, which no experiment may. Make the tool a fixture"


def gone_around(target: str) -> str:
    return (
        f"the agent connected straight to {target}, which has declared routes, so nothing could stand in for them. "
        "Have that client obey HTTP_PROXY and HTTPS_PROXY, or declare the function that uses it"
    )


def _route_for(method: str, url: str) -> tuple[str, str]:
    """Without the query and the ids, which may be credentials."""
    parts, words, segments = urlsplit(url), list[str](), list[str]()
    for segment in parts.path.split("/"):
        # A number that opens the path is the version of the API.
        is_id = _ID.fullmatch(segment) and not (len(segments) == 1 and len(segment) < 3)
        segments.append(f"{{{words[-1].removesuffix('s') if words else 'id'}_{len(segments)}}}" if is_id else segment)
        words += [] if is_id else re.findall(r"[a-z]\w*", segment.lower().replace("-", "_"))[-1:]
    name = "_".join([method.lower(), *words[-1:]])
    return name, f"{method} {parts.scheme}://{parts.netloc.rpartition('@')[2]}{'/'.join(segments) or '/'}"
