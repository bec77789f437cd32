"""Helpers for the `tab` fixture, a page in headless Chromium."""

import re

from playwright.sync_api import expect

from tests.console.campus import IDS

PHONE = {"width": 360, "height": 740}

expect.set_options(timeout=90_000)


def follow_link(tab, link, role="link"):
    with tab.expect_navigation() as navigation:
        (tab.get_by_role(role, name=link, exact=True) if isinstance(link, str) else link).first.click()
    assert navigation.value.status == 200
    check_page(tab)


def check_page(tab):
    """What holds for every page."""
    tab.locator("main:not([data-pending])").wait_for()
    if tab.locator("[data-picture]").count():
        tab.locator(".graph-node").first.wait_for(state="attached")
    assert tab.evaluate("window.hacked ?? document.querySelector('main :is(img, script, [onfocus])')") is None
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), tab.url
    assert not re.search("|".join(IDS), tab.content())


def click_button(tab, name, expected_status):
    tab.get_by_role("button", name=name).first.click()
    expect(tab.get_by_role("status")).to_contain_text(expected_status)
