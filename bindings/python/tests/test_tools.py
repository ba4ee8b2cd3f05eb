"""The harness, the command, and the examples in the documentation."""

import html
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import ringmill as rm
from support import DEADLINE, ROOT, noise, run_python

# However busy the machine is, so many repeats have enough batches for a median.
QUICKLY: dict[str, Any] = {"backend": "cpu", "seconds": 0.03, "repeats": 7, "mode": ["persistent", "per-batch"]}


def command(*words: str, given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    run = [sys.executable, "-m", "ringmill", *words]
    return subprocess.run(run, input=given, capture_output=True, timeout=DEADLINE, check=False)


def test_bench_gives_a_verdict_runs_and_charts() -> None:
    pipeline = rm.Pipeline([rm.fir(noise(2000) / 50), rm.shift(100)])
    report = rm.bench(pipeline, "complex64", 2, 8000, batch_bytes=[64, 1024], **QUICKLY)
    measured = {(run["mode"], run["batch_bytes"]) for run in report.runs if run["verified"] and run["real_time"]}
    assert measured == {(mode, size) for mode in QUICKLY["mode"] for size in [64, 1024]}
    assert report.device["backend"] == "cpu"
    assert report.verdict and report.verdict.splitlines()[0] in repr(report)
    assert "<svg" in report.html
    assert report.html in html.unescape(report._repr_html_())


def test_bench_takes_a_file_that_names_others(tmp_path: Path) -> None:
    (tmp_path / "taps.txt").write_text("0.5 0.5")
    (tmp_path / "low.toml").write_text('[[stage]]\nop = "fir"\ntaps = "taps.txt"\n[[stage]]\nop = "shift"\nhz = 10')
    pipeline = rm.Pipeline.from_file(tmp_path / "low.toml")
    assert len(rm.bench(pipeline, rate=1000, batch_bytes=64, **QUICKLY).runs) == 2
    with pytest.raises(rm.Error, match="rate"):
        rm.bench(pipeline)
    with pytest.raises(rm.Error, match="--batch-bites"):
        rm.bench("scale", batch_bites=64)


def test_the_command_filters_a_pipe_and_gives_its_status(tmp_path: Path) -> None:
    (tmp_path / "sums.toml").write_text('[[stage]]\nop = "scan"')
    counts = np.arange(5, dtype=np.uint32)
    run = ["run", str(tmp_path / "sums.toml"), "--backend", "cpu", "--input-format", "u32"]
    assert command(*run, given=counts.tobytes()).stdout == counts.cumsum(dtype=np.uint32).tobytes()
    assert command(*run, given=b"cut").returncode == 1
    assert command("run", "--nonsense").returncode == 2
    assert command("--version").stdout.decode().split() == ["ringmill", rm.__version__]


def test_the_package_imports_no_other_until_it_needs_one() -> None:
    assert run_python("import sys, ringmill; print({'numpy', 'pyarrow', 'polars'} & set(sys.modules))") == "set()\n"


def test_everything_public_has_a_docstring() -> None:
    public = [getattr(rm, name) for name in dir(rm) if not name.startswith("_")]
    classes = [each for each in public if isinstance(each, type)]
    members = [member for each in classes for name, member in vars(each).items() if not name.startswith("_")]
    assert [each for each in public + members if not each.__doc__] == []


def examples(page: str) -> list[str]:
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_readme_shows_python_in_ten_lines(tmp_path: Path) -> None:
    [example] = examples("README.md")
    assert len(example.splitlines()) <= 10
    assert run_python(example, tmp_path).strip() == example.rsplit("# ", 1)[1].strip()


def test_the_examples_of_the_manual_run(tmp_path: Path) -> None:
    program = "\n".join(example for example in examples("docs/python.md") if "rm.bench" not in example)
    promised = re.findall(r"^ *print\(.*\)  # (.*)$", program, re.MULTILINE)
    assert promised
    assert run_python(program, tmp_path).splitlines() == promised
