"""Values of Python's types on their way to JSON and back."""

import json
import math
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Literal, NamedTuple, NewType, NotRequired, TypedDict
from uuid import UUID

import pytest

from errand import PayloadError
from errand._decode import decode
from errand._encode import encode


class Colour(Enum):
    RED = "red"


class Row(TypedDict):
    day: date
    note: NotRequired[str]


class Point(NamedTuple):
    x: int
    colour: Colour


@dataclass
class Tree:
    name: str
    children: "list[Tree]" = field(default_factory=list)
    parent: "Tree | None" = None


class Model:
    """It has the two methods by which a Pydantic model is known."""

    def model_dump(self, mode, by_alias):
        return {"mode": mode}

    @classmethod
    def model_validate(cls, value):
        return value["mode"]


@pytest.mark.parametrize(
    ("value", "shape"),
    [
        (2**64 - 1, float),
        (Tree("a", [Tree("b", parent=Tree("c"))]), Tree),
        ({"day": date(2030, 1, 31), "extra": 1}, Row),
        (Point(1, Colour.RED), Point),
        ({-1: Decimal("0.10")}, dict[int, Decimal]),
        ((UUID(int=1), datetime(2030, 1, 31, 9, tzinfo=UTC)), tuple[UUID, datetime]),
        (("a", "a"), tuple[Literal["a", 1], ...]),
        ([1, "a", Tree("b"), None], list[Tree | int | str | None]),
        (7, NewType("Cents", int)),
    ],
)
def test_a_value_comes_back_as_it_went(value, shape):
    assert repr(decode(json.loads(encode(value)), shape, "it")) == repr(value)


def test_a_model_reads_and_writes_itself():
    assert decode(json.loads(encode(Model())), Model, "it") == "json"


@pytest.mark.parametrize(
    ("value", "shape", "cause"),
    [
        (True, int, "it is a boolean, not an integer"),
        (1.0, int, "it is a float, not an integer"),
        (True, Literal[1], "it is none of 1"),
        ({"name": "a", "children": [{}]}, Tree, "/children/0/name is missing"),
        ({"name": "a", "parent": 1}, Tree, "/parent is an integer, not an object"),
        ({"a/b": "x"}, dict[str, date], "/a~1b is not a valid date"),
        ([1], Point, "it has 1 items, not 2"),
        ([], int | str, "it is an array that fits none of int | str"),
        ([], set[int], "it cannot be read as set"),
    ],
)
def test_what_does_not_fit_is_named(value, shape, cause):
    with pytest.raises(PayloadError) as refused:
        decode(value, shape, "the data")
    assert cause in str(refused.value)


def test_what_is_not_json_is_named():
    circle = []
    circle.append(circle)
    for value, cause in [
        (Tree("a", [Tree(math.nan)]), "/children/0/name is NaN"),
        ({"tags": {1}}, "/tags is a value of the type set"),
        (["\ud800"], "/0 is text with a lone surrogate"),
        (circle, "it contains itself"),
        ({(1, 2): 3}, "keys must be"),
    ]:
        with pytest.raises(PayloadError, match=f"the result cannot be written as JSON: {cause}"):
            encode(value, "the result")
