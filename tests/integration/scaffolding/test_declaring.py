"""A declaration lands with its tool, however the file is laid out."""

from types import SimpleNamespace

import pytest

from agent_eval.scaffolding.declaring import declare
from agent_eval.suite.load import load_settings

BELOW = "\n# The agent's settings.\n# env: {MODEL: mine}\n"
LAYOUTS = [
    "tools:\n  pay: fixture  # shop.py\n",
    "tools:\n  pay: fixture\n",
    "tools:\n  pay: {mode: fixture, writes: true}  # shop.py\n",
    "tools:\n  pay: {mode: fixture, writes: true}\n",
    "tools:\n  pay:\n    mode: fixture\n",
    "tools:\n  pay:\n    mode: fixture\n    writes: true  # shop.py\n",
    "tools:\n  other: real  # shop.py\n",
    "tools: {other: real}\n",
    "tools: {}\n",
    "tools:\n",
]


@pytest.mark.parametrize("rest", ["", "timeout: 9\n"])
@pytest.mark.parametrize("tools", LAYOUTS)
def test_the_comments_below_stay_below(project, tools, rest):
    project.write("agent-eval.yml", f"target: shop:run\ncases: cases.yml\n{tools}{BELOW}{rest}")
    results = SimpleNamespace(missing_tools={"pay": {"status": "no: it's #1"}, "find": "x"})
    declare(project.path, results, {"pay": "fixture", "find": "recorded"})
    written = (project.path / "agent-eval.yml").read_text()
    assert written.endswith(BELOW + rest), written
    assert (written.count("# placeholder"), "shop.py" in written) == (1, "shop.py" in tools), written
    assert "responses: [{return: " in written
    declared = load_settings(project.path).tools
    assert (declared["find"].mode, declared["pay"].responses[0].returns) == ("recorded", {"status": "no: it's #1"})
