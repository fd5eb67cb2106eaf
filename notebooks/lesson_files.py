"""Reads the lesson files, whose format docs/lessons.md describes."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

NOTEBOOKS = Path(__file__).resolve().parent
LESSONS = NOTEBOOKS.parent / "lessons"

Selector = dict[str, Any]


@dataclass(frozen=True)
class Check:
    """A range for a metric at some points, or for its ratio to other points."""

    metric: str
    at: Selector
    over: Selector | None = None
    min: float | None = None
    max: float | None = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError(f"the check of {self.metric} needs `min` or `max`")


@dataclass(frozen=True)
class Prediction:
    question: str
    choices: list[str]
    answer: int

    def __post_init__(self) -> None:
        if not 1 <= self.answer <= len(self.choices):
            raise ValueError(f"the answer {self.answer} is not the number of a choice")


@dataclass(frozen=True)
class Control:
    key: str
    values: list[str]


@dataclass(frozen=True)
class Exercise:
    question: str
    set: dict[str, str]
    solution: str
    checks: list[Check]

    def __post_init__(self) -> None:
        if not self.checks:
            raise ValueError("every exercise needs a check")


@dataclass(frozen=True)
class Command:
    text: str
    run: str
    status: int = 0


@dataclass(frozen=True)
class LessonFile:
    name: str
    title: str
    summary: str
    minutes: int
    terms: list[str]
    introduction: str
    experiment: str
    why: str
    prediction: Prediction
    controls: list[Control]
    checks: list[Check]
    exercises: list[Exercise]
    commands: list[Command] = field(default_factory=list)

    @property
    def notebook(self) -> Path:
        return NOTEBOOKS / f"{self.name.lstrip('0')}.ipynb"


def names() -> list[str]:
    """The lessons' names in order, such as `01-group-commit`."""
    return sorted(path.stem for path in LESSONS.glob("[0-9][0-9]-*.toml"))


def load(name: str) -> LessonFile:
    path = LESSONS / f"{name}.toml"
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8"))
        fields["prediction"] = Prediction(**fields["prediction"])
        fields["controls"] = [Control(**control) for control in fields["controls"]]
        fields["checks"] = [Check(**check) for check in fields["checks"]]
        fields["exercises"] = [_exercise(**exercise) for exercise in fields["exercises"]]
        fields["commands"] = [Command(**command) for command in fields.get("commands", [])]
        return LessonFile(name=name, **fields)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path.name} is not a valid lesson: {error!r}") from error


def glossary() -> dict[str, str]:
    return tomllib.loads((LESSONS / "glossary.toml").read_text(encoding="utf-8"))


def _exercise(checks: list[dict[str, Any]], **fields: Any) -> Exercise:
    return Exercise(checks=[Check(**check) for check in checks], **fields)
