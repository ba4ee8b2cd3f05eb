"""What the tests share."""

import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
# Seconds after which a wait that should have ended is a failure.
DEADLINE = 120


def noise(*shape: int, dtype: str = "float32", seed: int = 1) -> Any:
    random = np.random.default_rng(seed)
    real = random.uniform(-1, 1, shape)
    return (real + 1j * random.uniform(-1, 1, shape) if dtype == "complex64" else real).astype(dtype)


def ragged(samples: Any) -> list[Any]:
    """Pieces of very different lengths, some of them empty."""
    return np.split(samples, [0, 1, 1, 8, 264, 265, len(samples) // 2, len(samples)])


def assert_close(ours: Any, expected: Any, share: float = 1e-5) -> None:
    assert ours.shape == expected.shape
    np.testing.assert_allclose(ours, expected, rtol=0, atol=share * np.abs(expected).max())


def wait_for(condition: Callable[[], bool]) -> None:
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < DEADLINE
        time.sleep(0.001)


def run_python(code: str, folder: Path | None = None) -> str:
    """What a program prints. It has to end cleanly."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=DEADLINE, check=False)
    assert ended.returncode == 0, ended.stderr
    assert "Traceback" not in ended.stderr
    return ended.stdout
