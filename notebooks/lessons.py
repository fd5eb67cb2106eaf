"""Runs flushlab from a notebook, and returns its results as a data frame."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
from IPython.display import SVG

_BUILT = Path(__file__).resolve().parent.parent / "target/release/flushlab"
_BINARY = os.environ.get("FLUSHLAB", str(_BUILT))
# Results last as long as the notebook's kernel.
_FOLDER = tempfile.TemporaryDirectory(prefix="flushlab-lesson-")
_HERE = Path(_FOLDER.name)


def flushlab(arguments: str, status: int = 0) -> str:
    """Runs a command, which must end with `status`, and returns what it printed."""
    done = subprocess.run(
        ["flushlab", *shlex.split(arguments)],
        executable=_BINARY,
        cwd=_HERE,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != status:
        raise RuntimeError(f"flushlab ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def run(name: str, experiment: str | None = None, flags: str = "") -> pd.DataFrame:
    """Simulates an experiment, and returns a row for each point.

    `experiment` is a file's text, which is saved as `NAME.toml`. Without it, `name` is a
    bundled experiment. The results are in the folder `NAME`, for `figure` and `flushlab`.
    """
    reference = name
    if experiment is not None:
        reference = f"{name}.toml"
        (_HERE / reference).write_text(experiment, encoding="utf-8")
    flushlab(f"run {shlex.quote(reference)} --out {shlex.quote(f'./{name}')} {flags}")
    return pd.read_csv(_HERE / name / "results.csv")


def figure(folder: str, name: str = "tps") -> SVG:
    """One of the figures that a command has drawn."""
    return SVG((_HERE / folder / f"{name}.svg").read_text(encoding="utf-8"))  # type: ignore[no-untyped-call]
