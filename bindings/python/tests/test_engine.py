"""Arrays in and out, pushing and pulling, graphs, and steering a stream."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import ringmill as rm
from scipy import signal
from support import DEADLINE, assert_close, noise, ragged

TAPS = signal.firwin(15, 0.3)
SMOOTH = rm.Pipeline(rm.fir(TAPS))
SUMS = rm.Pipeline(rm.scan())


def test_state_outlasts_pieces_switches_and_a_snapshot(backend: str) -> None:
    sos = signal.butter(2, 0.2, output="sos")
    pipeline = rm.Pipeline([rm.fir(TAPS, decimate=2), rm.iir(sos)])
    x = noise(50_000, 2, dtype="complex64")
    results = []
    with pipeline.open("complex64", 2, 1000, backend=backend, mode="per-batch") as engine:
        assert engine.info["backend"] == backend
        assert engine.outputs == {"output": {"dtype": np.complex64, "channels": 2, "rate": 500}}
        for index, piece in enumerate(ragged(x[:40_001])):
            engine.set_mode(["per-batch", "persistent"][index % 2])
            results.append(engine.process(piece))
        assert engine.mode == "per-batch"
        snapshot = engine.snapshot()
    stats = engine.stats()
    assert (stats["records_in"], stats["records_out"], stats["batches"], stats["switches"]) == (40_001, 20_001, 9, 8)
    assert (stats["launches"] > 0) == (backend == "gpu")

    with pipeline.open("complex64", 2, 1000, backend="cpu", snapshot=snapshot) as engine:
        results.append(engine.process(x[engine.resumed_at["input"] :]))
    assert_close(np.concatenate(results), signal.sosfilt(sos, signal.lfilter(TAPS, 1, x, axis=0)[::2], axis=0))
    for other, saved in [(SMOOTH, snapshot), (pipeline, snapshot[:-1])]:
        with pytest.raises(rm.Error) as refusal:
            other.open("complex64", 2, 1000, backend="cpu", snapshot=saved)
        assert refusal.value.kind == "snapshot"


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "uint32", "float32", "complex64"])
def test_any_layout_of_any_dtype_comes_back_as_it_was(dtype: str) -> None:
    x = (np.arange(60_000) % 251).astype(dtype).reshape(-1, 3)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), dtype, offset=1).reshape(-1, 3)
    layouts = [x, x[:5], x[:0], x[::-2], x[:, ::-1], np.asfortranarray(x), np.broadcast_to(x[1], (9, 3)), unaligned]
    with rm.Pipeline([]).open(dtype, 3, backend="cpu") as engine:
        results = [engine.process(layout) for layout in layouts]
    for result, layout in zip(results, layouts, strict=True):
        np.testing.assert_array_equal(result, layout, strict=True)
        assert result.flags.c_contiguous and result.flags.writeable and result.flags.aligned
        assert not np.shares_memory(result, layout)


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (np.zeros((4, 2)), 'the array is float64: convert it with `astype\\("int32"\\)`'),
        (np.zeros((4, 2), ">i4"), ">i4"),
        (np.zeros(4, np.int32), r"\(records, 2\), and this one is \(4,\)"),
        (np.zeros((2, 4), np.int32), "transpose it"),
        (np.zeros((4, 2, 1), np.int32), "reshape it"),
        (np.int32(1), r"this one is \(\)"),
        (None, "object"),
        ({"left": np.zeros((4, 2), np.int32)}, 'no source "left"'),
    ],
)
def test_a_wrong_array_is_refused_and_the_stream_goes_on(samples: Any, words: str) -> None:
    ones = np.ones((1, 2), np.int32)
    with SUMS.open("int32", 2, backend="cpu") as engine:
        engine.process(ones)
        for send in [engine.process, engine.push]:
            with pytest.raises(rm.Error, match=words):
                send(samples)
        assert engine.process(ones).tolist() == [[2, 2]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dtype": float}, "float64"),
        ({"dtype": ">f4"}, ">f4"),
        ({"channels": 0}, "channels"),
        ({"channels": -1}, "`channels` must be a whole number"),
        ({"rate": -1}, "positive"),
        ({"backend": "cuda"}, "gpu, cpu, auto"),
        ({"mode": 1}, "`mode` must be a str"),
        ({"slots": 3}, "power of two"),
        ({"stall_timeout": float("nan")}, "seconds"),
        ({"outputs": ["missing"]}, "missing"),
    ],
)
def test_a_wrong_option_is_explained(options: Any, words: str) -> None:
    with pytest.raises(rm.Error, match=words):
        SMOOTH.open(**{"backend": "cpu", **options})


def test_one_thread_pushes_more_than_the_ring_holds(backend: str) -> None:
    pieces = ragged(np.arange(20_000, dtype=np.uint32))
    with SUMS.open("uint32", backend=backend, slots=2, slot_bytes=1024) as engine:
        for piece in pieces:
            engine.push(piece)
        assert engine.pending == len(pieces)
        results = [engine.pull() for _ in pieces[:6]]
        assert [len(result) for result in results] == [len(piece) for piece in pieces[:6]]
        results.append(engine.process(pieces[1]))
        assert engine.pending == 0
        assert engine.pull(timeout=0) is None
        assert engine.pull(timeout=0.01) is None
        engine.push(pieces[3])
        results.append(engine.finish())
        assert engine.pull() is None
        with pytest.raises(rm.Error, match="has ended"):
            engine.push(pieces[3])
    np.testing.assert_array_equal(np.concatenate(results), np.concatenate([*pieces, pieces[1], pieces[3]]).cumsum())


def test_one_thread_pushes_while_another_waits_to_pull(backend: str) -> None:
    x = np.arange(200_003, dtype=np.int32)
    pipeline = rm.Pipeline(rm.reduce(10, "max"))
    with ThreadPoolExecutor() as pool, pipeline.open("int32", backend=backend, slots=2, slot_bytes=4096) as engine:
        pulled = pool.submit(lambda: list(engine))
        for piece in np.array_split(x, 50):
            engine.push(piece)
        assert engine.snapshot()
        engine.end()
        results = pulled.result(DEADLINE)
    assert len(results) == 51
    np.testing.assert_array_equal(np.concatenate(results), np.r_[x[9::10], x[-1]])


def test_threads_that_share_an_engine_each_get_their_own_results() -> None:
    pieces = [np.full(length * 997, length, np.float32) for length in range(60)]
    with rm.Pipeline(rm.fir([2.0])).open(backend="cpu") as engine, ThreadPoolExecutor(4) as pool:
        for piece, result in zip(pieces, pool.map(engine.process, pieces, timeout=DEADLINE), strict=True):
            np.testing.assert_array_equal(result, 2 * piece)


def test_a_live_stage_takes_new_taps_and_keeps_its_history(backend: str) -> None:
    with rm.Pipeline(rm.fir([1, 0], name="smooth", live=True)).open(backend=backend) as engine:
        assert engine.process(np.array([2, 4], np.float32)).tolist() == [2, 4]
        engine.retune("smooth", rm.fir(np.array([0.5, 0.5])))
        with pytest.raises(rm.Error, match="keep their number"):
            engine.retune("smooth", rm.fir([1, 2, 3]))
        with pytest.raises(rm.Error, match="no live stage"):
            engine.retune("rough", rm.fir([1, 2]))
        assert engine.process(np.array([6], np.float32)).tolist() == [5]


def test_a_graph_takes_and_gives_dicts(backend: str) -> None:
    stages = [
        rm.fir(TAPS, from_="left", name="smooth"),
        rm.zip(["smooth", "right"]),
        rm.matrix([[1, -1]], name="difference"),
        rm.reduce(4, from_="counts", name="totals"),
    ]
    pipeline = rm.Pipeline(stages, sources=["left", "right", "counts"])
    signals = {"left": noise(2000), "right": noise(2000, seed=2), "counts": np.arange(2000, dtype=np.int32)}
    with pipeline.open({"counts": "int32"}, backend=backend) as engine:
        with pytest.raises(rm.Error, match="give a dict"):
            engine.process(signals["left"])
        results = [engine.process({"left": signals["left"][:700], "counts": signals["counts"]})]
        engine.end("counts")
        engine.push({"left": signals["left"][700:], "right": signals["right"]})
        results += [engine.pull(), engine.finish()]
    joined = {name: np.concatenate([result[name] for result in results]) for name in results[0]}
    assert list(joined) == ["difference", "totals"]
    assert_close(joined["difference"], signal.lfilter(TAPS, 1, signals["left"]) - signals["right"])
    np.testing.assert_array_equal(joined["totals"], signals["counts"].reshape(-1, 4).sum(axis=1))


def test_any_named_stage_can_be_an_output() -> None:
    pipeline = rm.Pipeline([rm.scan(name="sums"), rm.reduce(2, "max")])
    x = np.arange(5, dtype=np.int32)
    both = pipeline.run(x, outputs=["sums", "output"], backend="cpu")
    assert {name: array.tolist() for name, array in both.items()} == {"sums": [0, 1, 3, 6, 10], "output": [1, 6, 10]}
    assert pipeline.run(x, outputs=["sums"], backend="cpu").tolist() == [0, 1, 3, 6, 10]


def test_records_that_outlast_another_source_get_a_warning() -> None:
    pairs = rm.Pipeline(rm.zip(["a", "b"]), sources=["a", "b"])
    with pytest.warns(RuntimeWarning, match="last 2 records of `a`"):
        assert pairs.run({"a": noise(5), "b": noise(3)}, backend="cpu").shape == (3, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_pipeline_file_finds_its_taps_and_can_be_pickled(tmp_path: Path, encoding: str) -> None:
    np.savetxt(tmp_path / "taps.txt", TAPS)
    text = '[input]\r\nchannels = 2\r\n[[stage]]\r\nname = "smooth"\r\nop = "fir"\r\ntaps = "taps.txt"\r\n'
    (tmp_path / "smooth.toml").write_bytes(text.encode(encoding))
    x = noise(100, 2)
    pipelines = [rm.Pipeline.from_file(tmp_path / "smooth.toml"), rm.Pipeline.from_toml(text, folder=tmp_path)]
    for pipeline in pickle.loads(pickle.dumps(pipelines)):
        with pipeline.open(backend="cpu", live=["smooth"]) as engine:
            assert_close(engine.process(x), signal.lfilter(TAPS, 1, x, axis=0))
            engine.retune("smooth", rm.fir(0 * TAPS))
            assert not engine.process(x).any()
    with pytest.raises(rm.Error, match="cannot read"):
        rm.Pipeline.from_file(tmp_path / "missing.toml")
