"""Stages as the text of a pipeline file, so that the library's one parser checks every key and value.

NumPy is imported only where it is used, here and in the other modules, because the command has no need of it.
"""

from __future__ import annotations

import contextlib
import datetime
import json
import numbers
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ._native import Error, Table, read_text

if TYPE_CHECKING:
    from ._types import FilePath

# What errors call the text that stages become.
ORIGIN = "<stages>"
# A longer array goes to the parser as a .npy file, which is quicker than writing out its numbers.
MOST_NUMBERS_IN_TEXT = 1024


class Stage:
    """One stage of a `Pipeline` or a `Query`: an `op` with its keys. Functions such as `fir` make them."""

    def __init__(self, op: str, /, **keys: object) -> None:
        self.op = op
        self.keys = {key.removesuffix("_"): value for key, value in keys.items() if value is not None}

    def __repr__(self) -> str:
        keys = (f"{'from_' if key == 'from' else key}={value!r}" for key, value in self.keys.items())
        return f"{self.op.replace('-', '_')}({', '.join(keys)})"


class Text(NamedTuple):
    """A pipeline file, the name that errors give it, and the folder of the files that it names."""

    text: str
    origin: str
    folder: str

    @classmethod
    def of_file(cls, path: FilePath) -> Text:
        return cls(read_text(path), os.fspath(path), os.path.dirname(os.path.abspath(path)))

    @classmethod
    def of_toml(cls, text: str, folder: FilePath) -> Text:
        return cls(text, "<text>", os.path.abspath(folder))

    def written(self) -> contextlib.AbstractContextManager[Text]:
        return contextlib.nullcontext(self)


class Stages:
    """A pipeline file that is yet to be written. `heads` are its `[input]` or its `[[source]]` tables."""

    def __init__(self, stages: Stage | Iterable[Stage], heads: Iterable[tuple[str, Mapping[str, object]]] = ()) -> None:
        if isinstance(stages, (str, os.PathLike)):
            raise Error("this takes a list of stages: for a pipeline file use `from_file`, or `from_toml`")
        self.stages = [stages] if isinstance(stages, Stage) else list(stages)
        for stage in self.stages:
            if not isinstance(stage, Stage):
                raise Error(f"{stage!r} is not a stage: make one by calling a function such as `ringmill.fir`")
        self.heads = list(heads)
        self.folder = os.getcwd()

    def text(self, save: Callable[[Any], str] | None) -> Text:
        tables = self.heads + [("[[stage]]", {"op": stage.op, **stage.keys}) for stage in self.stages]
        lines = []
        for header, keys in tables:
            lines.append(header)
            lines += [f"{_key(key)} = {_value(key, value, save)}" for key, value in keys.items() if value is not None]
        return Text("\n".join(lines) + "\n", ORIGIN, self.folder)

    @contextlib.contextmanager
    def written(self) -> Iterator[Text]:
        """The text, with the files that hold its long arrays and its tables for as long as the context lasts."""
        with contextlib.ExitStack() as cleanup:

            def save(data: Any) -> str:
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ringmill-"))
                if isinstance(data, Table):
                    path = os.path.join(folder, "table.arrows")
                    data._save(path)
                else:
                    import numpy as np

                    path = os.path.join(folder, "array.npy")
                    np.save(path, data)
                return path

            yield self.text(save)


def of_stage(stage: Stage) -> Text:
    """One stage for `Engine.retune`, which calls this. A live stage has few enough numbers to write out."""
    return Stages([stage]).text(None)


def _key(key: object) -> str:
    return str(key) if re.fullmatch(r"[A-Za-z0-9_]+", str(key)) else _string(str(key))


def _string(text: str) -> str:
    # Written as it is, a text of several lines keeps them in the excerpt that an error shows.
    if "\n" in text and not re.search(r"'''|[\x00-\x08\x0b-\x1f\x7f]", text):
        return f"'''\n{text}'''"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _duration(length: datetime.timedelta) -> str:
    microseconds = length // datetime.timedelta(microseconds=1)
    return f"{microseconds // 10**6}s" if microseconds % 10**6 == 0 else f"{microseconds}us"


def _value(key: str, value: Any, save: Callable[[Any], str] | None) -> str:
    if isinstance(value, (str, os.PathLike)):
        return _string(os.fspath(value))
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, datetime.timedelta):
        return _string(_duration(value))
    if isinstance(value, Table) and save:
        return _string(save(value))
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        # Where one list is needed, the parser joins the rows of a text, but refuses those of a file.
        is_misshapen = value.ndim > 1 and key in ("taps", "window")
        if save and (value.size > MOST_NUMBERS_IN_TEXT or is_misshapen) and value.dtype.kind in "iufc":
            return _string(save(value))
        if value.dtype.kind in "biufUO" and value.dtype.char != "g":
            return _value(key, value.tolist(), save)
    elif isinstance(value, numbers.Integral):
        return str(int(value))
    elif isinstance(value, numbers.Real):
        return repr(float(value))
    elif isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(name)} = {_value(key, each, save)}" for name, each in value.items()) + " }"
    elif isinstance(value, (list, tuple, range, bytes)):
        return "[" + ", ".join(_value(key, item, save) for item in value) + "]"
    kind = getattr(value, "dtype", type(value).__name__)
    raise Error(f"`{key}` cannot hold a value of the type {kind}: give real numbers or texts")
