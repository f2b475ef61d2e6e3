"""One trial's network as a source of tool calls: its HTTP routes, its MCP servers, and all that is refused."""

import asyncio
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from agent_eval.gateway.session import Session
from agent_eval.gateway.web_requests import WebRequest, end_to_end
from agent_eval.probe.network.hosts import LOOPBACK, is_vocabulary, place_of
from agent_eval.suite.settings import Settings
from agent_eval.tools.broker import ToolBroker
from agent_eval.tools.http_tools import HttpTools
from agent_eval.tools.mcp import McpSession
from agent_eval.tools.mcp_transports import HttpServer, serve_relay
from agent_eval.tools.reach import Reach
from agent_eval.tools.server_code import server_code
from agent_eval.tools.vocabularies import read_vocabulary
from agent_eval.trace import Obstacle


class Network:
    def __init__(
        self,
        settings: Settings,
        session: Session,
        broker: ToolBroker,
        reach: Reach,
        root: Path,
        python: Path,
        why_not_live: str | None,
    ) -> None:
        self.server_files: set[str] = set()
        self._settings, self._session, self._broker, self._reach = settings, session, broker, reach
        self._root, self._python, self._why_not_live = root, python, why_not_live
        self._tools, self._servers = HttpTools(session, broker), dict[str, HttpServer]()

    def claims(self, method: str, url: str) -> bool:
        return bool(self._server_at(url) or self._tools.find(method, url))

    def lets_through(self, host: str, port: int) -> bool:
        return self._reach.lets_through(LOOPBACK[0] if host in LOOPBACK else host, port)

    async def answer(self, request: WebRequest) -> web.StreamResponse:
        method, url = request.raw.method, request.url
        if name := self._server_at(url):
            if name not in self._servers:
                self._servers[name] = HttpServer(self._mcp_session(name, process=1), self._session.upstream)
            return await self._servers[name].answer(request)
        if found := self._tools.find(method, url):
            return await self._tools.answer(request, *found)
        if is_vocabulary(method, url, self._settings.block_hosts):
            return await self._vocabulary(url)
        if self._reach.admits_request(*place_of(url), (method, url)):
            with suppress(aiohttp.ClientError, TimeoutError, ConnectionError):
                return await self._pass_on(request)
        if request.raw.transport:
            request.raw.transport.abort()
        return web.Response()

    async def serve_relay(
        self, name: str, process: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        await serve_relay(self._mcp_session(name, process), reader, writer)

    def _mcp_session(self, name: str, process: int) -> McpSession:
        code = server_code(self._root, self._settings.mcp[name].command or [])
        self.server_files.update(code)
        return McpSession(name, self._session, self._broker, code, self._why_not_live, process)

    def _server_at(self, url: str) -> str | None:
        def address(url: str) -> object:
            return place_of(url), urlsplit(url).path.rstrip("/")

        servers = self._settings.mcp.items()
        return next((name for name, server in servers if server.url and address(server.url) == address(url)), None)

    async def _vocabulary(self, url: str) -> web.Response:
        try:
            with self._session.waiting.for_a_request(self._session.on_waiting):
                return web.Response(body=await asyncio.to_thread(read_vocabulary, url, self._python.parent.parent))
        except OSError as error:
            message = (
                f"tiktoken needs {url}, which could not be downloaded: {error}. Run once with a network, "
                "or set TIKTOKEN_CACHE_DIR to a folder in which tiktoken has stored it"
            )
            self._session.halt(Obstacle(status="unavailable", source="runner", message=message))
            return web.Response(status=502)

    async def _pass_on(self, request: WebRequest) -> web.StreamResponse:
        async with request.sent_on(self._session.upstream) as far:
            response = web.StreamResponse(status=far.status, headers=end_to_end(far.headers))
            await response.prepare(request.raw)
            async for chunk in far.content.iter_any():
                await response.write(chunk)
        return response
