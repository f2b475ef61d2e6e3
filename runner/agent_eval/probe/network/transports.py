"""Sends model requests to the gateway whatever URL the agent gave, and has each response reach it in its turn."""

import asyncio
import functools
import json
import socket
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from .. import current
from ..importing import when_imported
from ..interception import PROCEED, Call, wrap
from ..patches import Library, Patch, intercepting
from ..time_and_ids.arrivals import ABANDONED, DELAY_HEADER, FAULT_HEADER
from ..time_and_ids.outside import Steps, ask_gateway, held, hold_during, in_order, sleep
from . import detours
from .hosts import is_vocabulary, place_of
from .routing import FOR_A_MODEL, IN_REAL_TIME, WITH_CLOCK, is_for_a_model

_INJECTED = "The request timed out (injected by the case)."

_judged: ContextVar[bool] = ContextVar("judged", default=False)
"""Set while a client that has seen the request's body is sending it through http.client."""

rehearsal: Callable[[Any], Any] | None = None
"""Answers httpx requests during the parent's warm-up, when there is no gateway to ask."""


def install() -> None:
    for library in LIBRARIES:
        library.install()
    when_imported("urllib.request", _patch_urllib)
    when_imported("http.client", _patch_http_client)


@contextmanager
def as_it_is() -> Iterator[None]:
    """For a request that http.client must not reroute."""
    judged = _judged.set(True)
    try:
        yield
    finally:
        _judged.reset(judged)


def gateway_url_for(method: str, url: str, body: Callable[[], Any], mark: str = WITH_CLOCK) -> str | None:
    """None for a request that is neither for a model nor to a tool's host, which the network guard then judges."""
    trial, parts = current.running(), urlsplit(url)
    network = trial.job.network
    if url.startswith(network.gateway) or parts.scheme not in ("http", "https"):
        return None
    if network.gateway.startswith(f"{parts.scheme}://{parts.netloc}/"):
        # For Azure's Responses API, CrewAI keeps only the host of the endpoint that it was given.
        below = url.partition(parts.netloc)[2]
        return f"{network.gateway}/azure{below}" if below.startswith("/openai/") else None
    host, port = place_of(url)
    trial.requests[host] = method.upper(), url
    if f"{host}:{port}" not in network.tool_places and not is_vocabulary(method, url, network.block_hosts):
        if not is_for_a_model(
            url, body, network.provider_hosts, network.model_paths, in_a_tool=bool(current.real_tool.get())
        ):
            return None
        mark = FOR_A_MODEL
    named = parts.netloc.rpartition("@")[2].lower()
    return f"{network.gateway}/{mark}/{parts.scheme}/{named}{parts.path}{'?' if parts.query else ''}{parts.query}"


def _sent(call: Call, url: str, send_to: Callable[[str], None]) -> Steps:
    """The response from a URL that has been rerouted, if it had to be."""
    gateway = current.running().job.network.gateway
    send_to(url)
    if url.startswith(f"{gateway}/"):
        return (yield from ask_gateway(call, lambda name: send_to(f"{gateway}~{name}{url.removeprefix(gateway)}")))
    return (yield from in_order("request", call, held()))


def _timed_out(response: Any, timeout: Any) -> Steps:
    """The message of the timeout that the client must raise in place of this response, if it must."""
    headers = getattr(response, "headers", None) or {}
    fault, delay = headers.get(FAULT_HEADER), float(headers.get(DELAY_HEADER, 0))
    if fault is None and not 0 < _seconds(timeout) < delay:
        yield from sleep(delay) if delay else ()
        return None
    if fault == ABANDONED:
        return "timed out"
    yield from sleep(_seconds(timeout))
    return _INJECTED


def _patch_httpx(httpx: Any) -> None:
    def reroute(call: Call) -> Generator[Any, Any, Any]:
        request = call.args[1]
        if current.trial is None:
            return httpx.Response(200, json=rehearsal(json.loads(request.content))) if rehearsal else (yield PROCEED)
        asked = request.url
        url = gateway_url_for(request.method, str(asked), lambda: getattr(request, "_content", request.stream)) or str(
            asked
        )
        try:
            response = yield from _sent(call, url, lambda final: setattr(request, "url", httpx.URL(final)))
        finally:
            request.url = asked
        if message := (yield from _timed_out(response, request.extensions.get("timeout", {}).get("read"))):
            raise httpx.ReadTimeout(message, request=request)
        return response

    httpx.HTTPTransport.handle_request = wrap(httpx.HTTPTransport.handle_request, reroute)
    httpx.AsyncHTTPTransport.handle_async_request = wrap(httpx.AsyncHTTPTransport.handle_async_request, reroute)


def _share_default_ssl_context(module: Any) -> None:
    """Building one takes 14 ms, and CrewAI builds two for each LLM."""
    create = module.create_ssl_context
    shared = functools.cache(create)

    def create_ssl_context(**options: Any) -> Any:
        return (shared if options.get("verify") is True and not options.get("cert") else create)(**options)

    module.create_ssl_context = create_ssl_context


def _patch_requests(requests: Any) -> None:
    def reroute(call: Call) -> Generator[Any, Any, Any]:
        if current.trial is None:
            return (yield PROCEED)
        request = call.args[1]
        asked = request.url
        url = gateway_url_for(request.method, asked, lambda: request.body) or asked
        try:
            with as_it_is():
                response = yield from _sent(call, url, lambda final: setattr(request, "url", final))
        finally:
            request.url = asked
        if message := (yield from _timed_out(response, call.kwargs.get("timeout"))):
            raise requests.ReadTimeout(message, request=request)
        return response

    requests.adapters.HTTPAdapter.send = wrap(requests.adapters.HTTPAdapter.send, reroute)


def _patch_aiohttp(aiohttp: Any) -> None:
    def reroute(call: Call) -> Generator[Any, Any, Any]:
        if current.trial is None:
            return (yield PROCEED)
        session, method, url = call.args
        body = call.kwargs.get("json") or call.kwargs.get("data")
        asked = str(session._build_url(url))
        if asked.startswith(("ws:", "wss:")) and not current.real_tool.get():
            detours.check_websocket(asked)

        def send_to(final: str) -> None:
            call.args = session, method, url if final == asked else final

        response = yield from _sent(call, gateway_url_for(method, asked, lambda: body) or asked, send_to)
        timeout = getattr(call.kwargs.get("timeout"), "total", session.timeout.total)
        if message := (yield from _timed_out(response, timeout)):
            response.release()
            raise asyncio.TimeoutError(message)
        return response

    aiohttp.ClientSession._request = wrap(aiohttp.ClientSession._request, reroute)
    hold_during(aiohttp.StreamReader, "_wait")


def _patch_urllib(urllib: Any) -> None:
    def reroute(call: Call) -> Generator[Any, Any, Any]:
        if current.trial is None:
            return (yield PROCEED)
        opener, request, *rest = call.args

        def send_to(final: str) -> None:
            if final != request.full_url:
                rerouted = urllib.Request(
                    final, request.data, dict(request.header_items()), method=request.get_method()
                )
                rerouted.timeout = request.timeout
                call.args = opener, rerouted, *rest

        url = gateway_url_for(request.get_method(), request.full_url, lambda: request.data) or request.full_url
        with as_it_is():
            response = yield from _sent(call, url, send_to)
        if message := (yield from _timed_out(response, request.timeout)):
            raise TimeoutError(message)
        return response

    urllib.OpenerDirector._open = wrap(urllib.OpenerDirector._open, reroute)


def _patch_http_client(client: Any) -> None:
    """For what uses it or urllib3 directly, as botocore does."""
    put_request = client.HTTPConnection.putrequest

    def swap_socket(connection: Any, new: socket.socket | None) -> None:
        # Closing the connection itself would make urllib3 forget the request that it has begun.
        if connection.sock:
            connection.sock.close()
        connection.sock = new

    @functools.wraps(put_request)
    def reroute(connection: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        if vars(connection).pop("_leads_to_gateway", False):
            swap_socket(connection, None)
        if current.trial and not _judged.get():
            scheme = "https" if connection.default_port == 443 else "http"
            host = f"[{connection.host}]" if ":" in connection.host else connection.host
            port = "" if connection.port in (None, connection.default_port) else f":{connection.port}"
            asked = f"{scheme}://{host}{port}{url}" if url.startswith("/") else url
            if rerouted := gateway_url_for(
                method, asked, lambda: connection if method == "POST" else None, IN_REAL_TIME
            ):
                gateway = urlsplit(rerouted)
                swap_socket(connection, socket.create_connection((gateway.hostname, gateway.port or 80)))
                connection._leads_to_gateway, url = True, rerouted.partition(gateway.netloc)[2]
        return put_request(connection, method, url, *args, **kwargs)

    client.HTTPConnection.putrequest = reroute


def _seconds(timeout: Any) -> float:
    timeout = timeout[-1] if isinstance(timeout, tuple) else timeout
    return timeout if isinstance(timeout, int | float) else 0


def _httpx(name: str, core: str, tested: list[str]) -> Library:
    patches = [
        Patch(name, ["HTTPTransport.handle_request", "AsyncHTTPTransport.handle_async_request"], _patch_httpx),
        intercepting(f"{core}._backends.anyio", ["AnyIOStream.read"], lambda _: held(), "optional"),
        Patch(f"{name}._transports.default", ["create_ssl_context"], _share_default_ssl_context, "shortcut"),
    ]
    return Library(name, name, patches, tested)


LIBRARIES = [
    _httpx("httpx", "httpcore", tested=["0.28.1", "0.29.0"]),
    _httpx("httpx2", "httpcore2", tested=["2.14.0", "2.18.1", "2.18.4", "2.18.5"]),
    Library("requests", "requests", [Patch("requests", ["adapters.HTTPAdapter.send"], _patch_requests)]),
    Library("aiohttp", "aiohttp", [Patch("aiohttp", ["ClientSession._request", "StreamReader._wait"], _patch_aiohttp)]),
    *detours.LIBRARIES,
]
