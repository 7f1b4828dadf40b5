"""Turns decoded JSON into the types that a program's annotations ask for."""

import dataclasses
import functools
import types
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, NewType, TypeVar, Union, get_args, get_origin, get_type_hints
from uuid import UUID

from ._encode import descend
from ._errors import PayloadError

_FROM_TEXT: dict[object, Callable[[str], object]] = {
    datetime: datetime.fromisoformat,
    date: date.fromisoformat,
    time: time.fromisoformat,
    UUID: UUID,
    Decimal: Decimal,
}
_JSON_NAMES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    int: "an integer",
    float: "a float",
    bool: "a boolean",
    types.NoneType: "null",
}


class _Mismatch(Exception):
    """The path is filled in, innermost key first, as the exception rises. So a value that fits costs no pointers."""

    def __init__(self, reason: str, *path: object) -> None:
        self.reason, self.path = reason, list(path)


def decode(value: object, shape: object, what: str) -> Any:
    """Returns value, which came from JSON, as the type shape. The error says which part does not fit, and never quotes it."""
    try:
        return _convert(value, shape)
    except _Mismatch as mismatch:
        place = functools.reduce(descend, reversed(mismatch.path), "") or "it"
        raise PayloadError(f"{what} does not fit {_name(shape)}: {place} {mismatch.reason}") from None


def annotations_of(source: object) -> dict[str, Any]:
    """Returns the evaluated annotations of a function or a class."""
    try:
        return get_type_hints(source)
    except NameError as error:
        raise PayloadError(f"the annotations of {_name(source)} cannot be read: {error}; define the type at the top of a module") from None


_fields_of = functools.cache(annotations_of)


def _name(shape: object) -> str:
    return str(shape) if get_origin(shape) else getattr(shape, "__name__", str(shape))


def _require(value: object, kind: type) -> Any:
    if type(value) is not kind:
        raise _Mismatch(f"is {_JSON_NAMES[type(value)]}, not {_JSON_NAMES[kind]}")
    return value


def _child(key: object, value: object, shape: object) -> Any:
    try:
        return _convert(value, shape)
    except _Mismatch as mismatch:
        mismatch.path.append(key)
        raise


def _convert(value: Any, shape: Any) -> Any:
    if shape is Any or shape is object or type(value) is shape:
        return value
    if shape is float and type(value) is int:
        return value  # As an int it keeps every digit, and Python takes an int wherever it takes a float.
    if shape is None or shape in (types.NoneType, str, int, float, bool):
        return _require(value, shape or types.NoneType)
    origin, arguments = get_origin(shape) or shape, get_args(shape)
    if origin in (Union, types.UnionType):
        return _convert_union(value, shape)
    if origin is Literal:
        if any(type(value) is type(choice) and value == choice for choice in arguments):
            return value
        raise _Mismatch(f"is none of {', '.join(map(repr, arguments))}")
    if origin in (list, Sequence, tuple):
        return _convert_array(_require(value, list), origin, arguments)
    if origin in (dict, Mapping):
        key_shape, item_shape = arguments or (str, Any)
        return {_convert_key(key, key_shape): _child(key, item, item_shape) for key, item in _require(value, dict).items()}
    if origin is Annotated:
        return _convert(value, arguments[0])
    if isinstance(shape, NewType):
        return _convert(value, shape.__supertype__)
    if isinstance(shape, TypeVar):
        return value
    if isinstance(origin, type):
        return _convert_class(value, origin)
    if hasattr(origin, "__value__"):  # an alias from a type statement
        return _convert(value, origin.__value__)
    raise _Mismatch(f"cannot be read as {_name(shape)}")


def _convert_union(value: object, shape: object) -> Any:
    choices = get_args(shape)
    if type(value) in choices:
        return value
    choices = tuple(choice for choice in choices if choice is not types.NoneType)
    for choice in choices:
        try:
            return _convert(value, choice)
        except _Mismatch:
            if len(choices) == 1:
                raise
    raise _Mismatch(f"is {_JSON_NAMES[type(value)]} that fits none of {shape}")


def _convert_array(items: list[object], origin: object, arguments: tuple[object, ...]) -> Sequence[object]:
    if origin is tuple and arguments and arguments[-1] is not ...:
        if len(items) != len(arguments):
            raise _Mismatch(f"has {len(items)} items, not {len(arguments)}")
        return tuple(_child(index, item, arguments[index]) for index, item in enumerate(items))
    converted = [_child(index, item, arguments[0] if arguments else Any) for index, item in enumerate(items)]
    return tuple(converted) if origin is tuple else converted


def _convert_key(key: str, shape: object) -> object:
    return int(key) if shape is int and key.removeprefix("-").isdecimal() else _child(key, key, shape)


def _convert_class(value: object, cls: Any) -> object:
    try:
        if cls in _FROM_TEXT:
            return _FROM_TEXT[cls](_require(value, str))
        if issubclass(cls, Enum):
            return cls(value)
    except (ValueError, ArithmeticError):
        raise _Mismatch(f"is not a valid {cls.__name__}") from None
    if hasattr(cls, "__required_keys__"):  # a TypedDict
        return _require(value, dict) | _convert_fields(value, cls, sorted(cls.__required_keys__))
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):  # a NamedTuple
        return cls(*_convert_array(_require(value, list), tuple, tuple(_fields_of(cls).get(name, Any) for name in cls._fields)))
    try:
        if dataclasses.is_dataclass(cls) and isinstance(cls, type):
            accepted, required = _parameters_of(cls)
            return cls(**{name: field for name, field in _convert_fields(value, cls, required).items() if name in accepted})
        if hasattr(cls, "model_validate"):  # a Pydantic model
            return cls.model_validate(value)
    except ValueError as error:
        raise _Mismatch(f"was refused by {cls.__name__}: {error}") from None
    raise _Mismatch(f"cannot be read as {cls.__name__}; use a dataclass, a TypedDict or a Pydantic model")


@functools.cache
def _parameters_of(cls: Any) -> tuple[set[str], list[str]]:
    """Returns the fields that a dataclass's constructor accepts, and those that it requires."""
    fields = [field for field in dataclasses.fields(cls) if field.init]
    return {f.name for f in fields}, [f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING]


def _convert_fields(value: object, cls: type, required: list[str]) -> dict[str, object]:
    fields, shapes = _require(value, dict), _fields_of(cls)
    for name in required:
        if name not in fields:
            raise _Mismatch("is missing", name)
    return {name: _child(name, field, shapes[name]) for name, field in fields.items() if name in shapes}
