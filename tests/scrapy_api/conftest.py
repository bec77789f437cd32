import pytest

from tests.scrapy_api.project import SPIDERS
from tests.support.crawling import install_fake_resolver


@pytest.fixture
def create_project(make_workspace, monkeypatch, tmp_path):
    """Return a factory of workspaces with the campus spider, `ordinary`, and `source` as `custom.py`."""
    # With an empty cache, Scrapy's cookie middleware downloads the public suffix list. The add-on must
    # prevent that: with the fake resolver the attempt logs a traceback, which fails the test.
    monkeypatch.setenv("TLDEXTRACT_CACHE", str(tmp_path / "tldextract"))
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    def create_workspace(start_url, source="", **settings):
        project = make_workspace(
            start_url,
            SPIDER_MODULES=["campuscrawl.spiders", "custom"],
            START_URL=start_url,
            CAMPUS_LEASE_SECONDS=2,
            **settings,
        )
        project.append_lines("custom.py", SPIDERS, source)
        install_fake_resolver(project, www="127.0.0.1", files="127.0.0.1")
        return project

    return create_workspace


@pytest.fixture(params=["campus", "ordinary"])
def spider_name(request):
    return request.param
