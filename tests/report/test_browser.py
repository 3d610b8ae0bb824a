"""The page in Chromium. PETPATTERNS_DEMO may name the demo's results folder, to test that report."""

import os
from contextlib import contextmanager

import pytest

from petpatterns import load


@pytest.fixture(scope="module")
def results(request):
    demo = os.environ.get("PETPATTERNS_DEMO")
    return load(demo) if demo else request.getfixturevalue("small_results")


@contextmanager
def opened(browser, results, width=1200):
    """Fails on any console error, and on any request for something outside the file."""
    page, faults = browser.new_page(viewport={"width": width, "height": 900}), []
    address = results.report.as_uri()
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda asked: asked.url.startswith((address, "data:")) or faults.append(asked.url))
    page.goto(address)
    yield page
    page.close()
    assert not faults


def decode_every_figure(page):
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    return page.evaluate(
        """Promise.all([...document.querySelectorAll('figure img')].map(async image => {
            image.loading = 'eager';
            await image.decode();
            return image.alt;
        }))"""
    )


def test_the_file_is_small(results):
    assert results.report.stat().st_size < 15e6


def test_the_slider_plays_the_course(browser, results):
    with opened(browser, results) as page:
        player = page.locator(".player").first
        tracks, slider = player.locator(".track"), player.locator("input")
        assert "better side" in tracks.nth(0).inner_text()
        assert "worse side" in tracks.nth(1).inner_text()
        before = player.locator(".strip").first.screenshot()
        slider.press("End")
        assert player.locator(".strip").first.screenshot() != before

        course = results.analyses["dmd-DTBZ-putamen-both"]
        better = course.maps["course"][-1, : course.summary["blocks"][0]["stop"]]
        assert float(player.locator("output").inner_text()) == course.summary["course_years"][-1]
        assert float(player.locator("[data-means]").first.inner_text()) == pytest.approx(better.mean(), 0.01)

        player.get_by_role("button", name="Play").click()
        for _ in range(100):
            if 0 < int(slider.input_value()) < int(slider.get_attribute("max")):
                break
            page.wait_for_timeout(50)
        else:
            pytest.fail("Play did not move the slider")


def test_the_table_sorts_and_its_rows_open_overlays(browser, results):
    with opened(browser, results) as page:
        column = page.locator("#scans th").all_inner_texts().index("Fit") + 1
        for descending in (False, True):
            page.get_by_role("button", name="Fit").click()
            fits = page.locator(f"#scans td:nth-child({column})").all_inner_texts()
            assert [float(fit) for fit in fits if fit] == sorted(
                results.qc["fit"].dropna(), reverse=descending
            )

        rows, picture = page.locator("#scans tbody tr"), page.locator("#overlay img")
        rows.first.click()
        assert picture.is_visible()
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        assert page.inner_text("#overlay-name") == rows.first.get_attribute("data-name")
        page.keyboard.press("ArrowRight")
        assert picture.get_attribute("src") == rows.nth(1).get_attribute("data-overlay")


def test_a_link_opens_its_analysis_and_nothing_overflows_a_phone(browser, results):
    with opened(browser, results, width=380) as page:
        link = page.locator("#findings a:visible", has_text="Details").last
        target = page.locator(f"{link.get_attribute('href')} .finding")
        assert not target.is_visible()
        link.click()
        assert target.is_visible()
        assert len(decode_every_figure(page)) > 10
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_users_text_breaks_neither_page_nor_figures(browser, varied, odd):
    with opened(browser, varied) as page:
        assert any(odd in title for title in decode_every_figure(page))
        assert page.locator("#scans td").first.inner_text() == odd
        assert page.locator("b").count() == 0
