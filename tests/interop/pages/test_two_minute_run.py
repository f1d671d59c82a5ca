"""The report of a long run with one pause of the server, whose charts have more points than pixels."""

import re

import pytest
from playwright.sync_api import Locator, Page

from support import linerate
from support.browser import LOOKS, PAGES, faults_of
from support.charts import drag, open_run, point_at, seconds_of, section, slowest_interval

MICROSECONDS = {"µs": 1, "ms": 1e3, "s": 1e6}


def shown_p99_us(page: Page, chart: Locator, share: float, pixels_off: int) -> float:
    point_at(page, chart, share, pixels_off)
    shown = re.search(r"end to end p99: ([\d.]+) (\S+)", chart.locator(".hovers p:visible").inner_text())
    return float(shown[1]) * MICROSECONDS[shown[2]] if shown else 0


def assert_hover_shows_the_pause(page: Page, result, share: float) -> None:
    chart = section(page, "Latency over time")
    # A point at the edge of its column is less than a pixel from the next one.
    shown = max(shown_p99_us(page, chart, share, pixels_off) for pixels_off in (-1, 1, 0))
    assert abs(shown / slowest_interval(result)["p99_us"] - 1) < 0.01


def share_of_pause(page: Page, result) -> float:
    """How far into the whole run's chart the pause is."""
    seconds = slowest_interval(result)["seconds"] + result["interval_seconds"] / 2
    return seconds / seconds_of(section(page, "Latency over time"))


def view_boxes(page: Page) -> set[str]:
    return set(page.locator("[data-seconds] svg").evaluate_all("all => all.map(one => one.getAttribute('viewBox'))"))


def test_it_lasted_two_minutes_and_had_a_pause(long_run):
    result = linerate.result_in(long_run)
    assert result["consume"]["seconds"] >= 120
    assert slowest_interval(result)["p99_us"] > 800_000


@pytest.mark.parametrize("look", LOOKS)
def test_a_browser_opens_it(browser, long_run, look):
    assert faults_of(browser, long_run / "report.html", look) == []


def test_the_hover_gives_the_true_p99(page, long_run):
    result = open_run(page, long_run)
    assert_hover_shows_the_pause(page, result, share_of_pause(page, result))


def test_the_hover_gives_the_true_p99_without_the_script(browser, long_run):
    with browser.new_page(java_script_enabled=False) as page:
        result = open_run(page, long_run)
        assert_hover_shows_the_pause(page, result, share_of_pause(page, result))


def test_a_drag_zooms_all_charts_alike_and_a_button_shows_the_whole_run_again(page, long_run):
    result = open_run(page, long_run)
    whole = view_boxes(page)
    share = share_of_pause(page, result)
    start = share - 0.03
    end = min(share + 0.02, 1)
    drag(page, section(page, "Throughput on the wire"), start, end)
    zoomed = view_boxes(page)
    assert len(zoomed) == 1
    assert zoomed != whole

    left, _, width, height = map(float, zoomed.pop().split())
    assert abs(left / height - start) + abs((left + width) / height - end) < 0.005, "it shows another stretch"
    assert_hover_shows_the_pause(page, result, (share * height - left) / width)
    page.screenshot(path=PAGES / "long-zoomed.png", full_page=True)

    section(page, "Latency over time").get_by_role("button", name="Show the whole run").click()
    assert view_boxes(page) == whole
