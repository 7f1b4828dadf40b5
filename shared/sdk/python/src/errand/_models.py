"""What the service reports. States, codes and reasons are plain strings, because a later release may add more."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar

from ._program import Program

Out = TypeVar("Out", covariant=True)


@dataclass(frozen=True)
class Failure:
    """Why a task, a member or a step did not succeed."""

    code: str
    message: str


@dataclass(frozen=True)
class ProgramName:
    """The id and version of the program that a task runs."""

    id: str
    version: str

    def __str__(self) -> str:
        return f"{self.id}@{self.version}"


@dataclass(frozen=True)
class Progress:
    """How far a handler says that it has come."""

    done: int
    total: int | None = None
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class FanOutCounts:
    """The state of a fan-out, and how many of its members are in each state."""

    state: str
    total: int
    pending: int = 0
    active: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    winner: int | None = None
    """The index of the member that decided a race."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """A task at one moment. Lists and batches leave out data, checkpoint and result."""

    task_id: str
    run_id: str
    state: str
    attempt: int
    tenant_id: str
    namespace: str
    queue: str
    program: ProgramName
    created_at: datetime
    run_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    correlation_key: str | None = None
    priority: str = "normal"
    wait_reason: str | None = None
    wait_until: datetime | None = None
    waiting_for: list[str] = field(default_factory=list)
    limit: str | None = None
    error: Failure | None = None
    fan_out: FanOutCounts | None = None
    progress: Progress | None = None
    progress_sequence: int = 0
    parent_id: str | None = None
    schedule: str | None = None
    scheduled_for: datetime | None = None
    undo: str | None = None
    final: bool = False
    can_retry: bool = False
    retry_refusal: str | None = None
    needs_fresh_retry: bool = False
    missing_payloads: list[str] = field(default_factory=list)
    data: Any = None
    checkpoint: Any = None
    result: Any = None

    @property
    def ended(self) -> bool:
        """Whether the task has succeeded, failed or been cancelled."""
        return self.state in ("succeeded", "failed", "cancelled")


@dataclass(frozen=True)
class Submitted(Generic[Out]):
    """The answer to a submission. Pass it wherever the client takes a task."""

    task: Task
    """The task as it was then, without its payloads."""
    created: bool
    """False if an equal submission had made the task already."""
    program: Program[Any, Out]

    @property
    def task_id(self) -> str:
        """The task's id."""
        return self.task.task_id


@dataclass(frozen=True, kw_only=True)
class Member(Generic[Out]):
    """One item of a fan-out and what became of it. Only a member that succeeded has a result."""

    index: int
    state: str
    attempt: int
    data: Any = None
    result: Out | None = None
    error: Failure | None = None
    missing_payloads: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Step:
    """A stored step of a workflow."""

    name: str
    kind: str
    state: str
    created_at: datetime
    ended_at: datetime | None = None
    task_id: str | None = None
    """The task that the step starts, if it starts one."""
    result: Any = None
    error: Failure | None = None


@dataclass(frozen=True)
class Reversed:
    """Tells an undo about the step that it takes back. Without a result, the step's work may have been done all the same."""

    step: str
    effect_key: str
    result: Any = None
