"""Every operator, against SciPy and NumPy."""

import inspect
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import ringmill as rm
from scipy import ndimage, signal
from support import assert_close, noise, ragged

RATE = 8000
TAPS = signal.firwin(63, 0.2)
LONG_TAPS = noise(3000, dtype="complex64", seed=2)
SOS = signal.butter(4, 0.2, output="sos")
WEIGHTS = noise(2, 3, dtype="complex64", seed=3)
WIDE_WEIGHTS = noise(40, 40, seed=4).T
HANN = signal.get_window("hann", 64)
X = noise(6000)
Z = noise(6000, dtype="complex64")
N = np.arange(6000)


def frames(x: Any, hop: int) -> Any:
    return np.lib.stride_tricks.sliding_window_view(x, 64)[::hop]


CASES: dict[str, tuple[list[rm.Stage], Any, Callable[[Any], Any]]] = {
    "fir": ([rm.fir(TAPS, decimate=4)], noise(6000, 3), lambda x: signal.lfilter(TAPS, 1, x, axis=0)[::4]),
    "complex fir": ([rm.fir([1, 1j, -0.5])], Z, lambda z: signal.lfilter([1, 1j, -0.5], 1, z)),
    "long fir": ([rm.fir(LONG_TAPS)], Z, lambda z: signal.fftconvolve(z.astype(complex), LONG_TAPS)[: len(z)]),
    "iir": ([rm.iir(SOS)], X, lambda x: signal.sosfilt(SOS, x)),
    "resample": ([rm.resample(3, 2)], X, lambda x: signal.resample_poly(np.r_[np.zeros(10), x], 3, 2)[:9000]),
    "shift": ([rm.shift(-1000)], Z, lambda z: z * np.exp(-2j * np.pi * N * 1000 / RATE)),
    "fm_demod": (
        [rm.fm_demod(deviation=1000)],
        np.exp(1j * np.cumsum(X, dtype=float)).astype(np.complex64),
        lambda _: np.r_[0, X[1:]] * RATE / (2000 * np.pi),
    ),
    "magnitude": ([rm.magnitude()], Z, np.abs),
    "convert": ([rm.convert(np.int16, offset=1, scale=2)], N.astype(np.uint8), lambda x: 2 * (x.astype(int) + 1)),
    "matrix": ([rm.matrix(WEIGHTS)], noise(6000, 3, dtype="complex64"), lambda z: z @ WEIGHTS.T),
    "wide matrix": ([rm.matrix(WIDE_WEIGHTS)], noise(600, 40), lambda x: x @ WIDE_WEIGHTS.T),
    "channelize": (
        [rm.channelize(4, TAPS)],
        Z,
        lambda z: np.stack([signal.lfilter(TAPS, 1, z * np.exp(-0.5j * np.pi * k * N))[::4] for k in range(4)], 1),
    ),
    "spectrum": ([rm.spectrum(64, hop=16)], X, lambda x: np.abs(np.fft.rfft(frames(x, 16) * HANN)) ** 2),
    "fft": ([rm.fft(64, window=HANN**2)], Z, lambda z: np.fft.fft(frames(z, 64) * HANN**2)),
    "ifft": ([rm.fft(60, window="boxcar"), rm.ifft()], X, lambda x: x),
    "scan": ([rm.scan()], N.astype(np.uint32), np.cumsum),
    "reduce": ([rm.reduce(7, "max")], -N.astype(np.int32), lambda x: x[::7]),
}


@pytest.mark.parametrize("name", CASES)
def test_ragged_pieces_give_the_reference(name: str) -> None:
    stages, samples, reference = CASES[name]
    channels = samples.shape[1] if samples.ndim == 2 else 1
    with rm.Pipeline(stages).open(samples.dtype, channels, RATE, backend="cpu") as engine:
        results = [engine.process(piece) for piece in ragged(samples)] + [engine.finish()]
        assert {result.dtype for result in results} == {engine.outputs["output"]["dtype"]}
    assert_close(np.concatenate(results), reference(samples), 2e-5)


@pytest.mark.parametrize(
    ("stage", "passed"),
    [
        (rm.lowpass(1000), [True, False, False]),
        (rm.bandpass((1000, 3000), transition=200), [False, True, False]),
        (rm.highpass(3000), [False, False, True]),
    ],
)
def test_designed_filters_pass_their_bands(stage: rm.Stage, passed: list[bool]) -> None:
    response = rm.Pipeline(stage).run((N == 0).astype(np.float32), RATE, backend="cpu")
    _, gains = signal.freqz(response, worN=[200, 2000, 3800], fs=RATE)
    np.testing.assert_allclose(np.abs(gains), passed, atol=1e-3)


def test_mel_bands_find_a_tone() -> None:
    tone = np.sin(2 * np.pi * 500 * N / RATE).astype(np.float32)
    bands = rm.Pipeline([rm.spectrum(400), rm.mel(9, high=1000, db=True)]).run(tone, RATE, backend="cpu")
    assert bands.shape == (15, 9)
    assert set(bands.argmax(axis=1)) == {4}


def test_crc32_is_that_of_zlib() -> None:
    data = N.astype(np.uint8)
    expected = [zlib.crc32(data[start : start + 700].tobytes()) for start in range(0, len(data), 700)]
    assert rm.Pipeline(rm.crc32(700)).run(data, backend="cpu").tolist() == expected


def test_the_applications() -> None:
    image = (noise(8, 8) > 0.3).astype(np.uint8)
    labels = rm.Pipeline(rm.components(8, 8)).run(image.reshape(1, 64), backend="cpu")
    assert labels.max() == ndimage.label(image)[1]

    text = np.frombuffer(b"an Error\x90 and an error", np.uint8)
    hits = rm.Pipeline(rm.match(["error", b"\x90"], ignore_case=True)).run(text, backend="cpu")
    assert sorted(hits.reshape(-1, 4)[:, [0, 3]].tolist()) == [[3, 0], [8, 1], [17, 0]]

    put_then_get = np.array([[1, 5, 0, 42], [0, 5, 0, 0]], np.uint32)
    with rm.Pipeline(rm.kv(16)).open("uint32", backend="cpu") as engine:
        assert [engine.process(request[None]).tolist() for request in put_then_get] == [[[0, 0]], [[1, 42]]]


def known(make: Callable[[], object]) -> set[str]:
    """The words that the library offers in place of an unknown one."""
    with pytest.raises(rm.Error) as refusal:
        make()
    return set(re.findall(r"\(known: ([^)]*)\)", str(refusal.value))[0].split(", "))


@pytest.mark.parametrize("kind", [rm.Pipeline, rm.Query])
def test_each_op_of_the_library_is_a_function_with_its_keys(kind: Callable[[rm.Stage], object]) -> None:
    for op in known(lambda: kind(rm.Stage("?"))):
        parameters = inspect.signature(getattr(rm, op.replace("-", "_"))).parameters
        keys = known(lambda op=op: kind(rm.Stage(op, unheard_of=1))) - {"op", "name", "from", "live"}  # type: ignore[misc]
        assert keys <= set(parameters) or "reading" in parameters, op


def test_a_million_taps_are_taken() -> None:
    taps = np.zeros(1 << 20)
    taps[[0, 2]] = 1
    pipeline = rm.Pipeline(rm.fir(taps))
    taps[:] = 0
    assert_close(pipeline.run(X[:4], backend="cpu"), X[:4] + np.r_[0, 0, X[:2]])


def test_a_users_wgsl(backend: str, tmp_path: Path) -> None:
    count = tmp_path / "count.wgsl"
    count.write_text("""
        fn process(slot: Slot) -> u32 {
            if slot.thread == 0u {
                for (var i = 0u; i < slot.records; i++) { output(i, input(i32(i)) + f32(state(0) + i)); }
                set_state(0, state(0) + slot.records);
            }
            return slot.records;
        }""")
    affine = "fn map(x: f32) -> f32 { return x * bitcast<f32>(param(0)) + f32(param(1)); }"
    stages = [
        rm.wgsl("fn map(x: array<f32, 2>) -> array<f32, 1> { return array(x[0] - x[1]); }", kind="record", channels=1),
        rm.wgsl("fn keep(x: f32) -> bool { return x > 0.0; }", kind="filter"),
        rm.wgsl(affine, output=np.float32, params=[0.5, 3]),
        rm.wgsl(file=count, kind="workgroup", state=[10]),
    ]
    pairs = noise(600, 2)
    with rm.Pipeline(stages).open(channels=2, backend=backend) as engine:
        results = np.concatenate([engine.process(piece) for piece in ragged(pairs)])
    differences = pairs[:, 0] - pairs[:, 1]
    kept = differences[differences > 0]
    assert_close(results, kept * 0.5 + 13 + np.arange(len(kept)))


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ([rm.fir([1.0], decimate=0)], "`decimate` must be a whole number, 1 or more"),
        ([rm.fir([1.0, np.nan])], "finite"),
        ([rm.fir(np.full(5000, np.nan))], "finite"),
        ([rm.fir([])], "taps"),
        ([rm.fir(np.ones((3, 4)))], "3 rows or channels of 4"),
        ([rm.fir("missing.txt")], "missing.txt"),
        ([rm.fir([1.0], decimat=2)], "the nearest is `decimate`"),  # type: ignore[call-arg]
        ([rm.iir(SOS * 1j)], "`sos` cannot hold a value of the type complex128"),
        ([rm.iir([[1, 0, 0, 1, -2, 0]])], "stable"),
        ([rm.spectrum(64, window="han")], "the nearest is `hann`"),
        ([rm.spectrum(64, window='"\n[[stage]]\x00\x7f\\')], "unknown `window`"),
        ([rm.convert(np.float64)], "float64"),
        ([rm.lowpass(100)], "rate"),
        ([rm.scan(from_="nowhere")], "nowhere"),
        ([rm.wgsl("\nfn map(x: f32) -> f32 {\n    return y;\n}", output="f32")], r"return y;\n[ |]*\^"),
        ([rm.filter("x > 0")], "is for tables"),
        ([rm.scan], "is not a stage"),
        ("pipeline.toml", "from_file"),
    ],
)
def test_a_wrong_stage_is_explained(stages: Any, words: str) -> None:
    with pytest.raises(rm.Error, match=words):
        rm.Pipeline(stages).open(backend="cpu")
