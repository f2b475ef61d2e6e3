"""The gateway against a loopback provider that is slow, busy, broken or out of money."""

import asyncio
import gzip
import json
import threading
import time
import zlib
from email.utils import formatdate

import pytest

from support.provider import Provider, Raw, error
from support.wire_gateway import STREAMS, chat, obstacle, open_run, trials
from support.wire_provider import TEXT, WireProvider, key_of


@pytest.fixture
def wire():
    with WireProvider() as running:
        yield running


def stored(folder):
    """A line of a journal for each answer, and a file for each embedding."""
    lines = [line for journal in folder.glob("cache/**/*.jsonl") for line in journal.read_bytes().splitlines()]
    return [*lines, *folder.glob("cache/**/*.json")]


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_is_passed_on_before_it_ends_and_is_stored_even_if_the_agent_stops_reading(tmp_path, name):
    first_was_read = threading.Event()

    class Hesitant(WireProvider):
        def respond(self, *request):
            reply = super().respond(*request)
            first, gap, rest = reply.body.encode().partition(b"\n\n")

            def pieces():
                yield first + gap
                assert first_was_read.wait(60)
                yield rest

            return Raw(200, pieces(), reply.content_type)

    async def main(provider):
        async with open_run(tmp_path, provider.variables) as run:
            endpoint, (route, body) = run.endpoint(), STREAMS[name]
            async with run.client.post(f"{endpoint.url}/{route}", json=body) as response:
                await response.content.readuntil(b"\n\n")
            first_was_read.set()
            await endpoint.session.finish()
            return endpoint.session.trace

    with Hesitant() as provider:
        trace = asyncio.run(main(provider))
    assert (trace.model_calls[0].text, obstacle(trace), len(stored(tmp_path))) == (TEXT, "", 1)


@pytest.mark.parametrize("name", STREAMS)
def test_a_connection_that_breaks_inside_a_stream_is_inconclusive_and_not_stored(tmp_path, name):
    class Breaking(WireProvider):
        def respond(self, *request):
            sent = super().respond(*request).body.encode()

            def pieces():
                yield sent[: len(sent) // 2]
                time.sleep(0.05)
                raise ConnectionError

            return Raw(200, pieces(), "text/event-stream")

    with Breaking() as provider:
        [trace] = trials(tmp_path, provider.variables, [STREAMS[name]])
    assert obstacle(trace).startswith("unavailable (provider)")
    assert not stored(tmp_path)


def test_all_trials_share_one_limit_that_falls_to_what_the_provider_allows(tmp_path, wire):
    places = threading.Semaphore(3)

    def reply(request):
        if not places.acquire(blocking=False):
            return error(429, "rate_limit_exceeded", retry_after_ms=60)
        time.sleep(0.05)
        places.release()
        return TEXT

    wire.reply = reply
    traces = trials(tmp_path, wire.variables, [chat()] * 60, at_once=True)
    assert [obstacle(trace) for trace in traces] == [""] * 60
    # Sixty trials that each retried alone would send 60 + 57 + 54 + … requests.
    assert 60 < len(wire.seen) < 250


@pytest.mark.slow
@pytest.mark.parametrize("form", ["seconds", "milliseconds", "date", "body"])
def test_one_trials_429_pauses_the_others_for_as_long_as_the_provider_asks(tmp_path, wire, form):
    arrivals = []

    def reply(request):
        arrivals.append(time.monotonic())
        refusals = {
            "seconds": error(429, "slow_down", retry_after=0.6),
            "milliseconds": error(429, "slow_down", retry_after_ms=600),
            "date": error(429, "slow_down", retry_after=formatdate(time.time() + 2, usegmt=True)),
            "body": Raw(429, {"error": {"status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "0.6s"}]}}),
        }
        return TEXT if len(arrivals) > 1 else refusals[form]

    async def main():
        async with open_run(tmp_path, wire.variables) as run:
            refused = asyncio.create_task(run.trial(*chat()))
            while not arrivals:
                await asyncio.sleep(0.01)
            await asyncio.sleep(0.3)
            return await run.trial(*chat()), await refused

    wire.reply = reply
    assert [obstacle(trace) for trace in asyncio.run(main())] == ["", ""]
    assert min(arrivals[1:]) - arrivals[0] >= 0.6


@pytest.mark.parametrize(
    ("refusal", "said", "requests"),
    [
        (error(429, "slow_down", retry_after_ms=1), "gave no answer in 8 attempts", 8),
        (error(429, "slow_down", retry_after=3600), "asked for a pause of 3600 s", 1),
    ],
)
def test_the_gateway_gives_up_on_a_provider_that_stays_busy(tmp_path, wire, refusal, said, requests):
    wire.reply = lambda request: refusal
    traces = trials(tmp_path, wire.variables, [chat()] * 8)
    assert all(said in obstacle(trace) for trace in traces)
    assert len(wire.seen) == 5 * requests


@pytest.mark.parametrize(
    ("refusal", "source"),
    [
        (error(429, "insufficient_quota"), "provider"),
        (error(402, "invalid_request_error", "Insufficient Balance"), "provider"),
        (error(400, "invalid_request_error", "Your credit balance is too low to access the API."), "provider"),
        (Raw(429, {"error": {"details": [{"violations": [{"quotaId": "GenerateRequestsPerDay"}]}]}}), "provider"),
        (error(404, "model_not_found"), "model"),
        (error(404, "not_found_error", "model: scripted-1"), "model"),
        (error(404, "DeploymentNotFound"), "model"),
    ],
)
def test_no_quota_or_a_retired_model_is_asked_once_and_its_recordings_still_replay(tmp_path, wire, refusal, source):
    trials(tmp_path, wire.variables, [STREAMS["anthropic"]])
    wire.reply = lambda request: refusal
    recorded, *others = trials(tmp_path, wire.variables, [STREAMS["anthropic"]] * 4)
    assert (obstacle(recorded), recorded.model_calls[0].text) == ("", TEXT)
    assert all(obstacle(trace).startswith(f"unavailable ({source})") for trace in others)
    assert (len(wire.seen), len(stored(tmp_path))) == (2, 1)


@pytest.mark.parametrize(
    "page",
    [
        Raw(200, "<html>Sign in to the network</html>", "text/html"),
        Raw(200, "<html>Sign in to the network</html>", "text/event-stream"),
        Raw(200, {"error": {"message": "Upstream failed"}}),
        Raw(200, {}),
        Raw(200, []),
        Raw(200, ""),
    ],
)
def test_a_200_that_holds_no_answer_is_inconclusive_in_every_format(tmp_path, wire, page):
    wire.answer = lambda *request: page
    texts = {"contents": [{"parts": [{"text": "Hi"}]}], "content": {"parts": []}, "input": "Hi", "messages": []}
    routes = ["openai/embeddings", "anthropic/v1/messages/count_tokens"]
    routes += [f"gemini/v1beta/models/m:{method}" for method in ("countTokens", "embedContent")]
    for trace in trials(tmp_path, wire.variables, [*STREAMS.values(), *((route, texts) for route in routes)]):
        assert obstacle(trace).startswith("unavailable (provider)")
    assert not stored(tmp_path)


def test_the_cap_on_requests_is_exact_however_many_trials_ask_at_once(tmp_path, wire):
    traces = trials(tmp_path, wire.variables, [chat()] * 20, at_once=True, budget={"max_live_requests": 7})
    assert len(wire.seen) == len(stored(tmp_path)) == 7
    assert sum("budget.max_live_requests: 7" in obstacle(trace) for trace in traces) == 13


@pytest.mark.parametrize("reports_usage", [True, False])
def test_the_cap_on_tokens_holds_even_where_the_provider_counts_none(tmp_path, wire, reports_usage):
    route, body = STREAMS["chat"]
    request = route, body | {"stream_options": {"include_usage": reports_usage}}
    traces = trials(tmp_path, wire.variables, [request] * 10, budget={"max_live_tokens": 40})
    assert "budget.max_live_tokens" in obstacle(traces[-1])
    assert 0 < len(wire.seen) <= 5


@pytest.mark.parametrize("mode", ["auto", "replay"])
def test_strict_refuses_an_alias_live_and_replayed(tmp_path, wire, mode):
    wire.snapshot = "scripted-1-2026-05-01"
    requests = [chat(), chat(wire.snapshot), ("anthropic/v1/messages", chat("scripted-latest")[1])]
    if mode == "replay":
        assert not any(map(obstacle, trials(tmp_path, wire.variables, requests)))
    alias, pinned, latest = trials(tmp_path, wire.variables, requests, mode=mode, options={"strict": True})
    assert "unavailable (model): scripted-1 is an alias: scripted-1-2026-05-01 answered" in obstacle(alias)
    assert obstacle(pinned) == ""
    assert "scripted-latest is an alias" in obstacle(latest)


def test_each_provider_gets_its_own_key_and_nothing_that_the_agent_passed_for_one(tmp_path, wire):
    planted = {
        "params": {"key": "the-agents-own"},
        "headers": {"x-api-key": "the-agents-own", "cookie": "the-agents-own"},
    }
    names = ["openai", "azure", "anthropic", "gemini", "deepseek", "openrouter", "ollama", "litellm"]
    trials(tmp_path, wire.variables, [(f"{name}/chat/completions", chat()[1]) for name in names], options=planted)
    for name, (_, headers, _), target in zip(names, wire.seen, wire.targets, strict=True):
        keys = [value for value in headers.values() if "key-of" in value]
        assert keys == ([] if name == "ollama" else [key_of(name)])
        assert "the-agents-own" not in f"{headers}{target}"


def test_a_redirect_is_not_followed(tmp_path, wire):
    with Provider() as elsewhere:
        wire.reply = lambda request: Raw(307, "", headers={"location": f"{elsewhere.url}/chat/completions"})
        [trace] = trials(tmp_path, wire.variables, [chat()])
    assert "HTTP 307" in obstacle(trace)
    assert elsewhere.requests == []


def test_only_a_running_trial_of_this_run_is_served(tmp_path, wire):
    async def main():
        async with open_run(tmp_path, wire.variables) as run, open_run(tmp_path, wire.variables) as other_run:
            running, ended, closed = run.endpoint(), run.endpoint(), run.endpoint()
            ended.session = None
            run.services.gateway.close_endpoint(closed)
            origin = running.url.rpartition("/")[0]
            endpoints = [
                origin,
                f"{origin}/",
                f"{origin}/{other_run.endpoint().url.rpartition('/')[2]}",
                ended.url,
                closed.url,
            ]
            route, body = chat()
            return [(await run.client.post(f"{url}/{route}", json=body)).status for url in [*endpoints, running.url]]

    assert asyncio.run(main()) == [403, 403, 403, 403, 403, 200]
    assert len(wire.seen) == 1


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_request_is_the_same_request(tmp_path, wire, encoding, compress):
    route, body = chat()
    sent = {"data": compress(json.dumps(body).encode()), "headers": {"content-encoding": encoding}}
    trials(tmp_path, wire.variables, [(route,)], options=sent)
    assert wire.requests == [body]
    assert trials(tmp_path, {}, [chat()], mode="replay")[0].model_calls[0].text == TEXT


@pytest.mark.parametrize(
    ("route", "request_options", "named"),
    [
        ("openai/audio/speech", {}, "speech"),
        ("openai/images/generations", {}, "image generation"),
        ("openai/files", {"data": b"\xff"}, "a request that is not in the files format"),
        ("anthropic/v1/messages/batches", {}, "batches"),
        ("openai/threads/t/messages", {}, "state kept by the provider"),
        ("openai/completions", {}, "the legacy Completions API"),
        ("openai/models", {"method": "GET"}, "the list of models"),
        ("openai/responses/resp_1", {"method": "GET"}, "a GET request"),
        ("openai/responses", {"body": {"input": "Hi", "background": True}}, "a background response"),
        ("openai/realtime", {"method": "GET", "headers": {"upgrade": "websocket"}}, "a WebSocket"),
        ("openai/something/new", {}, "this endpoint (/something/new at openai)"),
        ("nobody/chat/completions", {}, "a path that names no provider"),
        ("openai/chat/completions", {"body": {"prompt": "Hi"}}, "a request that is not in the chat format"),
        ("openai/responses", {"data": b"?", "headers": {"content-encoding": "zstd"}}, "a request compressed with zstd"),
        ("openai/responses", {"data": b"?", "headers": {"content-encoding": "gzip"}}, "a request that is not the gzip"),
    ],
)
def test_what_the_gateway_cannot_carry_is_refused_by_name(tmp_path, wire, route, request_options, named):
    [trace] = trials(tmp_path, wire.variables, [(route,)], options=request_options)
    assert obstacle(trace).startswith(f"unavailable (runner): the gateway cannot carry {named}")
    assert wire.seen == []


def test_a_request_that_unpacks_past_the_limit_is_refused(tmp_path, wire):
    sent = {"data": gzip.compress(bytes(65 * 2**20), 1), "headers": {"content-encoding": "gzip"}}
    [trace] = trials(tmp_path, wire.variables, [("openai/responses",)], options=sent)
    assert "a request of more than 64 MB" in obstacle(trace)
