"""Executes each lesson's notebook as a reader would, and holds the results to the lesson's checks."""

import argparse
import dataclasses
import itertools
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import checks
import lesson_files
from generate import HIDDEN_SOLUTION, NO_PREDICTION
from lesson_files import NOTEBOOKS, LessonFile

from lessons import flushlab, set_flags, warnings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="lessons such as 01-group-commit; by default all")
    parser.add_argument("--seed", type=int, help="skip the notebooks, and simulate with this seed")
    arguments = parser.parse_args()
    lessons = [lesson_files.load(name) for name in arguments.names or lesson_files.names()]

    def verify(lesson: LessonFile) -> list[str]:
        with tempfile.TemporaryDirectory(prefix="flushlab-verify-") as folder:
            try:
                return list(
                    all_problems(lesson, Path(folder), arguments.seed, lesson is lessons[0])
                )
            except RuntimeError as error:
                return [str(error)]

    failed = False
    with ThreadPoolExecutor(max_workers=2) as pool:
        for lesson, problems in zip(lessons, pool.map(verify, lessons), strict=True):
            print(f"{lesson.name}: {'FAILED' if problems else 'ok'}", flush=True)
            for problem in problems:
                print(f"  {problem}")
                failed = True
    sys.exit(1 if failed else 0)


def all_problems(
    lesson: LessonFile, folder: Path, seed: int | None, test_guards: bool
) -> Iterator[str]:
    if seed is None:
        yield from notebook_problems(lesson, folder)
    else:
        simulate(lesson, folder, seed)
    yield from result_problems(lesson, folder)
    yield from control_problems(lesson, folder)
    if test_guards:
        yield from guard_problems(lesson, folder)


def notebook_problems(lesson: LessonFile, folder: Path) -> Iterator[str]:
    """Executes the notebook with a prediction and every solution, which fills `folder`."""
    source = lesson.notebook.read_text(encoding="utf-8")
    edits = {
        NO_PREDICTION: f"prediction = {lesson.prediction.answer}",
        HIDDEN_SOLUTION: "show=True",
    }
    shown = execute(lesson, folder, edits)
    for secret in secrets(lesson):
        if secret in source:
            yield f"the notebook's source reveals: {secret}"
        if secret not in shown:
            yield f"the notebook never shows: {secret}"


def simulate(lesson: LessonFile, folder: Path, seed: int) -> None:
    """Fills `folder` as the notebook does."""
    (folder / "lesson.toml").write_text(lesson.experiment, encoding="utf-8")
    for name, changes, _ in runs(lesson):
        flushlab(f"run lesson.toml --out {name} --seed {seed} {set_flags(changes)}", folder=folder)


def result_problems(lesson: LessonFile, folder: Path) -> Iterator[str]:
    start = checks.Results(folder / "lesson")
    figures = tomllib.loads(lesson.experiment).get("figures", [])
    for name, _, run_checks in runs(lesson):
        results = checks.Results(folder / name)
        for check in run_checks:
            yield from (f"{name}: {failure}" for failure in checks.failures(check, results, start))
        yield from (f"{name}: {warning}" for warning in warnings(folder / name))
        for figure in figures:
            if not any((folder / name).glob(f"{figure['name']}*.svg")):
                yield f"{name}: the figure {figure['name']} was not drawn"


def control_problems(lesson: LessonFile, folder: Path) -> Iterator[str]:
    """The controls must start as the experiment does, and flushlab must accept each position."""
    record = json.loads((folder / "lesson/results.json").read_text(encoding="utf-8"))
    for control in lesson.controls:
        actual = record["settings"].get(control.key)
        if checks.comparable(actual) != checks.comparable(control.values[0]):
            yield f"the control {control.key} starts at {control.values[0]}, and not at {actual}"

    keys = [control.key for control in lesson.controls]
    for values in itertools.product(*(control.values for control in lesson.controls)):
        flags = set_flags(dict(zip(keys, values, strict=True)))
        flushlab(f"run lesson.toml --dry-run {flags}", folder=folder)


def guard_problems(lesson: LessonFile, folder: Path) -> Iterator[str]:
    """Shows that a false check fails, and that a reader without a prediction sees nothing."""
    start = checks.Results(folder / "lesson")
    check = lesson.checks[0]
    if check.min is not None:
        false_check = dataclasses.replace(check, min=None, max=check.min - 1)
    else:
        false_check = dataclasses.replace(check, min=(check.max or 0) + 1, max=None)
    if not checks.failures(false_check, start, start):
        yield f"both a check and its opposite passed: {false_check}"

    unpredicted = folder / "unpredicted"
    unpredicted.mkdir()
    shown = execute(lesson, unpredicted, {HIDDEN_SOLUTION: "show=True"})
    if "image/svg+xml" in shown or any(secret in shown for secret in secrets(lesson)):
        yield "the notebook shows results, the answer or a solution without a prediction"


def runs(lesson: LessonFile) -> list[tuple[str, dict[str, str], list[lesson_files.Check]]]:
    """The folder, the changed keys and the checks of each simulation."""
    return [("lesson", {}, lesson.checks)] + [
        (f"solution-{number}", exercise.set, exercise.checks)
        for number, exercise in enumerate(lesson.exercises, 1)
    ]


def secrets(lesson: LessonFile) -> list[str]:
    """The first line of each text that must wait for the prediction, as a notebook stores it."""
    texts = [lesson.why, *(exercise.solution for exercise in lesson.exercises)]
    return [json.dumps(text.strip().splitlines()[0], ensure_ascii=False)[1:-1] for text in texts]


def execute(lesson: LessonFile, folder: Path, edits: dict[str, str]) -> str:
    """Executes an edited copy of the notebook, and returns that copy with its outputs."""
    text = lesson.notebook.read_text(encoding="utf-8")
    for old, new in edits.items():
        text = text.replace(old, new)
    copy = folder / lesson.notebook.name
    copy.write_text(text, encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "jupyter", "execute", "--inplace", "--timeout=300", str(copy)],
        env=os.environ | {"PYTHONPATH": str(NOTEBOOKS), "LESSON_RESULTS": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise RuntimeError(f"{copy.name} failed:\n{done.stderr}")
    return copy.read_text(encoding="utf-8")


if __name__ == "__main__":
    main()
