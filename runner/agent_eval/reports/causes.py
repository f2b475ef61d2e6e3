"""Which lines broke which cases, and the experiments that show it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from agent_eval.reports.comparison import change_blocks
from agent_eval.reports.document import Block, Bullets, Line, Name, Preformatted, Section, Table
from agent_eval.reports.wording import names
from agent_eval.results.comparison import Comparison, Hunk, Regression

_MOST_CASES_COUNTED = 5

_Finding = tuple[Regression, list[Hunk]]
"""One cause of one case's failure."""


def sections(comparison: Comparison | None) -> list[Section]:
    """One for each cause, the surest first."""
    if comparison is None:
        return []
    without_lines = [regression for regression in comparison.regressions if not regression.hunks + regression.suspects]
    return [*line_sections(comparison.regressions), *_bundle_sections(without_lines, comparison)]


def case_sections(regression: Regression) -> list[Section]:
    return line_sections([regression]) or [Section(_bundle_title([regression]), [Line(regression.explanation)])]


def line_sections(regressions: Sequence[Regression]) -> list[Section]:
    groups: dict[tuple[bool, tuple[tuple[str, int, str], ...]], list[_Finding]] = {}
    for regression in regressions:
        for is_doubtful, hunks in ((False, regression.hunks), (True, regression.suspects)):
            for _, same_cause in groupby(hunks, lambda hunk: hunk.cause):
                cause = list(same_cause)
                lines = tuple(sorted((hunk.file, hunk.line, hunk.diff) for hunk in cause))
                groups.setdefault((is_doubtful, lines), []).append((regression, cause))
    ranked = sorted(groups.items(), key=lambda group: (group[0][0], -len(group[1])))
    return [_line_section(findings, is_doubtful) for (is_doubtful, _), findings in ranked]


def counts_in_words(hunk: Hunk) -> str:
    proof, what = hunk.proof, _what(hunk)
    if proof.on_base:
        counts = f"base {proof.without}, with {what} {proof.with_lines}"
    else:
        counts = f"without {what} {proof.without}, with it {proof.with_lines}"
    return f"{counts}, on the same model answers" if proof.same_answers else counts


def experiments(regressions: Sequence[Regression]) -> list[Section]:
    rows = [
        [
            Name(regression.case),
            experiment.run_on or " + ".join(["base", *experiment.bundles]),
            experiment.status,
            str(experiment.counts or ""),
            experiment.note,
        ]
        for regression in regressions
        for experiment in regression.experiments
    ]
    table = Table(["Case", "Run on", "Status", "Passed", "Note"], rows).without_empty_columns()
    return [Section(Line("Experiments"), [table])] if rows else []


def _line_section(findings: list[_Finding], is_doubtful: bool) -> Section:
    hunks, cases = findings[0][1], names([regression.case for regression, _ in findings])
    places = names(list(dict.fromkeys(map(_place, hunks))))
    if is_doubtful:
        title = Line("One of these edits broke ", *cases, tone="bad")
    elif hunks[1:]:
        title = Line("Only together, ", *places, " broke ", *cases, tone="bad")
    else:
        title = Line(*places, " broke ", *cases, tone="bad")
    blocks: list[Block] = []
    for hunk in hunks:
        blocks.append(Line(Name(_place(hunk)), f"{', deleted' if hunk.is_deleted else ''} ({hunk.bundle} bundle)"))
        blocks += [Preformatted(hunk.diff, "diff")] if hunk.diff else []
    blocks.append(Bullets(list(_count_lines(findings[:_MOST_CASES_COUNTED], is_doubtful))))
    if is_doubtful:
        blocks += map(Line, dict.fromkeys(regression.explanation for regression, _ in findings))
    return Section(title, blocks)


def _count_lines(findings: list[_Finding], is_doubtful: bool) -> Iterator[Line]:
    for regression, hunks in findings:
        case = Name(regression.case)
        if is_doubtful:
            proof = hunks[0].proof
            yield Line(case, f", trials passed: without them {proof.without}, with them {proof.with_lines}")
        elif hunks[1:]:
            yield from (
                Line(case, " and ", Name(_place(hunk)), f", trials passed: {counts_in_words(hunk)}") for hunk in hunks
            )
        else:
            yield Line(case, f", trials passed: {counts_in_words(hunks[0])}")


def _what(hunk: Hunk) -> str:
    if hunk.is_deleted or (hunk.lines_removed and not hunk.lines_added):
        return "this deletion"
    return "this line" if hunk.lines_added == 1 else "this edit"


def _place(hunk: Hunk) -> str:
    if hunk.is_deleted or not hunk.diff:
        return hunk.file
    return f"{hunk.file}:{hunk.line}" if hunk.line == hunk.end_line else f"{hunk.file}:{hunk.line}-{hunk.end_line}"


def _bundle_sections(regressions: Sequence[Regression], comparison: Comparison) -> Iterator[Section]:
    """For a cause that is undetermined, or known only by its bundle, as against a stored base."""
    groups: dict[tuple[str, ...], list[Regression]] = {}
    for regression in regressions:
        groups.setdefault((regression.kind, *regression.caused_by), []).append(regression)
    # A rendered prompt would only repeat the lines of its source.
    telling = [change for change in comparison.changes if change.hashed or not change.name.startswith("prompt ")]
    for group in sorted(groups.values(), key=lambda group: (not group[0].caused_by, -len(group))):
        explanations = dict.fromkeys(regression.explanation for regression in group if regression.explanation)
        guilty = [change for change in telling if change.bundle in group[0].caused_by]
        yield Section(_bundle_title(group), [*map(Line, explanations), *change_blocks(guilty)])


def _bundle_title(group: Sequence[Regression]) -> Line:
    bundles, cases = names(group[0].caused_by), names([regression.case for regression in group])
    if not bundles:
        return Line("Cause undetermined for ", *cases, tone="bad")
    if len(group[0].caused_by) == 1:
        return Line("The ", *bundles, " bundle broke ", *cases, tone="bad")
    opening = "Only together" if group[0].kind == "interaction" else "Each on its own"
    return Line(f"{opening}, the ", *bundles, " bundles broke ", *cases, tone="bad")
