"""Uses an installed package in an empty folder, with nothing but NumPy. scripts/check-wheel runs this."""

import importlib.metadata
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import ringmill as rm

RATE = 16_000
TAPS = np.hanning(31) / np.hanning(31).sum()


def main() -> None:
    assert Path(rm.__file__).is_relative_to(sys.prefix), rm.__file__
    files = {file.name for file in importlib.metadata.files("ringmill") or []}
    assert {"py.typed", "_native.pyi", "LICENSE-MIT", "LICENSE-APACHE"} <= files, files

    with wave.open("recording.wav", "wb") as recording:
        recording.setparams((1, 2, RATE, 0, "NONE", ""))
        recording.writeframes(np.random.default_rng(1).integers(-20_000, 20_000, RATE, dtype=np.int16).tobytes())
    with wave.open("recording.wav") as saved:
        samples = np.frombuffer(saved.readframes(RATE), np.int16)
    expected = np.convolve(samples / 32768, TAPS)[: len(samples)]

    pipeline = rm.Pipeline([rm.convert("float32", scale=1 / 32768), rm.fir(TAPS)])
    for backend in ["cpu", "gpu"]:
        with pipeline.open("int16", rate=RATE, backend=backend) as engine:
            filtered = np.concatenate([engine.process(piece) for piece in np.array_split(samples, 7)])
            assert engine.info["backend"] == backend
            np.testing.assert_allclose(filtered, expected, atol=1e-5)
            print("Filtered a recording with", engine)

    Path("filter.toml").write_text(f'[[stage]]\nop = "fir"\ntaps = {TAPS.tolist()}\n')
    command = Path(sys.executable).with_name("ringmill")
    subprocess.run([command, "run", "filter.toml", "-i", "recording.wav", "-o", "filtered.npy"], check=True)
    np.testing.assert_allclose(np.load("filtered.npy"), expected, atol=1e-5)


if __name__ == "__main__":
    main()
