"""The text of the first agent-eval.yml and the first case."""

import json
import re
from collections.abc import Iterator
from typing import Any

from agent_eval.scaffolding.survey import Survey
from agent_eval.suite.documents import plain_scalar
from agent_eval.suite.judge import JudgeSettings

CASES_DIRECTORY = "evals/cases"
_MOST_STEPS = 200


def config_text(found: Survey) -> str:
    sections = (_target, _cases, _tools, _variables, _bundles, _tiers)
    return "\n\n".join("\n".join(section(found)) for section in sections) + "\n"


def case_text(found: Survey) -> str:
    inputs = found.inputs
    lines = ["- id: first", "  inputs:" if inputs.values else "  inputs: {}"]
    for name, value in inputs.values.items():
        lines.append(
            f"    {yaml_line(name)}: {yaml_line(value)}" + "  # made up: put in a real one" * (name in inputs.made_up)
        )
    if inputs.replies:
        lines.append(f"  replies: {yaml_line(['example'] * inputs.replies)}  # made up: what a person types")
    step = f"    must_visit: [{yaml_line(found.first_step)}]  # the Flow gets going"
    lines += [
        "  expect:",
        step if found.first_step else r"    matches: '\w'  # the answer is not empty",
        f"    max_steps: {_MOST_STEPS}  # model and tool calls together: the agent does not loop",
    ]
    if inputs.placeholders:
        unfilled = yaml_line([f"{{{name}}}" for name in inputs.placeholders])
        lines.append(f"    must_not_mention: {unfilled}  # every placeholder was filled in")
    lines += [
        "    # Those catch only a broken agent. Say what a good answer holds:",
        "    # must_mention: [a word of it]",
        "    # max_len: 2000",
        "    # max_total_tokens: 20000",
    ]
    if found.tools:
        name = yaml_line(found.tools[0].name)
        lines += [f"    # must_call: [{name}]", "  # tools:  # what each fixture gives back", f"  #   {name}:"]
        lines.append("  #     responses: [{return: what the real tool would return}]")
    return "\n".join(lines) + "\n"


def _target(found: Survey) -> Iterator[str]:
    if found.layout:
        yield f"# The target is the {found.layout.type} of [tool.crewai] in pyproject.toml. For another:"
        yield "# target: package.module:name"
        return
    yield "# The agent. It is given each case's inputs."
    yield f"target: {yaml_line(found.target)}"
    yield from (f"# target: {other}" for other in found.other_targets[:5])


def _cases(_: Survey) -> Iterator[str]:
    yield f"cases: [{CASES_DIRECTORY}/*.yml]"


def _tools(found: Survey) -> Iterator[str]:
    yield "# A tool is not executed until you choose its mode:"
    yield "#   fixture   never executed; each case says what it returns. For anything that writes."
    yield "#   recorded  executed while recording, then replayed. For tools that only read."
    yield "#   real      executed every time. For pure functions."
    if found.library_tools:
        yield f"# A run that calls {', '.join(found.library_tools)} prints the line to add here."
    if not found.tools:
        yield from ("# tools:", "#   search_orders: recorded")
        return
    yield "tools:"
    for tool in found.tools:
        mode = f'{{mode: fixture, function: "{tool.function}"}}' if tool.function else "fixture"
        yield f"  {yaml_line(tool.name)}: {mode}  # {tool.file}"


def _variables(found: Survey) -> Iterator[str]:
    yield "# The agent inherits no variables and does not see .env. Put its settings here, but never a secret."
    if found.other_variables:
        yield f"# It reads {', '.join(found.other_variables)}. Name a tool's secrets under that tool's `env`."
    variables = found.env | ({"PYTHONPATH": found.search_path} if found.search_path else {})
    yield "env:" if variables else "# env: {MODEL: my-model}"
    yield from (f"  {name}: {yaml_line(value)}" for name, value in variables.items())


def _bundles(found: Survey) -> Iterator[str]:
    yield "# Reports say which bundle a change belongs to. The files that the agent reads are sorted without this."
    yield "# bundles:"
    yield from (
        f"#   {name}: {yaml_line(globs)}" for name, globs in (found.bundles or {"behavior": ["prompts/**"]}).items()
    )


def _tiers(found: Survey) -> Iterator[str]:
    if found.has_tests:
        yield "# Runs first, without keys. Name the tests that need no model."
        yield from ("# unit: {command: pytest}", "")
    judge = JudgeSettings()
    yield "judge:  # runs only with --tier judge"
    yield from (f"  model: {judge.model}", f"  iterations: {judge.iterations}", f"  min_score: {judge.min_score}")


def yaml_line(value: Any) -> str:
    """One line of YAML. JSON is YAML, so all but the plainest words are written as that."""
    is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z_][\w./:-]*(?<!:)", value, re.ASCII)
    if is_word and plain_scalar(value) == value:
        return str(value)
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)
