#!/usr/bin/env python3
"""Times the explorer in Chromium, from a change of a lesson's control to the first new point and to
the whole figure. Beside each stands the time of `flushlab run` for the same set-up.

Every value of every control is tried on a server that has run only the lesson's start. It needs
Playwright for Python. Usage: response.py BINARY [LESSON...]
"""

import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from playwright.sync_api import Browser, sync_playwright

LESSONS = Path(__file__).resolve().parents[2] / "lessons"
DONE = "#status[data-phase=done]"
# A figure has its caption once it is whole. Each time is taken at the frame after the change.
CHANGE = """([key, value]) => new Promise(resolve => {
  const figure = document.querySelector("#main-figure"), start = performance.now();
  let first;
  new MutationObserver(() => {
    const isWhole = figure.querySelector("figcaption");
    requestAnimationFrame(() => {
      const seconds = (performance.now() - start) / 1000;
      first ??= seconds;
      if (isWhole) resolve([first, seconds]);
    });
  }).observe(figure, { childList: true });
  const control = document.getElementById(`set.${key}`);
  control.value = value;
  control.dispatchEvent(new Event("change"));
})"""


class Timing(NamedTuple):
    first: float
    whole: float
    command: float


def measure(browser: Browser, binary: str, name: str, lesson: dict[str, Any]) -> list[Timing]:
    timings = []
    with subprocess.Popen(
        [binary, "serve", "--port=0"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        assert server.stdout
        try:
            page = browser.new_page()
            page.goto(f"{server.stdout.readline().strip()}#lesson={name}")
            page.get_by_role("radio").first.check()
            page.click("#prediction button")
            for control in lesson["controls"]:
                for value in control["values"][1:]:
                    page.wait_for_selector(DONE)
                    first, whole = page.evaluate(CHANGE, [control["key"], value])
                    page.wait_for_selector(DONE)
                    flag = f"--set={control['key']}={value}"
                    timings.append(Timing(first, whole, run(binary, lesson["experiment"], flag)))
                    page.click("#reset")
                    page.get_by_text("saved already").wait_for()
            page.close()
        finally:
            server.terminate()
    return timings


def run(binary: str, experiment: str, flag: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lesson.toml").write_text(experiment, encoding="utf-8")
        start = time.perf_counter()
        subprocess.run(
            [binary, "run", "lesson.toml", flag], cwd=folder, check=True, capture_output=True
        )
        return time.perf_counter() - start


def row(name: str, timings: list[Timing]) -> str:
    first, whole = [each.first for each in timings], [each.whole for each in timings]
    ratio = median(each.whole / each.command for each in timings)
    times = (median(first), max(first), median(whole), max(whole), ratio)
    return f"{name:<30}{len(timings):>8}" + "".join(f"{value:>10.2f}" for value in times)


def main(binary: str, *names: str) -> None:
    headings = ("first, s", "at worst", "whole, s", "at worst", "over run")
    print(f"{'lesson (measured)':<30}{'changes':>8}" + "".join(f"{text:>10}" for text in headings))
    everything = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for path in sorted(LESSONS.glob("[0-9]*.toml")):
            name = path.stem.split("-", 1)[1]
            if name in names or not names:
                lesson = tomllib.loads(path.read_text(encoding="utf-8"))
                timings = measure(browser, str(Path(binary).resolve()), name, lesson)
                print(row(name, timings), flush=True)
                everything += timings
    print(row("all", everything))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
