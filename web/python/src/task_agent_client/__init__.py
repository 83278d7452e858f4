"""The asyncio client of task-agent."""

from .service import TaskAgentService
from .session import Session
from .transport import TaskAgentError
from .types import (
    Action,
    ActionInfoPayload,
    Board,
    Call,
    ChatMessage,
    Claim,
    Cursor,
    EventEnvelope,
    EventType,
    Frame,
    Handoff,
    NlpMessagePayload,
    OthersPayload,
    Receipt,
    Report,
    Restriction,
    SystemInfoPayload,
    TaskFeedbackPayload,
    TaskGoalCard,
    make_id,
)
from .worker import Job, JobStopped, Worker

__all__ = [
    "Action",
    "ActionInfoPayload",
    "Board",
    "Call",
    "ChatMessage",
    "Claim",
    "Cursor",
    "EventEnvelope",
    "EventType",
    "Frame",
    "Handoff",
    "Job",
    "JobStopped",
    "NlpMessagePayload",
    "OthersPayload",
    "Receipt",
    "Report",
    "Restriction",
    "Session",
    "SystemInfoPayload",
    "TaskAgentError",
    "TaskAgentService",
    "TaskFeedbackPayload",
    "TaskGoalCard",
    "Worker",
    "make_id",
]
