"""Writes Python values as JSON."""

import dataclasses
import json
import math
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from uuid import UUID

from ._errors import Duration, PayloadError

MAX_DEPTH = 64


def _plain(value: object) -> object:
    """Turns a value that the json module does not know into one that it does."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | Decimal):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):  # a Pydantic model
        return value.model_dump(mode="json", by_alias=True)
    raise TypeError(f"a value of the type {type(value).__qualname__}")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)


def encode(value: object, what: str = "the request") -> bytes:
    """Returns value as JSON. The error says what is at fault and where."""
    try:
        return _encoder.encode(value).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise PayloadError(f"{what} cannot be written as JSON: {_find_fault(value, '', 0) or error}") from None


def _find_fault(value: object, pointer: str, depth: int) -> str | None:
    place = f"{pointer} is" if pointer else "it is"
    if depth > MAX_DEPTH:
        return f"it contains itself, or is more than {MAX_DEPTH} containers deep"
    if isinstance(value, float):
        return None if math.isfinite(value) else f"{place} {json.dumps(value)}"
    if isinstance(value, str):
        return f"{place} text with a lone surrogate" if any("\ud800" <= c <= "\udfff" for c in value) else None
    if value is None or isinstance(value, int):
        return None
    if isinstance(value, dict | list | tuple):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        return next(filter(None, (_find_fault(child, descend(pointer, key), depth + 1) for key, child in children)), None)
    try:
        return _find_fault(_plain(value), pointer, depth + 1)
    except TypeError as error:
        return f"{place} {error}"


def descend(pointer: str, key: object) -> str:
    """Returns the JSON pointer of a container's child."""
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def join_object(fields: Mapping[str, object], **encoded: bytes) -> bytes:
    """Returns a JSON object of fields, and of others whose values are JSON already."""
    parts = [encode(fields)[1:-1]] if fields else []
    parts += [b'"%s":%s' % (name.encode(), value) for name, value in encoded.items()]
    return b"{%s}" % b",".join(parts)


def join_array(encoded: Iterable[bytes]) -> bytes:
    """Returns a JSON array of values that are JSON already."""
    return b"[%s]" % b",".join(encoded)


def seconds(duration: Duration) -> float:
    """Returns a duration in seconds. A negative one counts as none."""
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    if not isinstance(duration, int | float) or not math.isfinite(duration):
        raise PayloadError(f"a duration is a timedelta or a finite number of seconds, not {duration!r}")
    return max(duration, 0)


def milliseconds(duration: Duration) -> int:
    """Returns a duration as the service takes it."""
    return round(seconds(duration) * 1000)
