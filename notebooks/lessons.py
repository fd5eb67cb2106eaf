"""Leads a notebook through a lesson, runs flushlab, and returns results as data frames."""

import json
import os
import shlex
import subprocess
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path

import lesson_files
import pandas as pd
from IPython.display import SVG, Markdown, display

_BUILT = Path(__file__).resolve().parent.parent / "target/release/flushlab"
_BINARY = os.environ.get("FLUSHLAB", str(_BUILT))
# Results last as long as the notebook's kernel, unless LESSON_RESULTS names a folder for them.
_FOLDER = tempfile.TemporaryDirectory(prefix="flushlab-lesson-")
_HERE = Path(os.environ.get("LESSON_RESULTS", _FOLDER.name))


class Lesson:
    """The steps of one lesson. Each shows nothing until the reader has made a prediction."""

    def __init__(self, name: str) -> None:
        self._file = lesson_files.load(name)
        self._prediction: int | None = None

    def predict(self, choice: object) -> None:
        """Records the number of the reader's choice."""
        choices = self._file.prediction.choices
        if type(choice) is not int or not 1 <= choice <= len(choices):
            _say(f"Set `prediction` to a number from 1 to {len(choices)}, and run this cell again.")
            return
        self._prediction = choice
        _say(f"You predict: **{choices[choice - 1]}**.")

    def run(self, experiment: str) -> pd.DataFrame | None:
        """Simulates the text of an experiment, and shows its figures and its table."""
        if not self._has_predicted():
            return None
        return _run_and_show("lesson", experiment, {})

    def answer(self) -> None:
        """Says whether the prediction was right, and explains the unedited experiment's result."""
        if not self._has_predicted():
            return
        prediction = self._file.prediction
        right = self._prediction == prediction.answer
        verdict = "You were right." if right else f"You chose {self._prediction}."
        choice = prediction.choices[prediction.answer - 1]
        _say(f"{verdict} The answer is {prediction.answer}: **{choice}**.\n\n{self._file.why}")

    def command(self, number: int) -> None:
        """Runs one of the lesson's commands on the unedited experiment."""
        if not self._has_predicted():
            return
        command = self._file.commands[number - 1]
        _say(f"{command.text}\n\n```\nflushlab {command.run}\n```")
        (_HERE / "lesson.toml").write_text(self._file.experiment, encoding="utf-8")
        print(flushlab(command.run, command.status))

    def exercise(self, number: int) -> None:
        """Shows an exercise's question, and the keys that it needs."""
        if not self._has_predicted():
            return
        exercise = self._file.exercises[number - 1]
        _say(f"{exercise.question.strip()}\n\nTry it in the next cell, with these keys:")
        for key in exercise.set:
            meaning, _, _conditions = flushlab(f"keys {key}").partition("Applies when")
            print(meaning.rstrip())

    def attempt(self, experiment: str, changes: Mapping[str, object]) -> pd.DataFrame | None:
        """Simulates an experiment with some keys changed, as `--set` changes them."""
        if not self._has_predicted():
            return None
        if not changes:
            _say("Put your changes between the braces, and run this cell again.")
            return None
        return _run_and_show("attempt", experiment, changes)

    def solution(self, number: int, show: bool = True) -> None:
        """Runs an exercise's solution on the unedited experiment, and explains its result."""
        if not show or not self._has_predicted():
            return
        exercise = self._file.exercises[number - 1]
        _say(f"```python\nchanges = {json.dumps(exercise.set)}\n```")
        _run_and_show(f"solution-{number}", self._file.experiment, exercise.set)
        _say(exercise.solution)

    def _has_predicted(self) -> bool:
        if self._prediction is None:
            _say("Make your prediction above first.")
        return self._prediction is not None


def flushlab(arguments: str, status: int = 0, folder: Path = _HERE) -> str:
    """Runs a command, which must end with `status`, and returns what it printed."""
    done = subprocess.run(
        ["flushlab", *shlex.split(arguments)],
        executable=_BINARY,
        cwd=folder,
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


def set_flags(changes: Mapping[str, object]) -> str:
    """The `--set` flags that make these changes."""
    return shlex.join(f"--set={key}={value}" for key, value in changes.items())


def _run_and_show(name: str, experiment: str, changes: Mapping[str, object]) -> pd.DataFrame:
    results = run(name, experiment, set_flags(changes))
    fields = tomllib.loads(experiment)

    # Show the experiment's figures in its order, or else all that flushlab draws by default. A
    # figure with many dimensions is split into several files called NAME-VALUE.
    drawn = sorted(path.stem for path in (_HERE / name).glob("*.svg"))
    prefixes = [entry.get("name", "") for entry in fields.get("figures", [{}])]
    ordered = [
        stem for prefix in [*prefixes, "wait-events"] for stem in drawn if stem.startswith(prefix)
    ]
    for stem in dict.fromkeys(ordered):
        _display(figure(name, stem))

    point_columns = results.columns[: list(results.columns).index("tps")]
    varying = [column for column in point_columns if results[column].nunique() > 1]
    metrics = [metric for metric in fields.get("metrics", ["tps"]) if metric in results]
    _display(results[varying + metrics].round(3))

    for warning in warnings(_HERE / name):
        _say(f"**Warning:** {warning}")
    return results


def warnings(folder: Path) -> list[str]:
    """flushlab's doubts about the results in a folder."""
    record = json.loads((folder / "results.json").read_text(encoding="utf-8"))
    repeats = [repeat for point in record["points"] for repeat in point["runs"]]
    return sorted({warning for repeat in repeats for warning in repeat.get("warnings", [])})


def _say(text: str) -> None:
    _display(Markdown(text))  # type: ignore[no-untyped-call]


def _display(output: object) -> None:
    display(output)  # type: ignore[no-untyped-call]
