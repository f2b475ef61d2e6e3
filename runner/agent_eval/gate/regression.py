"""The regression tier's figures and verdict."""

from collections.abc import Sequence
from typing import get_args

from agent_eval.gate import statistics
from agent_eval.gate.chance import Shortfall, dropped_cases, shortfall
from agent_eval.gate.outcomes import UNEVALUATED, broke_invariant, falls_short, left_invariant_unchecked
from agent_eval.gate.reasons import Reasons, listed
from agent_eval.results.cases import CaseResult, Counts, Evidence, Level
from agent_eval.results.run import Thresholds
from agent_eval.results.tiers import PassRate, RegressionResult
from agent_eval.trace import ModelCall

_LARGEST_K = 10
_SHORTFALLS: dict[Shortfall, str] = {
    "broke": "passes less often than before",
    "under half": "passes less than half the time",
    "never passed": "did not pass once",
}


def decide_regression(cases: Sequence[CaseResult], thresholds: Thresholds) -> RegressionResult:
    gating = [case for case in cases if not case.known_failure]
    by_level = {
        level: group for level in get_args(Level) if (group := [case for case in gating if case.level == level])
    }
    dropped = dropped_cases({case.id: case.evidence for case in gating if case.evidence})
    reasons = _reasons(cases, gating, by_level, thresholds, dropped)
    result = RegressionResult(verdict=reasons.verdict, reasons=reasons.all, cases=len(cases), dropped=dropped)
    result.levels = {level: _pass_rate(group) for level, group in by_level.items()}
    result.flaky = [case.id for case in cases if _is_flaky(case)]
    # Levels are never blended: the weakest one speaks for the tier.
    if weakest := result.weakest_level:
        result.pass_rate, result.interval = result.levels[weakest].pass_rate, result.levels[weakest].interval
        counts = _counts(by_level[weakest])
        result.detectable_drop = statistics.detectable_drop(counts)
        for k in range(1, min(_LARGEST_K, *(trials for _, trials in counts)) + 1):
            for figures, estimate in (
                (result.pass_hat_k, statistics.pass_hat_k),
                (result.pass_at_k, statistics.pass_at_k),
            ):
                if (value := estimate(counts, k)) is not None:
                    figures[str(k)] = value
    return result


def accepted(case: CaseResult, tier: RegressionResult) -> bool:
    """Whether the case's answers may replace the last passing ones."""
    if any(trial.status in UNEVALUATED or broke_invariant(trial) for trial in case.trials):
        return False
    if tier.dropped and case.evidence and case.evidence.is_new and case.evidence.baseline is not None:
        return False
    if case.status == "passed" or case.known_failure:
        return True
    return case.status == "failed" and tier.verdict == "pass"


def excuse_answers_that_base_lacks(cases: Sequence[CaseResult], on_base: Sequence[CaseResult]) -> None:
    """As when two changes, each green by itself, have merged into a main whose requests neither recorded."""
    lacking = {case.id: set(case.uncommitted_requests) for case in on_base}
    for case in cases:
        own = set(case.uncommitted_requests)
        case.base_lacks_answers = bool(own) and own <= lacking.get(case.id, set())


def reason_to_commit(cases: Sequence[CaseResult]) -> str | None:
    loose = [case for case in cases if case.uncommitted_answers and not case.base_lacks_answers]
    state = "are still pending" if all(map(fails_on_pending_answers, loose)) else "are not committed"
    return f"the answers of {listed([case.id for case in loose])} {state}" if loose else None


def fails_on_pending_answers(case: CaseResult) -> bool:
    """A failing `record` has put them in the project, so there is nothing to adopt."""
    sources = {step.source for trial in case.trials for step in trial.steps if isinstance(step, ModelCall)}
    return case.status in ("failed", "error") and bool(case.uncommitted_answers) and sources == {"recording"}


def samples_of(case: CaseResult) -> Counts:
    """Its tally, or this run's trials where no model is sampled."""
    decided = (trial for trial in case.trials if trial.status in ("passed", "failed"))
    return case.tally or Counts.of(trial.status == "passed" for trial in decided)


def _reasons(
    cases: Sequence[CaseResult],
    gating: list[CaseResult],
    by_level: dict[Level, list[CaseResult]],
    thresholds: Thresholds,
    dropped: list[str],
) -> Reasons:
    reasons = Reasons()
    unsafe = [case for case in cases if any(map(broke_invariant, case.trials))]
    if unsafe:
        on_base = [case.id for case in unsafe if case.broken_on_base]
        shared = f"; the base breaks it too in {listed(on_base)}" if on_base else ""
        reasons.fail(f"a safety invariant broke in {listed([case.id for case in unsafe])}{shared}")
    if crashed := [case.id for case in gating if _crashed(case)]:
        reasons.fail(f"the agent crashed or timed out in {listed(crashed)}")
    if short := [case.id for case in gating if falls_short(_best_rate([case]), case.min_pass_rate or 0)]:
        reasons.fail(f"the case's own min_pass_rate was missed in {listed(short)}")
    if thresholds.min_pass_rate is None:
        _decide_on_evidence([case for case in gating if case.min_pass_rate is None], dropped, reasons)
    else:
        _hold_to_pass_rate(by_level, thresholds.min_pass_rate, reasons)
    # A known failure that could not run has not had its safety invariants checked.
    for status in UNEVALUATED:
        if unknown := [case.id for case in cases if any(trial.status == status for trial in case.trials)]:
            reasons.doubt(f"{listed(unknown)} could not be evaluated: {status}")
    if unchecked := [case.id for case in cases if any(map(left_invariant_unchecked, case.trials))]:
        reasons.doubt(f"a safety invariant could not be checked in {listed(unchecked)}")
    if not gating:
        reasons.doubt("no case gates the run: " + ("all are known failures" if cases else "none was run"))
    if thresholds.require_committed and (waiting := reason_to_commit(cases)):
        reasons.doubt(waiting)
    return reasons


def _hold_to_pass_rate(by_level: dict[Level, list[CaseResult]], least: float, reasons: Reasons) -> None:
    for level, group in by_level.items():
        pooled = [case for case in group if case.min_pass_rate is None]
        if pooled and falls_short(rate := _best_rate(pooled), least):
            name = f"{level} pass rate" if len(by_level) > 1 else "pass rate"
            at_most = "at most " if any(_unevaluated(case) for case in pooled) else ""
            reasons.fail(f"the {name} is {at_most}{_percent(rate)}, under min_pass_rate {_percent(least)}")


def _decide_on_evidence(cases: list[CaseResult], dropped: list[str], reasons: Reasons) -> None:
    failed = (case for case in cases if case.status == "failed" and not case.evidence)
    if certain := [case.id for case in failed if not any(map(broke_invariant, case.trials))]:
        reasons.fail(f"a check failed in {listed(certain)}, with no new answer from a model to put it down to")
    sampled = {case.id: case.evidence for case in cases if case.evidence}
    for kind, said in _SHORTFALLS.items():
        if short := [_with_counts(name, each) for name, each in sampled.items() if shortfall(each) == kind]:
            reasons.fail(f"{said}: {listed(short)}")
    if dropped:
        shown = [_with_counts(name, sampled[name]) for name in dropped]
        reasons.fail(f"the suite as a whole passes less often than before, most clearly in {listed(shown)}")
    cut_short = {name: each.cut_short for name, each in sampled.items() if each.cut_short and not shortfall(each)}
    if cut_short:
        why = next(iter(cut_short.values())).partition("\n")[0]
        reasons.doubt(f"{listed(list(cut_short))} stayed in doubt, since the base could not be sampled: {why}")


def _with_counts(name: str, evidence: Evidence) -> str:
    before = f", before {evidence.baseline}" if evidence.baseline and evidence.baseline.total else ""
    return f"{name} ({evidence.head}{before})"


def _crashed(case: CaseResult) -> bool:
    """A crash on a model's answer is one failed sample among the others."""
    return case.status == "error" if case.evidence else any(trial.status == "error" for trial in case.trials)


def _is_flaky(case: CaseResult) -> bool:
    samples = samples_of(case)
    return bool(samples.passed and samples.failed)


def _unevaluated(case: CaseResult) -> int:
    return sum(trial.status in UNEVALUATED for trial in case.trials)


def _passed(case: CaseResult) -> int:
    return sum(trial.status == "passed" for trial in case.trials)


def _best_rate(cases: list[CaseResult]) -> float:
    """The rate if every trial that could not be evaluated had passed. Only a shortfall even then is a failure."""
    return sum((_passed(case) + _unevaluated(case)) / len(case.trials) for case in cases) / len(cases)


def _counts(cases: list[CaseResult]) -> list[tuple[int, int]]:
    return [(_passed(case), evaluated) for case in cases if (evaluated := len(case.trials) - _unevaluated(case))]


def _pass_rate(cases: list[CaseResult]) -> PassRate:
    counts = _counts(cases)
    return PassRate(
        cases=len(cases), pass_rate=statistics.pass_rate(counts), interval=statistics.pass_rate_interval(counts)
    )


def _percent(share: float) -> str:
    return f"{share * 100:.4g}%"
