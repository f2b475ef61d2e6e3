"""One trial's tool boundary, put together."""

from pathlib import Path

from agent_eval.gateway.session import Session
from agent_eval.probe.messages import Plan, ReachedOut, ToolBegins
from agent_eval.suite.case import Case
from agent_eval.suite.settings import Settings
from agent_eval.tools.agreement import Agreement
from agent_eval.tools.broker import ToolBroker
from agent_eval.tools.code_digests import ProjectCode
from agent_eval.tools.coverage import Holdings
from agent_eval.tools.model_traffic import ModelTrafficGuard
from agent_eval.tools.network import Network
from agent_eval.tools.reach import Reach
from agent_eval.tools.recorded import RecordedTools


class ToolBoundary:
    def __init__(
        self,
        session: Session,
        case: Case,
        settings: Settings,
        withheld: dict[str, str],
        why_not_live: str | None,
        root: Path,
        python: Path,
        *,
        is_recording: bool,
        is_closed: bool,
    ) -> None:
        """`root` is the trial's copy of the project."""
        recorded = RecordedTools(session, ProjectCode(root))
        self._session, self._trace = session, session.trace
        self.holdings = Holdings(settings.tools)
        self.broker = ToolBroker(
            session, case, self.holdings, recorded, withheld, goes_on=is_recording, is_closed=is_closed
        )
        self._agreement = Agreement(session.trace, self.holdings)
        self.reach = Reach(settings, session, lambda: self.broker.runs_a_tool, self.note)
        self.network = Network(settings, session, self.broker, self.reach, root, python, why_not_live)
        session.guard = self._guard = ModelTrafficGuard(self.broker, self._agreement)

    def begin(self, begins: ToolBegins, process: int) -> Plan:
        """A call that the probe holds up."""
        plan = self.broker.begin(begins, process)
        self._agreement.note_execution(self.holdings.declared_name(begins.names), begins.arguments)
        return plan

    def note(self, reached_out: ReachedOut) -> None:
        if reached_out.host:
            self._session.note_live_source(reached_out.host)
        if not reached_out.in_tool:
            self.holdings.reached_out.append(reached_out)

    def finish(self) -> None:
        trace = self._trace
        # An agent that crashed may simply not have got as far as a tool that the model had asked for.
        if not trace.crash:
            self._guard.finish()
        self.broker.report_missing()
        trace.state = self.broker.backend.state
        trace.coverage.writing_tools = self.broker.writing_tools()
        trace.files_read = sorted({*trace.files_read, *self.network.server_files})
        self.holdings.cover(trace, is_confined=self.reach.is_enforced)
