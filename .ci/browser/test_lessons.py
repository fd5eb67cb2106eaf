"""Each lesson from start to end, and the exported site."""

import re
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect
from reader import DESK, LESSONS, PHONE, REPOSITORY

DEVICE = "hardware.wal_device.model"


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_from_start_to_end(name, new_reader, served, exported):
    live = take(new_reader(served, **DESK), name, "served")
    saved = take(new_reader(exported, **PHONE), name, "exported")
    assert live == saved


def take(reader, name, way):
    """Returns the values of each figure on the way."""
    lesson, page = LESSONS[name], reader.page
    reader.open()
    page.locator("#lessons").get_by_role("link", name=lesson["title"]).click()
    expect(page.locator("main")).to_contain_text(f"about {lesson['minutes']} minutes")
    assert page.locator("#terms dt").all_inner_texts() == lesson["terms"]

    page.get_by_role("button", name="Commit, and show").click()
    expect(page.locator("#verdict, #why, #exercises, figure")).to_have_count(0)
    reader.look(f"{name}-{way}-question")
    choices, answer = lesson["prediction"]["choices"], lesson["prediction"]["answer"]
    is_right = way == "served"
    reader.predict(answer if is_right else answer % len(choices) + 1)
    reader.settle()
    verdict = "You were right" if is_right else "The simulator says"
    expect(page.locator("#verdict")).to_contain_text(f"{verdict}: {choices[answer - 1]}")
    expect(page.locator("#why")).to_be_visible()
    for picture in ("time", "machine", "timeline", "over-time"):
        expect(page.locator(f"#close-up [data-name={picture}] svg:visible")).to_have_count(1)
    expect(page.locator(".warning")).to_have_count(0)
    reader.look(f"{name}-{way}")
    seen = [reader.values()]

    control = lesson["controls"][0]
    reader.change(control["key"], control["values"][1])
    seen.append(reader.values())
    for number, exercise in enumerate(page.locator("#exercises > li").all()):
        reader.then(page.locator("#reset").click)
        reader.then(exercise.get_by_role("button", name="Set the controls").click)
        for key, value in lesson["exercises"][number]["set"].items():
            expect(reader.control(key)).to_have_value(value)
        solution = exercise.locator("details .prose")
        expect(solution).to_be_hidden()
        exercise.get_by_text("Solution", exact=True).click()
        expect(solution).to_be_visible()
        reader.look(f"{name}-{way}-exercise-{number + 1}")
        seen.append(reader.values())
    assert all(seen) and seen[1] != seen[0]

    page.locator(".next a").click()
    expect(page.locator("#prediction, #lessons")).to_be_visible()
    return seen


def test_the_export_works_on_a_web_host(new_reader, hosted, served):
    reader, live = new_reader(hosted, **DESK), new_reader(served, **DESK)
    for each in (reader, live):
        each.begin()
        each.then(each.page.locator("#pin").click)
        each.change(DEVICE, "optane-ssd")
        each.then(lambda each=each: each.page.locator("#point").select_option(index=3))
    expect(reader.page.locator("#against")).to_contain_text("datacenter-flash → optane-ssd")
    assert (
        reader.page.locator(".results").inner_text() == live.page.locator(".results").inner_text()
    )
    assert reader.download("#main-figure", "Data (CSV)") == live.download(
        "#main-figure", "Data (CSV)"
    )

    shared = new_reader(hosted, **DESK)
    shared.page.goto(reader.page.url)
    shared.predict(1)
    shared.settle()
    assert shared.values() == reader.values()


def test_the_export_says_what_it_does_not_hold(new_reader, exported):
    reader = new_reader(exported, **DESK)
    reader.open("lesson=group-commit&set.workload.clients=3")
    reader.predict(1)
    reader.settle("refused")
    expect(reader.page.locator("#failure")).to_contain_text("does not hold that set-up")
    reader.then(reader.page.locator("#reset").click)
    reader.open("experiment=mmap-wal")
    expect(reader.page.locator("main")).to_contain_text("only the lessons")


def test_the_export_has_the_report_of_every_reproduction(new_reader, exported, site):
    reader = new_reader(exported, **DESK)
    reader.open()
    reader.page.get_by_role("link", name="Report", exact=True).click()
    expect(reader.page.locator("figure svg:visible").first).to_be_visible()
    reader.look("report")
    pages = list((site / "report").glob("**/index.html"))
    assert len(pages) == 1 + len(list((REPOSITORY / "experiments").glob("*.toml")))
    for page in pages:
        links = re.findall(r'<a href="([^"#:]+)[^":]*"', page.read_text(encoding="utf-8"))
        assert [link for link in links if not (page.parent / unquote(link)).is_file()] == []
