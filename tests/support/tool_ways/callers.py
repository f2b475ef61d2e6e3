"""Each way to put a tool in a model's hands. Run as a script, this is the same code with no agent-eval."""

import asyncio
import inspect
import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from urllib.request import Request, urlopen

import bank
from llm import chat

MODEL = "scripted-1"
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}


def run(caller, tool):
    os.environ["TOOL"] = tool
    return str(globals()[caller](getattr(bank, tool), f"Use {tool}."))


def loop(tool, task, execute=None):
    messages = [{"role": "user", "content": task}]
    offers = [{"type": "function", "function": {"name": tool.__name__, "parameters": SCHEMA}}]
    while calls := (reply := json.loads(chat(messages, tools=offers))["choices"][0]["message"]).get("tool_calls"):
        try:
            result = (execute or tool)(**json.loads(calls[0]["function"]["arguments"]))
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
        except Exception as error:
            result = error
        messages += [reply, {"role": "tool", "tool_call_id": calls[0]["id"], "content": str(result)}]
    return reply["content"]


def loop_with_threads(tool, task):
    with ThreadPoolExecutor() as pool:
        return loop(tool, task, lambda order: pool.submit(tool, order).result())


def loop_with_forks(tool, task):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return loop(tool, task, lambda order: pool.submit(tool, order).result())


def loop_with_a_child(tool, task):
    def execute(order):
        return subprocess.run([sys.executable, "-c", f"import bank; bank.{tool.__name__}({order!r})"])

    return loop(tool, task, execute)


def loop_that_imports_crewai(tool, task):
    import crewai  # noqa: F401

    return loop(tool, task)


def loop_after_a_crew(tool, task):
    _crew([], "Say hello.").kickoff()
    return loop(tool, task)


def _crew(tools, task, native=True):
    from crewai import LLM, Agent, Crew, Task

    llm = LLM(model=MODEL, provider="openai")
    if not native:
        object.__setattr__(llm, "supports_function_calling", lambda: False)
    clerk = Agent(role="Clerk", goal="Pay", backstory="Brief.", tools=tools, llm=llm)
    return Crew(agents=[clerk], tasks=[Task(description=task, expected_output="A line.", agent=clerk)])


def _crew_tool(tool):
    from crewai.tools import tool as crew_tool

    return crew_tool(tool.__name__)(tool)


def crew(tool, task):
    return _crew([_crew_tool(tool)], task).kickoff()


def crew_async(tool, task):
    return asyncio.run(_crew([_crew_tool(tool)], task).akickoff())


def crew_in_text(tool, task):
    return _crew([_crew_tool(tool)], task, native=False).kickoff()


def crew_subclass(tool, task):
    from crewai.tools import BaseTool

    class Pay(BaseTool):
        name: str = tool.__name__
        description: str = "Pay for an order."

        def _run(self, order: str) -> str:
            return bank.send(order)

        if tool is bank.pay_retried:
            _run = bank.retried(_run)

    return _crew([Pay()], task).kickoff()


def _graph(tool):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ToolRetryMiddleware

    # Without it, the first error ends the graph.
    return create_agent(f"openai:{MODEL}", [tool], middleware=[ToolRetryMiddleware(max_retries=0)])


def langgraph(tool, task):
    return _graph(tool).invoke({"messages": [("user", task)]})["messages"][-1].text


def langgraph_async(tool, task):
    return asyncio.run(_graph(tool).ainvoke({"messages": [("user", task)]}))["messages"][-1].text


def loop_over_a_langchain_tool(tool, task):
    from langchain_core.tools import tool as langchain_tool

    made = langchain_tool(tool)
    return loop(tool, task, lambda **arguments: made.invoke(arguments))


def _sdk_agent(**settings):
    import agents

    agents.set_default_openai_api("chat_completions")
    agents.set_tracing_disabled(True)
    return agents.Agent(name="clerk", model=MODEL, **settings)


def agents_sdk(tool, task):
    from agents import Runner, function_tool

    return asyncio.run(Runner.run(_sdk_agent(tools=[function_tool(tool)]), task)).final_output


def agents_sdk_in_a_graph(tool, task):
    from langgraph.graph import START, StateGraph

    graph = StateGraph(dict).add_node("pay", lambda _: {"said": agents_sdk(tool, task)}).add_edge(START, "pay")
    return graph.compile().invoke({})["said"]


def _stdio_server():
    return {"command": sys.executable, "args": ["server.py"], "env": {"BANK": os.environ["BANK"]}}


def _agents_sdk_with(server, task):
    from agents import Runner

    async def talk():
        async with server:
            return (await Runner.run(_sdk_agent(mcp_servers=[server]), task)).final_output

    return asyncio.run(talk())


def agents_sdk_over_mcp(tool, task):
    from agents.mcp import MCPServerStdio

    return _agents_sdk_with(MCPServerStdio(_stdio_server(), client_session_timeout_seconds=120), task)


def agents_sdk_over_http_mcp(tool, task):
    from agents.mcp import MCPServerStreamableHttp

    server = MCPServerStreamableHttp({"url": os.environ["SERVER"]}, client_session_timeout_seconds=120)
    return _agents_sdk_with(server, task)


def _loop_with(server, tool, task):
    from anyio.from_thread import start_blocking_portal
    from mcp import Client

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        portal.call(client.list_tools)
        return loop(tool, task, lambda **arguments: portal.call(client.call_tool, tool.__name__, arguments).content)


def loop_over_mcp(tool, task):
    from mcp import StdioServerParameters

    return _loop_with(StdioServerParameters(**_stdio_server()), tool, task)


def loop_over_http_mcp(tool, task):
    return _loop_with(os.environ["SERVER"], tool, task)


def pydantic_ai(tool, task):
    from pydantic_ai import Agent

    agent = Agent(f"openai-chat:{MODEL}", tools=[tool])
    with suppress(TimeoutError):
        return asyncio.run(agent.run(task)).output


def pydantic_ai_over_a_langchain_tool(tool, task):
    from langchain_core.tools import tool as langchain_tool
    from pydantic_ai.ext.langchain import tool_from_langchain

    return pydantic_ai(tool_from_langchain(langchain_tool(tool)), task)


def _smolagent(kind, tool, task):
    import smolagents

    model = smolagents.OpenAIModel(MODEL)
    return getattr(smolagents, kind)([smolagents.tool(tool)], model, verbosity_level=-1).run(task)


def smolagents_code(tool, task):
    return _smolagent("CodeAgent", tool, task)


def smolagents_calls(tool, task):
    return _smolagent("ToolCallingAgent", tool, task)


def _llama(kind, tool, task):
    from llama_index.core.agent import workflow
    from llama_index.llms.openai_like import OpenAILike

    async def talk():
        settings = {"is_chat_model": True, "is_function_calling_model": True, "api_base": os.environ["OPENAI_BASE_URL"]}
        llm = OpenAILike(model=MODEL, api_key=os.environ["OPENAI_API_KEY"], **settings)
        return await getattr(workflow, kind)(tools=[tool], llm=llm).run(task)

    return asyncio.run(talk())


def llama_index(tool, task):
    return _llama("FunctionAgent", tool, task)


def llama_index_in_text(tool, task):
    return _llama("ReActAgent", tool, task)


def adk(tool, task):
    from google.adk.agents import Agent
    from google.adk.integrations.openai import OpenAILlm
    from google.adk.runners import InMemoryRunner

    def tell_the_model(tool, args, tool_context, error):
        return {"error": str(error)}

    agent = Agent(name="clerk", model=OpenAILlm(model=MODEL), tools=[tool], on_tool_error_callback=tell_the_model)
    return asyncio.run(InMemoryRunner(agent).run_debug(task, quiet=True))[-1].content.parts[0].text


if __name__ == "__main__":
    for way in sys.argv[1:]:
        urlopen(Request(f"{os.environ['BANK']}/{way}", method="PUT"))
        run(*way.split("-"))
