"""The page in Chromium. PETPATTERNS_DEMO may name the demo's results folder, to test that report."""

import os
import re
import tomllib
from contextlib import contextmanager

import pytest
from phantoms import atlas_settings, phantom, write_scan, write_study

from petpatterns import load, run
from petpatterns.study.reading import read_study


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
            page.evaluate("scans.parentElement.scrollTop = 100")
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
        assert picture.get_attribute("src") == page.text_content(
            f"#{rows.nth(1).get_attribute('data-picture')}"
        )
        assert page.inner_text("#overlay-place") == f"2 of {len(results.qc)}"
        assert page.evaluate("scans.parentElement.scrollTop") == 0


def test_a_link_opens_its_analysis_and_nothing_overflows_a_phone(browser, results):
    with opened(browser, results, width=380) as page:
        link = page.locator("#findings a:visible", has_text="Details").last
        target = page.locator(f"{link.get_attribute('href')} .finding")
        assert not target.is_visible()
        link.click()
        assert target.is_visible()
        assert len(decode_every_figure(page)) > 10
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert page.evaluate(
            "[...document.querySelectorAll('.table .scrolls')].every(one => one.scrollWidth <= 380)"
        )
        assert (
            page.locator("figure img").first.bounding_box()["width"] / 510 * 6 > 10
        )  # pixels of its least text


def test_users_text_breaks_neither_page_nor_figures(browser, varied, odd):
    with opened(browser, varied) as page:
        assert any(odd in title for title in decode_every_figure(page))
        assert page.locator("#scans td").first.inner_text() == odd
        assert page.locator("b").count() == 0


def test_the_first_screens_say_who_was_studied(browser, results):
    groups = results.cohort.visits.drop_duplicates("subject")["group"].value_counts()
    with opened(browser, results) as page:
        assert page.inner_text("h1") == "A simulated cohort" and page.locator("#simulated").is_visible()
        lead, top = page.inner_text(".lead"), page.inner_text("#findings")
        assert f"{groups['patient']} patients" in lead and f"{groups['control']} controls" in lead
        assert f"{(results.cohort.visits['agonist_dose'] > 0).sum()} of the patients took" in lead
        assert "early disease (up to 3 years)" in lead and results.index["date"] in top
        assert {"Mode", "Motor score"} < set(page.locator(".terms dt").all_inner_texts())
        assert "subjects" not in " ".join(page.locator(".finding small").all_inner_texts())
        assert page.locator("#findings .finding").first.bounding_box()["y"] < 900


def test_every_finding_leads_to_its_details_and_back(browser, results):
    with opened(browser, results) as page:
        assert page.locator("#findings .finding").count() == page.locator("#findings .finding a").count()
        finding = page.locator("#findings .finding:visible", has_text="years behind").first
        finding.scroll_into_view_if_needed()
        before = finding.bounding_box()["y"]
        finding.get_by_role("link").click()
        assert "years behind" in page.inner_text(":target") and finding.bounding_box()["y"] < 0
        page.go_back()
        page.wait_for_timeout(200)
        assert finding.bounding_box()["y"] == pytest.approx(before, abs=2)

        finding = page.locator("#findings .finding", has_text="held-out").first
        details = page.locator(finding.locator("a").get_attribute("href"))
        quoted = re.search(r"regional mean \(p (?:= )?(.*?)\)", finding.text_content())[1]
        assert details.locator("tr", has_text="Regional mean").locator("td").last.text_content() == quoted


@pytest.mark.parametrize("which", ["results", "paper", "varied"])
def test_it_prints_whole(browser, request, which):
    with opened(browser, request.getfixturevalue(which), width=700) as page:
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("figure img:visible").count() == page.locator("figure img").count() > 4
        assert page.evaluate("document.documentElement.scrollWidth") <= 700
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        assert page.locator("details:not([open])").count()


def test_marked_scans_give_a_block_that_works(browser, small_results, own_study):
    with opened(browser, small_results) as page:
        rows, forward = page.locator("#scans tbody tr"), page.get_by_role("button", name="Next")
        rows.first.locator("td").first.click()
        place = forward.bounding_box()
        page.get_by_label("Reason").fill('fell "asleep" \\ é')
        forward.click()
        page.evaluate("document.getElementById('overlay-message').textContent = 'long '.repeat(200)")
        assert forward.bounding_box() == place
        page.keyboard.press("ArrowRight")
        page.keyboard.press("x")
        page.keyboard.press("Escape")
        rows.nth(4).get_by_role("checkbox").check()
        marked = {rows.nth(k).get_attribute("data-name") for k in (0, 2, 4)}
        block = page.input_value("#choices textarea")
    (study := own_study / "study.toml").write_text(study.read_text() + block, encoding="utf-8")
    excluded = [scan for scan in read_study(study).scans if scan.excluded]
    assert {scan.name for scan in excluded} == marked
    assert {scan.reason for scan in excluded} == {'fell "asleep" \\ é', ""}


def test_earlier_choices_stay_in_the_block_and_a_warning_leads_to_its_scan(browser, varied, odd):
    with opened(browser, varied) as page:
        assert tomllib.loads(page.input_value("#choices textarea"))["qc"]["exclude"] == [
            {"subject": odd, "tracer": "DTBZ"}
        ]
        link = page.locator(".lead a").last
        link.click()
        page.wait_for_selector("#overlay[open]")
        assert page.inner_text("#overlay-name") == link.inner_text()
        titles = page.locator("#prediction .analysis > summary").all_text_contents()
        assert any("adjusted for age" in title for title in titles)


def test_every_route_is_named_and_shown_beside_failed_and_excluded_scans(browser, tmp_path):
    in_atlas = phantom(99).scan.image.moved(phantom(99).scan.transform)
    rows = [
        write_scan(tmp_path, phantom(0), "own labels"),
        write_scan(tmp_path, phantom(1), "T1 and atlas", segmentation=None),
        write_scan(tmp_path, phantom(2), "no MRI", segmentation=None, t1=None),
        write_scan(tmp_path, phantom(99), "atlas space", image=in_atlas, segmentation=None, t1=None),
        write_scan(tmp_path, phantom(0), "lost", image="missing.nii"),
        write_scan(tmp_path, phantom(3), "restless"),
    ]
    rows[3]["aligned"] = True
    settings = 'qc.exclude = ["restless"]\npca = [{ name = "p", side = "left", n_components = 1 }]\n'
    study = write_study(tmp_path, rows, settings + atlas_settings(tmp_path))
    with opened(browser, run(study, jobs=1)) as page:
        assert re.findall(r"(\w+) DTBZ", page.inner_text("#left-out")) == ["lost", "restless"]
        assert (
            tomllib.loads(page.input_value("#choices textarea"))["qc"]["exclude"][0]["subject"] == "restless"
        )
        for route in (row["subject"] for row in rows[:4]):
            row = page.locator(f"#scans [data-name='{route} DTBZ']")
            assert row.locator("td").all_inner_texts().count(route) == 2
            row.locator("td").first.click()
            assert page.evaluate("overlay.querySelector('img').decode().then(() => overlay.open)")
            assert page.inner_text("#overlay-place").endswith("of 4")
            page.keyboard.press("Escape")
        methods = page.inner_text("#methods")
        assert "1 failed quality control and we excluded 1, which left 4" in methods
        for how in ("own segmented anatomy", "labels were warped", "without MRI", "in the atlas's space"):
            assert re.search(f"1 scan was [^.]*{how}", methods)


def test_a_table_is_copied_as_it_is_shown(browser, small_results):
    with opened(browser, small_results) as page:
        page.evaluate(
            "addEventListener('copy', event => window.copied = event.clipboardData.getData('text/plain'))"
        )
        page.locator("#cohort .copy").first.click()
        shown = (small_results.folder / "tables/rounded/the-cohort.tsv").read_text(encoding="utf-8")
        assert page.evaluate("copied").splitlines()[1].strip() == shown.splitlines()[1].strip()
