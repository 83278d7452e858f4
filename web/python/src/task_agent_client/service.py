"""The client's entry point."""

import os
from collections.abc import Iterable
from typing import Any, Self

from .session import Session, segment
from .transport import Transport
from .types import Action, ActionInfoPayload, Claim, OperatorActions, Pulse, Report


class TaskAgentService:
    """A running task-agent. Use it from one event loop, and close it when done.

    The URL defaults to TASK_AGENT_URL or the local service, and the key to TASK_AGENT_API_KEY or
    TASK_AGENT_WORKER_KEY. `retry_for` bounds the retries of one call, in seconds.
    """

    def __init__(self, url: str | None = None, key: str | None = None, retry_for: float = 30):
        url = url or os.getenv("TASK_AGENT_URL") or "http://127.0.0.1:8080"
        if key is None:
            key = os.getenv("TASK_AGENT_API_KEY") or os.getenv("TASK_AGENT_WORKER_KEY") or ""
        self._transport = Transport(url, key.strip(), retry_for)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._transport.http.aclose()

    def get_session(self, session_id: str) -> Session:
        """Makes a new handle, and no call."""
        return Session(self._transport, session_id)

    async def claim(
        self,
        worker: str,
        wait: float = 0,
        lease: float | None = None,
        actions: list[str] | None = None,
    ) -> Claim | None:
        """Takes one task, or returns None if none came within `wait` seconds."""
        body = {
            "worker": worker,
            "wait_ms": round(wait * 1000) or None,
            "lease_ms": lease and round(lease * 1000),
            "actions": actions,
        }
        reply = await self._transport.call("POST", "/v1/handoffs/claim", body, once=True, wait=wait)
        return Claim.model_validate_json(reply) if reply else None

    async def heartbeat(
        self, lease_id: str, progress: Any = None, actions: Iterable[ActionInfoPayload] = ()
    ) -> Pulse:
        body = {"progress": progress, "actions": list(actions) or None}
        path = f"/v1/leases/{segment(lease_id)}/heartbeat"
        return Pulse.model_validate_json(await self._transport.call("POST", path, body))

    async def report(self, lease_id: str, report: Report) -> None:
        await self._transport.call("POST", f"/v1/leases/{segment(lease_id)}/feedback", report)

    async def announce(
        self, worker: str, actions: Iterable[Action], ttl: float | None = None
    ) -> OperatorActions:
        """Lists a worker's actions for `ttl` seconds, and returns the operator's entries for them."""
        body = {"actions": list(actions), "ttl_ms": ttl and round(ttl * 1000)}
        reply = await self._transport.call("PUT", f"/v1/workers/{segment(worker)}", body)
        return OperatorActions.model_validate_json(reply)
