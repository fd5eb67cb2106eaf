"""The served page, used as people use a browser."""

import json
import os
import subprocess

import pytest
from playwright.sync_api import expect
from reader import DESK, PHONE, Server

DEVICE = "hardware.wal_device.model"
CLIENTS = "workload.clients"
MARKUP = "<img src=x onerror=alert(1)><b>\"&'</b></script>"
OWN = f"""
title = {json.dumps(MARKUP)}
question = {json.dumps(MARKUP)}
[base]
workload.script = "wal-append"
run = {{ shrink = 1, warmup = "20ms", duration = "50ms", repeats = 2, sample_interval = "10ms" }}
[sweep]
workload.clients = [1, 4]
[variants.plain]
[variants.{json.dumps("=" + MARKUP)}]
wal.io = "open-datasync"
"""
# It takes minutes, unless it is cancelled.
LONG = "lesson=group-commit&set.run.duration=20s&set.run.precision=0"


def test_a_changed_control_gives_new_points_as_they_end(new_reader, tmp_path):
    with Server(tmp_path, "--jobs", "1") as server:
        reader = new_reader(server.address, **DESK)
        reader.begin()
        before = reader.values()
        reader.page.evaluate("""() => {
          const figure = document.querySelector("#main-figure");
          window.counts = [];
          const count = () => counts.push(figure.querySelectorAll(".wide [data-tooltip]").length);
          new MutationObserver(count).observe(figure, { childList: true });
        }""")
        reader.change(DEVICE, "optane-ssd")
        counts = reader.page.evaluate("counts")
        assert counts == sorted(counts) and 0 < counts[0] < counts[-1] == len(before)
        assert not set(reader.values()) & set(before)
        reader.change(DEVICE, "")
        expect(reader.page.locator("#status")).to_contain_text(f"{len(before)} of them saved")
        assert reader.values() == before
    assert list(tmp_path.iterdir()) == []


def test_the_controls_and_what_they_do_share_a_screen(new_reader, served):
    reader = new_reader(served, viewport={"width": 1400, "height": 700})
    reader.begin()
    reader.then(reader.page.locator("#pin").click)
    reader.change(DEVICE, "consumer-flash")
    reader.page.locator(".workbench").evaluate(
        "all => scrollBy(0, all.getBoundingClientRect().top - 12)"
    )
    for part in (f'[id="set.{DEVICE}"]', "#main-figure .drawing", "[data-name=machine] .drawing"):
        expect(reader.page.locator(part)).to_be_in_viewport(ratio=0.9)
    # The README has this picture.
    reader.look("explorer", is_whole_page=False)


def test_a_new_change_cancels_the_old_work(new_reader, served):
    reader = new_reader(served, **DESK)
    reader.open(LONG)
    reader.predict(1)
    # More than the server works on at once.
    for clients in range(20, 26):
        expect(reader.page.locator("#status")).to_contain_text("Simulating")
        reader.page.locator("#status").evaluate("status => status.textContent = ''")
        reader.use(CLIENTS, str(clients))
    reader.then(reader.page.locator("#reset").click)


def test_reload_back_and_a_shared_address(new_reader, served):
    reader = new_reader(served, **DESK)
    page = reader.page
    reader.begin()
    start = reader.values()
    reader.change(CLIENTS, "3, 5")
    reader.then(page.locator("#pin").click)
    reader.change("engine.version", "13")
    reader.then(lambda: page.locator("#point").select_option(index=1))
    page.locator("#figure").select_option(index=1)
    expect(page.locator("#main-figure figure")).to_have_attribute("data-name", "latency")
    shown = page.locator(".results").inner_text()

    page.reload()
    reader.settle()
    assert page.locator(".results").inner_text() == shown
    expect(reader.control(CLIENTS)).to_have_value("3, 5")

    friend = new_reader(served, **DESK)
    friend.page.goto(page.url)
    expect(friend.page.locator("figure")).to_have_count(0)
    friend.predict(2)
    friend.settle()
    assert friend.page.locator(".results").inner_text() == shown

    for _ in range(4):
        page.go_back()
    reader.then(page.go_back)
    assert reader.values() == start
    expect(reader.control(CLIENTS)).to_have_value("")
    expect(page.locator("#against")).to_be_empty()


def test_two_tabs_do_not_disturb_each_other(new_reader, served):
    one = new_reader(served, **DESK)
    one.open(LONG)
    one.predict(1)
    expect(one.page.locator("#status")).to_contain_text("Simulating")
    other = one.other_tab()
    other.open("lesson=group-commit&set.workload.clients=6,7")
    other.settle()
    other.change(CLIENTS, "9,10,11")
    assert len(other.values()) == 6
    expect(one.page.locator("#status")).to_contain_text("Simulating")
    one.change("run.duration", "100ms")
    assert len(one.values()) == 12 and len(other.values()) == 6


def test_the_server_goes_away_and_comes_back(new_reader, tmp_path):
    with Server(tmp_path) as server:
        reader = new_reader(server.address, **DESK)
        reader.open(LONG)
        reader.predict(1)
        expect(reader.page.locator("#status")).to_contain_text("Simulating")
        reader.then(server.stop, "failed")
        expect(reader.page.locator("#failure")).to_contain_text("flushlab does not answer")
        reader.change("run.duration", "100ms", "failed")
        expect(reader.page.locator("figure")).to_have_count(0)
        reader.look("server-away")
    with Server(tmp_path, port=server.port):
        reader.then(reader.page.get_by_role("button", name="Try again").click)
        assert len(reader.values()) == 12
        expect(reader.page.locator("#failure")).to_be_empty()


def test_bad_input_gets_its_message_beside_the_control(new_reader, served):
    reader = new_reader(served, **DESK)
    reader.begin()
    reader.change(CLIENTS, "many", "refused")
    beside = reader.page.locator(f'[id="set.{CLIENTS}.error"]')
    expect(beside).to_contain_text("`many` is not a whole number")
    expect(reader.page.locator("figure")).to_have_count(0)
    reader.look("refusal")
    reader.page.reload()
    expect(beside).to_be_visible()
    reader.change(CLIENTS, "2")
    expect(beside).to_be_hidden()

    reader.page.get_by_text("The experiment file", exact=True).click()
    editor = reader.page.locator("#editor")
    text, run = editor.input_value(), reader.page.get_by_role("button", name="Run the edited")
    editor.fill(f"{text}\n[variants.third]\nwal.commit_protocl = 'pipelined'")
    reader.then(run.click, "refused")
    expect(reader.page.locator("#editor-error")).to_contain_text(
        "did you mean `wal.commit_protocol`"
    )
    editor.fill(editor.input_value().replace("protocl", "protocol"))
    reader.then(run.click)
    assert len(reader.values()) == 3


@pytest.mark.parametrize("way", ["named", "opened"])
def test_markup_in_a_title_stays_text(way, new_reader, tmp_path):
    file = tmp_path / "own.toml"
    file.write_text(OWN, encoding="utf-8" if way == "named" else "utf-16")
    with Server(tmp_path, *([file.name] if way == "named" else [])) as server:
        reader = new_reader(server.address, **DESK)
        page = reader.page
        reader.open()
        if way == "named":
            page.get_by_role("link", name=MARKUP).click()
        else:
            page.locator("#open").set_input_files(file)
        reader.settle()
        reader.then(page.locator("#pin").click)
        reader.change(DEVICE, "datacenter-flash")
        assert page.locator("h1").inner_text() == MARKUP and MARKUP in page.title()
        page.locator("#main-figure .wide [data-tooltip]").last.hover()
        expect(page.locator("#tooltip")).to_contain_text(MARKUP)
        expect(page.locator("img, b, body script")).to_have_count(0)
        reader.look(f"markup-{way}")
        assert "&lt;img" in reader.download("#main-figure", "Figure (SVG)")
        assert "\"'=<img" in reader.download("#main-figure", "Data (CSV)")

        reader.change(CLIENTS, MARKUP, "refused")
        reader.open(f"lesson={MARKUP}")
        expect(page.locator("main")).to_contain_text("There is no lesson called <img")
        expect(page.locator("img, b, body script")).to_have_count(0)


def test_a_pin_outlasts_an_edit_on_the_disk(new_reader, tmp_path):
    file = tmp_path / "own.toml"
    file.write_text(OWN, encoding="utf-8")
    with Server(tmp_path, file.name) as server:
        reader = new_reader(server.address, **DESK)
        reader.open("file=own")
        reader.settle()
        reader.then(reader.page.locator("#pin").click)
        expect(reader.page.locator("#pinned")).to_contain_text("as written. Now change")
        file.write_text(OWN.replace("[base]", "[base]\nwal.insert_locks = 2"), encoding="utf-8")
        reader.change("run.repeats", "3")
        expect(reader.page.locator("#against")).to_contain_text("wal.insert_locks 8 → 2")
        assert "insert_locks" in reader.page.locator("#editor").input_value()


def test_a_set_up_past_a_limit_can_be_taken_to_the_command_line(new_reader, served):
    reader = new_reader(served, **DESK)
    reader.begin()
    reader.change(CLIENTS, ",".join(map(str, range(1, 300))), "refused")
    expect(reader.page.locator(".control .error:visible")).to_contain_text("limit is 1000")
    assert '"299"' in reader.download("#failure", "Download the experiment file")


def test_every_view_downloads_and_its_file_reruns_it(new_reader, served, tmp_path):
    reader = new_reader(served, **DESK)
    reader.begin("lesson=group-commit&set.workload.clients=2,8&set.machine=epyc-2s")
    for name in ("throughput", "time", "machine", "timeline", "over-time"):
        part = f"figure[data-name={name}]"
        assert "imulated" in reader.download(part, "Figure (SVG)")
        assert reader.download(part, "Data (CSV)").count("\n") > 4
        (tmp_path / "again.toml").write_text(reader.download(part, "Experiment file"))
    command = [os.environ["FLUSHLAB"], "run", "again.toml", "--out", "again"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    for ending, text in (("csv", "Data (CSV)"), ("svg", "Figure (SVG)")):
        rerun = (tmp_path / f"again/throughput.{ending}").read_text(encoding="utf-8")
        assert reader.download("#main-figure", text) == rerun


def test_the_keyboard_alone_will_do(new_reader, served):
    reader = new_reader(served, **DESK)
    page = reader.page

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    reader.open()
    tab_to("#lessons a")
    page.keyboard.press("Enter")
    expect(page.locator("#prediction")).to_be_visible()
    tab_to("[type=radio]")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    reader.settle()
    tab_to(f'[id="set.{DEVICE}"]')
    reader.then(lambda: page.keyboard.press("ArrowDown"))
    expect(reader.control(DEVICE)).to_be_focused()
    expect(reader.control(DEVICE)).to_have_value("optane-ssd")
    tab_to("#main-figure .drawing")
    for value in reader.values()[:2]:
        page.keyboard.press("ArrowRight")
        assert page.locator("#tooltip").text_content() == value


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("screen", ["desk", "phone"])
def test_light_and_dark_wide_and_narrow(scheme, screen, new_reader, served):
    reader = new_reader(served, color_scheme=scheme, **{"desk": DESK, "phone": PHONE}[screen])
    page = reader.page
    reader.open()
    reader.look(f"home-{screen}-{scheme}")
    is_dark = (
        page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"
    )
    assert is_dark == (scheme == "dark")
    page.get_by_role("link", name="Mapped WAL segments").click()
    reader.settle()
    reader.then(page.locator("#pin").click)
    reader.change(DEVICE, "datacenter-flash")
    expect(page.locator("#against")).to_contain_text("error")
    value = page.locator("#main-figure [data-tooltip]:visible").first
    value.tap(force=True) if screen == "phone" else value.hover(force=True)
    expect(page.locator("#tooltip")).to_contain_text("Throughput")
    reader.look(f"experiment-{screen}-{scheme}")
