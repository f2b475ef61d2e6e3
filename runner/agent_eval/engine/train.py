"""`agent-eval train`: trains, replaces the trained file, and has the judge score the crew before and after."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from agent_eval.engine.start import run_suite
from agent_eval.engine.storing import answer_sources
from agent_eval.errors import UsageError
from agent_eval.options import RunOptions, with_overrides
from agent_eval.reports import summary, wording
from agent_eval.reports.document import Block, Bullets, Line, Name, Preformatted, Section, Table
from agent_eval.reports.failures import broken_cases, failure_summary
from agent_eval.reports.terminal import render_blocks
from agent_eval.results.run import RESULTS_FILE, Results, Usage
from agent_eval.results.tiers import ScoreRow, Verdict
from agent_eval.suite.case import Case
from agent_eval.suite.load import Suite, load_suite
from agent_eval.suite.trained import (
    DEFAULT_NAME,
    SUFFIXES,
    is_inside_project,
    read_suggestions,
    trained_file,
    without_suffix,
    write_trained,
)
from agent_eval.training.feedback import read_feedback
from agent_eval.training.loop import TrainingFailed, run_training


def train(options: RunOptions, iterations: int, filename: str | None, feedback_file: Path, *, score: bool) -> Verdict:
    """Prints as it goes. The verdict says whether all was done; thresholds play no part in it."""
    if iterations < 1:
        raise UsageError("-n must be at least 1")
    feedback, suite = read_feedback(feedback_file), load_suite(options.project)
    with_overrides(suite.settings, options)
    in_use = trained_file(suite.project, suite.settings)
    name = filename or in_use
    stem = without_suffix(name)
    if not is_inside_project(name):
        raise UsageError(f"-f {name} is not inside the project, where trials look for it. Give a relative path")
    for path in {suite.project / in_use, *(suite.project / f"{stem}{suffix}" for suffix in SUFFIXES)}:
        if path.exists():
            read_suggestions(path)
    cases, sources = _cases(suite, options), answer_sources(suite, options)
    try:
        trained, default_file, usage = asyncio.run(run_training(suite, cases, options, sources, iterations, feedback))
    except TrainingFailed as failure:
        detail = [Preformatted(failure.detail)] if failure.detail else []
        _show(Line(f"Training failed, and {name} is as it was. ", failure.message), *detail)
        return failure.verdict

    name = stem + Path(default_file).suffix

    def scores(moment: str, applied: str | None = None, base: Path | None = None) -> Results:
        out = options.out_directory / moment
        return run_suite(replace(options, tiers=["judge"], case_globs=(), out=out, trained=applied, base_results=base))

    before = None
    if score:
        with _empty_if_missing(suite.project / (without_suffix(in_use) + Path(name).suffix)):
            before = scores("before")
    write_trained(suite.project / name, trained)
    _show(*(Section(Line(role.strip()), [Bullets([*map(Line, trained[role]["suggestions"])])]) for role in trained))
    _show(Line(f"Wrote {name}. Commit it."))
    if name not in (in_use, trained_file(suite.project, suite.settings)):
        _show(Line("Runs apply it once agent-eval.yml says ", Name(f"trained: {name}"), "."))
    if stem != DEFAULT_NAME:
        _show(Line(f"In production, set CREWAI_TRAINED_AGENTS_FILE={name}. An early CrewAI reads only {default_file}."))
    if before is None:
        _show(summary.usage_line(Results(usage=usage)))
        return "pass"
    after = scores("after", name, options.out_directory / "before" / RESULTS_FILE)
    cost = summary.usage_line(Results(usage=Usage.total([usage, before.usage, after.usage])))
    _show(*_before_and_after(before, after), cost, Line(f"Reports: {options.out_directory}"))
    unjudged = any(case.status in ("stale", "unavailable") for run in (before, after) for case in run.cases)
    return "inconclusive" if unjudged or not (_rows(before) and _rows(after)) else "pass"


@contextmanager
def _empty_if_missing(path: Path) -> Iterator[None]:
    """A run refuses a `trained` file that does not exist, as it does not before the first training."""
    missing = not path.exists()
    if missing:
        write_trained(path, {})
    try:
        yield
    finally:
        if missing:
            path.unlink()


def _cases(suite: Suite, options: RunOptions) -> list[Case]:
    """Without --case, the first that meets a real model in an ordinary way."""
    ordinary = [case for case in suite.select(options.case_globs) if not (case.script or case.faults or case.query)]
    if not ordinary:
        raise UsageError("no case can be trained on: each has a script, a fault or a query. Add one with inputs alone")
    return ordinary if options.case_globs else ordinary[:1]


def _before_and_after(before: Results, after: Results) -> Iterator[Block]:
    old, new = _rows(before), _rows(after)

    def cells(name: str) -> list[str]:
        averages = [wording.score(rows[name].average if name in rows else None) for rows in (old, new)]
        change = new[name].change if name in new else None
        return [name, *averages, "" if change is None else wording.signed(change, 2)]

    if old or new:
        yield Table(["Tasks/Crew", "Before", "After", "Change"], [cells(name) for name in old | new])
    troubles = [failure_summary(case) for case in (broken_cases(after) or broken_cases(before))[:5]]
    yield Bullets([*troubles, *summary.caveats(after)])


def _rows(results: Results) -> dict[str, ScoreRow]:
    judge = results.tiers.judge
    return {row.name: row for row in [*judge.tasks, judge.crew]} if judge and judge.crew else {}


def _show(*blocks: Block) -> None:
    print(render_blocks(blocks), flush=True)
