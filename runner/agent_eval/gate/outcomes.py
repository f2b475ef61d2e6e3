"""From a trace to its trial's result, and from trials to their case's status."""

from collections.abc import Sequence

from agent_eval.checks.expect import CHECKS, Expect
from agent_eval.checks.run import crash_expected
from agent_eval.prices import cost_of
from agent_eval.results.cases import Finding, Status, TrialResult
from agent_eval.trace import Message, ModelCall, Step, Trace
from agent_eval.values import shared_prefix

UNEVALUATED: tuple[Status, ...] = ("stale", "unavailable")
_LOG_LINES = 12


def trial_result(trace: Trace, expect: Expect, findings: list[Finding], *, keep_log: bool = False) -> TrialResult:
    """`findings` are those of the checks. What stopped the trial is added here."""
    broken = [finding for finding in findings if not finding.no_evidence]
    status: Status = "failed" if broken else "unavailable" if findings else "passed"
    stops = [
        Finding(
            check=each.source, message=each.message, detail=each.diff, no_evidence=True, why_not_live=each.why_not_live
        )
        for each in trace.obstacles
    ]
    if stops:
        status = trace.obstacles[0].status
    elif (crash := trace.crash) and not crash_expected(trace, expect):
        check = "timeout" if crash.kind == "timeout" else "crash"
        risk, exception = "the user gets no answer", next(iter(crash.classes), "")
        # Another program's traceback is in what it printed.
        detail = crash.traceback or ("" if check == "timeout" else "".join(trace.log.splitlines(True)[-_LOG_LINES:]))
        stops = [Finding(check=check, message=crash.message, risk=risk, detail=detail, exception=exception)]
        status = "error"
    if any(finding.safety for finding in broken):
        status = "failed"
    return TrialResult(
        number=trace.trial,
        status=status,
        output=trace.output,
        tokens=trace.total_tokens,
        cost=cost_of(trace.model_calls),
        failures=findings + stops,
        steps=_without_repeats(trace.steps),
        coverage=trace.coverage,
        missing_tools=trace.missing_tools,
        tasks=trace.tasks,
        turns=trace.turns,
        log=trace.log if keep_log or status != "passed" else "",
        seconds=trace.seconds,
    )


def case_status(trials: Sequence[TrialResult], min_pass_rate: float | None) -> Status:
    statuses = [trial.status for trial in trials]
    if any(map(broke_invariant, trials)):
        return "failed"
    if "error" in statuses:
        return "error"
    if falls_short(1 - statuses.count("failed") / len(statuses), 1 if min_pass_rate is None else min_pass_rate):
        return "failed"
    return next((status for status in UNEVALUATED if status in statuses), "passed")


def broke_invariant(trial: TrialResult) -> bool:
    return any(finding.safety and not finding.no_evidence for finding in trial.failures)


def left_invariant_unchecked(trial: TrialResult) -> bool:
    """A trial that failed another check may be tolerated by the pass rate, but this may not."""
    unchecked = (finding.check for finding in trial.failures if finding.no_evidence)
    return trial.status == "failed" and any(name in CHECKS and CHECKS[name].safety for name in unchecked)


def falls_short(value: float, threshold: float) -> bool:
    """Rounding must not turn 4 of 5 into less than 0.8."""
    return value < threshold - 1e-9


def _without_repeats(steps: list[Step]) -> list[Step]:
    """Keep each message once, and drop the request bodies, which only the checks needed."""
    kept: list[Step] = []
    previous: list[Message] = []
    for step in steps:
        if isinstance(step, ModelCall):
            repeated = shared_prefix(step.messages, previous) if step.generates else 0
            previous = step.messages if step.generates else previous
            slim = {"messages": step.messages[repeated:], "repeated_messages": repeated}
            step = step.model_copy(update=slim | {"request": None, "tools": [], "settings": {}, "attachments": []})
        kept.append(step)
    return kept
