"""Closing, Ctrl-C, forks and exits."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest
import ringmill as rm
from support import DEADLINE, run_python, wait_for

SUMS = rm.Pipeline(rm.scan())
ONE = np.ones(1, np.float32)


@contextmanager
def signalled(when: Callable[[], bool], handler: Callable[..., object] = signal.default_int_handler) -> Iterator[None]:
    """Sends Ctrl-C from another thread, which can run only while this one has let the GIL go."""

    def send() -> None:
        wait_for(when)
        signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, handler)
    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        sender.join()
        signal.signal(signal.SIGINT, usual)


def test_every_call_of_a_closed_engine_fails() -> None:
    with SUMS.open(backend="cpu") as engine:
        engine.push(ONE)
        assert not engine.closed
    calls: list[Callable[[], object]] = [
        lambda: engine.process(ONE),
        lambda: engine.push(ONE),
        lambda: engine.set_mode("persistent"),
        lambda: engine.retune("sums", rm.scan()),
        lambda: engine.mode,
        engine.pull,
        engine.end,
        engine.finish,
        engine.snapshot,
        engine.__enter__,
    ]
    for call in calls:
        with pytest.raises(rm.Error, match="closed") as refusal:
            call()
        assert refusal.value.kind == "closed"
    engine.close()
    assert engine.closed


def test_closing_ends_another_threads_wait() -> None:
    with ThreadPoolExecutor() as pool, SUMS.open(backend="cpu") as engine:
        pulled = pool.submit(lambda: list(engine))
        engine.push(ONE)
        wait_for(lambda: engine.pending == 0)
        engine.close()
        assert isinstance(pulled.exception(DEADLINE), rm.Error)


def test_ctrl_c_interrupts_a_pull_and_the_stream_goes_on() -> None:
    with SUMS.open(backend="cpu") as engine:
        with pytest.raises(KeyboardInterrupt), signalled(lambda: engine.stats()["records_out"] == 1):
            engine.push(ONE)
            list(engine)
        assert engine.process(ONE)[-1] == 2


def test_a_signals_handler_may_close_the_engine_that_is_waiting() -> None:
    with (
        SUMS.open(backend="cpu") as engine,
        pytest.raises(rm.Error, match="closed"),
        signalled(lambda: engine.stats()["records_out"] == 1, lambda *_: engine.close()),
    ):
        engine.push(ONE)
        list(engine)


@pytest.mark.parametrize("call", ["process", "push"])
def test_ctrl_c_interrupts_a_long_batch_and_ends_the_stream(backend: str, call: str) -> None:
    # These zeros take no memory, and would fill 64 million slots.
    endless = np.zeros(1 << 30, np.uint8)
    pipeline = rm.Pipeline([rm.convert("f32"), rm.iir([[1, 0, 0, 1, -0.5, 0]]), rm.reduce(1024)])
    with pipeline.open("uint8", backend=backend, slot_bytes=16) as engine:
        with pytest.raises(KeyboardInterrupt), signalled(lambda: engine.stats()["records_in"] > 0):
            getattr(engine, call)(endless)
        assert engine.stats()["records_in"] < len(endless)
        with pytest.raises(rm.Error, match="interrupted"):
            engine.process(endless[:1])


@pytest.mark.parametrize("records", [4, 100_000])
def test_ctrl_c_interrupts_a_stage_that_never_ends(records: int) -> None:
    printed = run_python(f"""
        import os, signal, threading
        import numpy as np
        import ringmill as rm

        endless = "fn map(x: f32) -> f32 {{ var y = x; while y >= 0.0 {{ y = y * 0.5 + 1.0; }} return y; }}"
        engine = rm.Pipeline(rm.wgsl(endless, output="f32", cost=10**12)).open(backend="cpu", stall_timeout=1000)
        def interrupt():
            while engine.stats()["records_in"] == 0:
                pass
            signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        try:
            engine.process(np.ones({records}, np.float32))
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        # Closing would give the stage some seconds to end.
        os._exit(0)
    """)
    assert printed == "interrupted\n"


def test_ctrl_c_interrupts_a_query_while_its_windows_close() -> None:
    # Each key is in a million windows, which all close at the end.
    keys = pa.table({"ts": pa.array([0] * 5000, pa.timestamp("s")), "key": range(5000)})
    stages = [rm.window("1s", slide="1us", by=["key"], select=["count(*) AS n"]), rm.filter("n > 1")]
    with rm.Query(stages, time="ts").open(keys, backend="cpu") as engine:
        with pytest.raises(KeyboardInterrupt), signalled(lambda: engine.stats()["records_in"] > 0):
            engine.finish(keys)
        with pytest.raises(rm.Error, match="interrupted"):
            engine.finish()


def test_a_fork_and_an_exit_with_engines_at_work(backend: str) -> None:
    printed = run_python(f"""
        import os, sys, threading, warnings
        import numpy as np
        import ringmill as rm

        warnings.simplefilter("ignore")
        one = np.ones(1, np.float32)
        sums = rm.Pipeline(rm.scan())
        engine = sums.open(backend="{backend}")
        engine.process(one)
        if os.fork() == 0:
            for call in [lambda: engine.process(one), engine.pull, engine.finish, engine.stats]:
                try:
                    call()
                except rm.Error as error:
                    print("fork" in str(error))
            engine.close()
            del engine
            print(sums.run(one, backend="{"auto" if backend == "gpu" else "cpu"}"))
            sys.exit()
        print(os.wait()[1], engine.process(one))

        has_begun = threading.Event()
        def work():
            try:
                while True:
                    engine.process(np.ones(100_000, np.float32))
                    has_begun.set()
            except rm.Error:
                pass
        threading.Thread(target=work, daemon=True).start()
        has_begun.wait()
        idle = sums.open(backend="cpu")
        idle.push(one)
    """)
    assert printed.splitlines() == ["True"] * 4 + ["[1.]", "0 [2.]"]


def test_a_child_cannot_use_the_driver_that_its_parent_loaded() -> None:
    printed = run_python("""
        import os, warnings
        import ringmill as rm

        rm.Pipeline([]).open(backend="gpu").close()
        if os.fork() == 0:
            with warnings.catch_warnings(record=True) as notes:
                print(rm.Pipeline([]).open().info["backend"], notes[0].message)
            try:
                rm.Pipeline([]).open(backend="gpu")
            except rm.Error as error:
                print(error.kind, error)
        else:
            assert os.wait()[1] == 0
    """)
    fallback, refusal = printed.splitlines()
    assert fallback.startswith("cpu running on the CPU back end")
    assert refusal.startswith("unsupported") and "spawn" in refusal
