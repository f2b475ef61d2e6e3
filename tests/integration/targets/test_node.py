"""A Node process in a trial: its clock, timers, ids and files, and what its base needs."""

import json
import shutil
import time

import pytest

from support.environments import node_python
from support.needs import needs

SCRIPT = """
import { readFileSync } from "node:fs";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { word } from "./words.mjs";

const began = Date.now(), order = [];
const today = [new Date().toISOString(), new Intl.DateTimeFormat("en", { year: "numeric" }).format()];
setTimeout(() => order.push("later"), 7_200_000);
clearTimeout(setTimeout(() => order.push("never"), 10));
await sleep(3_600_000).then(() => order.push("sooner"));
await new Promise((resolve) => setTimeout(resolve, 3_600_001));
const facts = { today, order, waited: Date.now() - began, ids: [randomUUID(), crypto.randomUUID(), Math.random()] };
console.log(JSON.stringify({ ...facts, word, note: readFileSync("docs/note", "utf8") }));
"""


@pytest.fixture(params=["installed", pytest.param("pinned", marks=pytest.mark.slow)])
def python(request):
    needs(shutil.which("node"), "node")
    return ("--python", node_python()) if request.param == "pinned" else ()


def test_its_clock_and_ids_repeat_and_its_timers_take_no_time(project, python):
    cases = [{"id": name, "expect": {"valid_json": True}} for name in "ab"]
    project.suite(cases, target={"command": ["node", "agent.mjs"]}, clock="2031-02-03T04:05:06Z")
    project.write("agent.mjs", SCRIPT).write("words.mjs", "export const word = 1").write("docs/note", "x")
    began = time.monotonic()
    first = project.write("unread.mjs", "").replay(*python).expect(0)
    assert time.monotonic() - began < 60
    a, b = map(json.loads, first.outputs.values())
    assert (a["today"], a["order"], a["waited"]) == (
        ["2031-02-03T04:05:06.000Z", "2031"],
        ["sooner", "later"],
        7_200_001,
    )
    assert len({*a["ids"], *b["ids"]}) == 6
    assert first.results["manifest"]["files"] == ["agent.mjs", "docs/note", "words.mjs"]
    assert project.replay(*python).outputs == {
        "a": json.dumps(a, separators=(",", ":")),
        "b": json.dumps(b, separators=(",", ":")),
    }


BUILT = 'import { pad } from "helper";\nconsole.log(pad("kind"));\n'


@pytest.mark.slow
def test_the_base_has_the_packages_and_a_build_of_its_own_and_a_break_is_traced_to_its_source(project):
    needs(shutil.which("node"), "node")
    settings = {"target": {"command": ["node", "dist/agent.mjs"]}, "setup": "mkdir dist && cp agent.src dist/agent.mjs"}
    project.suite([{"id": "a", "expect": {"must_mention": "kind"}}], **settings).write("agent.src", BUILT)
    project.write("node_modules/helper/package.json", '{"type": "module", "main": "index.js"}')
    project.write("node_modules/helper/index.js", "export const pad = (text) => ` ${text}`")
    project.write(".gitignore", "node_modules\ndist\n.agent-eval\n").commit().edit("agent.src", "kind", "rude")
    project.replay("--base", "HEAD").expect(1, "agent.src:2 broke a")
    assert not (project.path / "dist").exists()

    project.edit("agent-eval.yml", "mkdir", "rm -r node_modules/* && false && mkdir")
    project.replay().expect(2, "`setup` command exited with status 1")
    assert (project.path / "node_modules/helper/index.js").exists()
    project.commit().edit("agent-eval.yml", "rm -r node_modules/* && false && ", "").edit("agent.src", "rude", "kind")
    assert project.replay("--base", "HEAD").results["comparison"]["base_state"] == "not obtained"
