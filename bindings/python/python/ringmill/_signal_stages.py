"""A function for each `op` of a signal's pipeline, with the keys that it has in a pipeline file.

Each also takes `name`; `from_`, the source or earlier stage that it reads; and `live`, for `Engine.retune`.
"""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ._document import Stage

if TYPE_CHECKING:
    from numpy.typing import DTypeLike
    from typing_extensions import Unpack

    from ._types import FilePath, Numbers, Wiring

_SAMPLE_TYPES = {"uint8": "u8", "int16": "i16", "int32": "i32", "uint32": "u32", "float32": "f32", "complex64": "cf32"}


def _sample_type(dtype: DTypeLike | None) -> object:
    """The name that pipeline files have for it. Whatever has none is left for their parser to refuse."""
    import numpy as np

    if dtype is None or isinstance(dtype, str):
        return _SAMPLE_TYPES.get(dtype or "", dtype)
    name = str(np.dtype(dtype))
    return _SAMPLE_TYPES.get(name, name)


def _numbers(value: object) -> Any:
    """A copy, so that the stage stays as it was made."""
    import numpy as np

    if value is not None and not isinstance(value, (str, os.PathLike)):
        with contextlib.suppress(ValueError):
            return np.array(value)
    return copy.deepcopy(value)


def _words(value: object) -> object:
    """In a list, an int stays one beside a float."""
    return copy.deepcopy(value) if isinstance(value, (list, tuple, int)) else _numbers(value)


def _parts(value: object, imag: object) -> tuple[Any, Any]:
    numbers = _numbers(value)
    if imag is None and hasattr(numbers, "dtype") and numbers.dtype.kind == "c":
        return numbers.real, numbers.imag
    return numbers, _numbers(imag)


def fir(taps: Numbers, *, imag: Numbers | None = None, decimate: int | None = None, **wiring: Unpack[Wiring]) -> Stage:
    """SciPy's `lfilter(taps, 1, x)[::decimate]`. The taps may be complex."""
    real, imaginary = _parts(taps, imag)
    return Stage("fir", taps=real, imag=imaginary, decimate=decimate, **wiring)


def iir(sos: Numbers, **wiring: Unpack[Wiring]) -> Stage:
    """SciPy's `sosfilt(sos, x)`. An unstable section is refused."""
    return Stage("iir", sos=_numbers(sos), **wiring)


def lowpass(
    cutoff: float, *, transition: float | None = None, decimate: int | None = None, **wiring: Unpack[Wiring]
) -> Stage:
    """A FIR that is designed from the rate, and passes what lies below `cutoff` Hz."""
    return Stage("lowpass", cutoff=cutoff, transition=transition, decimate=decimate, **wiring)


def highpass(
    cutoff: float, *, transition: float | None = None, decimate: int | None = None, **wiring: Unpack[Wiring]
) -> Stage:
    """A FIR that is designed from the rate, and passes what lies above `cutoff` Hz."""
    return Stage("highpass", cutoff=cutoff, transition=transition, decimate=decimate, **wiring)


def bandpass(
    cutoff: Sequence[float], *, transition: float | None = None, decimate: int | None = None, **wiring: Unpack[Wiring]
) -> Stage:
    """A FIR that is designed from the rate, and passes what lies between the two frequencies of `cutoff`, in Hz."""
    return Stage("bandpass", cutoff=_numbers(cutoff), transition=transition, decimate=decimate, **wiring)


def resample(up: int | None = None, down: int | None = None, **wiring: Unpack[Wiring]) -> Stage:
    """SciPy's `resample_poly(x, up, down)`, delayed because a stream cannot look ahead."""
    return Stage("resample", up=up, down=down, **wiring)


def shift(hz: float, **wiring: Unpack[Wiring]) -> Stage:
    """Moves the spectrum up by `hz`. The output is complex."""
    return Stage("shift", hz=hz, **wiring)


def fm_demod(deviation: float, **wiring: Unpack[Wiring]) -> Stage:
    """The phase step from each complex sample to the next, scaled to be 1 at `deviation` Hz."""
    return Stage("fm-demod", deviation=deviation, **wiring)


def magnitude(**wiring: Unpack[Wiring]) -> Stage:
    """The absolute value of complex samples."""
    return Stage("magnitude", **wiring)


def convert(
    to: DTypeLike, *, offset: float | None = None, scale: float | None = None, **wiring: Unpack[Wiring]
) -> Stage:
    """`(x + offset) * scale`, as the type `to`. To an integer it rounds and saturates."""
    return Stage("convert", to=_sample_type(to), offset=offset, scale=scale, **wiring)


def matrix(weights: Numbers, *, imag: Numbers | None = None, **wiring: Unpack[Wiring]) -> Stage:
    """`x @ weights.T`: the matrix has a row for each output channel, and may be complex."""
    real, imaginary = _parts(weights, imag)
    return Stage("matrix", weights=real, imag=imaginary, **wiring)


def channelize(channels: int, taps: Numbers, **wiring: Unpack[Wiring]) -> Stage:
    """Splits the band into this many complex channels, by a polyphase bank of the low-pass filter `taps`."""
    return Stage("channelize", channels=channels, taps=_numbers(taps), **wiring)


def spectrum(
    size: int,
    *,
    hop: int | None = None,
    window: Numbers | None = None,
    average: int | None = None,
    db: bool | None = None,
    **wiring: Unpack[Wiring],
) -> Stage:
    """`abs(fft(window * frame)) ** 2` of each full frame, with a channel for each bin. The window is "hann" by default."""
    return Stage("spectrum", size=size, hop=hop, window=_numbers(window), average=average, db=db, **wiring)


def fft(size: int, *, hop: int | None = None, window: Numbers | None = None, **wiring: Unpack[Wiring]) -> Stage:
    """`fft(window * frame)` of each full frame, with a channel for each bin. The window is "hann" by default."""
    return Stage("fft", size=size, hop=hop, window=_numbers(window), **wiring)


def ifft(size: int | None = None, *, hop: int | None = None, **wiring: Unpack[Wiring]) -> Stage:
    """The inverse of each frame, overlapped and added. By default `size` and `hop` are those of the `fft` upstream."""
    return Stage("ifft", size=size, hop=hop, **wiring)


def mel(
    bands: int, *, low: float | None = None, high: float | None = None, db: bool | None = None, **wiring: Unpack[Wiring]
) -> Stage:
    """After `spectrum`: librosa's default filter bank, from `low` to `high` Hz."""
    return Stage("mel", bands=bands, low=low, high=high, db=db, **wiring)


def scan(**wiring: Unpack[Wiring]) -> Stage:
    """The running sum of the whole stream, in its own type."""
    return Stage("scan", **wiring)


def reduce(size: int, how: str | None = None, **wiring: Unpack[Wiring]) -> Stage:
    """The "sum" (by default), "min" or "max" of each `size` records. `Engine.finish` gives that of a short last group."""
    return Stage("reduce", size=size, how=how, **wiring)


def crc32(size: int, **wiring: Unpack[Wiring]) -> Stage:
    """zlib's CRC-32 of each `size` bytes. `Engine.finish` gives that of a short last block."""
    return Stage("crc32", size=size, **wiring)


def zip(from_: Sequence[str], *, name: str | None = None) -> Stage:
    """The channels of these sources or named stages, side by side. Their types and rates must agree."""
    return Stage("zip", from_=copy.copy(from_), name=name)


def wgsl(
    code: str | None = None,
    *,
    kind: str = "map",
    file: FilePath | None = None,
    output: DTypeLike | None = None,
    channels: int | None = None,
    params: Numbers | None = None,
    state: Numbers | None = None,
    history: int | None = None,
    decimate: int | None = None,
    yields_at_most: float | None = None,
    cost: int | None = None,
    **wiring: Unpack[Wiring],
) -> Stage:
    """Your own stage, from `code` or a `file`. Its `kind` is "map", "filter", "record" or "workgroup".

    A map is `fn map(x: In) -> Out`, and names the type of its `output`. In `params` and `state`, an int is that
    integer, and a float is the bits of an f32.
    """
    return Stage(
        "wgsl",
        kind=kind,
        code=code,
        file=file,
        output=_sample_type(output),
        channels=channels,
        params=_words(params),
        state=_words(state),
        history=history,
        decimate=decimate,
        yields_at_most=yields_at_most,
        cost=cost,
        **wiring,
    )


def components(width: int, height: int, *, threshold: int | None = None, **wiring: Unpack[Wiring]) -> Stage:
    """Labels the connected components of images, each a record of `width * height` bytes."""
    return Stage("components", width=width, height=height, threshold=threshold, **wiring)


def match(
    patterns: Iterable[str | bytes] | None = None,
    *,
    file: FilePath | None = None,
    ignore_case: bool | None = None,
    **wiring: Unpack[Wiring],
) -> Stage:
    """Finds these patterns, or the lines of a `file`, in a stream of bytes."""
    listed = patterns if patterns is None or isinstance(patterns, (str, bytes)) else list(patterns)
    return Stage("match", patterns=listed, file=file, ignore_case=ignore_case, **wiring)


def kv(capacity: int, **wiring: Unpack[Wiring]) -> Stage:
    """A key-value index, whose requests are records of four uint32."""
    return Stage("kv", capacity=capacity, **wiring)
