"""The guard on model traffic, which sees a request for a tool before the agent does.

A request is let through only if the probe holds that tool, or if the tool is `real`. Its result is read from the
agent's next model call, and must then agree with the executions that were seen.
"""

import re

from agent_eval.tools.agreement import Agreement, OpenRequest
from agent_eval.tools.broker import ToolBroker, declaration
from agent_eval.trace import ModelCall, ProviderToolRun, ToolCall, ToolRequest


class ModelTrafficGuard:
    def __init__(self, broker: ToolBroker, agreement: Agreement) -> None:
        self._broker, self._holdings, self._agreement = broker, broker.holdings, agreement

    def admits_request(self, call: ModelCall) -> bool:
        for offer in call.tools:
            if offer.run_by_provider and self._mode_of(offer.name) not in ("real", "recorded"):
                return self._refuse_provider_tool(offer.name, "so the request was not sent")
            if offer.run_by_provider and self._broker.is_kept_from_back_end(offer.name):
                self._broker.halt(
                    f"the provider executes {offer.name}, which writes. No experiment may reach a back end"
                )
                return False
        for request, result in list(self._agreement.take_answered(call)):
            if self._holdings.holder_of(request.name) in ("framework", "function"):
                self._require_execution(request, "the model was sent a result of")
            elif step := request.step or self._broker.note_request(request.request):
                step.result, step.on_wire = result, "answered"
        return not self._broker.is_halted

    def may_stream(self, call: ModelCall) -> bool:
        """Only a framework is known to do nothing with a request for a tool that it does not have."""
        return self._is_a_frameworks(call) if call.tools else not self._named_in_text_matters()

    def admits_answer(self, call: ModelCall) -> bool:
        offered, was_halted = {offer.name for offer in call.tools}, self._broker.is_halted
        for run in call.provider_runs:
            self._note_provider_run(run)
        # A framework answers a request for a tool that it does not have by itself.
        requests = [each for each in call.tool_requests if each.name in offered or not self._is_a_frameworks(call)]
        for request in requests:
            if not self._holdings.holder_of(request.name) and self._mode_of(request.name) != "real":
                return self._withhold(request)
        for name in self._holdings.unheld_stand_ins():
            if name not in offered and _is_called_in(call.text, name):
                if self._named_in_text_matters():
                    return self._withhold(ToolRequest(name=name), in_text=True)
                self._agreement.expect(ToolRequest(name=name, arguments={}), call)
        for request in requests:
            self._let_through(request, call)
        return was_halted or not self._broker.is_halted

    def finish(self) -> None:
        """An agent may act on a request and then end, without telling the model."""
        for request in self._agreement.open:
            is_watched = self._holdings.holder_of(request.name) in ("framework", "function")
            if is_watched or request.name in self._holdings.unheld_stand_ins():
                self._require_execution(request, "the model asked for")

    def _let_through(self, request: ToolRequest, call: ModelCall) -> None:
        holder = self._holdings.holder_of(request.name)
        if holder == "plumbing":
            self._broker.add_step(ToolCall(name=request.name, mode="builtin", on_wire="answered"), request.arguments)
        elif holder not in ("answer form", "http", "mcp"):
            # What a cut answer asks for becomes a step only if a result shows that the agent acted on it.
            is_step = holder is None and call.ending == "complete"
            self._agreement.expect(request, call, self._broker.note_request(request) if is_step else None)

    def _require_execution(self, request: OpenRequest, what_happened: str) -> None:
        if way := self._agreement.doubt_about(request):
            self._broker.halt(
                f"{what_happened} {request.name}, but no execution of it was seen, and the agent {way}: the tool may "
                "have run there, unseen. Give it the `function` that really does its work, or make it `real` with no "
                "`function`. If the agent declined the call, name the function that decides as `policy`"
            )

    def _note_provider_run(self, run: ProviderToolRun) -> None:
        declared_as = run.name if run.name in self._holdings.declared else run.offer
        self._broker.note_provider_run(run, declared_as)
        if self._mode_of(declared_as) not in ("real", "recorded"):
            self._refuse_provider_tool(declared_as, "and it has done so")

    def _refuse_provider_tool(self, name: str, consequence: str) -> bool:
        why = "nothing can stand in for it" if name in self._holdings.declared else "it is not declared"
        advice = declaration(name, "real  # the provider executes it on every live request")
        self._broker.halt(f"the tool {name} is one that the provider executes, but {why}, {consequence}. {advice}")
        return False

    def _withhold(self, request: ToolRequest, *, in_text: bool = False) -> bool:
        name = self._holdings.declared_name([request.name])
        declared = self._holdings.declared.get(name)
        if not in_text:
            step = ToolCall(name=name, mode="undeclared", error="not executed", on_wire="requested")
            self._broker.add_step(step, request.arguments)
        why = "is not declared"
        if declared:
            holder = f"no process has imported {declared.function}" if declared.function else "names no function"
            why = f"is `{declared.mode}`, but {holder} to stand in for"
        advice = declaration(name, f'{{mode: fixture, function: "module:{name}"}}  # if Python code does its work')
        self._broker.halt(
            f"the tool {name} {why}, so the model's request for it was kept from the agent. {advice}\n"
            "In any language, give it its route as `http`, or its server under `mcp` if the agent lists that "
            "server's tools. `real` lets the agent execute it"
        )
        return False

    def _mode_of(self, name: str) -> str | None:
        tool = self._holdings.declared.get(self._holdings.declared_name([name]))
        return tool.mode if tool else None

    def _is_a_frameworks(self, call: ModelCall) -> bool:
        holders = {self._holdings.holder_of(offer.name) for offer in call.tools if not offer.run_by_provider}
        return self._holdings.has_framework and not holders & {None, "function"}

    def _named_in_text_matters(self) -> bool:
        """With no framework in use, nothing will ever hold a fixture that has no `function`."""
        return not self._holdings.has_framework and bool(self._holdings.unheld_stand_ins())


def _is_called_in(text: str, name: str) -> bool:
    """As agents that read calls out of plain text have them: `pay(`, `Action: pay`, `"tool": "pay"`, `<pay>`."""
    tool = re.escape(name)
    key = r"(?i:action|tool|name|function)\w*[\"']?\s*[:=]\s*[\"'`]?"
    return name in text and bool(re.search(rf"(?<![\w-]){tool}[(\[]|{key}{tool}(?![\w-])|<{tool}[ />]", text))
