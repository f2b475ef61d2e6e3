"""Each case against the same case on the base."""

from collections.abc import Callable, Collection, Iterable, Sequence
from statistics import fmean
from typing import Any

from agent_eval.gate.outcomes import UNEVALUATED
from agent_eval.results.cases import CaseResult, TrialResult
from agent_eval.results.comparison import CaseComparison, Movement
from agent_eval.trace import ModelCall, Step
from agent_eval.values import shared_prefix

OTHER_MODEL = "the model changed"
_MOVEMENTS: dict[tuple[bool, bool], Movement] = {
    (True, True): "still passing",
    (True, False): "newly failing",
    (False, True): "newly passing",
    (False, False): "still failing",
}
# Where an answer came from and how long it took are no difference.
_INCIDENTAL = {"source", "seconds", "tokens", "snapshot", "provider", "elapsed"}


def compare_cases(
    head: Sequence[CaseResult], base: Sequence[CaseResult], *, on_base: Collection[str], edited: Collection[str]
) -> list[CaseComparison]:
    """`on_base` holds the ids that the base has, whether or not it could run them."""
    earlier = {(case.id, case.tier): case for case in base}
    compared = []
    for case in head:
        if case.tier != "unit":
            movement: Movement = "not evaluated" if case.id in on_base else "added"
            entry = CaseComparison(case=case.id, tier=case.tier, movement=movement, edited=case.id in edited)
            if before := earlier.get((case.id, case.tier)):
                _fill_in(entry, case, before)
            compared.append(entry)
    return compared


def mean_of(case: CaseResult, measure: Callable[[TrialResult], float | None]) -> float | None:
    values = [value for trial in case.trials if (value := measure(trial)) is not None]
    return fmean(values) if values and len(values) == len(case.trials) else None


def models_of(cases: Iterable[CaseResult]) -> set[str]:
    steps = (step for case in cases for trial in case.trials for step in trial.steps)
    return {step.model for step in steps if isinstance(step, ModelCall) and step.generates}


def _fill_in(entry: CaseComparison, head: CaseResult, base: CaseResult) -> None:
    entry.base = base
    if head.status in UNEVALUATED or base.status in UNEVALUATED:
        return
    entry.movement = _MOVEMENTS[base.status == "passed", head.status == "passed"]

    def delta(measure: Callable[[TrialResult], float | None]) -> float | None:
        old, new = mean_of(base, measure), mean_of(head, measure)
        return None if old is None or new is None else round(new - old, 9)

    old_models, new_models = models_of([base]), models_of([head])
    if old_models and new_models and old_models != new_models:
        entry.not_comparable = OTHER_MODEL
    else:
        entry.token_delta = delta(lambda trial: trial.tokens)
    entry.cost_delta, entry.step_delta = delta(lambda trial: trial.cost), delta(lambda trial: len(trial.steps))

    pairs = list(zip(base.trials, head.trials, strict=False))
    old, new = next((pair for pair in pairs if pair[0].status != pair[1].status), pairs[0])
    same = shared_prefix(*([_essence(step) for step in trial.steps] for trial in (old, new)))
    entry.compared_trial = new.number
    entry.first_difference = same + 1 if same < max(len(old.steps), len(new.steps)) else None
    # A second copy of an identical trace would only double the results. A merge decides the judge tier from its copy.
    if entry.movement == "still passing" and not entry.first_difference and old.output == new.output:
        entry.base = base if head.tier == "judge" else None


def _essence(step: Step) -> dict[str, Any]:
    """Only what a result stores, so that a base that was read back compares as one that has just run."""
    return step.model_dump(exclude=_INCIDENTAL)
