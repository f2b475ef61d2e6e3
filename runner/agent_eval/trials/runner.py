"""Runs one trial from its first message to its trace."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from agent_eval.errors import UsageError
from agent_eval.gateway.session import Session
from agent_eval.probe.job import Job, Network, Program, RunAgent, RunChecks
from agent_eval.probe.messages import Finished
from agent_eval.recordings.answers import CaseAnswers, Track
from agent_eval.suite.case import Case
from agent_eval.suite.load import Suite
from agent_eval.tools.backend import Backend
from agent_eval.tools.boundary import ToolBoundary
from agent_eval.tools.reach import Reach
from agent_eval.tools.recorded import MODEL_CALLS
from agent_eval.trace import Crash, Obstacle, Trace
from agent_eval.trials.environment import tool_variables, withheld_tools
from agent_eval.trials.listener import Listener, Mismatch, NoResult
from agent_eval.trials.parent import Child, ParentLost
from agent_eval.trials.pool import Worker, WorkerPool
from agent_eval.trials.secrets import suite_scrubber
from agent_eval.trials.services import Services
from agent_eval.trials.turns import User
from agent_eval.wire import FORMATS

# After an obstacle the agent may go on just long enough to show what it does when a call fails.
_GRACE_SECONDS = 2.0
NO_NEW_RESULTS = "a tool's back end would have to be asked, which `explore` never does"


@dataclass(frozen=True)
class Experiment:
    """For trials that are sent where no case leads. No `real` tool then writes, or reaches the network."""

    may_read: bool
    """Whether `recorded` tools and `allow_hosts` are reached as usual."""
    mutate: Callable[[Any], Any] | None = None


class TrialRunner:
    def __init__(
        self, suite: Suite, pool: WorkerPool, services: Services, experiment: Experiment | None = None
    ) -> None:
        self.suite, self.pool, self.services, self._experiment = suite, pool, services, experiment
        settings, environment = suite.settings, services.environment
        if experiment and not experiment.may_read:
            settings = settings.model_copy(update={"allow_hosts": []})
        self._settings = settings
        self._withheld = withheld_tools(settings, environment, self._why_not_live())
        self._tool_variables = tool_variables(settings, environment, self._withheld)
        self.scrub = suite_scrubber(suite, pool.providers, environment)

    def session(self, trace: Trace, track: Track, **options: Any) -> Session:
        services = self.services
        return Session(trace, track, services.mode, services.upstream, services.spend, self.scrub, **options)

    async def run(self, case: Case, number: int, answers: CaseAnswers) -> Trace:
        settings = self.suite.settings
        trace = Trace(case=case.id, trial=number, may_give_up=case.may_stop_early)
        session = self.session(
            trace, answers.track(f"trial-{number}"), faults=case.faults, script=case.script, strict=settings.strict
        )
        checks = case.expect.checks()
        session.has_overrun = lambda trace: any(check.ends_trial(trace) for check in checks)
        session.explains_misses = logging.getLogger("agent_eval").isEnabledFor(logging.DEBUG)
        session.mutate = self._experiment.mutate if self._experiment else None
        try:
            async with self.pool.worker(self.services.gateway) as (worker, child, set_waiting):
                session.directory, session.on_waiting = str(worker.workspace.directory), set_waiting
                await self._run_in(worker, child, case, session)
        except Mismatch as mismatch:
            is_the_cases = mismatch.setting in ("expect", "inputs", *case.model_fields_set - {"tools"})
            place = self.suite.places[case.id] if is_the_cases else self.suite.place_of(mismatch.setting)
            raise UsageError(self.scrub(f"{mismatch} (in case {case.id})"), place) from None
        except ParentLost:
            session.halt(Obstacle(status="unavailable", source="runner", message="the process that starts trials died"))
        return trace

    async def _run_in(self, worker: Worker, child: Child, case: Case, session: Session) -> None:
        trace, started, others = session.trace, time.monotonic(), self.services.other_processes
        tools = ToolBoundary(
            session,
            case,
            self._settings,
            self._withheld,
            self._why_not_live(),
            worker.workspace.working_copy,
            self.pool.python,
            is_recording=self.services.recording,
            is_closed=self._experiment is not None,
        )
        user = self._user(case, session, tools.broker.backend) if case.is_conversation else None
        listener = Listener(session, tools, user, self.pool.target)
        job = self.pool.trial_job(worker, case, trace.trial, session.track.answers.clock, self._tool_variables)
        has_python_checks = any(expect.python for expect in case.expectations)
        job = replace(
            job,
            network=self._network(job.network, worker, child, tools.reach),
            is_last=job.is_last and not has_python_checks,
        )
        if self._experiment:
            job = replace(job, watched=replace(job.watched, route=True))
        job = replace(job, lists_patches=session.explains_misses)
        job = replace(job, is_format_1=session.track.answers.still_clock, order=session.track.stored_order)
        worker.endpoint.session, worker.endpoint.web = session, tools.network
        try:
            with others.joining(job.network.gateway, listener.serve):
                finished = await self._ask(child, job, case, listener)
        finally:
            worker.endpoint.session = worker.endpoint.web = None
        trace.seconds = round(time.monotonic() - started, 3)
        trace.log = session.concealer.repeatable(child.take_log())
        if _is_one_crew(trace):
            trace.tasks.sort(key=lambda task: task.position or 0)
        if finished is None:
            await self.pool.end_process(worker)
        else:
            trace.output, trace.files_read, trace.gate_files = (
                finished.output,
                finished.files_read,
                finished.check_files,
            )
            trace.patches = finished.patches
            trace.crash = Crash(**finished.crash) if finished.crash else None
        tools.finish()
        _require_faults(case, session)
        await session.finish()
        # A program's own searches, like those of any other process, are out of the probe's sight.
        is_elsewhere = isinstance(job.work, RunAgent) and isinstance(job.work.entry, Program)
        trace.coverage.retriever = bool(job.watched.retriever) and not (is_elsewhere or tools.holdings.reached_out)
        if not (self.services.recording or case.may_stop_early):
            trace.coverage.unused_answers = _unused_answers(session.track)
        if user:
            await user.finish()
        if finished and has_python_checks and not trace.obstacles:
            await self._run_python_checks(worker, child, job, case, listener)

    def _network(self, network: Network, worker: Worker, child: Child, reach: Reach) -> Network:
        settings, services, watch = self._settings, self.services, self.pool.parent.connections
        ports = [services.gateway.port, services.other_processes.port]
        # Only the proxy can tell another program's hosts by their names.
        if (
            settings.program
            or settings.mcp
            or network.tool_places
            or "*" in "".join(settings.allow_hosts + settings.block_hosts)
        ):
            network = replace(network, proxy=services.gateway.proxy.variables(worker.endpoint.token))
            ports.append(services.gateway.proxy.port)
        if watch:
            # Those of an earlier run, on a parent that has stayed, may be anyone's by now.
            if services.gateway.port not in watch.runners_ports:
                watch.runners_ports.clear()
            watch.runners_ports.update(ports)
            child.reach, reach.is_enforced = reach, True
        return replace(
            network,
            runner_port=services.other_processes.port,
            allow_hosts=settings.allow_hosts,
            is_closed_to_real_tools=self._experiment is not None,
        )

    def _user(self, case: Case, session: Session, backend: Backend) -> User:
        simulation, number = None, session.trace.trial
        if case.user:
            simulation = self.session(
                Trace(case=case.id, trial=number),
                session.track.answers.track(f"user-{number}"),
                strict=session.strict,
                on_waiting=session.on_waiting,
            )
        return User(case, session, backend, self.pool.providers, simulation)

    async def _run_python_checks(self, worker: Worker, child: Child, job: Job, case: Case, listener: Listener) -> None:
        trace = listener.session.trace
        for number, expect in enumerate(case.expectations[: len(trace.turns) + 1]):
            if not expect.python:
                continue
            seen = trace.of_turn(number) if number else trace
            evidence = {"output": seen.output, "inputs": case.inputs, "trace": seen.model_dump(mode="json")}
            checks = replace(job, work=RunChecks(expect.python, evidence), is_last=False)
            finished = await self._ask(child, checks, case, listener)
            if not finished:
                await self.pool.end_process(worker)
                return
            (trace.turns[number - 1] if number else trace).python_checks = finished.details
            trace.gate_files = finished.check_files

    async def _ask(self, child: Child, job: Job, case: Case, listener: Listener) -> Finished | None:
        """The job's result. Without one, the trace says why."""
        session, seconds = listener.session, case.timeout or self.suite.settings.timeout
        child.send(job)
        try:
            # A provider's time is not the agent's, but a trial cannot wait for one without end.
            async with asyncio.timeout(2 * seconds) as deadline:
                session.on_obstacle = _hasten(deadline)
                with session.waiting.after_own_time(seconds, _hasten(deadline, 0)):
                    return await listener.until_finished(child)
        except NoResult as end:
            session.trace.crash = end.crash
        except TimeoutError:
            session.on_obstacle = lambda: None
            session.trace.crash = Crash(kind="timeout", message=f"the trial was still running after {seconds:g} s")
            session.abandon_requests(seconds)
        finally:
            session.on_obstacle = lambda: None
        return None

    def _why_not_live(self) -> str | None:
        services = self.services
        if self._experiment and not self._experiment.may_read:
            return NO_NEW_RESULTS
        if services.mode == "replay":
            return "the mode is replay"
        has_key = self.pool.providers.any_set_up
        return None if has_key or services.recording or services.mode == "live" else "no provider has a key"


def _hasten(deadline: asyncio.Timeout, seconds: float = _GRACE_SECONDS) -> Callable[[], None]:
    def hasten() -> None:
        if not deadline.expired():
            deadline.reschedule(min(deadline.when() or 0, asyncio.get_running_loop().time() + seconds))

    return hasten


def _require_faults(case: Case, session: Session) -> None:
    """An agent that may give up need not come as far as a later fault."""
    if session.trace.crash and not case.may_stop_early:
        return
    for fault in case.faults[:1] if case.may_stop_early else case.faults:
        if fault.site != "request" and fault not in session.struck:
            where = f"call {fault.call} of {fault.target}, which the agent did not make"
            message = f"the {fault.fault} fault is set for {where}, so the case tested nothing"
            session.halt(Obstacle(status="unavailable", source="runner", message=message))


def _unused_answers(track: Track) -> int:
    """How many committed model answers a trial left over. One that asked something new has taken another path."""
    if track.uncommitted or not track.answers.committed:
        return 0
    generating = {wire.name for wire in FORMATS if wire.generates}
    recorded = track.answers.committed.tracks.get(track.name, [])
    used = (each.response.get(MODEL_CALLS, 0) if each.api == "tool" else each.api in generating for each in track.used)
    return max(0, sum(each.api in generating for each in recorded) - int(sum(used)))


def _is_one_crew(trace: Trace) -> bool:
    """Async tasks end in any order. A Flow's crews each number their tasks from 1, and stay as they ran."""
    return len({task.position for task in trace.tasks}) == len(trace.tasks)
