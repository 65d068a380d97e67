"""Fixtures that start `readroom ui`, and open its page in headless Chromium."""

import contextlib
import json
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
from harness import PATIENCE, READROOM
from playwright.sync_api import expect, sync_playwright
from web_harness import connection

expect.set_options(timeout=PATIENCE * 1000)

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


class Ui:
    def __init__(self, process):
        self.process, self.url = process, process.stdout.readline().strip()
        self.port, self.token = urlsplit(self.url).port, self.url.partition("token=")[2]

    def post(self, name, given, **headers):
        with contextlib.closing(connection(self.port)) as web:
            usual = {"authorization": f"Bearer {self.token}"}
            web.request("POST", f"/api/{name}", json.dumps(given), usual | headers)
            response = web.getresponse()
            return response.status, response.read().decode()

    def ask(self, request, server="readroom", **given):
        return json.loads(self.post(request, {"server": server, **given})[1].splitlines()[-1])


@pytest.fixture
def ui():
    with contextlib.ExitStack() as ending:

        def start(*arguments, flags=("--no-open",), env=None):
            command = [*READROOM, "ui", *flags, *map(str, arguments)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
            process = ending.enter_context(subprocess.Popen(command, env=env, **pipes))
            ending.callback(process.terminate)
            return Ui(process)

        yield start


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH, so the page is not tested")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, ui):
    """Every visit also proves that nothing threw, broke the policy or left the page's origin."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, requests, errors, started = context.new_page(), [], [], []
        context.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda said: "Policy" in said.text and errors.append(said.text))

        def start(*arguments):
            started.append(ui(*arguments))
            page.goto(started[0].url)
            expect(page.locator("#status")).not_to_have_text("Connecting")
            page.ui = started[0]
            return page

        yield start
        assert not errors
        assert {urlsplit(url).netloc for url in requests} == {f"127.0.0.1:{started[0].port}"}
        assert not any(started[0].token in url for url in [*requests, page.url])
