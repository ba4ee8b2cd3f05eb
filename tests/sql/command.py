"""Runs the `ringmill` command that scripts/check-sql has built."""

import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

TIMEOUT_SECONDS = 900


class Failed(Exception):
    """Ringmill refused a query, or gave a wrong answer."""


@dataclass
class Cost:
    seconds: float
    peak_bytes: int


def ringmill(folder: Path, *words: str) -> Cost:
    """Runs it in this folder, and throws its standard output away."""
    program = Path(os.environ["RINGMILL_COMMAND"]).resolve()
    launcher = [sys.executable, "-IS", str(Path(__file__).with_name("launcher.py")), str(TIMEOUT_SECONDS)]
    done = subprocess.run([*launcher, program, *words], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Failed(done.stderr.strip())
    seconds, peak_bytes = done.stdout.split()
    return Cost(float(seconds), int(peak_bytes))


def sources(pipeline: Path) -> list[str]:
    return [source["name"] for source in tomllib.loads(pipeline.read_text())["source"]]
