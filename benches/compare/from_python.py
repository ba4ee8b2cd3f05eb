"""A FIR filter called from Python: Ringmill's, SciPy's and NumPy's, each carrying its state from call to call."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import ringmill as rm
import scipy.ndimage
import scipy.signal
from peer import serve

Filter = Callable[[Any], Any]


def by_lfilter(taps: Any) -> Filter:
    denominator = np.ones(1, np.float32)
    state = np.zeros(len(taps) - 1, np.float32)
    lfilter = scipy.signal.lfilter

    def step(samples: Any) -> Any:
        nonlocal state
        output, state = lfilter(taps, denominator, samples, zi=state)
        return output

    return step


class Calls:
    def load(self, taps: int, samples: int, calls: int) -> None:
        weights = scipy.signal.firwin(taps, 0.2).astype(np.float32)
        self.pieces = list(np.random.default_rng(1).uniform(-1, 1, (calls, samples)).astype(np.float32))
        self.engine = rm.Pipeline(rm.fir(weights)).open(backend="cpu")
        # Those that carry no state are spared that work, and their first outputs are left out of the comparison.
        self.filters: dict[str, Filter] = {
            "Ringmill": self.engine.process,
            "scipy.signal.lfilter with zi": by_lfilter(weights),
            "numpy.convolve": lambda x: np.convolve(x, weights)[: len(x)],
            "scipy.signal.oaconvolve": lambda x: scipy.signal.oaconvolve(x, weights)[: len(x)],
            "scipy.signal.fftconvolve": lambda x: scipy.signal.fftconvolve(x, weights)[: len(x)],
            "scipy.signal.upfirdn": lambda x: scipy.signal.upfirdn(weights, x)[: len(x)],
            "scipy.ndimage.convolve1d": lambda x: scipy.ndimage.convolve1d(x, weights, origin=-(taps // 2)),
        }
        self.first_compared = 0 if calls > 1 else taps
        self.outputs: dict[str, Any] = {}

    def run(self, by: str) -> float:
        """The seconds for each call."""
        step = self.filters[by]
        start = time.perf_counter()
        for piece in self.pieces:
            output = step(piece)
        seconds = time.perf_counter() - start
        self.outputs[by] = output[self.first_compared :]
        return seconds / len(self.pieces)

    def largest_difference(self) -> float:
        ours = self.outputs["Ringmill"]
        return max(float(np.abs(output - ours).max()) for output in self.outputs.values())


if __name__ == "__main__":
    serve(Calls())
