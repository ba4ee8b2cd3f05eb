"""Pipelines for signals."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ._document import Stage, Stages, Text
from ._lifetime import watched
from ._native import Engine, SignalFile

if TYPE_CHECKING:
    from numpy.typing import DTypeLike
    from typing_extensions import Unpack

    from ._types import BySource, FilePath, Options, Samples


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Pipeline:
    """Stages for a signal. It holds no state of any stream, and can open many.

    Each stage reads the one before it, or what its `from_` names. `sources` names several inputs; without it there is
    one, called "input".
    """

    def __init__(self, stages: Stage | Iterable[Stage], *, sources: Iterable[str] = ()) -> None:
        self._read(Stages(stages, [("[[source]]", {"name": name}) for name in _names(sources)]))

    @classmethod
    def from_file(cls, path: FilePath) -> Pipeline:
        """Reads a pipeline file, and the files that it names."""
        return _of(Text.of_file(path))

    @classmethod
    def from_toml(cls, text: str, *, folder: FilePath = ".") -> Pipeline:
        """Reads the text of a pipeline file. The files that it names are looked for in `folder`."""
        return _of(Text.of_toml(text, folder))

    def _read(self, document: Text | Stages) -> None:
        self._document = document
        with document.written() as text:
            self._file = SignalFile(*text)

    def __reduce__(self) -> tuple[Any, ...]:
        return _of, (self._document,)

    def __repr__(self) -> str:
        document = self._document
        return f"Pipeline({document.stages})" if isinstance(document, Stages) else f"<Pipeline of {document.origin}>"

    @property
    def sources(self) -> list[str]:
        """The names of the inputs."""
        return self._file.sources

    def open(
        self,
        dtype: BySource[DTypeLike] | None = None,
        channels: BySource[int] | None = None,
        rate: BySource[float] | None = None,
        *,
        outputs: Iterable[str] = (),
        live: Iterable[str] = (),
        snapshot: bytes | None = None,
        **options: Unpack[Options],
    ) -> Engine:
        """Opens a device, compiles the pipeline for it and starts a stream.

        `dtype` is float32 (by default), complex64, uint8, int16, int32 or uint32. `channels` and `rate`, in Hz, are by
        default what a pipeline file declares. Each of the three may be a dict with a value for each source.

        `outputs` names the stages whose results are wanted: by default, those that no other stage reads. `live` names
        further stages for `Engine.retune`. With a `snapshot`, the stream goes on from where that was taken.

        `backend` is "auto", "gpu" or "cpu", and `mode` is "auto", "persistent" or "per-batch". The other options are
        `adapter`, `like`, `memory`, `prefer`, `on_fault`, `lanes`, `threads`, `slots`, `slot_bytes`, `use_profile`,
        and, in seconds, `park_after` and `stall_timeout`.
        """
        return watched(self._file.open(dtype, channels, rate, _names(outputs), _names(live), snapshot, options))

    def run(
        self,
        samples: Samples,
        rate: BySource[float] | None = None,
        *,
        outputs: Iterable[str] = (),
        **options: Unpack[Options],
    ) -> Any:
        """The results of a whole signal, whose arrays give the dtype and the channels. The rest is as for `open`."""
        import numpy as np

        by_name = samples if isinstance(samples, Mapping) else {self.sources[0]: samples}
        arrays = {name: np.asarray(array) for name, array in by_name.items()}
        dtype = {name: array.dtype for name, array in arrays.items()}
        channels = {name: array.shape[1] if array.ndim == 2 else 1 for name, array in arrays.items()}

        def joined(first: Any, rest: Any) -> Any:
            return np.concatenate([first, rest]) if len(rest) else first

        with self.open(dtype, channels, rate, outputs=outputs, **options) as engine:
            first = engine.process(arrays if isinstance(samples, Mapping) else arrays[self.sources[0]])
            rest = engine.finish()
        return (
            {name: joined(first[name], rest[name]) for name in first}
            if isinstance(first, dict)
            else joined(first, rest)
        )


def _of(document: Text | Stages) -> Pipeline:
    pipeline = Pipeline.__new__(Pipeline)
    pipeline._read(document)
    return pipeline
