import pytest
from playwright.sync_api import sync_playwright

from tests.console.campus import crawl_campus
from tests.console.client import ConsoleClient
from tests.support.servers import find_program


@pytest.fixture(scope="package")
def campus(tmp_path_factory):
    """A shared workspace. Each test must revert its changes."""
    with crawl_campus(tmp_path_factory.mktemp("campus")) as crawled:
        yield crawled


@pytest.fixture(scope="package")
def console(campus):
    with ConsoleClient(campus.workspace.root) as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = [
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        yield playwright.chromium.launch(executable_path=find_program("chromium"), args=flags)


@pytest.fixture
def tab(browser):
    """Fails its test on a script's error, a breach of the page's policy, or a request to another machine."""
    tab = browser.new_page(viewport={"width": 1280, "height": 800})
    tab.set_default_timeout(90_000)
    problems = []
    tab.on("pageerror", problems.append)
    tab.on("console", lambda message: "Failed to load" in message.text or problems.append(message.text))
    tab.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or problems.append(request))
    yield tab
    tab.close()
    assert problems == []
