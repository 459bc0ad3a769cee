"""The types of what `explain`, `profile` and `devices` return. All are plain dicts."""

from typing import TypedDict


class Node(TypedDict):
    name: str
    op: str
    sources: list[str]
    device: str
    kernel: str | None
    reason: str | None
    flops: int | None


class TimedNode(Node):
    microseconds: float


class _Checked(TypedDict, total=False):
    error: float


class Region(_Checked):
    device: str
    nodes: list[str]
    cached: bool


class Event(TypedDict):
    name: str
    value: float
    unit: str
    node: str | None
    sources: list[str]


class TimedRegion(Region):
    microseconds: float
    events: list[Event]


class Time(TypedDict):
    device: str
    microseconds: float


class Measurement(TypedDict):
    nodes: list[str]
    times: list[Time]
    chosen: str
    cached: bool


class _Measured(TypedDict, total=False):
    measurements: list[Measurement]


class Explanation(_Measured):
    nodes: list[Node]
    regions: list[Region]


class Profile(_Measured):
    nodes: list[TimedNode]
    regions: list[TimedRegion]


class Device(TypedDict):
    delegate: str
    name: str
    available: bool
    reason: str | None
    note: str | None
