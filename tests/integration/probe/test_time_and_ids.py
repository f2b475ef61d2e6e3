"""The virtual clock and seeded ids, as the project's code meets them."""

import json

import pytest

from support.provider import Provider
from support.scenarios import messages, only_trial, scenario_project

CLOCKS = """
import asyncio, datetime, multiprocessing, queue, subprocess, threading, time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed, wait
from datetime import date, datetime as moment
from time import monotonic, sleep

import tenacity
from llm import ask

BEGAN = time.time()

def elapsed():
    return round(time.time() - BEGAN)

def wall_clock():
    utc = datetime.timezone.utc
    return [str(date.today()), moment.now(utc).isoformat("T", "seconds"), time.strftime("%H:%M"), time.gmtime()[0]]

def a_days_sleep():
    start = monotonic(), time.perf_counter()
    sleep(86400)
    return [str(date.today()), round(monotonic() - start[0], 3), round(time.perf_counter() - start[1], 3)]

def polling_for_an_hour():
    deadline = monotonic() + 3600
    while monotonic() < deadline:
        sleep(30)
    return elapsed()

def backoff_by_a_library():
    attempts = []
    @tenacity.retry(wait=tenacity.wait_exponential(multiplier=100), stop=tenacity.stop_after_delay(1000))
    def flaky():
        attempts.append(elapsed())
        raise OSError
    try:
        flaky()
    except tenacity.RetryError:
        return attempts

def threads_wake_in_order():
    woken = []
    sleepers = [threading.Thread(target=lambda s=s: (sleep(s), woken.append(elapsed()))) for s in (300, 100, 200)]
    [each.start() for each in sleepers]
    [each.join() for each in sleepers]
    return woken

async def tasks_sleep_side_by_side():
    await asyncio.gather(asyncio.sleep(500), asyncio.sleep(700), asyncio.to_thread(lambda: sleep(600)))
    return elapsed()

async def async_deadline():
    try:
        await asyncio.wait_for(asyncio.sleep(7200), 3600)
    except asyncio.TimeoutError:
        return elapsed()

async def async_deadline_block():
    try:
        async with asyncio.timeout(3600):
            await asyncio.Event().wait()
    except TimeoutError:
        return elapsed()

async def deadline_that_is_met():
    await asyncio.wait_for(asyncio.sleep(5), 3600)
    await asyncio.sleep(1)
    return elapsed()

def future_deadlines():
    slow, seen = ThreadPoolExecutor().submit(lambda: sleep(1000)), []
    for waiting in (lambda: slow.result(100), lambda: list(as_completed([slow], 100))):
        try:
            waiting()
        except TimeoutError:
            seen.append(elapsed())
    return [*seen, len(wait([slow], 100).done), elapsed(), slow.result(5000), elapsed()]

def event_and_timer():
    approved = threading.Event()
    threading.Timer(7200, approved.set).start()
    return [approved.wait(3600), elapsed(), approved.wait(9999), elapsed()]

def queue_deadline():
    inbox = queue.Queue()
    threading.Timer(90, inbox.put, ["late"]).start()
    try:
        inbox.get(timeout=60)
    except queue.Empty:
        return [elapsed(), inbox.get(timeout=60), elapsed()]

def daemon_worker_is_waited_for():
    done = threading.Event()
    threading.Thread(target=lambda: (sleep(0.05), done.set()), daemon=True).start()
    return [done.wait(5), elapsed()]

def daemon_poller_does_not_spin_the_clock():
    def poll():
        while True:
            sleep(0.2)
    threading.Thread(target=poll, daemon=True).start()
    sleep(3600)
    return elapsed()

def fan_out():
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda seconds: sleep(seconds), [10, 20]))

def real_tool_whose_threads_sleep():
    fan_out()
    return elapsed()

async def heartbeat_during_a_slow_answer():
    import openai
    async def beat():
        while True:
            await asyncio.sleep(1)
    heart = asyncio.create_task(beat())
    client = openai.AsyncOpenAI()
    async def converse():
        await client.chat.completions.create(model="scripted-1", messages=[{"role": "user", "content": "slow"}])
        messages = [{"role": "user", "content": "slow stream"}]
        async for _ in await client.chat.completions.create(model="scripted-1", messages=messages, stream=True):
            pass
        await asyncio.to_thread(ask, "slow thread")
    await asyncio.wait_for(converse(), 5)
    heart.cancel()
    return elapsed()

async def bare_socket_is_waited_for():
    import socket
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    subprocess.Popen(["sh", "-c", "sleep 0.4; printf late"], stdout=theirs)
    return [(await asyncio.wait_for(asyncio.get_running_loop().sock_recv(ours, 4), 5)).decode(), elapsed()]

async def subprocess_is_waited_for():
    process = await asyncio.create_subprocess_exec("sleep", "0.4")
    return [await asyncio.wait_for(process.wait(), 5), elapsed()]

def answers_take_time():
    began = time.perf_counter()
    ask("how fast?")
    return round(time.perf_counter() - began, 2)

def timestamps_differ():
    return len({moment.now() for _ in range(500)})

def watching_the_clock():
    while time.time() < BEGAN + 2:
        pass
    return elapsed()

def polled_subprocess_is_waited_for():
    process = subprocess.Popen(["sleep", "0.5"])
    while process.poll() is None and elapsed() < 10:
        sleep(0.1)
    return process.returncode

def compute():
    return sum(range(5_000_000)) > 0

def process_pool_is_waited_for():
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(compute).result(timeout=60)

def nap():
    sleep(0.2)
    return "rested"

def forked_child_sleeps():
    sleep(1)
    with multiprocessing.Pool(1) as pool:
        return [pool.apply_async(nap).get(timeout=20)]

async def slow_subprocess_misses_its_deadline():
    process = await asyncio.create_subprocess_exec("sleep", "20")
    try:
        await asyncio.wait_for(process.wait(), 1)
    except asyncio.TimeoutError:
        process.kill()
        return elapsed()

# Code from outside the project, whose time is real.
library = {}
exec(compile('''
import asyncio, threading, time
async def back_off():
    return await asyncio.sleep(0.3, "done")
def wait_a_little():
    return threading.Event().wait(0.3) or "done"
def in_the_background(then, times):
    threading.Thread(target=lambda: [(time.sleep(0.3), then()) for _ in range(times)], daemon=True).start()
''', "/library.py", "exec"), library)

async def librarys_pauses_meet_a_deadline():
    done = threading.Event()
    library["in_the_background"](done.set, 1)
    waiting = ThreadPoolExecutor().submit(library["wait_a_little"])
    return [waiting.result(60), done.wait(60), await asyncio.wait_for(library["back_off"](), 60), elapsed()]

def librarys_housekeeping_does_not_hold_the_clock():
    library["in_the_background"](list, 10_000)
    return [threading.Event().wait(3600), sleep(3600), elapsed()]

def deadlines_of_locks_and_joins():
    lock, sleeper = threading.Lock(), threading.Thread(target=sleep, args=[1000])
    sleeper.start()
    with lock:
        taken = lock.acquire(timeout=100)
    sleeper.join(100)
    return [taken, sleeper.is_alive(), elapsed()]
"""

EXPECTED = {
    "wall_clock": ["2026-03-02", "2026-03-02T09:00:00+00:00", "09:00", 2026],
    "a_days_sleep": ["2026-03-03", 86400, 86400],
    "polling_for_an_hour": 3600,
    "backoff_by_a_library": [0, 100, 300, 700, 1500],
    "threads_wake_in_order": [100, 200, 300],
    "tasks_sleep_side_by_side": 700,
    "async_deadline": 3600,
    "async_deadline_block": 3600,
    "deadline_that_is_met": 6,
    "future_deadlines": [100, 200, 0, 300, None, 1000],
    "event_and_timer": [False, 3600, True, 7200],
    "queue_deadline": [60, "late", 90],
    "daemon_worker_is_waited_for": [True, 0],
    "daemon_poller_does_not_spin_the_clock": 3600,
    "real_tool_whose_threads_sleep": 20,
    "heartbeat_during_a_slow_answer": 0,
    "bare_socket_is_waited_for": ["late", 0],
    "subprocess_is_waited_for": [0, 0],
    "answers_take_time": 0.01,
    "timestamps_differ": 500,
    "watching_the_clock": 2,
    "polled_subprocess_is_waited_for": 0,
    "process_pool_is_waited_for": True,
    "forked_child_sleeps": ["rested"],
    "slow_subprocess_misses_its_deadline": 1,
    "librarys_pauses_meet_a_deadline": ["done", True, "done", 0],
    "librarys_housekeeping_does_not_hold_the_clock": [False, None, 7200],
    "deadlines_of_locks_and_joins": [False, True, 200],
}


@pytest.fixture(scope="module")
def clocks(tmp_path_factory):
    tools = {"fan_out": {"mode": "real", "function": "agent:fan_out"}}
    cases = {name: {} for name in EXPECTED}
    project = scenario_project(
        tmp_path_factory.mktemp("clocks"), CLOCKS, cases, clock="2026-03-02T09:00:00Z", tools=tools
    )
    with Provider(latency=0.4) as provider:
        return project.run(provider=provider)


@pytest.mark.parametrize("scene", EXPECTED)
def test_the_projects_time_is_virtual(clocks, scene):
    assert clocks.statuses[scene] == "passed", messages(clocks, scene)
    assert json.loads(clocks.outputs[scene]) == EXPECTED[scene]


def test_an_hour_takes_no_real_time_to_speak_of(clocks):
    assert only_trial(clocks, "polling_for_an_hour")["seconds"] < 20


def test_the_trials_own_timeout_stays_real(tmp_path):
    source = "import time\ndef forever():\n    while True: time.sleep(3600)"
    outcome = (
        scenario_project(tmp_path, source, {"forever": {"timeout": 0.5}}).run().expect(1, "still running after 0.5 s")
    )
    assert outcome.checks_failed("forever") == ["timeout"]


def test_a_prompt_with_todays_date_replays_on_the_recordings_clock(tmp_path, provider):
    source = "import datetime\nfrom llm import ask\ndef dated():\n    return ask(f'It is {datetime.datetime.now()}')"
    project = scenario_project(tmp_path, source, {"dated": {}}, clock="2020-05-06T07:08:09Z")
    project.record(provider=provider).expect(0)
    assert provider.requests[0]["messages"][0]["content"] == "It is 2020-05-06 07:08:09"
    scenario_project(tmp_path, source, {"dated": {}}).replay().expect(0)


IDS = """
import random, secrets, time, uuid
from concurrent.futures import ThreadPoolExecutor

def first():
    return [str(uuid.uuid4()), str(uuid.uuid4()), random.random()]

def second():
    import numpy.random
    return [*first(), numpy.random.random()]

def racing():
    def mint(_):
        time.sleep(secrets.randbelow(1000))
        return str(uuid.uuid4())
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(mint, range(8)))

def token():
    return secrets.token_hex()
"""


@pytest.mark.slow
def test_ids_repeat_from_run_to_run_and_differ_by_case_trial_and_seed(tmp_path):
    def drawn(**settings):
        cases = {"first": {"trials": 2}, "second": {}, "racing": {}, "token": {}}
        outcome = scenario_project(tmp_path, IDS, cases, **settings).run().expect(0)
        outputs = {name: [trial["output"] for trial in case["trials"]] for name, case in outcome.cases.items()}
        return outputs.pop("token"), [
            value for texts in outputs.values() for text in texts for value in json.loads(text)
        ]

    (token, ids), (other_token, same_ids), (_, other_ids) = drawn(), drawn(), drawn(seed=1)
    assert ids == same_ids
    assert len({*ids, *other_ids}) == 2 * len(ids) == 36
    assert token != other_token
