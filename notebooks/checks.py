"""Holds saved results to a lesson's checks. docs/lessons.md describes the checks' selectors."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from lesson_files import Check, Selector

Row = dict[str, str]

# results.csv gives times in nanoseconds and sizes in bytes.
_UNITS = {"": 1, "ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9}
_UNITS |= {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_NOT_SETTINGS = {"source", "status", "repeats"}
_NOT_COLUMNS = {"results", "metric", "seconds"}


class Results:
    """The tables that one `flushlab run` wrote."""

    def __init__(self, folder: Path) -> None:
        self._points = _read(folder / "results.csv")
        self._waits = _read(folder / "waits.csv")
        self._series = _read(folder / "series.csv")
        columns = list(self._points[0])
        self.keys = [key for key in columns[: columns.index("tps")] if key not in _NOT_SETTINGS]

    def select(self, selector: Selector) -> list[Selector]:
        """The settings of each point that matches."""
        if unknown := selector.keys() - self.keys:
            raise LookupError(f"the results have no column {sorted(unknown)}")
        rows = _matching(self._points, selector)
        if not rows:
            raise LookupError(f"no point matches {selector}")
        return [{key: row[key] for key in self.keys} for row in rows]

    def value(self, point: Selector, metric: str, seconds: list[float] | None) -> float:
        """A metric or a sum of metrics, for the whole run or between two times."""
        return sum(self._term(point, term.strip(), seconds) for term in metric.split("+"))

    def _term(self, point: Selector, metric: str, seconds: list[float] | None) -> float:
        if seconds is not None:
            start, end = seconds
            samples = _matching(self._series, point)
            return fmean(float(s[metric]) for s in samples if start < float(s["time_s"]) <= end)
        if metric.startswith("wait_share."):
            _, kind, event = metric.split(".")
            selector = {"wait_event_type": kind, "wait_event": event}
            # An event that no point has is more likely a misspelling than a share of zero.
            if not _matching(self._waits, selector):
                raise LookupError(f"no point waited for {kind}:{event}")
            return sum(float(row["share"]) for row in _matching(self._waits, point | selector))
        (row,) = _matching(self._points, point)
        return float(row[metric])


def failures(check: Check, own: Results, start: Results) -> list[str]:
    """What is wrong with a check on `own`. `start` holds the lesson's unchanged results."""
    low = float("-inf") if check.min is None else check.min
    high = float("inf") if check.max is None else check.max
    try:
        return [
            f"{check} found {value:.4g} at {point}"
            for point, value in _values(check, own, start)
            if not low <= value <= high
        ]
    except (LookupError, ValueError, ZeroDivisionError) as error:
        return [f"{check} cannot be evaluated: {error!r}"]


def comparable(value: object) -> float | str:
    """A setting in a form in which `30us` equals `30000`, and `True` equals `true`."""
    text = str(value)
    quantity = re.fullmatch(r"(\d+(?:\.\d+)?)([A-Za-z]*)", text)
    if quantity and quantity[2] in _UNITS:
        return round(float(quantity[1]) * _UNITS[quantity[2]], 6)
    return text.lower()


def _values(check: Check, own: Results, start: Results) -> Iterator[tuple[Selector, float]]:
    def source(selector: Selector) -> Results:
        return {"own": own, "start": start}[selector.get("results", "own")]

    for point in source(check.at).select(_columns(check.at)):
        value = source(check.at).value(point, check.metric, check.at.get("seconds"))
        if check.over is not None:
            over = check.at | check.over
            results = source(over)
            shared = {key: point[key] for key in results.keys if key in point}
            (other,) = results.select(shared | _columns(check.over))
            value /= results.value(other, over.get("metric", check.metric), over.get("seconds"))
        yield point, value


def _columns(selector: Selector) -> Selector:
    return {key: value for key, value in selector.items() if key not in _NOT_COLUMNS}


def _matching(rows: list[Row], selector: Selector) -> list[Row]:
    accepted = {
        key: {comparable(value) for value in (values if isinstance(values, list) else [values])}
        for key, values in selector.items()
    }
    return [row for row in rows if all(comparable(row[key]) in accepted[key] for key in accepted)]


def _read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
