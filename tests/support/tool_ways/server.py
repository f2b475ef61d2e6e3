"""An MCP server whose tools are the bank's: over stdio, or over HTTP on the port that it is given."""

import sys

import bank
from mcp.server.mcpserver import MCPServer

server = MCPServer("bank")
for tool in (bank.pay_sync, bank.pay_async, bank.pay_in_child, bank.pay_retried):
    server.tool()(tool)
server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
