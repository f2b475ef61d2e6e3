"""The cases that did not pass: which matter most, and what went wrong in each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from agent_eval.probe.tools.placeholders import is_placeholder
from agent_eval.reports.document import TONES, Block, Line, Name, Preformatted, Section, StepLink
from agent_eval.reports.wording import clip, count, with_code
from agent_eval.results.cases import CaseResult, Finding, TrialResult
from agent_eval.results.run import Results
from agent_eval.trace import Obstacle, ToolCall

_STATUS_ORDER = ("failed", "error", "stale", "unavailable", "passed")
_STOPS = ("crash", "timeout", *get_args(Obstacle.model_fields["source"].annotation))
_OUTPUT_EXCERPT = 240
_TRIALS_NAMED = 5
_DIFF = re.compile(r"^@@|\A[-+]|^-.*\n\+", re.MULTILINE)
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+(?:\.\d+)?")


@dataclass
class FindingGroup:
    """A finding, and the trials that had it."""

    finding: Finding
    trials: list[int] = field(default_factory=list)
    numbers_differ: bool = False


def _is_breach(finding: Finding) -> bool:
    return finding.safety and not finding.no_evidence


def breaks_safety(case: CaseResult) -> bool:
    return any(_is_breach(finding) for trial in case.trials for finding in trial.failures)


def is_excused(case: CaseResult) -> bool:
    """Whether this is a known failure, failing. That never covers a safety invariant or a case that was not run."""
    return bool(case.known_failure) and case.status in ("failed", "error") and not breaks_safety(case)


def has_trouble(case: CaseResult) -> bool:
    return case.status != "passed" or any(trial.status != "passed" for trial in case.trials)


def troubled_cases(results: Results) -> list[CaseResult]:
    """Every case with a trial that did not pass, the most pressing first."""
    regressed = {regression.case for regression in results.comparison.regressions} if results.comparison else set()
    return sorted(
        filter(has_trouble, results.cases),
        key=lambda case: (
            is_excused(case),
            not breaks_safety(case),
            case.id not in regressed,
            _STATUS_ORDER.index(case.status),
        ),
    )


def broken_cases(results: Results) -> list[CaseResult]:
    """The troubled cases, less known failures and those that passed often enough."""
    return [case for case in troubled_cases(results) if case.status != "passed" and not is_excused(case)]


def trials_passed(case: CaseResult) -> str:
    return f"{sum(trial.status == 'passed' for trial in case.trials)}/{len(case.trials)}"


def case_labels(case: CaseResult) -> list[str]:
    """What sets the case apart from an ordinary one."""
    labels = []
    if case.tier != "regression":
        labels.append(f"{case.tier} tier")
    if case.level != "end-to-end":
        labels.append(f"{case.level} level")
    if case.live_sources:
        labels.append("non-deterministic")
    if is_excused(case):
        labels.append("known failure")
    return labels


def _case_and_status(case: CaseResult) -> list[str]:
    labels = case_labels(case)
    if len(case.trials) > 1:
        labels.append(f"{trials_passed(case)} trials passed")
    status = {"failed": "failed", "passed": "passed", "error": "ended in an error"}.get(
        case.status, f"is {case.status}"
    )
    return [Name(case.id), f" {status}" + (f" ({', '.join(labels)})" if labels else "")]


def distinct_findings(trials: Sequence[TrialResult]) -> list[FindingGroup]:
    """Each finding once. Safety invariants come first, then what stopped a trial."""
    seen: dict[tuple[object, ...], FindingGroup] = {}
    for trial in trials:
        for finding in trial.failures:
            group = seen.setdefault(_identity(finding), FindingGroup(finding))
            group.trials.append(trial.number)
            group.numbers_differ |= finding.message != group.finding.message
    return sorted(seen.values(), key=lambda group: (not _is_breach(group.finding), group.finding.check not in _STOPS))


def _identity(finding: Finding) -> tuple[object, ...]:
    """Crashes in one place are one crash, whichever id, port or duration their messages name."""
    if finding.check != "crash":
        return finding.check, finding.message, finding.step, finding.detail
    frames = [line for line in finding.detail.splitlines() if line.startswith("  ")]
    return finding.check, finding.exception, _NUMBER.sub("0", finding.message), *frames


def _message(finding: Finding) -> list[str]:
    """What could not be evaluated is told in our own words. A crash or a check may pass on anyone's."""
    return with_code(finding.message) if finding.no_evidence else [finding.message]


def failure_summary(case: CaseResult) -> Line:
    """The case and its first finding."""
    parts = _case_and_status(case)
    if findings := distinct_findings(case.trials):
        first = findings[0].finding
        parts += [": ", Name(first.check), ": ", *_message(first)]
        if len(findings) > 1:
            parts.append(f" (and {count(len(findings) - 1, 'more finding')})")
    return Line(*parts, tone=TONES[case.status])


def finding_blocks(case: CaseResult) -> list[Block]:
    blocks: list[Block] = []
    if case.known_failure:
        blocks.append(Line("Marked as a known failure: ", case.known_failure, tone="muted"))
    blocks += trial_findings(case.trials)
    failed = (trial for trial in case.trials if trial.status in ("failed", "error"))
    calls = (step for trial in failed for step in trial.steps if isinstance(step, ToolCall))
    for name in dict.fromkeys(call.name for call in calls if is_placeholder(call.name, call.result)):
        advice = " gave the agent a placeholder, which may be the cause. Put in what the tool really returns."
        blocks.append(Line(Name(name), advice, tone="muted"))
    return blocks


def trial_findings(trials: Sequence[TrialResult]) -> list[Block]:
    blocks: list[Block] = []
    for group in distinct_findings(trials):
        finding = group.finding
        blocks.append(Line(Name(finding.check), *_circumstances(group, len(trials)), ": ", *_message(finding)))
        if finding.risk:
            blocks.append(Line("Risk: ", finding.risk, tone="muted"))
        if finding.detail:
            blocks.append(Preformatted(finding.detail, "diff" if _DIFF.search(finding.detail) else "text"))
    return blocks


def _circumstances(group: FindingGroup, trials_run: int) -> list[str]:
    finding, trials = group.finding, group.trials
    facts: list[str] = []
    if finding.no_evidence:
        facts.append("could not be evaluated")
    elif finding.safety:
        facts.append("safety invariant")
    if len(trials) > _TRIALS_NAMED:
        facts.append(f"{len(trials)} trials")
    elif trials_run > 1:
        facts.append(f"trial{'s' if len(trials) > 1 else ''} {', '.join(map(str, trials))}")
    if group.numbers_differ:
        facts.append("the numbers vary")
    if finding.step is not None:
        facts.append(StepLink.to(trials[0], finding.step))
    return [" (", *[part for fact in facts for part in ("; ", fact)][1:], ")"] if facts else []


def failure_section(case: CaseResult) -> Section:
    place = [" · ", Name(f"{case.file}:{case.line}")] if case.file else []
    tone = "doubt" if is_excused(case) or case.status == "passed" else TONES[case.status]
    blocks = finding_blocks(case)
    if output := next((trial.output for trial in case.trials if trial.status == "failed"), None):
        blocks.append(Line("Output: ", clip(" ".join(output.split()), _OUTPUT_EXCERPT), tone="muted"))
    return Section(Line(*_case_and_status(case), *place, tone=tone), blocks)
