"""Client, worker and workflows for Errand, a durable task service. Module errand.testing runs a handler without one."""

from ._async_client import AsyncClient
from ._async_job import AsyncJob, AsyncStarted
from ._client import Client, Submission
from ._errors import (
    Continue,
    Duration,
    ErrandError,
    Final,
    Interrupt,
    PayloadError,
    Permanent,
    Problem,
    RetryAfter,
    Snooze,
    StepError,
    TaskFailed,
    TimedOut,
    UnexpectedReply,
    Unreachable,
    WaitTimeout,
    Withdrawn,
)
from ._handler import Handler
from ._job import Job, Started
from ._models import Failure, FanOutCounts, Member, ProgramName, Progress, Reversed, Step, Submitted, Task
from ._program import CallOptions, FanOutOptions, Program, SubmitOptions
from ._schedules import Schedule, ScheduleOptions
from ._worker import Worker

__all__ = [
    "AsyncClient",
    "AsyncJob",
    "AsyncStarted",
    "CallOptions",
    "Client",
    "Continue",
    "Duration",
    "ErrandError",
    "Failure",
    "FanOutCounts",
    "FanOutOptions",
    "Final",
    "Handler",
    "Interrupt",
    "Job",
    "Member",
    "PayloadError",
    "Permanent",
    "Problem",
    "Program",
    "ProgramName",
    "Progress",
    "RetryAfter",
    "Reversed",
    "Schedule",
    "ScheduleOptions",
    "Snooze",
    "Started",
    "Step",
    "StepError",
    "Submission",
    "SubmitOptions",
    "Submitted",
    "Task",
    "TaskFailed",
    "TimedOut",
    "UnexpectedReply",
    "Unreachable",
    "WaitTimeout",
    "Withdrawn",
    "Worker",
]
