"""The shared wire examples, and faults that a real server does not make on demand."""

import asyncio
import json
import random
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any
from urllib.parse import parse_qs, urlsplit

import pytest
from conftest import ROOT
from pydantic import BaseModel

from task_agent_client import (
    Action,
    ActionInfoPayload,
    Cursor,
    EventEnvelope,
    Job,
    Report,
    TaskAgentError,
    TaskAgentService,
    Worker,
)

CALLS = json.loads((ROOT / "web/testdata/wire/calls.json").read_bytes())
FRAMES = json.loads((ROOT / "web/testdata/wire/frames.json").read_bytes())

# Each request's method, path and body.
type Requests = list[tuple[str, str, Any]]


def reply(status: int, body: Any, kind: str = "application/json") -> bytes:
    head = f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n".encode()
    if isinstance(body, bytes):
        return head + body
    return head if body is None else head + json.dumps(body).encode()


def refusal(status: int, code: str) -> bytes:
    return reply(status, {"error": {"code": code, "message": "no"}})


@asynccontextmanager
async def scripted(
    respond: Callable[[Requests], bytes],
) -> AsyncIterator[tuple[TaskAgentService, Requests]]:
    """A client of a socket that writes respond(requests so far), and then closes."""
    requests: Requests = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = dict(line.lower().split(": ") for line in lines)
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            method, path, _ = first.split()
            if path.endswith("/messages?after=0&limit=1"):
                writer.write(reply(200, {"frames": [], "next": 0, "last": 0}))
            else:
                requests.append((method, path, json.loads(body or "null")))
                writer.write(respond(requests))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1") as server, asyncio.timeout(60):
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with TaskAgentService(url, "key") as service:
            yield service, requests


async def perform(service: TaskAgentService, name: str, body: Any) -> object:
    session = service.get_session("demo")
    match name:
        case "submit_window":
            events = [EventEnvelope(**event) for event in body["events"]]
            return await session.submit_window(events, body["window_id"])
        case "add_events":
            return {"event_ids": await session.add_events(EventEnvelope(**e) for e in body)}
        case "messages":
            return await session.messages(Cursor(1, "e1"), 1)
        case "cursor_lost":
            return await session.messages(Cursor(9, "e0"))
        case "announce":
            return await service.announce("robot", [Action(**a) for a in body["actions"]])
        case "claim":
            return await service.claim("robot", 1, 30, ["tidy"])
        case "claim_nothing":
            return await service.claim("robot")
        case "heartbeat":
            actions = [ActionInfoPayload(**action) for action in body["actions"]]
            return await service.heartbeat("lease-1", body["progress"], actions)
        case "lease_lost":
            return await service.heartbeat("lease-0")
        case "report":
            await service.report("lease-1", Report(**body))
            return None
    return await getattr(session, name)(**body or {})


def wire_form(value: object) -> object:
    return value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else value


@pytest.mark.parametrize("name", CALLS)
async def test_calls_match_the_examples(name: str) -> None:
    call = CALLS[name]
    async with scripted(lambda _: reply(call["status"], call["reply"])) as (service, requests):
        try:
            result = await perform(service, name, call["request"])
        except TaskAgentError as error:
            result = {"error": {"code": error.code, "message": error.message}}
    assert requests == [(call["method"], call["path"], call["request"])]
    assert (wire_form(result) or None) == (call["reply"] or None)


@pytest.mark.parametrize("seed", range(10))
async def test_chat_gives_each_stored_frame_once_wherever_it_is_cut(seed: int) -> None:
    cuts = random.Random(seed)

    def respond(requests: Requests) -> bytes:
        query = parse_qs(urlsplit(requests[-1][1]).query)
        after = int(query["after"][0])
        if after and query["epoch"] != ["e1"]:
            return refusal(410, "cursor_lost")
        start = [frame.get("seq") for frame in FRAMES].index(after) + 1 if after else 0
        lines = (f": hi\n\ndata: {json.dumps(f, ensure_ascii=False)}\n\n" for f in FRAMES[start:])
        stream = "".join(lines).encode()
        end = cuts.randrange(len(stream)) if len(requests) <= 3 else None
        return reply(200, stream[:end], "text/event-stream")

    expected = [frame for frame in FRAMES if "seq" in frame]
    stored: list[object] = []
    streaming: dict[str, str] = {}
    async with scripted(respond) as (service, _), aclosing(service.get_session("s").chat()) as chat:
        while len(stored) < len(expected):
            frame = await anext(chat)
            if frame.seq:
                stored.append(wire_form(frame))
            else:
                assert not (frame.text and streaming.get(frame.message_id)), "no abort between"
                streaming[frame.message_id] = frame.text
    assert stored == expected


async def test_a_window_is_retried_under_one_id() -> None:
    script = [b"", refusal(503, "unavailable"), refusal(429, "rate_limited"), reply(502, b"<html>")]
    script.append(reply(202, CALLS["submit_window"]["reply"]))
    async with scripted(lambda requests: script[len(requests) - 1]) as (service, requests):
        await service.get_session("demo").say("hi")
    assert requests == [requests[0]] * 5
    assert requests[0][2]["window_id"]


async def test_a_cut_approval_is_not_repeated() -> None:
    async with scripted(lambda _: b"") as (service, requests):
        with pytest.raises(TaskAgentError, match="connection_lost"):
            await service.get_session("demo").approve("task-1", True)
    assert len(requests) == 1


@pytest.mark.parametrize("heartbeat", [refusal(409, "lease_lost"), refusal(503, "unavailable")])
async def test_a_lost_lease_cancels_the_handler_and_fails_nothing(heartbeat: bytes) -> None:
    claim = CALLS["claim"]["reply"] | {"attempt": 1, "lease_ms": 500}
    reasons = []

    def respond(requests: Requests) -> bytes:
        if requests[-1][1].endswith("/claim"):
            return reply(200, claim) if len(requests) == 1 else refusal(401, "unauthorized")
        return heartbeat

    async def handle(job: Job) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            reasons.append(job.stopped)

    async with scripted(respond) as (service, requests):
        with pytest.raises(TaskAgentError, match="unauthorized"):
            await Worker(service, "robot", handle).run()
    assert reasons == ["lease_lost"]
    assert not [path for _, path, _ in requests if path.endswith("/feedback")]


async def test_a_worker_announces_again_to_a_service_that_was_away() -> None:
    script = [
        reply(200, {"actions": [{"name": "tidy", "risk": "low"}]}),
        b"",
        reply(200, {"actions": [{"name": "tidy", "risk": "high"}]}),
        reply(200, CALLS["claim"]["reply"] | {"attempt": 1, "lease_ms": 600_000}),
        reply(200, {}),
        refusal(401, "unauthorized"),
    ]
    risks: list[str | None] = []

    async def handle(job: Job) -> None:
        risks.extend(entry.risk for entry in job.restrictions)

    async with scripted(lambda requests: script[len(requests) - 1]) as (service, requests):
        with pytest.raises(TaskAgentError, match="unauthorized"):
            await Worker(service, "robot", handle, announce=[Action(name="tidy")]).run()
    announced = [body for method, _, body in requests if method == "PUT"]
    assert announced == [{"actions": [{"name": "tidy"}], "ttl_ms": 180_000}] * 2
    assert risks == ["high"]


async def test_a_busy_worker_renews_its_announcement(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("task_agent_client.worker.ANNOUNCE_EVERY", 0.01)
    started = False

    def respond(requests: Requests) -> bytes:
        method, path, _ = requests[-1]
        if method == "PUT":
            return reply(200, {"actions": [{"name": "tidy"}]} if started else {})
        if path.endswith("/claim"):
            return refusal(401, "unauthorized") if started else reply(200, CALLS["claim"]["reply"])
        return reply(200, {"cancelled": False})

    async def handle(job: Job) -> str:
        nonlocal started
        started = True
        while not job.restrictions:
            await job.save()
        return job.restrictions[0].name

    async with scripted(respond) as (service, requests):
        with pytest.raises(TaskAgentError, match="unauthorized"):
            await Worker(service, "robot", handle, announce=[Action(name="tidy")]).run()
    reports = [body["feedback_text"] for _, path, body in requests if path.endswith("/feedback")]
    assert reports == ["tidy"]
