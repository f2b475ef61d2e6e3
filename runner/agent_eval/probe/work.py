"""Does the work that a job asks for."""

import os
import threading
import traceback
from contextlib import ExitStack
from typing import Any

from . import command_target, current, files_used, observers, patches, person, python_target
from .adapters import ADAPTERS
from .adapters.crew.training import Trainer
from .event_loop import wind_down
from .functions import require
from .importing import resolve
from .job import Job, Program, ReplayPolicy, RunAgent, RunChecks, Service, Train, Watched
from .messages import Finished, HoldsFunctions
from .patches import stop_if_unwatched
from .python_checks import complaint_of
from .python_target import call_with
from .run_context import advice_on
from .talking import talk_through
from .time_and_ids.callers import scheduler
from .time_and_ids.time_patches import real_monotonic
from .tools import holding, other_processes
from .tools.boundary import watch_function
from .values import decode

_STRAGGLER_SECONDS = 2.0
_watching = False


def do(job: Job) -> Finished:
    match job.work:
        case RunAgent() as run:
            return _run_agent(job, run)
        case Train(run, iterations, feedback):
            trainer = Trainer(iterations, feedback, f"{job.directory}/tmp")
            finished = _run_agent(job, run)
            finished.output = trainer.report()
            return finished
        case RunChecks(checks, evidence):
            with files_used.for_checks():
                verdicts = {reference: complaint_of(reference, evidence) for reference in checks}
            return Finished(details=verdicts, check_files=sorted(files_used.by_checks))
        case ReplayPolicy(proposals) if job.watched.policy:
            _watch(Watched(tools=job.watched.tools))
            return Finished(details=[_decide_again(job.watched.policy, proposal) for proposal in proposals])
    raise ValueError(f"no such work: {job.work}")


def _run_agent(job: Job, run: RunAgent) -> Finished:
    finished = Finished()
    stop_if_unwatched()
    other_processes.prepare(job)
    try:
        _watch(job.watched)
        _require(job.watched)
        try:
            finished.output = _output_of(job, run)
        finally:
            wind_down()
            _wait_for_background_work()
        for error in current.running().callback_errors:
            raise error
        person.require_asked()
    except current.SuiteMismatch:
        raise
    except BaseException as error:
        finished = Finished(crash=_crash(error))
    if (by_node := other_processes.folder_of(job) / other_processes.NODE_FILES).exists():
        current.running().files_read.update(filter(None, by_node.read_text(errors="replace").split("\0")))
    finished.files_read, finished.check_files = sorted(files_used.so_far()), sorted(files_used.by_checks)
    finished.patches = patches.outcomes if job.lists_patches else []
    return finished


def _output_of(job: Job, run: RunAgent) -> str | None:
    is_search = run.given.query is not None and job.watched.retriever is not None
    if isinstance(run.entry, Program) and not is_search:
        return talk_through(command_target.talk_to(run.entry), run.given)
    if not (isinstance(run.entry, Service) and run.entry.command) or is_search:
        holding.announce()
        if job.watched.tools:
            current.running().channel.tell(HoldsFunctions(list(job.watched.tools)))
    if job.watched.retriever and is_search:
        return talk_through(python_target.talk_to_retriever(job.watched.retriever["function"]), run.given)
    if isinstance(run.entry, Service):
        # Its imports would cost every other trial time.
        from . import service_target

        with ExitStack() as afterwards:
            return talk_through(service_target.talk_to(run.entry, afterwards), run.given)
    assert not isinstance(run.entry, Program)
    return talk_through(python_target.talk_to(run.entry), run.given)


def _decide_again(reference: str, proposal: dict[str, Any]) -> dict[str, Any]:
    current.running().clock.elapsed = proposal["elapsed"]
    try:
        return observers.read_decision(call_with(resolve(reference, "policy"), decode(proposal["arguments"])))
    except Exception as error:
        if isinstance(error, current.SuiteMismatch) and error.setting == "policy":
            raise
        return {"error": f"{type(error).__name__}: {error}"}


def _watch(watched: Watched) -> None:
    global _watching
    if _watching:
        return
    _watching = True
    for name, reference in watched.tools.items():
        watch_function(name, reference)
    if watched.retriever:
        observers.watch_retriever(watched.retriever)
    if watched.policy:
        observers.watch_policy(watched.policy)


def _require(watched: Watched) -> None:
    """A name that no longer exists would otherwise leave its function unwatched without a word."""
    for reference in watched.tools.values():
        require(reference, "tools")
    if watched.retriever:
        resolve(watched.retriever["function"], "retriever")
    if watched.policy:
        resolve(watched.policy, "policy")


def _wait_for_background_work() -> None:
    """What a late callback or a stray thread does is the agent's doing too."""
    for callback in current.running().callbacks:
        callback.join()
    for adapter in ADAPTERS:
        adapter.finish()
    deadline = real_monotonic() + _STRAGGLER_SECONDS
    for thread in threading.enumerate():
        is_pooled = getattr(getattr(thread, "_target", None), "__name__", "") == "_worker" or "AnyIO" in thread.name
        if not (thread.daemon or is_pooled or thread is threading.current_thread()):
            thread.join(max(0, deadline - real_monotonic()))
    if running := scheduler():
        running.let_others_run()


def _crash(error: BaseException) -> dict[str, Any]:
    chain: list[BaseException] = []
    cause: BaseException | None = error
    while cause and cause not in chain:
        chain.append(cause)
        cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    frames = traceback.extract_tb(error.__traceback__)
    ours = os.path.dirname(__file__)
    shown = traceback.format_list([frame for frame in frames if not frame.filename.startswith((ours, "<"))][-12:])
    exited = isinstance(error, SystemExit)
    return {
        "kind": "exit" if exited else "exception",
        "message": f"the agent called sys.exit({error}) and gave no output"
        if exited
        else f"{type(error).__name__}: {error}{advice_on(error)}",
        "classes": list(dict.fromkeys(kind.__name__ for cause in chain for kind in type(cause).__mro__[:-1])),
        "missing_module": error.name if type(error) is ModuleNotFoundError and "." not in str(error.name) else None,
        "traceback": "".join(shown).replace(current.project, ""),
    }
