import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip("put Chromium on the PATH to test the report's page")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_report(browser, tmp_path):
    """Open a result's report. A page error or a request for any other URL fails the test."""
    errors = []
    context = browser.new_context(viewport={"width": 1400, "height": 900}, offline=True)
    context.set_default_timeout(15_000)
    context.grant_permissions(["clipboard-read", "clipboard-write"])

    def open_report(result, **options):
        url = result.report(tmp_path / "report.html", **options).as_uri()
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
        page.on("request", lambda request: request.url != url and errors.append(request.url))
        page.goto(url)
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    context.close()
    assert not errors
