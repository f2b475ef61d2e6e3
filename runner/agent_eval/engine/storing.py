"""What a run leaves on disk besides its reports: recordings, and the answers that `record --from` can adopt."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_eval.errors import UsageError
from agent_eval.files import write_atomically
from agent_eval.gate.regression import accepted
from agent_eval.options import RunOptions
from agent_eval.recordings import saving
from agent_eval.recordings.answers import AnswerSources, CaseAnswers
from agent_eval.recordings.cache import AnswerCache
from agent_eval.recordings.parts import EMBEDDINGS, SHARED
from agent_eval.recordings.recording import PENDING_DIRECTORY, RECORDINGS_DIRECTORY, recording_path
from agent_eval.results.cases import CaseResult
from agent_eval.results.run import RESULTS_FILE, Results
from agent_eval.results.searches import EXPLORE_FILE, MUTANTS_FILE
from agent_eval.suite.load import Suite

EXPORTED_ANSWERS = "answers"
_REPORTS = (RESULTS_FILE, "report.md", "report.html", "junit.xml", EXPLORE_FILE, MUTANTS_FILE)


def clear_earlier_output(options: RunOptions) -> None:
    """A run that stops early must not leave an earlier verdict to be read as its own."""
    out = options.out_directory
    if options.base_results and options.base_results.resolve() in (out, out / RESULTS_FILE):
        raise UsageError(f"this run would overwrite {options.base_results}. Copy it elsewhere, or name another --out")
    clear_reports(out, answers=not options.record)


def clear_reports(out: Path, *, answers: bool = True) -> None:
    for path in [*(out / name for name in _REPORTS), *(exported_files(out) if answers else ())]:
        path.unlink(missing_ok=True)


def exported_files(out: Path) -> list[Path]:
    return [file for folder in (".", SHARED, EMBEDDINGS) for file in (out / EXPORTED_ANSWERS / folder).glob("*.json")]


def answer_sources(suite: Suite, options: RunOptions) -> AnswerSources:
    ignore, record = options.cache_directory / ".gitignore", options.record
    if options.cache is None and not ignore.exists():
        write_atomically(ignore, "*\n")
    return AnswerSources(
        committed=suite.project / RECORDINGS_DIRECTORY,
        cache=AnswerCache(options.cache_directory, resumable=bool(record) and options.mode == "live"),
        borrowed=exported_folders(record.adopt_from) if record and record.adopt_from else (),
        fresh=options.mode == "live",
        reuse_cache=options.reuse_cache,
    )


class AnswerStore:
    """Each case leaves a draft of its recording. `run` exports the drafts, and `record` stores them at its end."""

    def __init__(self, suite: Suite, options: RunOptions, cleanup: ExitStack) -> None:
        self._suite, self._options = suite, options
        self.with_news: set[str] = set()
        """The cases that used answers which their recordings lack."""
        self.sources = answer_sources(suite, options)
        self.drafts = options.out_directory / EXPORTED_ANSWERS
        if options.record:
            options.cache_directory.mkdir(parents=True, exist_ok=True)
            self.drafts = Path(cleanup.enter_context(TemporaryDirectory(prefix="drafts-", dir=options.cache_directory)))

    def keep(self, answers: CaseAnswers) -> None:
        if any(track.uncommitted for track in answers.tracks.values()):
            self.with_news.add(answers.case_id)
        if self._options.record or answers.case_id in self.with_news:
            saving.draft_recording(answers, self.drafts)

    def finish(self, results: Results) -> None:
        if not self._options.record:
            return
        directory, cases = self.sources.committed, [case for case in results.cases if case.tier != "unit"]
        refused = {case.id for case in cases if not self._is_accepted(case, results)}
        passed = {case.id for case in cases} - refused
        changed = saving.adopt([self.drafts], directory, sorted(passed))
        held = saving.hold_back([self.drafts], directory, sorted(refused & self.with_news))
        written = sum(recording_path(directory, case_id) in changed for case_id in passed)
        pruned = []
        if not self._options.case_globs and results.verdict == "pass":
            pruned = saving.prune_removed_cases(directory, self._suite.places)
            # Git would take a part that goes while another comes for a rename, which could conflict.
            changed += pruned if written else pruned + saving.prune_unused_parts(directory)
        said = (
            f"{written} written, {sum(path.parent == directory for path in pruned)} pruned" if changed else "unchanged"
        )
        if changed and results.verdict == "pass":
            said += ". Commit them"
        results.notices.append(f"Recordings in {RECORDINGS_DIRECTORY}: {said}.")
        if held:
            results.notices.append(
                f"This run did not pass, so the last passing answers stay. "
                f"The new ones wait in {RECORDINGS_DIRECTORY}/{PENDING_DIRECTORY} for a `record` that passes. "
                "Leave those out of git, unless you want to show the failure to others."
            )
        self._end_drawing(cases, results)

    def _is_accepted(self, case: CaseResult, results: Results) -> bool:
        tiers = results.tiers
        # The change that fails the run may be taken back, and then the other cases need their old answers too.
        if results.verdict == "fail" and saving.loses_answers(self.drafts, self.sources.committed, case.id):
            return False
        if case.tier == "regression":
            return bool(tiers.regression and accepted(case, tiers.regression))
        is_scored = case.status in ("passed", "failed")
        return is_scored and bool(tiers.judge and (tiers.judge.verdict != "fail" or case.status == "passed"))

    def _end_drawing(self, cases: list[CaseResult], results: Results) -> None:
        """A `record --fresh` that the provider or the cap cut short is as unfinished as one that was interrupted."""
        cache = self.sources.cache
        if not cache.resumable:
            return
        if cache.resumed:
            results.notices.append("This run went on with the answers of an unfinished `record --fresh`.")
        findings = [finding for case in cases for trial in case.trials for finding in trial.failures]
        if not any(finding.check in ("provider", "budget") for finding in findings):
            for case in cases:
                cache.finish(case.id)


def exported_folders(artifact: Path) -> list[Path]:
    """A download of several shards' artifacts has one folder for each."""
    folders = sorted(artifact.glob(f"**/{EXPORTED_ANSWERS}")) or [artifact]
    if not any(path.name != RESULTS_FILE for folder in folders for path in folder.glob("*.json")):
        raise UsageError(f"--from {artifact} holds no answers. Name a run's --out directory or its downloaded artifact")
    return [folder.resolve() for folder in folders]
