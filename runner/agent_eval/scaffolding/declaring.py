"""Writes the declarations that a `record` found missing into agent-eval.yml, and keeps its comments."""

from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap

from agent_eval.checks.text import plain_name
from agent_eval.reports.escape import one_line
from agent_eval.results.run import Results
from agent_eval.suite.editing import as_written, editing
from agent_eval.suite.load import SETTINGS_FILE

_MARK = "placeholder: put in what the tool really returns"
_MODES = ("fixture", "recorded", "real")
_EXPLANATION = """Choose a mode for each tool:
  fixture   never executed; it gets a placeholder response. For anything that writes.
  recorded  executed while recording, then replayed. For tools that only read.
  real      executed every time. For pure functions."""


def ask_for_modes(results: Results) -> dict[str, str]:
    print(f"\n{_EXPLANATION}")
    modes = {}
    for name in results.missing_tools:
        answer = ""
        while answer not in (*_MODES, "skip"):
            answer = input(f"{one_line(name)} [fixture, recorded, real or skip]: ").strip().lower()
        if answer != "skip":
            modes[name] = answer
    return modes


def declare(project: Path, results: Results, modes: dict[str, str]) -> None:
    """The comments below a line hang on that line, so nothing is added after the last line of anything."""
    with editing(project, SETTINGS_FILE) as document:
        tools = document["tools"] = document.get("tools") or CommentedMap()
        tools.fa.set_block_style()
        spellings = {plain_name(name): name for name in tools}
        for name, mode in reversed(modes.items()):
            key = spellings.get(plain_name(name), name)
            if key not in tools:
                tools.insert(0, key, mode)
            entry = tools[key] if isinstance(tools[key], CommentedMap) else as_written({}, is_top=False)
            _put(entry, "mode", mode)
            tools[key] = entry if mode == "fixture" or len(entry) > 1 else mode
            if mode == "fixture":
                responses = as_written([{"return": results.missing_tools[name]}])
                responses.fa.set_flow_style()
                _put(entry, "responses", responses)
                _mark(*((tools, key) if entry.fa.flow_style() else (entry, "responses")))


def _put(entry: CommentedMap, key: str, value: Any) -> None:
    if key in entry or entry.fa.flow_style():
        entry[key] = value
    else:
        entry.insert(len(entry) - 1, key, value)


def _mark(parent: CommentedMap, key: str) -> None:
    if comment := parent.ca.items.get(key, [None] * 3)[2]:
        own, _, below = comment.value.partition("\n")
        comment.value = f"# {_MARK}  {own}".rstrip() + f"\n{below}"
    else:
        parent.yaml_add_eol_comment(_MARK, key)
