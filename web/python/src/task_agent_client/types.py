"""The JSON of the protocol, as models."""

import uuid
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field


def make_id(prefix: str) -> str:
    return f"{prefix}-{uuid.uuid4().hex}"


class _Sent(BaseModel):
    """Built by the caller, so a misspelt field is an error."""

    model_config = ConfigDict(extra="forbid")


class _Received(BaseModel):
    """Built by the service, so a field that this client does not know is kept."""

    model_config = ConfigDict(extra="allow")


class EventType(StrEnum):
    NLP_MESSAGE = "nlp_message"
    TASK_FEEDBACK = "task_feedback"
    ACTION_INFO = "action_info"
    SYSTEM_INFO = "system_info"
    OTHERS = "others"


class Call(_Sent):
    """An action with its exact arguments."""

    action: str
    args: Any = None


class Report(_Sent):
    """Feedback on a task. When blocked, the text is the question for the user."""

    outcome: Literal["success", "failed", "blocked", "partial"] = "success"
    feedback_text: str = ""
    output: Any = None
    approval: Call | None = None


class NlpMessagePayload(_Sent):
    speaker: str = "user"
    text: str


class TaskFeedbackPayload(Report):
    task_id: str


class ActionInfoPayload(_Sent):
    """One thing that an agent did. In a heartbeat it needs no task_id."""

    task_id: str | None = None
    action_name: str
    details: Any = None


class SystemInfoPayload(_Sent):
    content: str


class OthersPayload(SystemInfoPayload):
    metadata: Any = None


class EventEnvelope(_Sent):
    event_id: str | None = None
    event_type: EventType
    payload: (
        NlpMessagePayload
        | TaskFeedbackPayload
        | ActionInfoPayload
        | SystemInfoPayload
        | OthersPayload
        | dict[str, Any]
    ) = Field(union_mode="left_to_right")
    timestamp: float | None = None


class Action(_Sent):
    """Something a worker can do. `args` is a JSON Schema."""

    name: str
    description: str | None = None
    args: dict[str, Any] | None = None
    scopes: list[str] | None = None
    side_effects: bool | None = None
    risk: Literal["low", "high"] | None = None
    validators: list[str] | None = None


class Restriction(_Received):
    """The operator's entry for an action, which wins over the worker's own."""

    name: str
    description: str = ""
    args: Any = None
    scopes: list[str] = []
    side_effects: bool = False
    risk: str | None = None
    """If unset, an action with side effects is of high risk."""
    validators: list[str] = []


class OperatorActions(_Received):
    actions: list[Restriction] = []


class Cursor(NamedTuple):
    """A place in a session's frames. With an epoch, an erased and recreated session is noticed."""

    after: int = 0
    epoch: str = ""


class Receipt(_Received):
    session_id: str
    window_id: str
    generation: int


class Token(_Received):
    token: str
    expires_at: float


class ChatMessage(_Received):
    message_id: str
    kind: str
    text: str
    generation: int
    window_id: str
    intent_id: str | None
    task_id: str | None
    payload: dict[str, Any]
    created_at: float


class Frame(_Received):
    """A `user` frame has `event`, a `message` has `message`, a `delta` has `message_id` and `text`."""

    type: str
    seq: int = 0
    epoch: str = ""
    event: EventEnvelope | None = None
    message: ChatMessage | None = None
    message_id: str = ""
    kind: str = ""
    text: str = ""


class FramePage(_Received):
    frames: list[Frame]
    next: int
    last: int
    epoch: str = ""


class TaskGoalCard(_Received):
    task_id: str
    intent_id: str
    goal: str
    context_summary: str
    constraints: list[str]
    priority: str
    completion_criteria: list[str]
    status: str
    superseded_by: str | None
    parent_task_id: str | None
    root_intent_id: str
    stage_index: int
    stage_label: str | None
    is_final: bool


class Intent(_Received):
    intent_id: str
    summary: str
    status: str


class Processing(_Received):
    phase: str
    generation: int


class Board(_Received):
    intents: list[Intent]
    tasks: list[TaskGoalCard]
    processing: Processing
    last_seq: int
    epoch: str

    @property
    def cursor(self) -> Cursor:
        """The end of the chat when the board was read."""
        return Cursor(self.last_seq, self.epoch)


class Dispatch(_Received):
    source: str
    generation: int
    session_id: str
    window_id: str
    created_at: float


class Handoff(_Received):
    handoff_id: str
    schema_version: str
    task: TaskGoalCard
    dispatch: Dispatch


class Stage(_Received):
    key: str
    after: list[str]
    action: str | None = None
    args: Any = None
    risk: str = "low"
    approved: bool = False
    checkpoint: Any = None
    redo: bool = False
    phase: str | None = None
    """Is "try", "confirm" or "cancel" on a reservation and on what settles it."""
    settles: str | None = None
    """The task id of the try that a confirm or a cancel is for."""
    traceparent: str | None = None


class Input(_Received):
    """The result of a stage that the task follows."""

    task_id: str
    key: str
    feedback_text: str
    output: Any = None


class Claim(_Received):
    lease_id: str
    lease_ms: int
    attempt: int
    handoff: Handoff
    stage: Stage
    inputs: list[Input]
    progress: Any = None
    replaces: list[Input] = []
    question: str | None = None
    answer: str | None = None
    approved: Call | None = None


class LateReport(_Received):
    """What an earlier attempt reported after it had lost the task."""

    attempt: int
    outcome: str
    feedback_text: str
    output: Any = None


class Pulse(_Received):
    cancelled: bool
    facts: list[LateReport] = []
