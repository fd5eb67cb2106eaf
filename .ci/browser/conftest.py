"""A browser, a running explorer and an exported one."""

import functools
import http.server
import os
import shutil
import subprocess
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from reader import Reader, Server

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def new_reader(browser):
    """Makes readers who share nothing. None may meet a script error, a dialog or another host."""
    readers = []

    def make(site, **options):
        readers.append(Reader(browser.new_context(**options), site))
        return readers[-1]

    yield make
    for reader in readers:
        reader.page.context.close()
    assert [fault for reader in readers for fault in reader.faults] == []


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("empty")) as server:
        yield server.address


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "the site"
    command = [os.environ["FLUSHLAB"], "serve", "--export", folder, "--quick"]
    subprocess.run(command, cwd=folder.parent, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def exported(site):
    return (site / "index.html").as_uri()


@pytest.fixture(scope="session")
def hosted(site):
    """The export on a web host, below its root."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{host.server_port}/the%20site/"
        host.shutdown()
