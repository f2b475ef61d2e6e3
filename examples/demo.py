"""Makes a pull request's worth of edits to a copy of support-crew, and has agent-eval find the guilty one.

Then `explore` finds the same bug from the one happy refund.
The changed prompt has no recording, so the example's scripted provider answers it on loopback.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MAIN = Path(__file__).resolve().parent / "support-crew"
OUT = Path(sys.argv[1] if sys.argv[1:] else ".agent-eval/demo").resolve()

with tempfile.TemporaryDirectory() as scratch:
    change = Path(shutil.copytree(MAIN, f"{scratch}/change", ignore=shutil.ignore_patterns(".venv", ".agent-eval")))
    prompts, tools = change / "src/support/config/agents.yaml", change / "src/support/tools.py"
    prompts.write_text("".join(line for line in prompts.read_text().splitlines(True) if "request_id" not in line))
    tools.write_text(tools.read_text().replace("ORDER_FIELDS", "VISIBLE_FIELDS"))

    print("The change shortens a prompt by two lines and renames a constant in tools.py.\n", flush=True)
    agent_eval = [sys.executable, "evals/scripted_provider.py", sys.executable, "-m", "agent_eval"]
    gate = subprocess.call([*agent_eval, "run", "--base-dir", MAIN, "--base-label", "main", "--out", OUT], cwd=change)

    print("\nWhat if nobody had written those cases? Exploring the happy refund alone:\n", flush=True)
    explore = ["explore", "--case", "refund", "--branches", "2", "--out", OUT / "explore"]
    search = subprocess.call([*agent_eval, *explore], cwd=change)

print(f"\nagent-eval exited with {gate}. The pull request comment is {OUT}/report.md; report.html is beside it.")
sys.exit(0 if gate == search == 1 else "The demo expected 1 of both commands: a failed gate, and a finding.")
