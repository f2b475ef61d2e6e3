"""What the instruments need to know of the trial that this process is running."""

import threading
from contextvars import ContextVar
from dataclasses import dataclass, field

from .channel import Channel
from .job import Job
from .time_and_ids.clock import Clock
from .time_and_ids.scheduler import Scheduler


class SuiteMismatch(Exception):
    """The suite names something that the project does not have. `setting` is the key at fault."""

    def __init__(self, setting: str, message: str) -> None:
        super().__init__(message)
        self.setting = setting


@dataclass
class Trial:
    job: Job
    channel: Channel
    clock: Clock
    scheduler: Scheduler | None = None
    """None under pytest, and in a program that the agent started."""
    files_read: set[str] = field(default_factory=set)
    callbacks: list[threading.Thread] = field(default_factory=list)
    callback_errors: list[BaseException] = field(default_factory=list)
    real_tools: list[str] = field(default_factory=list)
    """The mode of each real or recorded tool that is executing."""
    requests: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each host, the method and the URL of the last request."""
    lacking_context: str = ""
    """The class that the agent declares, if the case gives none and it has no defaults."""
    replies_used: int = 0
    searches: int = 0
    is_other_process: bool = False
    """Whether this is a process that the agent forked or started."""


trial: Trial | None = None

project = "\0"
"""The working copy's path with its final slash. Code under it is the project's."""

preloaded = 0
"""How many modules were loaded before the project's could be."""

activity: ContextVar[str] = ContextVar("activity", default="")
"""The task and tool call that the running code belongs to."""

real_tool: ContextVar[str] = ContextVar("real_tool", default="")
"""`real` or `recorded` while such a tool is executing."""


def running() -> Trial:
    if trial is None:
        raise RuntimeError("agent-eval: no trial is running")
    return trial
