"""Finds what in a project could be the agent, the likeliest first."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from agent_eval.scaffolding.sources import Function, Source, assignments, dotted, last_name

Kind = Literal["flow", "crew", "function", "graph", "agent", "script"]

_MODEL_CALL = re.compile(
    r"\.(completions|responses|messages)\.(create|parse|stream)$|\.generate_content\w*$|\bRunner\.run\w*$"
    r"|\.(kickoff\w*|akickoff|a?invoke|run_sync|run_stream)$|\ba?completion$|\bollama\.chat$|(?i:agent)\.run$"
)
_MODEL_PATH = re.compile(r"/chat/completions|/v1/(messages|responses)|:generateContent")
_AGENT_PACKAGES = ("crewai", "agents", "pydantic_ai")
_GRAPH_BUILDERS = ("compile", "create_react_agent", "create_agent")
_ENTRY_NAME = re.compile(r"run|answer|respond|reply|chat|handle|agent|ask")


@dataclass(frozen=True)
class Target:
    kind: Kind
    source: Source
    name: str
    node: ast.AST
    owner: ast.ClassDef | None = None
    """Of a method."""

    @property
    def reference(self) -> str:
        return f"{self.source.module}:{self.name}"


def find_targets(sources: list[Source], tools: Collection[str] = (), served: Sequence[str] = ()) -> list[Target]:
    """A Flow runs crews, and a function that takes the user's input runs whatever agent objects there are.

    `served` are the graphs that the project itself names.
    """
    objects = [target for source in sources for target in _objects(source)]
    mentioned = {name for target in objects for name in _names_in(target.node) - {target.name}}
    functions = [target for target in _entry_functions(sources) if target.name not in tools]
    functions = functions or [target for source in sources for target in _entry_methods(source)]
    named = [
        Target("graph", source, name, source.tree)
        for each in served
        for module, _, name in [each.partition(":")]
        for source in sources
        if source.module == module
    ]
    # Importing one of these would run the agent, or wait for a person.
    eager = [source for source in sources if any(map(_runs_or_asks, source.on_import))]
    scripts = [
        Target("script", source, "__main__", source.tree) for source in sources if _is_script(source, source in eager)
    ]

    # Of agents that hand over to each other, the rest of the project knows the first best.
    statements = (node for source in sources for node in source.nodes if isinstance(node, ast.ImportFrom))
    imports = Counter(alias.name for node in statements for alias in node.names)

    def rank(target: Target) -> tuple[object, ...]:
        is_main = isinstance(target.node, Function) and target.kind == "function" and not parameters(target.node)
        order = 5 if is_main else ["flow", "crew", "function", "graph", "agent", "", "script"].index(target.kind)
        is_named_so = bool(_ENTRY_NAME.search(target.name))
        return (
            _needs_dependencies(target),
            order,
            target.name in mentioned,
            not is_named_so,
            -imports[target.name],
            target.source.file.count("/"),
        )

    importable = (
        target for target in (*objects, *functions) if target.source not in eager and target.reference not in served
    )
    return [*named, *sorted([*importable, *scripts], key=rank)]


def _needs_dependencies(target: Target) -> bool:
    """Whatever code of the project runs such an agent knows how to make them."""
    return isinstance(target.node, ast.Call) and any(each.arg == "deps_type" for each in target.node.keywords)


def _runs_or_asks(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and (dotted(node) == "input" or bool(_MODEL_CALL.search(dotted(node))))


def _is_script(source: Source, is_eager: bool) -> bool:
    """One that calls a model in its main block, or when it is imported."""
    block = source.tree if is_eager else source.main_block
    return block is not None and _calls_a_model(block)


def target_named(reference: str, sources: list[Source]) -> Target | None:
    defined = (
        Target("function", source, function.name, function) for source in sources for function in source.functions
    )
    return next((target for target in (*find_targets(sources), *defined) if target.reference == reference), None)


def parameters(function: Function) -> list[tuple[ast.arg, ast.expr | None]]:
    """Each parameter that can be given by name, with its default."""
    signature = function.args
    defaults = [None] * len(signature.args) + [*signature.defaults]
    named = zip(signature.args, defaults[len(defaults) - len(signature.args) :], strict=True)
    every = [*named, *zip(signature.kwonlyargs, signature.kw_defaults, strict=True)]
    return [(parameter, default) for parameter, default in every if parameter.arg != "self"]


def _objects(source: Source) -> Iterator[Target]:
    packages = set(source.imported.values())
    for node in source.classes:
        if "crewai" in packages and "Flow" in map(last_name, node.bases):
            yield Target("flow", source, node.name, node)
        elif "CrewBase" in map(last_name, node.decorator_list):
            yield Target("crew", source, node.name, node)
        else:
            methods = (each for each in node.body if isinstance(each, Function) and not each.name.startswith("_"))
            for method in (each for each in methods if any(_is_crew(part, source) for part in ast.walk(each))):
                if not any("tool" in last_name(each) for each in method.decorator_list):
                    yield Target("crew", source, f"{node.name}.{method.name}", method, node)
    for function in source.functions:
        if any(isinstance(node, ast.Return) and _is_crew(node.value, source) for node in ast.walk(function)):
            yield Target("crew", source, function.name, function)
    for name, value, _ in assignments(source.tree.body):
        if not isinstance(value, ast.Call):
            continue
        package = source.imported.get(dotted(value).partition(".")[0])
        if _is_crew(value, source):
            yield Target("crew", source, name, value)
        elif last_name(value) == "Agent" and package in _AGENT_PACKAGES:
            yield Target("agent", source, name, value)
        elif last_name(value) in _GRAPH_BUILDERS and package not in ("re", "regex") and _uses_graphs(packages):
            yield Target("graph", source, name, value)


def _is_crew(node: ast.AST | None, source: Source) -> bool:
    return isinstance(node, ast.Call) and last_name(node) == "Crew" and "crewai" in source.imported.values()


def _uses_graphs(packages: set[str]) -> bool:
    return bool(packages & {"langgraph", "langchain"})


def _entry_functions(sources: list[Source]) -> list[Target]:
    """Public functions that lead to a model and that no other such function uses, scripts' mains aside."""
    definitions = [(source, node) for source in sources for node in (*source.functions, *source.classes)]
    uses = {node: _names_in(node) - {node.name} for _, node in definitions}
    reaching = {node for _, node in definitions if _calls_a_model(node)}
    while True:
        names = {node.name for node in reaching}
        if not (callers := {node for node in uses if node not in reaching and uses[node] & names}):
            break
        reaching |= callers
    candidates = [
        Target("function", source, node.name, node)
        for source, node in definitions
        if node in reaching and isinstance(node, Function) and not node.name.startswith("_")
        if not any(_is_tool_or_page(each) for each in node.decorator_list)
    ]
    # A web handler takes a request object, which no case can give, so the function that it calls is the agent.
    callable_ones = [target for target in candidates if _takes_plain_values(target.node)]
    users: list[ast.AST] = [
        target.node for target in callable_ones if isinstance(target.node, Function) and parameters(target.node)
    ]
    users += [node for source in sources for node in source.nodes if last_name(node) == "add_node"]
    inner = {name for user in users for name in _names_in(user) - {getattr(user, "name", "")}}
    return [target for target in callable_ones if target.name not in inner]


def _entry_methods(source: Source) -> Iterator[Target]:
    """Public methods that call a model, of classes that can be made without arguments."""
    for owner in (node for node in source.classes if not (node.bases or node.decorator_list)):
        methods = {each.name: each for each in owner.body if isinstance(each, Function)}
        needs = [default for _, default in parameters(methods["__init__"])] if "__init__" in methods else []
        for name, method in methods.items() if None not in needs else ():
            if (
                not name.startswith("_")
                and _calls_a_model(method)
                and parameters(method)
                and _takes_plain_values(method)
            ):
                yield Target("function", source, f"{owner.name}.{name}", method, owner)


def _is_tool_or_page(decorator: ast.expr) -> bool:
    """A GET endpoint takes no message: it shows a page, or says that the service is up."""
    name = last_name(decorator)
    return "tool" in name or name == "get" or (name == "route" and "POST" not in ast.unparse(decorator).upper())


def _calls_a_model(definition: ast.AST) -> bool:
    return any(
        (isinstance(node, ast.Call) and _MODEL_CALL.search(dotted(node)))
        or (isinstance(node, ast.Constant) and isinstance(node.value, str) and _MODEL_PATH.search(node.value))
        for node in ast.walk(definition)
    )


def _takes_plain_values(function: ast.AST) -> bool:
    assert isinstance(function, Function)
    plain = re.compile(r"(str|int|float|bool|list|dict|List|Dict|Optional|Sequence|Mapping|Any|Literal)\b")
    required = [parameter for parameter, default in parameters(function) if default is None]
    return all(
        plain.match(ast.unparse(each.annotation)) if each.annotation else each.arg not in ("client", "request", "llm")
        for each in required
    )


def _names_in(definition: ast.AST) -> set[str]:
    """An attribute counts only where it may be a module's, as in `llm.ask`, and not in `Runner.run`."""
    return {
        last_name(node)
        for node in ast.walk(definition)
        if isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and not _MODEL_CALL.search(dotted(node)))
    }
