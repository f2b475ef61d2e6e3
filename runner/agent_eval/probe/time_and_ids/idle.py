"""Asks the kernel what the other threads of this process, and its child processes, are doing."""

import os
import platform
import stat
import sys
from _thread import get_ident, get_native_id
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os import listdir
from time import clock_gettime_ns
from time import sleep as real_sleep
from typing import Any, Literal

from ..channel import Channel
from . import waiters
from .frames import frames_of_threads

Work = Literal["computing", "waiting"] | None

_WAITING_MODULES = ("threading", "selectors", "queue", "concurrent.futures.thread", __package__)
_SOCKET_MODULES = ("socket", "ssl", "httpcore", "httpcore2")

# The system calls in which a thread waits for another. Each has the place of its timeout among the arguments, if any.
_X86_64 = {7: 2, 23: 4, 34: None, 43: None, 61: None, 202: 3, 232: 3, 247: None, 270: 4, 271: 2, 281: 3, 288: None}
_ARM_64 = {22: 3, 72: 4, 73: 2, 95: None, 98: 3, 202: None, 242: None, 260: None}
_WAITS, _READ = {"x86_64": (_X86_64, 0), "aarch64": (_ARM_64, 63)}.get(platform.machine(), ({}, None))
_IN_MILLISECONDS = (7, 232, 281) if _WAITS is _X86_64 else (22,)
# Linux makes a clock's id from the thread's in this way. pthread_getcpuclockid would crash on a thread that has ended.
_CPU_CLOCK_OF_A_THREAD = 6


def asking_runner(call: Callable[..., Any], *args: Any) -> Any:
    """A thread in here is not at rest, though the kernel has it wait for the runner's leave."""
    return call(*args)


ASKING = asking_runner.__code__


@dataclass(frozen=True)
class Rest:
    """Where each other thread is. It changes as soon as one has run."""

    positions: list[tuple[int, int, int]]
    cpu_times: dict[int, int]

    def lasts(self, *, asks_again: bool) -> bool:
        """Only a thread that ran, or a message from outside, can have woken another. For that one `asks_again`."""
        return self == (resting_threads() if asks_again else _snapshot())


def resting_threads() -> Rest | None:
    """None while another thread can run."""
    rest = _snapshot()
    if rest is None:
        return None
    if sys.platform != "linux":
        real_sleep(0.002)
    # A thread that was just woken still shows its waiting frame, so the kernel is asked too.
    states = (_read(f"/proc/self/task/{thread}/stat").rpartition(b") ")[2][:1] for thread in rest.cpu_times)
    return rest if all(state == b"S" for state in states) else None


def _snapshot() -> Rest | None:
    try:
        threads = set(map(int, listdir("/proc/self/task"))) if sys.platform == "linux" else set()
        others = threads - waiters.parked - {get_native_id()}
        cpu_times = {thread: clock_gettime_ns(~thread << 3 | _CPU_CLOCK_OF_A_THREAD) for thread in others}
    except OSError:
        # One has just ended.
        return None
    frames = frames_of_threads()
    del frames[get_ident()]
    for frame in frames.values():
        if frame.f_code is ASKING or frame.f_globals.get("__name__") == Channel.__module__:
            return None
    return Rest([(thread, id(frame), frame.f_lasti) for thread, frame in frames.items()], cpu_times)


def a_thread_waits_for_real(native_ids: dict[int | None, int | None]) -> bool:
    """Whether a thread is blocked on a socket, or in native code that may give up in real time."""
    for thread, frame in frames_of_threads().items():
        module = frame.f_globals.get("__name__", "")
        if thread == get_ident() or module in _WAITING_MODULES or module.rpartition(".")[0] == __package__:
            continue
        if sys.platform == "linux":
            if native_ids.get(thread) and not _waits_for_another(os.getpid(), native_ids[thread]):
                return True
        elif module.partition(".")[0] in _SOCKET_MODULES and frame.f_code.co_name != "accept":
            return True
    return False


def work_of_children() -> Work:
    """None if each process below this one has ended or only waits for input, as a pool's or a server's does."""
    if sys.platform != "linux":
        with os.popen("exec ps -A -o ppid=,stat=") as listing:
            alive = [line for line in listing if line.split()[0] == str(os.getpid()) and "Z" not in line]
        # One of them is ps.
        return "waiting" if len(alive) > 1 else None
    before = _states_below(os.getpid())
    if any(state in b"RD" for _, _, state, _ in before):
        return "computing"
    if any(state != b"Z" and not _waits_for_another(process, thread) for process, thread, state, _ in before):
        return "waiting"
    return None if before == _states_below(os.getpid()) else "computing"


def _states_below(parent: int) -> list[tuple[int, int, bytes, bytes]]:
    states = []
    for thread in _threads_of(parent):
        for process in map(int, _read(f"/proc/{parent}/task/{thread}/children").split()):
            for own in _threads_of(process):
                status = _read(f"/proc/{process}/task/{own}/status")
                state = status.partition(b"State:\t")[2][:1]
                states.append((process, own, state, status.partition(b"\nvoluntary_ctxt_switches")[2]))
            states += _states_below(process)
    return states


def _threads_of(process: int) -> Iterator[int]:
    try:
        yield from map(int, listdir(f"/proc/{process}/task"))
    except OSError:
        return


def _waits_for_another(process: int, thread: int | None) -> bool:
    """Whether the thread waits with no timeout: at a lock, for a child, or for input from a pipe or a client."""
    call = _read(f"/proc/{process}/task/{thread}/syscall").split()
    if len(call) < 7:
        return False
    number, arguments = int(call[0]), [int(argument, 16) for argument in call[1:7]]
    if number == _READ:
        try:
            return stat.S_ISFIFO(os.stat(f"/proc/{process}/fd/{arguments[0]}").st_mode)
        except OSError:
            return False
    if number not in _WAITS:
        return False
    place = _WAITS[number]
    if place is None:
        return True
    return arguments[place] & 0xFFFF_FFFF == 0xFFFF_FFFF if number in _IN_MILLISECONDS else arguments[place] == 0


def _read(path: str) -> bytes:
    """Empty if the thread has ended meanwhile."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 1 << 14)
        finally:
            os.close(descriptor)
    except OSError:
        return b""
