"""The loop of an action agent."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from .service import TaskAgentService
from .transport import TaskAgentError
from .types import Action, ActionInfoPayload, Claim, LateReport, Report, Restriction

CLAIM_WAIT = 20.0
REPORT_TIMEOUT = 30.0
# Restores the catalogue of a service that has lost it.
ANNOUNCE_EVERY = 60.0
ANNOUNCE_TTL = 3 * ANNOUNCE_EVERY

log = logging.getLogger(__name__)

type StopReason = Literal["revoked", "lease_lost", "shutdown"]
type Handler = Callable[[Job], Awaitable[Report | str | None]]


class JobStopped(asyncio.CancelledError):
    """Raised by `Job.save` when the task is no longer this worker's to do."""


async def _persist[T](call: Callable[[], Awaitable[T]]) -> T:
    """Repeats a call until it succeeds or is refused for good."""
    failures = 0
    while True:
        try:
            return await call()
        except TaskAgentError as error:
            if not error.passing and error.code != "internal":
                raise
            if failures == 0:
                log.warning("the service is away; retrying: %s", error)
            await asyncio.sleep(error.delay(failures))
            failures += 1


class Job:
    """A claimed task in a handler's hands."""

    def __init__(self, worker: Worker, claim: Claim) -> None:
        self.claim = claim
        self.task = claim.handoff.task
        self.facts: list[LateReport] = []
        """What earlier attempts reported after they had lost the task."""
        self.stopped: StopReason | None = None
        """Why the handler was cancelled."""
        self._worker = worker
        self._service = worker.service
        self._lease = claim.lease_ms / 1000
        self._expires = asyncio.get_running_loop().time() + self._lease
        self._handling: asyncio.Task[Report] | None = None

    @property
    def restrictions(self) -> list[Restriction]:
        """The operator's entries for the actions that the worker announces. They bind every call."""
        return self._worker._restrictions

    async def save(self, progress: Any = None, actions: Sequence[ActionInfoPayload] = ()) -> None:
        """Stores progress for the next attempt, and records actions.

        If it returns, the task is still this worker's: call it before a step that cannot be undone.
        """
        sent = asyncio.get_running_loop().time()
        try:
            # With no heartbeat for a whole lease, another worker may have the task.
            async with asyncio.timeout_at(self._expires):
                pulse = await _persist(
                    lambda: self._service.heartbeat(self.claim.lease_id, progress, actions)
                )
        except (TimeoutError, TaskAgentError) as error:
            if isinstance(error, TaskAgentError) and error.code not in ("lease_lost", "not_found"):
                raise
            self._stop("lease_lost")
            raise JobStopped("lease_lost") from error
        self._expires = max(self._expires, sent + self._lease)
        self.facts += [fact for fact in pulse.facts if fact not in self.facts]
        if pulse.cancelled:
            self._stop("revoked")
            raise JobStopped("revoked")

    async def partial(self, text: str, output: Any = None) -> None:
        """Reports an interim result and keeps the lease."""
        await self._report(Report(outcome="partial", feedback_text=text, output=output))

    async def _report(self, report: Report) -> None:
        await _persist(lambda: self._service.report(self.claim.lease_id, report))

    def _stop(self, reason: StopReason) -> None:
        if self.stopped is None:
            self.stopped = reason
            # A handler that found out for itself gets JobStopped, and its clean-up is left alone.
            if self._handling and self._handling is not asyncio.current_task():
                self._handling.cancel()

    async def _keep_lease(self) -> None:
        """Goes on after a revocation: a replacement must not start until the handler has ended."""
        while asyncio.get_running_loop().time() < self._expires:
            await asyncio.sleep(self._lease / 3)
            # A refused heartbeat is tried again until the lease is over.
            with suppress(TaskAgentError):
                try:
                    await self.save()
                except JobStopped as stop:
                    if stop.args == ("lease_lost",):
                        return
        self._stop("lease_lost")

    async def _handle(self, handler: Handler) -> Report:
        if self.stopped:
            raise JobStopped(self.stopped)
        if self.claim.attempt > 1:
            # An earlier attempt may have reported late: the handler must know before it acts.
            await self.save()
        result = await handler(self)
        return result if isinstance(result, Report) else Report(feedback_text=result or "")

    async def _run(self, handler: Handler) -> None:
        self._handling = asyncio.create_task(self._handle(handler))
        beating = asyncio.create_task(self._keep_lease())
        try:
            try:
                report = await self._handling
            except (Exception, asyncio.CancelledError) as error:
                if self.stopped in ("lease_lost", "shutdown"):
                    return
                text = "the task was revoked" if self.stopped else repr(error)
                report = Report(outcome="failed", feedback_text=text)
                if not self.stopped:
                    log.exception("the handler failed on %s", self.task.task_id)
            await self._finish(report)
        except (TimeoutError, TaskAgentError) as error:
            log.warning("the report on %s was not accepted: %r", self.task.task_id, error)
        finally:
            beating.cancel()
            await asyncio.wait([beating])

    async def _finish(self, report: Report) -> None:
        async with asyncio.timeout(REPORT_TIMEOUT):
            try:
                await self._report(report)
            except (ValueError, TaskAgentError) as error:
                code = error.code if isinstance(error, TaskAgentError) else "invalid_request"
                if code not in ("invalid_request", "too_large"):
                    raise
                # Silence would have the work done again, only to be refused again.
                text = f"the agent finished, but its report was refused: {error}"
                await self._report(Report(outcome="failed", feedback_text=text))


@dataclass
class Worker:
    """Claims tasks, keeps their leases while `handler` runs, and reports.

    A handler returns a Report, or the text of a success; an exception is reported as a failure. It
    is cancelled when its task is revoked, its lease is lost or the worker stops. What it returns
    after that is still reported, since the work did happen. It must not block the event loop, or
    heartbeats stop: use `asyncio.to_thread`.
    """

    service: TaskAgentService
    name: str
    handler: Handler
    announce: Sequence[Action] = ()
    """Is sent before the first claim and again every minute. It lapses after three."""
    actions: list[str] | None = None
    """Limits the claims to stages that name one of these; "" stands for stages that name none."""
    lease: float = 30
    concurrency: int = 1
    _restrictions: list[Restriction] = field(default_factory=list, init=False, repr=False)

    async def run(self) -> None:
        """Works until cancelled. Raises only a refusal that waiting cannot cure."""
        await self._announce()
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._keep_announcing())
                for _ in range(max(self.concurrency, 1)):
                    group.create_task(self._keep_claiming())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _announce(self) -> None:
        if self.announce:
            reply = await _persist(
                lambda: self.service.announce(self.name, self.announce, ANNOUNCE_TTL)
            )
            self._restrictions = reply.actions

    async def _keep_announcing(self) -> None:
        while True:
            await asyncio.sleep(ANNOUNCE_EVERY)
            await self._announce()

    async def _claim(self) -> Claim | None:
        tried = False

        async def attempt() -> Claim | None:
            nonlocal tried
            if tried:
                # A service that was away may be back with another catalogue.
                await self._announce()
            tried = True
            return await self.service.claim(self.name, CLAIM_WAIT, self.lease, self.actions)

        return await _persist(attempt)

    async def _keep_claiming(self) -> None:
        while True:
            claim = await self._claim()
            if claim is None:
                # A service that is closing ends each wait at once.
                await asyncio.sleep(0.1)
                continue
            job = Job(self, claim)
            work = asyncio.create_task(job._run(self.handler))
            try:
                await asyncio.shield(work)
            except asyncio.CancelledError:
                job._stop("shutdown")
                await work
                raise
