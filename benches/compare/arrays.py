"""A FIR and a spectrum by CuPy and by PyTorch, from an ordinary host array to another, in several forms."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from peer import serve

try:
    import cupy
    import cupyx.scipy.ndimage
    import torch

    OBSTACLE = None if torch.cuda.is_available() else "PyTorch finds no GPU"
except ImportError as error:
    OBSTACLE = f"Python has no {error.name}"

Form = Callable[[], None]
# From an array on the device to another.
Kernel = Callable[[Any], Any]
# From here on PyTorch copies on several cores, which outweighs what a call of it costs.
PARALLEL_COPY_BYTES = 128 << 10


def fir_kernels(taps: np.ndarray) -> tuple[Kernel, Kernel]:
    # By default it would round to 10 bits.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    reversed_taps = torch.from_numpy(taps[::-1].copy()).cuda().view(1, 1, -1)
    weights, history = cupy.asarray(taps[::-1].copy()), len(taps) - 1
    return (
        lambda x: torch.nn.functional.conv1d(x.view(1, 1, -1), reversed_taps, padding=history).view(-1)[: len(x)],
        lambda x: cupyx.scipy.ndimage.correlate1d(x, weights, mode="constant", origin=history // 2),
    )


def spectrum_kernels(points: int) -> tuple[Kernel, Kernel]:
    hann = (0.5 - 0.5 * np.cos(2 * np.pi * np.arange(points) / points)).astype(np.float32)
    torch_hann, cupy_hann = torch.from_numpy(hann).cuda(), cupy.asarray(hann)
    power = cupy.ElementwiseKernel("complex64 z", "float32 p", "p = norm(z)", "power")
    return (
        lambda x: torch.fft.rfft(x.view(-1, points) * torch_hann).abs().square_().view(-1),
        lambda x: power(cupy.fft.rfft(x.reshape(-1, points) * cupy_hann)).ravel(),
    )


def copier(target: np.ndarray, source: np.ndarray) -> Callable[[], object]:
    if source.nbytes < PARALLEL_COPY_BYTES:
        return lambda: np.copyto(target, source)
    to_tensor, from_tensor = torch.from_numpy(target), torch.from_numpy(source)
    return lambda: to_tensor.copy_(from_tensor)


def forms(by_torch: Kernel, by_cupy: Kernel, samples: np.ndarray, results: np.ndarray) -> dict[str, Form]:
    """Each library with plain copies and through pinned buffers, and PyTorch's calls as one CUDA Graph."""
    torch_samples, torch_results = torch.from_numpy(samples), torch.from_numpy(results)
    pinned_in, pinned_out = torch_samples.pin_memory(), torch_results.pin_memory()
    pinned_in_array, pinned_out_array = pinned_in.numpy(), pinned_out.numpy()
    stage, unstage = copier(pinned_in_array, samples), copier(results, pinned_out_array)
    torch_input, cupy_input = torch_samples.cuda(), cupy.asarray(samples)

    def torch_plain() -> None:
        torch_results.copy_(by_torch(torch_input.copy_(torch_samples)))

    def torch_enqueue() -> None:
        pinned_out.copy_(by_torch(torch_input.copy_(pinned_in, non_blocking=True)), non_blocking=True)

    def cupy_plain() -> None:
        cupy_input.set(samples)
        by_cupy(cupy_input).get(out=results)

    def cupy_enqueue() -> None:
        cupy_input.set(pinned_in_array, cupy.cuda.Stream.null)
        by_cupy(cupy_input).get(out=pinned_out_array, blocking=False)

    def staged(enqueue: Form) -> Form:
        def form() -> None:
            stage()
            enqueue()
            cupy.cuda.runtime.deviceSynchronize()
            unstage()

        return form

    torch_plain()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch_enqueue()
    return {
        "PyTorch": torch_plain,
        "PyTorch, pinned": staged(torch_enqueue),
        "PyTorch, CUDA Graph": staged(graph.replay),
        "CuPy": cupy_plain,
        "CuPy, pinned": staged(cupy_enqueue),
    }


def median_seconds(form: Form, seconds: float) -> float:
    end, times = time.perf_counter() + seconds, list[float]()
    while (start := time.perf_counter()) < end or len(times) < 3:
        form()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Peers:
    def obstacle(self) -> str | None:
        return OBSTACLE

    def fastest_form(self, job: str, samples: str, taps: list[float], points: int) -> str:
        # Kept, because a graph holds only the addresses of their constants.
        self.kernels = fir_kernels(np.array(taps, dtype=np.float32)) if job == "fir" else spectrum_kernels(points)
        values = np.fromfile(samples, dtype=np.float32)
        self.results = np.zeros(len(self.kernels[1](cupy.asarray(values))), dtype=np.float32)
        self.forms = forms(*self.kernels, values, self.results)
        self.fastest = min(self.forms, key=lambda name: median_seconds(self.forms[name], 0.02))
        return self.fastest

    def turn(self, seconds: float) -> float:
        self.results.fill(np.nan)
        return median_seconds(self.forms[self.fastest], seconds)

    def save(self, path: str) -> None:
        self.results.tofile(path)


if __name__ == "__main__":
    serve(Peers())
