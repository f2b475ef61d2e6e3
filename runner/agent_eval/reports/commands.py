"""The commands that a report offers: one to see a failure again, and those that settle a run."""

import glob
import json
import shlex
from collections.abc import Set
from dataclasses import dataclass
from functools import partial

from agent_eval.gate.outcomes import UNEVALUATED
from agent_eval.gate.regression import fails_on_pending_answers
from agent_eval.reports.document import Block, Line, Preformatted
from agent_eval.reports.failures import has_trouble
from agent_eval.reports.wording import count, with_code
from agent_eval.results.cases import CaseResult
from agent_eval.results.run import Results

_LONGEST_ID = 200
_BASE_FLAGS = {"ref": "--base", "folder": "--base-dir", "results": "--base-results"}
_CURES = {
    "provider": "check the provider's key and status",
    "model": "check the model's name",
    "budget": "raise `budget` in agent-eval.yml",
}


def _option(flag: str, value: str) -> list[str]:
    return [f"{flag}={value}"] if value.startswith("-") else [flag, value]


def _command(results: Results, name: str, *arguments: str) -> str:
    suite = _option("-C", results.run.suite) if results.run.suite not in ("", ".") else []
    return shlex.join(["agent-eval", name, *suite, *arguments])


def _case_pattern(case_id: str) -> str:
    """A glob for this id that escaping will not have to alter."""
    pattern = glob.escape(case_id[:_LONGEST_ID]).replace("##[", "#[#][")
    pattern = "".join(character if character.isprintable() else "?" for character in pattern)
    return pattern + "*" * (len(case_id) > _LONGEST_ID)


def _tier_options(tiers: Set[str]) -> list[str]:
    return (
        [] if tiers == {"regression"} else [word for tier in sorted(tiers, reverse=True) for word in ("--tier", tier)]
    )


def _selection(case: CaseResult) -> list[str]:
    return [] if case.tier == "unit" else _option("--case", _case_pattern(case.id))


def reproduce_case(results: Results, case: CaseResult) -> str:
    return _command(results, "run", *_tier_options({case.tier}), *_selection(case), *_conditions(results, {case.tier}))


def reproduce_run(results: Results, broken: list[CaseResult]) -> str:
    """The most pressing case; where no case is at fault, the tiers that did not pass."""
    if broken:
        return reproduce_case(results, broken[0])
    if results.exploration and results.exploration.findings:
        return _command(results, "explore", *_option("--case", _case_pattern(results.exploration.findings[0].case)))
    tiers = {name for name, tier in results.tiers if tier and not tier.skipped and tier.verdict != "pass"}
    options = [*_tier_options(tiers), *_conditions(results, tiers), *_limits(results, tiers), *_base_option(results)]
    return _command(results, "run", *options)


def _conditions(results: Results, tiers: Set[str]) -> list[str]:
    """Without these, the command would replay what the run asked live, or ask another judge."""
    live = ["--mode", "live"] if results.run.mode == "live" and tiers != {"unit"} else []
    judge = results.tiers.judge if "judge" in tiers else None
    return live + (_option("-m", judge.model) if judge and judge.model else [])


def _limits(results: Results, tiers: Set[str]) -> list[str]:
    """A workflow may have set these over the suite's own."""
    limits = results.thresholds
    values = {"--min-score": limits.min_score, "--max-drop": limits.max_drop} if "judge" in tiers else {}
    return [word for flag, value in values.items() if value is not None for word in _option(flag, f"{value:g}")]


def _base_option(results: Results) -> list[str]:
    against = results.comparison
    if not against or not against.base_source:
        return []
    return _option(_BASE_FLAGS[against.base_source.kind], against.base_source.name)


@dataclass(frozen=True)
class Artifact:
    """Where a workflow run left its --out directory."""

    run_id: str
    name: str


def remedies(results: Results, artifact: Artifact | None = None) -> list[Block]:
    """What to run when recordings stand between the run and a verdict."""
    blocks: list[Block] = []
    if missing := results.missing_tools:
        lines = (f"  {json.dumps(name, ensure_ascii=False)}: {_fixture(value)}" for name, value in missing.items())
        modes = "Declare each in agent-eval.yml: `recorded` if it only reads, `real` if it is pure, or else a fixture:"
        blocks += [
            Line(f"{count(len(missing), 'tool')} cannot run yet. ", *with_code(modes)),
            Preformatted("\n".join(["tools:", *lines])),
            Line("This writes those placeholders and records again:"),
            Preformatted(_command(results, "record", "--declare"), "sh"),
        ]
    if stale := [case for case in results.cases if case.status == "stale" and not _does_not_replay(case)]:
        blocks += [
            Line(f"{count(len(stale), 'case')} had no recording to match. With a provider key, record and commit:"),
            Preformatted(_record(results, stale), "sh"),
        ]
    uncommitted = [case for case in results.cases_of("regression") if _awaits_commit(case)]
    if uncommitted and results.thresholds.require_committed:
        problem = f"{count(len(uncommitted), 'case')} used answers that are not committed. "
        blocks += _adoption(results, uncommitted, problem, artifact)
    return blocks


def next_step(results: Results, case: CaseResult) -> list[Block]:
    """What to do about this one case. The caller has found that it needs attention."""
    if case.status == "stale" and not _does_not_replay(case):
        return [
            Line("Next: with a provider key, record this case and commit its recording."),
            Preformatted(_record(results, [case], *_selection(case)), "sh"),
        ]
    if case.status == "passed" and _awaits_commit(case) and results.thresholds.require_committed:
        return _adoption(results, [case], "", None, *_selection(case))
    if case.status in UNEVALUATED:
        sources = (finding.check for trial in case.trials for finding in trial.failures)
        cure = next((_CURES[source] for source in sources if source in _CURES), "put right what the finding names")
        advice = f"Next: {cure}, then run the case again."
        return [Line(*with_code(advice)), Preformatted(reproduce_case(results, case), "sh")]
    command = reproduce_case(results, case) if has_trouble(case) else _reproduce_passing_case(results, case)
    return [Line("Reproduce it locally:"), Preformatted(command, "sh")]


def _reproduce_passing_case(results: Results, case: CaseResult) -> str:
    """It blocks only under a fault, a limit or a comparison, so a plain run would show nothing."""
    if results.exploration and any(finding.case == case.id for finding in results.exploration.findings):
        return _command(results, "explore", *_selection(case))
    tiers = {case.tier}
    options = [*_conditions(results, tiers), *_limits(results, tiers), *_base_option(results)]
    return _command(results, "run", *_tier_options(tiers), *_selection(case), *options)


def _record(results: Results, cases: list[CaseResult], *selection: str) -> str:
    # An undecided max_drop draws more iterations than `record` would.
    runs = max((len(case.trials) for case in cases if case.tier == "judge"), default=0)
    more = ["-n", str(runs)] if runs and results.comparison else []
    return _command(results, "record", *_tier_options({case.tier for case in cases}), *selection, *more)


def _awaits_commit(case: CaseResult) -> bool:
    return bool(case.uncommitted_answers) and not (
        case.base_lacks_answers or _does_not_replay(case) or fails_on_pending_answers(case)
    )


def _fixture(placeholder: object) -> str:
    return f"{{mode: fixture, responses: [{{return: {json.dumps(placeholder, ensure_ascii=False)}}}]}}  # placeholder"


def _does_not_replay(case: CaseResult) -> bool:
    """Recording it again would not help."""
    return any(finding.check == "replay" for trial in case.trials for finding in trial.failures)


def _adoption(
    results: Results, cases: list[CaseResult], problem: str, artifact: Artifact | None, *selection: str
) -> list[Block]:
    record = partial(_command, results, "record", *_tier_options({case.tier for case in cases}), *selection)
    then = "to see the same failure locally:" if results.verdict == "fail" else "and commit the recordings:"
    if artifact:
        folder = f"/tmp/{artifact.name}-{artifact.run_id}"
        download = shlex.join(["gh", "run", "download", artifact.run_id, "-n", artifact.name, "-D", folder])
        return [
            Line(problem, f"Adopt them (no key is needed) {then}"),
            Preformatted(f"{download}\n{record('--from', folder)}", "sh"),
        ]
    # Only the Action and shards note a commit. Any other run has left its answers in this machine's cache.
    if not results.run.commit:
        return [Line(problem, "Record them from the cache and commit the recordings:"), Preformatted(record(), "sh")]
    where = "With this run's `--out` folder or its downloaded artifact as `DIR`"
    return [
        Line(problem, *with_code(f"{where}, adopt them (no key is needed) {then}")),
        Preformatted(record("--from", "DIR"), "sh"),
    ]
