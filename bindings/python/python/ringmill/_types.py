"""The types of keywords and results. Only type checkers import this."""

import os
from collections.abc import Mapping
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar

import numpy as np
from numpy.typing import ArrayLike

_Value = TypeVar("_Value")

FilePath: TypeAlias = str | os.PathLike[str]
Numbers: TypeAlias = ArrayLike | FilePath
BySource: TypeAlias = _Value | Mapping[str, _Value]
Samples: TypeAlias = BySource[ArrayLike]
Mode: TypeAlias = Literal["persistent", "per-batch"]


class Wiring(TypedDict, total=False):
    name: str
    from_: str
    live: bool


class Options(TypedDict, total=False):
    backend: str
    mode: str
    adapter: str | None
    like: str | None
    memory: str
    prefer: str
    on_fault: str
    lanes: int | None
    threads: int | None
    slots: int | None
    slot_bytes: int | None
    park_after: float
    stall_timeout: float
    use_profile: bool


class Port(TypedDict):
    dtype: np.dtype[Any]
    channels: int
    rate: float | None


class Info(TypedDict):
    backend: Literal["cpu", "gpu"]
    backend_reason: str
    adapter: str
    driver: str
    software: bool
    like: str | None
    sealed: bool
    memory: str
    lanes: int
    workgroups: int
    threads: int
    slots: int
    slot_records: int
    can_persist: bool
    profile: str | None
    notes: list[str]


class Stats(TypedDict):
    records_in: int
    records_out: int
    batches: int
    launches: int
    workgroups: int
    switches: int
    resident_seconds: float
    rereads: int
    input_rereads: int


class Counts(TypedDict):
    rows_in: int
    rows_out: int
    late: int
    bad: int
    unmatched: int


class ArrowSchema(Protocol):
    def __arrow_c_schema__(self) -> object: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = ..., /) -> object: ...


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = ..., /) -> object: ...


ArrowData: TypeAlias = ArrowStream | ArrowArray
