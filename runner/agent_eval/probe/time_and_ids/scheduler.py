"""Lets one thing happen at a time, so that threads and tasks interleave the same way on every replay.

Whenever every thread is at rest, the scheduler releases the first of these that it has:

1. a turn: a thread that was started or notified, or a request that is to be sent, in the order of asking;
2. a timer that is due;
3. an arrival from outside, in the recorded order;
4. the earliest timer, to which the clock jumps.
"""

import asyncio
from _thread import RLock, allocate_lock, start_new_thread
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from time import monotonic as real_monotonic
from time import process_time

from ..channel import Channel
from ..messages import Arrived, LiveRequests
from . import idle
from .arrivals import Arrival, Arrivals, Kind
from .clock import PAUSE, Clock
from .frames import frames_of_threads
from .timers import Timers
from .waiters import ThreadWaiter, Waiter

_SHORTEST_POLL, _LONGEST_POLL = 0.00005, 0.01
# CPU seconds, which the machine's load does not stretch. A thread that computes for longer is no longer waited for.
_LONGEST_TURN = 3.0
_TURN_BESIDE_A_SPINNER = 0.02
_TURNS_IN_A_SPIN = 1000
# Real seconds for which the recorded order waits for a process or a server that has become slower.
LONGEST_LAG = 10.0


class Scheduler:
    def __init__(self, clock: Clock, stored_order: Mapping[str, int], runner: Channel | None) -> None:
        """A forked child has no runner to talk to."""
        self.clock = clock
        self.timers = Timers(clock, at_real_pace=runner is None)
        self.arrivals = Arrivals(clock, self.timers, stored_order, self.report)
        self.is_stopped = False
        self.runner = runner
        self._turns: deque[Waiter] = deque()
        self._turns_in_a_row = 0
        self._live: Mapping[str, int | None] = {}
        self._lagging: tuple[Arrival | None, float] = None, 0
        # The primitives of `threading` wait for this scheduler, so it uses none of them.
        self._lock, self._asking, self._bell = RLock(), allocate_lock(), allocate_lock()
        self._has_driver = False

    def thread_waiter(self) -> ThreadWaiter:
        return ThreadWaiter(on_parking=self._ring)

    def give_turn(self, waiter: Waiter) -> None:
        with self._lock:
            self._turns_in_a_row += 1
            if self.is_stopped:
                waiter.wake()
            elif self._turns_in_a_row % _TURNS_IN_A_SPIN == 0 and not self.clock.still:
                # Two threads that hand work back and forth would keep every timer and answer waiting.
                self.timers.add(PAUSE, waiter, is_deadline=True)
            else:
                self._turns.append(waiter)
        self._start_driver()

    def after(self, delay: float, waiter: Waiter, *, is_deadline: bool = False) -> None:
        with self._lock:
            self.timers.add(delay, waiter, is_deadline=is_deadline)
        self._start_driver()

    def sleep(self, seconds: float) -> None:
        waiter = self.thread_waiter()
        self.after(seconds, waiter)
        waiter.wait()

    def count_reading(self) -> None:
        """Code that spins until the clock has moved is put to sleep."""
        if self.clock.count_reading() and not self.is_stopped:
            self.sleep(PAUSE)

    @contextmanager
    def without_others(self) -> Iterator[None]:
        """Nothing is released meanwhile, even if the calling thread blocks."""
        with self._lock:
            yield

    def expect(self, kind: Kind, name: str = "", *, is_async: bool = False) -> Arrival:
        with self._lock:
            loop = asyncio.get_running_loop() if is_async else None
            return self.arrivals.expect(kind, loop, name)

    def note_coming(self, arrival: Arrival, waiter: Waiter) -> None:
        with self._lock:
            self.arrivals.note_coming(arrival, waiter)
            if self.is_stopped or (self.is_alone() and len(self.arrivals.open) == 1):
                self._deliver(arrival)
                return
        self._start_driver()

    def close(self, arrival: Arrival) -> None:
        with self._lock:
            self.arrivals.close(arrival)
        self._ring()

    def is_alone(self) -> bool:
        """Whether the calling thread has nothing to race against."""
        has_others = len(frames_of_threads()) > 1 + self._has_driver or asyncio._get_running_loop() is not None
        return not (has_others or self._turns or self.timers.is_overdue())

    def report(self, arrived: Arrived) -> None:
        if self.runner:
            self.runner.send(arrived)

    def let_others_run(self) -> None:
        """Until each thread that is waiting for a turn has had it."""
        if self._turns:
            self.sleep(0)

    def stop(self, *, for_good: bool) -> None:
        """If the process goes on to another trial, the threads that outlive this one go on unscheduled."""
        with self._asking, self._lock:
            for arrival in list(self.arrivals.open):
                self.arrivals.close(arrival)
                if arrival.waiter:
                    self._turns.append(arrival.waiter)
            self.is_stopped = True
            while self._turns and not for_good:
                self._release_turn(self._turns[0])
        self._ring()

    def take_over_from(self, earlier: "Scheduler") -> None:
        """A daemon thread may serve every trial of its process. Any other timer ends with its trial."""
        for timer in earlier.timers.wanted():
            if timer.is_in_background:
                with self._lock:
                    self.timers.adopt(timer, timer.due - earlier.clock.elapsed)
                self._start_driver()

    def _start_driver(self) -> None:
        with self._lock:
            if not self._has_driver and not self.is_stopped:
                self._has_driver = True
                start_new_thread(self._drive, ())
        self._ring()

    def _ring(self) -> None:
        with suppress(RuntimeError):
            self._bell.release()

    def _drive(self) -> None:
        poll, longest_turn, turn_began = _SHORTEST_POLL, _LONGEST_TURN, process_time()
        while not self.is_stopped:
            if not self._has_work():
                self._bell.acquire()
                poll, turn_began = _SHORTEST_POLL, process_time()
                continue
            rest = idle.resting_threads()
            is_computing = rest is None and process_time() - turn_began > longest_turn
            if rest is not None or is_computing:
                longest_turn = _TURN_BESIDE_A_SPINNER if is_computing else _LONGEST_TURN
                if self._step(rest):
                    poll = _SHORTEST_POLL
                turn_began = process_time()
            poll = _SHORTEST_POLL if self._bell.acquire(timeout=poll) else min(poll * 2, _LONGEST_POLL)

    def _has_work(self) -> bool:
        with self._lock:
            if self._turns or self.timers.is_overdue() or any(arrival.waiter for arrival in self.arrivals.open):
                return True
            if any(arrival.name in self._live for arrival in self.arrivals.awaited()):
                self.timers.stand_still()
                return False
            return self.timers.earliest() is not None

    def _step(self, rest: idle.Rest | None) -> bool:
        """Release one thing, unless a thread has run since `rest` was seen. With no `rest`, one never stops running."""
        with self._asking:
            asks = not self.is_stopped and any(map(_is_unsettled, list(self.arrivals.open)))
            if self.runner and asks:
                self._live = self.runner.ask(LiveRequests(), LiveRequests).overtaken
        with self._lock:
            if self.is_stopped:
                return False
            release = self._choose(is_computing=rest is None)
        if release is None or (rest and not rest.lasts(asks_again=asks)):
            return False
        with self._lock:
            return not self.is_stopped and release()

    def _choose(self, *, is_computing: bool) -> Callable[[], bool] | None:
        for waiter in self._turns:
            if not waiter.is_waiting or waiter.can_run():
                return lambda: self._release_turn(waiter)
        timer = self.timers.earliest()

        def fire() -> bool:
            if self.timers.earliest() is not timer:
                return False
            self._turns_in_a_row = 0
            for each in self.arrivals.open:
                each.raced_a_timer = True
            self.timers.fire()
            return True

        if self.timers.is_overdue():
            return fire
        for each in self.arrivals.open:
            each.is_streaming &= each.name in self._live
            if each.overtaken is None:
                each.overtaken = self._live.get(each.name)
        arrival = self.arrivals.next(self._is_on_its_way)
        is_still = any(
            each.is_stored and (each.waiter or self._is_on_its_way(each)) for each in self.arrivals.awaited()
        )
        if arrival and (is_still or timer is None or not arrival.came_after(timer)):
            if arrival.waiter:
                return lambda: self._deliver(arrival)
            if not arrival.is_stored:
                self._wait_for_laggard(arrival)
                is_still |= arrival.ticks is not None
        if is_still:
            self.timers.stand_still()
            return None
        return fire if timer and self.timers.may_jump(timer, is_computing=is_computing) else None

    def _is_on_its_way(self, arrival: Arrival) -> bool:
        """A model request that the gateway does not have is queued in its client, behind others."""
        return arrival.kind != "answer" or arrival.name in self._live

    def _wait_for_laggard(self, arrival: Arrival) -> None:
        if self._lagging[0] is not arrival:
            self._lagging = arrival, real_monotonic()
        elif real_monotonic() - self._lagging[1] > LONGEST_LAG:
            arrival.overtaken = arrival.ticks = None

    def _release_turn(self, waiter: Waiter) -> bool:
        self._turns.remove(waiter)
        if waiter.is_waiting:
            waiter.wake()
        return True

    def _deliver(self, arrival: Arrival) -> bool:
        if arrival.waiter is None:
            return False
        if arrival in self.arrivals.open:
            self._turns_in_a_row = 0
            self.arrivals.deliver(arrival)
            # Libraries send requests of their own accord, which must not show on the clock.
            if arrival.kind != "request":
                self.clock.count_answer(arrival.asked_at)
        arrival.waiter.wake()
        return True


def _is_unsettled(arrival: Arrival) -> bool:
    return arrival.kind == "answer" and (arrival.waiter is None or arrival.is_streaming)
