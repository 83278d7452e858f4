"""Requests, refusals and retries."""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx
from pydantic import BaseModel
from pydantic_core import to_json

REPLY_TIMEOUT = 30.0
# Well past the service's keep-alive interval: a stream this quiet has died unnoticed.
SILENCE_LIMIT = 75.0


class TaskAgentError(Exception):
    """A refusal with the service's `code`, or a failure to get an answer.

    The client's own codes are `unreachable` (the request was not sent), `connection_lost` (it may
    have arrived) and `bad_reply` (something else answers at the URL).
    """

    def __init__(self, code: str, message: str, retry_after: float = 0) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    @property
    def passing(self) -> bool:
        """Whether the same call can succeed later."""
        return self.code in ("rate_limited", "unavailable", "unreachable", "connection_lost")

    def delay(self, failures: int) -> float:
        """Doubles from 0.1 to 3.2 s, with jitter so that clients do not return together."""
        return max(self.retry_after, random.uniform(0.05, 0.1) * (1 << min(failures, 5)))


def _refusal(response: httpx.Response) -> TaskAgentError:
    header = response.headers.get("Retry-After", "")
    retry_after = int(header) if header.isdecimal() else 0
    try:
        error = response.json()["error"]
        return TaskAgentError(error["code"], error["message"], retry_after)
    except ValueError, KeyError, TypeError:
        # A proxy answered, and may have passed the request on.
        code = "connection_lost" if response.status_code in (429, 502, 503, 504) else "bad_reply"
        return TaskAgentError(code, f"the URL answered {response.status_code}", retry_after)


class Transport:
    def __init__(self, url: str, key: str, retry_for: float) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError("the service's URL must start with http:// or https://")
        self._retry_for = retry_for
        self.http = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            # Waiting claims and streams hold connections; a cap would starve heartbeats.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        )

    @asynccontextmanager
    async def open(
        self, method: str, path: str, body: Any = None, *, timeout: float
    ) -> AsyncIterator[httpx.Response]:
        """One attempt, giving its 2xx response."""
        if isinstance(body, dict | BaseModel):
            # A null field means unset, but a null inside the caller's own data is kept.
            body = {name: value for name, value in dict(body).items() if value is not None}
        content = None if body is None else to_json(body, exclude_none=True, inf_nan_mode="null")
        headers = {"Content-Type": "application/json"} if content else {}
        try:
            async with self.http.stream(
                method, path, content=content, headers=headers, timeout=timeout
            ) as response:
                if not response.is_success:
                    await response.aread()
                    raise _refusal(response)
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise TaskAgentError("unreachable", f"cannot reach the service: {error}") from error
        except (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError) as error:
            raise TaskAgentError("connection_lost", repr(error)) from error

    async def call(
        self, method: str, path: str, body: Any = None, *, once: bool = False, wait: float = 0
    ) -> bytes:
        """Retries passing failures. With `once`, not those after which the call may have arrived."""
        give_up = time.monotonic() + self._retry_for
        failures = 0
        while True:
            try:
                async with self.open(method, path, body, timeout=REPLY_TIMEOUT + wait) as response:
                    return await response.aread()
            except TaskAgentError as error:
                delay = error.delay(failures)
                risky = once and error.code == "connection_lost"
                if risky or not error.passing or time.monotonic() + delay > give_up:
                    raise
            await asyncio.sleep(delay)
            failures += 1

    async def events(self, path: str) -> AsyncGenerator[bytes]:
        """The data of one SSE connection, which always ends in an error."""
        async with self.open("GET", path, timeout=SILENCE_LIMIT) as response:
            if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
                raise TaskAgentError("bad_reply", "the URL sent something else than a chat stream")
            # httpx's own line reader also splits at U+2028, which a message may hold.
            rest = b""
            async for chunk in response.aiter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    if line.startswith(b"data:"):
                        yield line.removeprefix(b"data:")
        raise TaskAgentError("connection_lost", "the service closed the chat stream")
