"""What the tests do with the page, in a reader's terms."""

import os
import subprocess
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

REPOSITORY = Path(__file__).parents[2]
LESSONS = {
    path.stem.split("-", 1)[1]: tomllib.loads(path.read_text(encoding="utf-8"))
    for path in sorted((REPOSITORY / "lessons").glob("[0-9]*.toml"))
}
PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True}
DESK = {"viewport": {"width": 1400, "height": 900}}

LAYOUT_FAULTS = """() => {
  const shown = selector => [...document.querySelectorAll(selector)].filter(node => node.checkVisibility());
  const pixels = text => text.getAttribute("font-size") * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
  const root = document.documentElement;
  return [
    ...(root.scrollWidth > root.clientWidth ? ["the page scrolls sideways"] : []),
    ...shown("svg text").filter(text => pixels(text) < 6.5).map(text => `tiny: ${text.textContent}`),
    ...shown("input, select, textarea").filter(one => !one.labels.length && !one.ariaLabel).map(one => `no label: ${one.id}`),
  ];
}"""


class Server:
    def __init__(self, folder, *arguments, port=0):
        command = [os.environ["FLUSHLAB"], "serve", "--port", str(port), *arguments]
        self.process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()
        self.port = urlsplit(self.address).port

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.stop()


class Reader:
    def __init__(self, context, site, faults=None):
        self.site = site
        self.page = context.new_page()
        self.faults = [] if faults is None else faults
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda dialog: self.faults.append(f"dialog: {dialog.message}"))
        self.page.on("request", self.note_request)
        self.page.on("console", self.note_message)

    def note_request(self, request):
        if urlsplit(request.url).netloc not in ("", urlsplit(self.site).netloc):
            self.faults.append(f"fetched {request.url}")

    def note_message(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def other_tab(self):
        return Reader(self.page.context, self.site, self.faults)

    def open(self, state=""):
        self.page.goto(f"{self.site}#{state}")

    def begin(self, state="lesson=group-commit"):
        self.open(state)
        self.predict(1)
        self.settle()

    def predict(self, choice):
        self.page.get_by_role("radio").nth(choice - 1).check()
        self.page.get_by_role("button", name="Commit, and show").click()

    def settle(self, phase="done"):
        expect(self.page.locator("#status")).not_to_have_attribute("data-phase", "working")
        found = self.page.locator("#status").get_attribute("data-phase")
        assert found == phase, self.page.locator(".error").all_inner_texts()

    def then(self, action, phase="done"):
        """Does what changes the address, and waits for the answer to that."""
        self.page.locator("#status").evaluate("status => status.dataset.phase = 'working'")
        action()
        self.settle(phase)

    def control(self, key):
        return self.page.locator(f'[id="set.{key}"]')

    def use(self, key, value):
        control = self.control(key)
        if not control.is_visible():
            self.page.locator(".more > summary").click()
        if control.evaluate("control => control.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(value)
            control.press("Enter")

    def change(self, key, value, phase="done"):
        self.then(lambda: self.use(key, value), phase)

    def values(self, part="#main-figure"):
        """What the tooltips of a figure say."""
        return self.page.locator(f"{part} .wide [data-tooltip]").evaluate_all(
            "all => all.map(value => value.dataset.tooltip)"
        )

    def download(self, part, text):
        # Chromium drops downloads that come faster than ten a second.
        self.page.wait_for_timeout(150)
        with self.page.expect_download() as started:
            self.page.locator(part).get_by_role("button", name=text, exact=True).click()
        return started.value.path().read_text(encoding="utf-8")

    def look(self, name, is_whole_page=True):
        """Checks the layout, and saves a picture if those are wanted."""
        if folder := os.environ.get("SCREENSHOTS"):
            if is_whole_page:
                self.page.evaluate("scrollTo(0, 0)")
            self.page.screenshot(path=Path(folder) / f"{name}.png", full_page=is_whole_page)
        assert self.page.evaluate(LAYOUT_FAULTS) == [], name
