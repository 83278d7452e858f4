"""The installed client against a running server."""

import asyncio
import json
import re
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import pytest
from conftest import ROOT, Server

import task_agent_client
from task_agent_client import (
    Action,
    ChatMessage,
    Claim,
    Job,
    Report,
    Restriction,
    Session,
    TaskAgentError,
    TaskAgentService,
    Worker,
)
from task_agent_client.worker import Handler

REQUEST = "Clear the desk, then water the plants"
PATIENCE = 60


@asynccontextmanager
async def working(server: Server, handler: Handler, **options: Any) -> AsyncIterator[None]:
    async with TaskAgentService(server.url, "worker-key") as service, asyncio.timeout(PATIENCE):
        running = asyncio.create_task(Worker(service, "robot", handler, **options).run())
        try:
            yield
        finally:
            running.cancel()
            await asyncio.wait([running])


async def until(session: Session, **payload: str) -> ChatMessage:
    async with asyncio.timeout(PATIENCE):
        while True:
            message = await session.next_chat_message()
            if payload.items() <= message.payload.items():
                return message


def test_the_wheel_is_what_is_tested() -> None:
    assert "site-packages" in task_agent_client.__file__


async def test_a_question_is_answered_and_progress_carries_over(
    server: Server, service: TaskAgentService
) -> None:
    claims: list[Claim] = []

    async def handle(job: Job) -> Report:
        claims.append(job.claim)
        if len(claims) == 1:
            await job.save({"piles": None})
            return Report(outcome="blocked", feedback_text="Which desk?")
        return Report(feedback_text="Done", output={"kept": None})

    session = service.get_session("a.b:c@d")
    async with working(server, handle):
        await session.say(REQUEST)
        question = await until(session, reason="question")
        assert question.task_id
        with pytest.raises(TaskAgentError, match="conflict"):
            await session.answer(question.task_id, "The red one", "an-earlier-question")
        await session.answer(question.task_id, "The blue one", question.message_id)
        await until(session, outcome="completed")
    assert (claims[1].answer, claims[1].progress) == ("The blue one", {"piles": None})
    assert claims[2].inputs[0].output == {"kept": None}
    assert {task.status for task in (await session.board()).tasks} == {"completed"}


async def test_a_job_has_the_operators_entries_for_the_announced_actions(
    server: Server, service: TaskAgentService
) -> None:
    refund = Restriction(name="refund", scopes=["billing"], risk="high")
    catalogue = server.folder / "actions.json"
    entries = [refund.model_dump(exclude_unset=True), {"name": "unannounced"}]
    catalogue.write_text(json.dumps({"actions": entries}))
    server.kill()
    server.env["TASK_AGENT_ACTIONS"] = str(catalogue)
    server.start()
    seen: asyncio.Queue[list[Restriction]] = asyncio.Queue()

    async def handle(job: Job) -> None:
        seen.put_nowait(job.restrictions)

    async with working(server, handle, announce=[Action(name="refund"), Action(name="tidy")]):
        await service.get_session("demo").say(REQUEST)
        assert await seen.get() == [refund]


async def test_cancel_stops_the_handler_and_what_it_did_is_told(
    server: Server, service: TaskAgentService
) -> None:
    session = service.get_session("demo")

    async def handle(job: Job) -> str:
        with suppress(asyncio.CancelledError):
            await session.cancel()
            await asyncio.Event().wait()
        return f"Half done when {job.stopped}"

    async with working(server, handle, lease=3):
        await session.say(REQUEST)
        assert "Half done when revoked" in (await until(session, reason="late_report")).text


@pytest.mark.parametrize("handler_result", [lambda: 1 / 0, lambda: Report(output=object())])
async def test_a_broken_handler_fails_its_stage(
    server: Server, service: TaskAgentService, handler_result: Callable[[], Report]
) -> None:
    async def handle(_: Job) -> Report:
        return handler_result()

    session = service.get_session("demo")
    async with working(server, handle):
        await session.say(REQUEST)
        assert (await until(session, reason="stage_failed")).task_id


async def test_chat_resumes_across_a_crash_and_notices_an_erased_session(
    server: Server, service: TaskAgentService
) -> None:
    session = service.get_session("demo")
    await session.say(REQUEST)
    async with aclosing(session.chat()) as chat, asyncio.timeout(PATIENCE):
        seqs = [(await anext(chat)).seq]
        server.kill()
        server.start()
        await session.say("status")
        async for frame in chat:
            seqs += [frame.seq] if frame.seq else []
            if frame.event:
                break
        assert seqs == list(range(1, len(seqs) + 1))
        await session.delete()
        with pytest.raises(TaskAgentError, match="cursor_lost"):
            async for _ in chat:
                pass


async def test_a_new_handle_reads_the_reply_to_its_own_window(
    server: Server, service: TaskAgentService
) -> None:
    earlier = service.get_session("demo")
    await earlier.say(REQUEST)
    await until(earlier, outcome="planned")
    while (await earlier.board()).processing.phase != "idle":
        await asyncio.sleep(0.05)
    async with TaskAgentService(server.url, (await earlier.token()).token) as browser:
        session = browser.get_session("demo")
        receipt = await session.say("status")
        assert (await session.next_chat_message(PATIENCE)).generation == receipt.generation
        with pytest.raises(TaskAgentError, match="forbidden"):
            await browser.claim("robot")
    with pytest.raises(TimeoutError):
        await service.get_session("silent").next_chat_message(timeout=0.05)


def test_every_python_snippet_of_the_docs_runs(server: Server) -> None:
    page = (ROOT / "docs/clients.md").read_text(encoding="utf-8")
    minimal, chat, worker = (
        [sys.executable, "-c", code] for code in re.findall(r"```python\n(.*?)```", page, re.S)
    )
    options: dict[str, Any] = {"env": server.env, "timeout": PATIENCE, "text": True}
    assert re.match(r"(acknowledgement|progress) \S", subprocess.check_output(minimal, **options))
    with subprocess.Popen(worker, env=server.env | {"TASK_AGENT_API_KEY": ""}) as agent:
        try:
            assert subprocess.check_output(chat, **options).count("stage_result") >= 4
        finally:
            agent.kill()
