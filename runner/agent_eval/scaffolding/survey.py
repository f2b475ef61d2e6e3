"""All that `init` can learn of a project by reading it."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from dotenv import dotenv_values

from agent_eval.checks.text import plain_name
from agent_eval.errors import UsageError
from agent_eval.gateway.providers import Provider, Providers, provider_variables
from agent_eval.probe.job import CrewLayout
from agent_eval.scaffolding.inputs import Inputs, find_inputs
from agent_eval.scaffolding.node import node_target
from agent_eval.scaffolding.sources import Function, Source, agent_files, last_name, read_sources
from agent_eval.scaffolding.targets import Target, find_targets, target_named
from agent_eval.scaffolding.tools import Tool, find_tools, library_tools
from agent_eval.scrubbing import Scrubber
from agent_eval.suite.documents import parse_yaml, read_text
from agent_eval.suite.settings import Settings
from agent_eval.targets.crew_layout import find_layout, names_a_layout
from agent_eval.values import value_at

_NO_SETTINGS = Settings(cases=["none"])
_MODEL_SETTING = re.compile(r"(\w+_)?(MODEL|MODEL_NAME|MODEL_ID|API_VERSION|DEPLOYMENT|DEPLOYMENT_NAME)")
_VARIABLE_READ = re.compile(
    r"""(?:environ\[|environ\.get\(|getenv\(|\bconfig\((?=.[A-Z]))\s*["'](\w+)["'](?!\]\s*=[^=])"""
)
_BUNDLE_FOLDERS = {"prompts": "behavior", "skills": "behavior", "knowledge": "context", "tools": "tool"}


@dataclass(frozen=True)
class Survey:
    target: str | dict[str, Any] | None
    """As the config has it. None where `[tool.crewai]` tells it."""
    layout: CrewLayout | None
    other_targets: list[str]
    inputs: Inputs
    tools: list[Tool]
    library_tools: list[str]
    """Classes whose tools' names only a run will show."""
    first_step: str | None
    """Of a Flow."""
    search_path: str | None
    """The target's folder, if it imports its neighbours as a script does."""
    bundles: dict[str, list[str]]
    env: dict[str, str]
    """Settings of .env that choose a model. Nothing else of that file is copied."""
    other_variables: list[str]
    secrets: list[str]
    has_tests: bool


def survey(project: Path, reference: str | dict[str, Any] | None, *, needs_target: bool) -> Survey:
    files = agent_files(project)
    sources = read_sources(project, files)
    own_tools, (from_libraries, unnamed) = find_tools(sources), library_tools(project, sources)
    candidates = find_targets(sources, {tool.name for tool in own_tools}, _served_graphs(project))
    layout = find_layout(project) if needs_target and not reference and names_a_layout(project) else None
    if layout:
        found = (each for each in candidates if (each.source.module, each.kind) == (layout.module, layout.type))
        target, candidates = next(found, None), []
    elif reference or not needs_target:
        target, candidates = target_named(reference, sources) if isinstance(reference, str) else None, []
    elif candidates:
        target, reference = candidates[0], candidates.pop(0).reference
    elif reference := node_target(project, files):
        target = None
    else:
        raise UsageError(
            f"found no crew, Flow, agent or function that calls a model in {project}. "
            "Name yours with --target package.module:name, or with --command for another language"
        )
    settings = {name: value for name, value in dotenv_values(project / ".env", encoding="utf-8-sig").items() if value}
    scrub = Scrubber(value for name, value in settings.items() if not _MODEL_SETTING.fullmatch(name))
    env = {name: value for name, value in settings.items() if _MODEL_SETTING.fullmatch(name) and scrub(value) == value}
    inputs = find_inputs(project, layout, target, sources)
    if isinstance(reference, dict):
        inputs.add("message")
    read = {name for source in sources for name in _VARIABLE_READ.findall(source.text)}
    return Survey(
        target=reference,
        layout=layout,
        other_targets=[each.reference for each in candidates],
        inputs=inputs,
        tools=list({plain_name(tool.name): tool for tool in (*from_libraries, *own_tools)}.values()),
        library_tools=unnamed,
        first_step=_first_step(target) if target and target.kind == "flow" else None,
        search_path=target.source.folder_for_imports(sources) if target else None,
        bundles=_likely_bundles(files),
        env=env,
        other_variables=sorted(read - set(env) - set(provider_variables(_NO_SETTINGS))),
        secrets=_secrets(project, files, sources, settings),
        has_tests=any(project.glob("test*/**/test_*.py")) or any(project.glob("test_*.py")),
    )


def _served_graphs(project: Path) -> list[str]:
    """Those that langgraph.json names, as references."""
    file = project / "langgraph.json"
    document = parse_yaml(read_text(file, file.name), file.name) if file.is_file() else {}
    graphs = value_at(document, ["graphs"])
    paths = (
        (each.get("path", "") if isinstance(each, dict) else each for each in graphs.values())
        if isinstance(graphs, dict)
        else ()
    )
    return [re.sub(r"^(\./)?(src/)?|(/__init__)?\.py(?=:)", "", str(path)).replace("/", ".") for path in paths]


def _first_step(flow: Target) -> str | None:
    methods = (node for node in ast.walk(flow.node) if isinstance(node, Function))
    return next((node.name for node in methods if "start" in map(last_name, node.decorator_list)), None)


def _likely_bundles(files: list[str]) -> dict[str, list[str]]:
    bundles: dict[str, dict[str, None]] = {}
    for path in map(PurePosixPath, files):
        folder = next((parent for parent in reversed(path.parents) if parent.name in _BUNDLE_FOLDERS), None)
        if folder:
            bundles.setdefault(_BUNDLE_FOLDERS[folder.name], {})[f"{folder}/**"] = None
        elif re.search(r"(^|/)((agents|tasks)\.ya?ml|(crew|agent|agents/[^/]+)\.jsonc?|prompts?\.\w+)$", str(path)):
            bundles.setdefault("behavior", {})[str(path)] = None
    return {name: list(globs) for name, globs in sorted(bundles.items())}


def _secrets(project: Path, files: list[str], sources: list[Source], settings: dict[str, str]) -> list[str]:
    """What the workflow must pass on. A key goes with its endpoint, or it would be sent to the default host."""
    providers = [each for each in Providers(_NO_SETTINGS, settings).by_name.values() if each.key_variables]
    definitions = (project / name for name in files if re.search(r"(^|/)(agents?\.\w+|agents/[^/]+\.jsonc?)$", name))
    texts = [*(source.text for source in sources), *(path.read_text(errors="replace") for path in definitions)]
    text = re.sub(r"(?m)^\s*(//|#).*", "", "\n".join([*texts, *(f'"{value}' for value in settings.values())]))
    in_use = [each for each in providers if each.key] or [each for each in providers if _is_named(each, text)]
    names = []
    for provider in in_use or providers[:1]:
        names.append(next((name for name in provider.key_variables if name in settings), provider.key_variables[0]))
        endpoints = [name for name in (*provider.url_variables, *provider.url_aliases) if name in settings]
        names += endpoints or ([] if provider.url else provider.url_variables[:1])
    return names


def _is_named(provider: Provider, text: str) -> bool:
    name = provider.name
    return bool(
        re.search(rf"""(import |from |langchain_){name}\b|["' ]{name}[/:]\w|{provider.key_variables[0]}""", text)
    )
