"""Engines at the exit of the process, and across a fork."""

import atexit
import os
import weakref
from typing import TypeVar

from . import _native

_Engine = TypeVar("_Engine", _native.Engine, _native.QueryEngine)
_engines: "weakref.WeakSet[_native.Engine | _native.QueryEngine]" = weakref.WeakSet()


def watched(engine: _Engine) -> _Engine:
    _engines.add(engine)
    return engine


@atexit.register
def _close_all() -> None:
    """A driver tears itself down as the process exits, so no thread of an engine may be in it by then."""
    for engine in list(_engines):
        engine.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.after_fork)
