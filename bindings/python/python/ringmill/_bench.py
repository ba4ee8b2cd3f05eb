"""The benchmark harness. It runs as `ringmill bench` in a process of its own, where Python's threads cannot disturb it."""

from __future__ import annotations

import dataclasses
import html
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._native import Error
from ._pipeline import Pipeline

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_FRAME_PIXELS = 640


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """What `bench` found. Printed, it is the command's tables, and a notebook shows the verdict and the charts."""

    json: dict[str, Any]
    """Everything, as `ringmill bench --json` writes it."""
    text: str
    """The command's tables."""
    html: str
    """One page with every chart, as `ringmill bench --html` writes it."""

    @property
    def verdict(self) -> str:
        """Which mode wins, by how much and why, with a line for each workload and load."""
        return "\n".join(self.json["verdicts"])

    @property
    def runs(self) -> list[dict[str, Any]]:
        """The figures of each mode at each batch size."""
        return list(self.json["runs"])

    @property
    def device(self) -> dict[str, Any]:
        """What was measured. If `software` is true, the figures say nothing of a GPU."""
        return dict(self.json["device"])

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # In a frame, the page's styles leave the notebook's alone.
        style = f"width: 100%; height: {_FRAME_PIXELS}px; border: 0; resize: vertical"
        return f'<iframe title="Ringmill benchmark" sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def bench(
    pipeline: Pipeline | str,
    dtype: DTypeLike | None = None,
    channels: int | None = None,
    rate: float | None = None,
    *,
    batch_rate: float | Iterable[float] | None = None,
    **options: object,
) -> Report:
    """Measures which mode is faster for a pipeline on this machine, or for a workload from `ringmill bench --list`.

    `dtype`, `channels` and `rate` are as for `Pipeline.open`. `batch_rate` offers an open load of so many batches a
    second. Every other keyword is an option of `ringmill bench`, such as `batch_bytes=[1024, 65536]`,
    `mode=["persistent", "per-batch"]`, `seconds=0.2`, `backend="cpu"` or `saturate=True`.
    """
    options = {**options, "rate": batch_rate}
    with tempfile.TemporaryDirectory(prefix="ringmill-") as folder:
        if isinstance(pipeline, str):
            if (dtype, channels, rate) != (None, None, None):
                raise Error("a workload brings its own samples: leave `dtype`, `channels` and `rate` out")
            workload = os.path.abspath(pipeline) if os.path.isfile(pipeline) else pipeline
            return _measure(Path(folder), {**options, "workload": workload})
        if not isinstance(pipeline, Pipeline):
            raise Error(f"the harness measures a Pipeline or a workload's name, and not {pipeline!r}")
        with pipeline._document.written() as text:
            toml, sample_type = pipeline._file.for_bench(text.text, text.folder, dtype, channels, rate)
            Path(folder, "pipeline").write_text(toml, encoding="utf-8")
            return _measure(Path(folder), {**options, "workload": "pipeline", "input_format": sample_type})


def _flag(key: str, value: object) -> str:
    flag = "--" + key.replace("_", "-")
    if value is True:
        return flag
    if key in ("csv", "hlog", "svg"):
        # The harness runs in another folder.
        return f"{flag}={os.path.abspath(str(value))}"
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return f"{flag}={','.join(str(each) for each in values)}"


def _measure(folder: Path, options: Mapping[str, object]) -> Report:
    flags = [_flag(key, value) for key, value in options.items() if value is not None and value is not False]
    command = [sys.executable, "-m", "ringmill", "bench", *flags, "--json=report.json", "--html=report.html"]
    # The other process has to find this very package.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path)}
    ended = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if ended.returncode != 0:
        raise Error(ended.stderr.strip() or f"the harness ended with the status {ended.returncode}")
    return Report(
        json=json.loads((folder / "report.json").read_text(encoding="utf-8")),
        text=(ended.stderr + ended.stdout).strip(),
        html=(folder / "report.html").read_text(encoding="utf-8"),
    )
