"""One conversation."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from urllib.parse import quote, urlencode

from .transport import TaskAgentError, Transport
from .types import (
    Board,
    ChatMessage,
    Cursor,
    EventEnvelope,
    EventType,
    Frame,
    FramePage,
    NlpMessagePayload,
    Receipt,
    Token,
    make_id,
)

START = Cursor()


def segment(name: str) -> str:
    """Escapes dots too, or httpx would take the name `..` for a step up the path."""
    return quote(name, safe="").replace(".", "%2E")


def _query(cursor: Cursor, limit: int = 0) -> str:
    optional = {"epoch": cursor.epoch, "limit": limit}
    return urlencode({"after": cursor.after} | {k: v for k, v in optional.items() if v})


class Session:
    """A handle on a session, which exists from its first write."""

    def __init__(self, transport: Transport, session_id: str) -> None:
        self.session_id = session_id
        self._transport = transport
        self._path = f"/v1/sessions/{segment(session_id)}"
        self._unread: Cursor | None = None
        self._reading = asyncio.Lock()

    async def say(self, text: str) -> Receipt:
        payload = NlpMessagePayload(text=text)
        return await self.submit_window(
            [EventEnvelope(event_type=EventType.NLP_MESSAGE, payload=payload)]
        )

    async def submit_window(
        self, events: Iterable[EventEnvelope], window_id: str | None = None
    ) -> Receipt:
        """Returns once the window is stored. Its id keeps a retry from repeating it."""
        await self._skip_history()
        window = {"window_id": window_id or make_id("window"), "events": list(events)}
        reply = await self._transport.call("POST", f"{self._path}/windows", window)
        return Receipt.model_validate_json(reply)

    async def add_events(self, events: Iterable[EventEnvelope]) -> list[str]:
        """Stores events for the service to cut into windows, and returns their ids."""
        await self._skip_history()
        named = {event.event_id or make_id("event"): event for event in events}
        body = [event.model_copy(update={"event_id": name}) for name, event in named.items()]
        await self._transport.call("POST", f"{self._path}/events", body)
        return list(named)

    async def cancel(self) -> None:
        await self._transport.call("POST", f"{self._path}/cancel")

    async def answer(self, task_id: str, text: str, message_id: str | None = None) -> None:
        """`message_id`, that of the blocker that asked, keeps the reply off a later question.

        It may be absent, so the call is not repeated after a cut connection.
        """
        body = {"task_id": task_id, "text": text, "message_id": message_id}
        await self._transport.call("POST", f"{self._path}/answer", body, once=True)

    async def approve(self, task_id: str, approved: bool, message_id: str | None = None) -> None:
        """Allows or refuses the call that a task waits on, in the same way as `answer`."""
        body = {"task_id": task_id, "approved": approved, "message_id": message_id}
        await self._transport.call("POST", f"{self._path}/approve", body, once=True)

    async def set_profile(
        self, user: str, scopes: list[str] | None = None, timezone: str | None = None
    ) -> None:
        body = {"user": user, "scopes": scopes, "timezone": timezone}
        await self._transport.call("PUT", f"{self._path}/profile", body)

    async def board(self) -> Board:
        return Board.model_validate_json(await self._transport.call("GET", self._path))

    async def token(self) -> Token:
        return Token.model_validate_json(await self._transport.call("POST", f"{self._path}/tokens"))

    async def delete(self) -> None:
        await self._transport.call("DELETE", self._path)
        self._unread = START

    async def messages(self, cursor: Cursor = START, limit: int = 0) -> FramePage:
        path = f"{self._path}/messages?{_query(cursor, limit)}"
        return FramePage.model_validate_json(await self._transport.call("GET", path))

    async def chat(self, cursor: Cursor = START) -> AsyncGenerator[Frame]:
        """Yields the frames after the cursor, then live ones, each stored frame once.

        It reconnects by itself. A message that was streaming then gets an `abort` frame, and may
        start again. If the session was erased, it raises `cursor_lost`.
        """
        failures = 0
        while True:
            unfinished: set[str] = set()
            path = f"{self._path}/chat?{_query(cursor)}"
            try:
                async with aclosing(self._transport.events(path)) as events:
                    async for data in events:
                        frame = _frame(data)
                        failures = 0
                        if frame.seq:
                            cursor = Cursor(frame.seq, frame.epoch or cursor.epoch)
                        if frame.type == "delta":
                            unfinished.add(frame.message_id)
                        else:
                            unfinished.discard((frame.message or frame).message_id)
                        yield frame
            except TaskAgentError as error:
                for message_id in unfinished:
                    yield Frame(type="abort", message_id=message_id)
                if not error.passing:
                    raise
                await asyncio.sleep(error.delay(failures))
                failures += 1

    async def next_chat_message(self, timeout: float | None = None) -> ChatMessage:
        """The next whole message that this handle has not returned, or TimeoutError.

        A handle that writes first starts at that write; one that reads first, at the beginning.
        """
        async with asyncio.timeout(timeout), self._reading:
            self._unread = self._unread or START
            try:
                async with aclosing(self.chat(self._unread)) as frames:
                    frame = await anext(frames)
                    while frame.message is None:
                        frame = await anext(frames)
            except TaskAgentError as error:
                if error.code == "cursor_lost":
                    self._unread = START
                raise
            self._unread = Cursor(frame.seq, frame.epoch)
            return frame.message

    async def _skip_history(self) -> None:
        if self._unread is None:
            page = await self.messages(limit=1)
            self._unread = self._unread or Cursor(page.last, page.epoch)


def _frame(data: bytes) -> Frame:
    fields = json.loads(data)
    if error := fields.get("error"):
        raise TaskAgentError(error["code"], error["message"])
    return Frame.model_validate(fields)
