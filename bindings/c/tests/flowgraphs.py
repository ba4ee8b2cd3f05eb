"""The block in bindings/c/examples/gnuradio, against GNU Radio's own blocks. scripts/test-c builds it and runs this."""

import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any

import gr_ringmill
import numpy as np
from gnuradio import blocks, gr
from gnuradio import filter as filters

TESTS = Path(__file__).parent
TAPS = list(filters.firdes.low_pass(1, 48_000, 4_000, 1_850))
KINDS = {"float32": "f", "complex64": "c", "int32": "i", "int16": "s", "uint8": "b"}


def noise(length: int, dtype: str) -> Any:
    parts = np.random.default_rng(7).standard_normal((2, length))
    return (parts[0] + 1j * parts[1] if dtype == "complex64" else parts[0]).astype(dtype)


def source_of(samples: Any) -> Any:
    channels = 1 if samples.ndim == 1 else samples.shape[1]
    return getattr(blocks, f"vector_source_{KINDS[samples.dtype.name]}")(samples.ravel().tolist(), False, channels)


def run(block: Any, inputs: list[Any], outputs: list[str], channels: int = 1) -> list[Any]:
    """Runs a block until its input ends, and gives what each of its outputs had."""
    graph = gr.top_block()
    sinks = [getattr(blocks, f"vector_sink_{KINDS[dtype]}")(channels) for dtype in outputs]
    for port, samples in enumerate(inputs):
        graph.connect(source_of(samples), (block, port))
    for port, sink in enumerate(sinks):
        graph.connect((block, port), sink)
    graph.run()
    graph.disconnect_all()
    return [np.array(sink.data(), dtype) for sink, dtype in zip(sinks, outputs, strict=True)]


class Flowgraphs(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name) / "pipeline.toml"

    def block(self, toml: str, sources: list[tuple[str, int, float]], *options: str) -> Any:
        self.file.write_text(toml)
        return gr_ringmill.pipeline(str(self.file), sources, ["backend=cpu", *options])

    def test_a_filter_gives_what_gnu_radios_gives_on_both_back_ends(self) -> None:
        cases = [("float32", 1, filters.fir_filter_fff), ("complex64", 4, filters.fir_filter_ccf)]
        for backend in ["cpu", "gpu"]:
            for dtype, decimate, theirs in cases:
                with self.subTest(backend=backend, dtype=dtype):
                    samples = noise(50_000, dtype)
                    toml = f"[[stage]]\nop = 'fir'\ntaps = {TAPS}\ndecimate = {decimate}"
                    [ours] = run(self.block(toml, [(dtype, 1, 0)], f"backend={backend}"), [samples], [dtype])
                    [expected] = run(theirs(decimate, TAPS), [samples], [dtype])
                    self.assertEqual(len(ours), 50_000 // decimate)
                    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-5)

    def test_what_a_stage_holds_back_comes_out_at_the_end_of_each_run(self) -> None:
        toml = "[[stage]]\nop = 'convert'\nto = 'i32'\n[[stage]]\nop = 'reduce'\nsize = 1000"
        block = self.block(toml, [("i16", 3, 0)])
        for length in [20_007, 0, 1]:
            samples = (np.arange(3 * length) % 101).astype("int16").reshape(-1, 3)
            [sums] = run(block, [samples], ["int32"], channels=3)
            expected = [samples[start : start + 1000].sum(axis=0) for start in range(0, length, 1000)]
            np.testing.assert_array_equal(sums, np.ravel(expected))

    def test_results_that_outgrow_the_ports_buffer_all_come_out(self) -> None:
        samples = noise(3_000, "float32")
        block = self.block("[[stage]]\nop = 'resample'\nup = 50", [("f32", 1, 8000)])
        [ours] = run(block, [samples], ["float32"])
        self.assertEqual(len(ours), 150_000)
        # This filter passes through the samples that it was given, ten samples late.
        np.testing.assert_allclose(ours[500::50], samples[:-10], rtol=0, atol=1e-2)

    def test_each_source_and_output_has_a_port(self) -> None:
        toml = """
            source = [{name = 'fast'}, {name = 'slow'}]
            stage = [
                {name = 'peaks', from = 'fast', op = 'reduce', size = 4, how = 'max'},
                {name = 'both', from = ['peaks', 'slow'], op = 'zip'},
                {name = 'sum', op = 'matrix', weights = [[1, 1]]},
                {name = 'twice', from = 'fast', op = 'fir', taps = [2]},
            ]
        """
        fast = noise(80_000, "float32")
        slow = noise(20_000, "float32")
        block = self.block(toml, [("f32", 1, 4000), ("f32", 1, 1000)])
        total, twice = run(block, [fast, slow], ["float32", "float32"])
        np.testing.assert_allclose(total, fast.reshape(-1, 4).max(axis=1) + slow, rtol=0, atol=1e-5)
        np.testing.assert_array_equal(twice, 2 * fast)

    def test_a_running_flowgraph_is_steered_and_keeps_its_state_when_locked(self) -> None:
        toml = "[[stage]]\nname = 'gain'\nop = 'fir'\ntaps = [0]\n[[stage]]\nop = 'reduce'\nsize = 2\nhow = 'max'"
        block = self.block(
            f"{toml}\n[[stage]]\nop = 'convert'\nto = 'i32'\n[[stage]]\nop = 'scan'", [("f32", 1, 0)], "live=gain"
        )
        probe = blocks.probe_signal_i()
        graph = gr.top_block()
        graph.connect(blocks.vector_source_f([1], True), blocks.throttle(gr.sizeof_float, 100_000), block, probe)

        def await_sum_above(least: int) -> None:
            deadline = time.monotonic() + 120
            while probe.level() <= least:
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.001)

        graph.start()
        self.addCleanup(graph.wait)
        self.addCleanup(graph.stop)
        block.set_mode("per-batch")
        block.retune("gain", "op = 'fir'\ntaps = [1]")
        await_sum_above(0)
        graph.lock()
        graph.unlock()
        # An engine that had been opened again would have a gain of 0.
        await_sum_above(probe.level() + 50_000)

    def test_a_wrong_pipeline_is_an_exception_that_shows_its_line(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "pipeline.toml:2:"):
            self.block("[[stage]]\nop = 'magnitude'", [("u8", 1, 0)])

    def test_a_stream_that_fails_ends_the_flowgraph(self) -> None:
        code = "fn process(slot: Slot) -> u32 { return 100000000u; }"
        toml = f"[[stage]]\nop = 'wgsl'\nkind = 'workgroup'\noutput = 'f32'\ncode = '{code}'"
        block = self.block(toml, [("f32", 1, 0)], "backend=gpu")
        graph = gr.top_block()
        graph.connect(blocks.null_source(gr.sizeof_float), block, blocks.null_sink(gr.sizeof_float))
        graph.run()
        self.assertIn("stage 1", block.error())

    def test_a_file_whose_ports_have_changed_is_not_run_again(self) -> None:
        block = self.block("[[stage]]\nop = 'convert'\nto = 'i32'", [("u8", 1, 0)])
        ones = np.ones(3, "uint8")
        self.assertEqual(len(run(block, [ones], ["int32"])[0]), 3)
        self.file.write_text("[[stage]]\nop = 'convert'\nto = 'i16'")
        self.assertEqual(len(run(block, [ones], ["int32"])[0]), 0)
        self.assertIn("other ports", block.error())

    def test_companion_compiles_a_flowgraph_that_runs(self) -> None:
        folder = self.file.parent
        self.file.write_text("[[stage]]\nop = 'fir'\ntaps = [1, 1]")
        example = TESTS.parent / "examples/gnuradio"
        environment = os.environ | {"GRC_BLOCKS_PATH": str(example)}
        subprocess.run(
            ["grcc", "-o", folder, TESTS / "companion.grc"], env=environment, check=True, stdout=subprocess.DEVNULL
        )
        subprocess.run([sys.executable, "companion.py"], cwd=folder, check=True)
        self.assertEqual(np.fromfile(folder / "output.f32", "float32").tolist(), [1, 3, 6])


if __name__ == "__main__":
    unittest.main()
