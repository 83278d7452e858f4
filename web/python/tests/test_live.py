"""The installed client against a running server."""

import asyncio
import re
import subprocess
import sys
from contextlib import aclosing, asynccontextmanager

import pytest
from conftest import ROOT

import task_agent_client
from task_agent_client import Report, TaskAgentError, TaskAgentService, Worker

REQUEST = "Clear the desk, then water the plants"
PATIENCE = 60


@asynccontextmanager
async def working(server, handler, **options):
    async with TaskAgentService(server.url, "worker-key") as service, asyncio.timeout(PATIENCE):
        running = asyncio.create_task(Worker(service, "robot", handler, **options).run())
        try:
            yield
        finally:
            running.cancel()
            await asyncio.wait([running])


async def until(session, **payload):
    async with asyncio.timeout(PATIENCE):
        while True:
            message = await session.next_chat_message()
            if payload.items() <= message.payload.items():
                return message


def test_the_wheel_is_what_is_tested():
    assert "site-packages" in task_agent_client.__file__


async def test_a_question_is_answered_and_progress_carries_over(server, service):
    claims = []

    async def handle(job):
        claims.append(job.claim)
        if len(claims) == 1:
            await job.save({"piles": None})
            return Report(outcome="blocked", feedback_text="Which desk?")
        return Report(feedback_text="Done", output={"kept": None})

    session = service.get_session("a.b:c@d")
    async with working(server, handle):
        await session.say(REQUEST)
        question = await until(session, reason="question")
        with pytest.raises(TaskAgentError, match="conflict"):
            await session.answer(question.task_id, "The red one", "an-earlier-question")
        await session.answer(question.task_id, "The blue one", question.message_id)
        await until(session, outcome="completed")
    assert (claims[1].answer, claims[1].progress) == ("The blue one", {"piles": None})
    assert claims[2].inputs[0].output == {"kept": None}
    assert {task.status for task in (await session.board()).tasks} == {"completed"}


async def test_cancel_stops_the_handler_and_what_it_did_is_told(server, service):
    session = service.get_session("demo")

    async def handle(job):
        try:
            await session.cancel()
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            return f"Half done when {job.stopped}"

    async with working(server, handle, lease=3):
        await session.say(REQUEST)
        assert "Half done when revoked" in (await until(session, reason="late_report")).text


@pytest.mark.parametrize("handler_result", [lambda: 1 / 0, lambda: Report(output=object())])
async def test_a_broken_handler_fails_its_stage(server, service, handler_result):
    async def handle(_):
        return handler_result()

    session = service.get_session("demo")
    async with working(server, handle):
        await session.say(REQUEST)
        assert (await until(session, reason="stage_failed")).task_id


async def test_chat_resumes_across_a_crash_and_notices_an_erased_session(server, service):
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


async def test_a_new_handle_reads_the_reply_to_its_own_window(server, service):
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


def test_every_python_snippet_of_the_docs_runs(server):
    page = (ROOT / "docs/clients.md").read_text(encoding="utf-8")
    minimal, chat, worker = (
        [sys.executable, "-c", code] for code in re.findall(r"```python\n(.*?)```", page, re.S)
    )
    options = {"env": server.env, "timeout": PATIENCE, "text": True}
    assert re.match(r"(acknowledgement|progress) \S", subprocess.check_output(minimal, **options))
    with subprocess.Popen(worker, env=server.env | {"TASK_AGENT_API_KEY": ""}) as agent:
        try:
            assert subprocess.check_output(chat, **options).count("stage_result") >= 4
        finally:
            agent.kill()
