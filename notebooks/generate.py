"""Makes a notebook from each lesson file.

A notebook holds only what a reader may see before predicting. The answer, the exercises and their
solutions stay in the lesson file, from which `lessons.Lesson` reads them when they are due.
"""

import argparse
import json
import sys
from typing import Any

import lesson_files
from lesson_files import NOTEBOOKS, LessonFile

# `verify.py` replaces these two texts, as a reader would.
NO_PREDICTION = "prediction = None"
HIDDEN_SOLUTION = "show=False"

Cell = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(description="Makes a notebook from each lesson file.")
    parser.add_argument("--check", action="store_true", help="only fail if a notebook is stale")
    check_only = parser.parse_args().check

    glossary = lesson_files.glossary()
    lessons = [lesson_files.load(name) for name in lesson_files.names()]
    used_terms = {term for lesson in lessons for term in lesson.terms}
    if undefined := used_terms - glossary.keys():
        sys.exit(f"The glossary lacks these terms: {sorted(undefined)}")
    if unused := glossary.keys() - used_terms:
        sys.exit(f"No lesson uses these terms of the glossary: {sorted(unused)}")

    wanted = {lesson.notebook: notebook(lesson, glossary) for lesson in lessons}
    if not check_only:
        for path, text in wanted.items():
            path.write_text(text, encoding="utf-8")

    found = {path: path.read_text(encoding="utf-8") for path in NOTEBOOKS.glob("[0-9]*.ipynb")}
    if stale := sorted(path.name for path in wanted if found.get(path) != wanted[path]):
        sys.exit(f"Run notebooks/generate.py, because these notebooks are stale: {stale}")
    if orphans := sorted(path.name for path in found.keys() - wanted.keys()):
        sys.exit(f"These notebooks have no lesson file: {orphans}")


def notebook(lesson: LessonFile, glossary: dict[str, str]) -> str:
    cells = opening(lesson, glossary) + prediction(lesson) + experiment(lesson) + exercises(lesson)
    document = {
        "cells": [{"id": f"cell-{number}", **cell} for number, cell in enumerate(cells, 1)],
        "metadata": {
            "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
            "language_info": {"name": "python"},
        },
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(document, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


def opening(lesson: LessonFile, glossary: dict[str, str]) -> list[Cell]:
    terms = "\n".join(f"- **{term}**: {glossary[term]}" for term in lesson.terms)
    return [
        markdown(
            f"# {lesson.title}\n\n"
            f"*This lesson takes about {lesson.minutes} minutes. Its results are simulated.*\n\n"
            f"{lesson.introduction}"
        ),
        markdown(f"## Terms\n\n{terms}"),
        code(f'from lessons import Lesson\n\nlesson = Lesson("{lesson.name}")'),
    ]


def prediction(lesson: LessonFile) -> list[Cell]:
    choices = "\n".join(
        f"{number}. {choice}" for number, choice in enumerate(lesson.prediction.choices, 1)
    )
    return [
        markdown(f"## Predict\n\n{lesson.prediction.question.strip()}\n\n{choices}"),
        code(
            f"{NO_PREDICTION}  # Replace None with the number of your choice.\n"
            "lesson.predict(prediction)"
        ),
    ]


def experiment(lesson: LessonFile) -> list[Cell]:
    cells = [
        markdown(
            "## Run the experiment\n\n"
            "This is an experiment file, as `docs/experiment-files.md` describes. You can edit it "
            "and run the cell again. `results` is a data frame with every metric."
        ),
        code(f'experiment = r"""\n{lesson.experiment}"""\nresults = lesson.run(experiment)'),
        markdown("## The answer"),
        code("lesson.answer()"),
    ]
    cells += [code(f"lesson.command({number})") for number, _ in enumerate(lesson.commands, 1)]
    return cells


def exercises(lesson: LessonFile) -> list[Cell]:
    cells = []
    for number, _ in enumerate(lesson.exercises, 1):
        cells += [
            markdown(f"## Exercise {number}"),
            code(f"lesson.exercise({number})"),
            code(
                'changes = {}  # Write {"key": "value"}. Commas in a value compare several.\n'
                "attempt = lesson.attempt(experiment, changes)"
            ),
            code(
                f"lesson.solution({number}, {HIDDEN_SOLUTION})  # Change to True once you have tried."
            ),
        ]
    return cells


def markdown(text: str) -> Cell:
    return {"cell_type": "markdown", "metadata": {}, "source": text.strip().splitlines(True)}


def code(text: str) -> Cell:
    return {**markdown(text), "cell_type": "code", "execution_count": None, "outputs": []}


if __name__ == "__main__":
    main()
