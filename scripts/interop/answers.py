"""Uses four pages in Chromium as a reader would, and checks what they say against their results.

Usage: answers.py LONG_RUN WATCHED_RUN SEARCH HISTORY_PAGE STEPPED_RUN
"""

import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page, sync_playwright

MICROSECONDS = {"µs": 1, "ms": 1e3, "s": 1e6}
# Where on the screen a chart's ticks are, and the highest and the last point of one of its lines.
POSITIONS = """(chart, label) => {
    const path = chart.querySelector(`[data-label="${label}"]`);
    const points = [...path.getAttribute("d").matchAll(/(\\d+) (\\d+)/g)].map(([, x, y]) =>
        new DOMPoint(Number(x), Number(y)).matrixTransform(path.getScreenCTM()));
    const ticks = [...chart.querySelectorAll(".x i")].map((tick) => [Number(tick.innerText), tick.getBoundingClientRect().left]);
    return {ticks, peak: points.reduce((best, point) => (point.y < best.y ? point : best)).x, last: points.at(-1).x};
}"""


def expect(what: str, is_so: bool, found: object) -> None:
    if not is_so:
        sys.exit(f"error: {what}: found {found}")
    print(f"ok: {what}")


def open_run(page: Page, folder: str) -> Any:
    page.goto(Path(folder, "report.html").resolve().as_uri())
    return json.loads(Path(folder, "result.json").read_text())


def section(page: Page, title: str) -> Locator:
    return page.locator("section").filter(has=page.get_by_role("heading", name=title, exact=True))


def point_at(page: Page, chart: Locator, share: float, pixels_off: int = 0) -> None:
    area = chart.locator(".hovers")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    assert box is not None
    page.mouse.move(box["x"] + share * box["width"] + pixels_off, box["y"] + box["height"] / 2)


def shown_p99_us(page: Page, chart: Locator, share: float, pixels_off: int) -> float:
    point_at(page, chart, share, pixels_off)
    shown = re.search(r"end to end p99: ([\d.]+) (\S+)", chart.locator(".hovers p:visible").inner_text())
    return float(shown[1]) * MICROSECONDS[shown[2]] if shown else 0


def check_hover(what: str, page: Page, chart: Locator, share: float, p99_us: int) -> None:
    # A point at the edge of its column is less than a pixel from the next one.
    shown = max(shown_p99_us(page, chart, share, pixels_off) for pixels_off in (-1, 1, 0))
    expect(f"{what} gives the true p99 of {p99_us} µs", abs(shown / p99_us - 1) < 0.01, shown)


def view_boxes(page: Page) -> set[str]:
    return set(page.locator("[data-seconds] svg").evaluate_all("all => all.map(one => one.getAttribute('viewBox'))"))


def check_long_run(page: Page, without_script: Page, folder: str) -> None:
    result = open_run(page, folder)
    worst = max(result["consume"]["series"], key=lambda point: point["p99_us"] or 0)
    expect("the run lasted two minutes and had a pause", result["consume"]["seconds"] >= 120 and worst["p99_us"] > 8e5, worst)
    chart = section(page, "Latency over time")
    length = float(chart.locator(".chart").get_attribute("data-seconds") or 0)
    share = (worst["seconds"] + result["interval_seconds"] / 2) / length
    check_hover("the hover", page, chart, share, worst["p99_us"])
    open_run(without_script, folder)
    check_hover("without the script it also", without_script, section(without_script, "Latency over time"), share, worst["p99_us"])

    whole, start, end = view_boxes(page), share - 0.03, min(share + 0.02, 1)
    point_at(page, section(page, "Throughput on the wire"), start)
    page.mouse.down()
    point_at(page, section(page, "Throughput on the wire"), end)
    page.mouse.up()
    zoomed = view_boxes(page)
    expect("a drag on one chart zooms all of them alike", len(zoomed) == 1 and zoomed != whole, zoomed)
    left, _, width, height = map(float, zoomed.pop().split())
    expect("to the stretch that was dragged", abs(left / height - start) + abs((left + width) / height - end) < 0.005, (left, width))
    check_hover("zoomed, the hover", page, chart, (share * height - left) / width, worst["p99_us"])
    page.screenshot(path="long-zoomed.png", full_page=True)
    chart.get_by_role("button", name="Show the whole run").click()
    expect("the button shows the whole run again", view_boxes(page) == whole, view_boxes(page))


def check_peak(page: Page, title: str, label: str, seconds: float, view: str) -> float:
    """Returns the share of the chart's width at which its line ends."""
    chart = section(page, title).first
    chart.scroll_into_view_if_needed()
    found = chart.evaluate(POSITIONS, label)
    box = chart.locator(".hovers").bounding_box()
    assert box is not None
    (first, first_x), *_, (last, last_x) = found["ticks"]
    by_ticks = first + (found["peak"] - first_x) / (last_x - first_x) * (last - first)
    point_at(page, chart, (found["peak"] - box["x"]) / box["width"])
    by_pointer = [float(time) for time in re.findall(r"[\d.]+", chart.locator(".hovers p:visible b").inner_text())]
    agree = all(abs(time - seconds) < 0.3 for time in [by_ticks, *by_pointer])
    expect(f"{view}, the ticks and the pointer put the peak of `{title}` at {seconds:.2f} s", agree, (by_ticks, by_pointer))
    return (found["last"] - box["x"]) / box["width"]


def check_watched_run(page: Page, folder: str) -> None:
    result = open_run(page, folder)
    slowest = max(result["consume"]["series"], key=lambda point: point["p99_us"] or 0)
    highest = max(result["watched"][0]["series"], key=lambda point: point["lag_seconds"])
    peaks = [("Latency over time", "end to end p99", slowest["seconds"] + result["interval_seconds"] / 2), ("Lag in time", "lag", highest["seconds"])]
    ends = [check_peak(page, *peak, "whole") for peak in peaks]
    expect("the lines end with their charts", all(0.9 < end <= 1 for end in ends), ends)

    for peak in peaks:
        chart = section(page, "Lag in time").first
        share = peak[2] / float(chart.locator(".chart").get_attribute("data-seconds") or 0)
        point_at(page, chart, max(share - 0.2, 0.001))
        page.mouse.down()
        point_at(page, chart, min(share + 0.1, 1))
        page.mouse.up()
        check_peak(page, *peak, "zoomed")
        chart.get_by_role("button", name="Show the whole run").click()


def check_search(page: Page, folder: str) -> None:
    result = open_run(page, folder)
    steps, rows = result["search"]["steps"], section(page, "Steps").locator("tr").all_inner_texts()[2:]
    offered = [f"{step['target_records_per_second']:,.0f}" for step in steps]
    expect("each step is listed with its rate", all(rate in row for rate, row in zip(offered, rows, strict=True)), rows)
    failed = next(index for index, step in enumerate(steps) if not step["holds"])
    step = json.loads(Path(folder, f"step-{failed + 1}", "result.json").read_text())
    reason = "It missed p99=200ms" if not step["goals"][0]["is_met"] else "of the rate"
    expect("a failed step says why", reason in rows[failed] or step["conclusion"] in rows[failed], rows[failed])
    goal = section(page, "Latency against throughput").locator("path[data-level]")
    expect("the goal is drawn", goal.get_attribute("data-label") == "the goal for p99", goal.count())
    expect("it repeats as a search", "--find-max" in page.locator("pre").inner_text(), result["command"])
    page.get_by_role("link", name=f"step {failed + 1}", exact=True).click()
    expect("its link leads to that step", step["conclusion"] in page.locator("header").inner_text(), page.url)


def check_history(page: Page, path: str, stepped_run: str) -> None:
    page.goto(Path(path).resolve().as_uri())
    top = page.locator("header").inner_text()
    expect("the history names the run that stepped", re.search(f"stepped at the run {stepped_run},.*p50 rose", top) is not None, top)
    page.get_by_role("link", name=stepped_run, exact=True).click()
    expect("and links to it", page.url.endswith(f"/{stepped_run}/report.html") and "pass" in page.title(), page.url)


def main() -> None:
    long_run, watched_run, search, history, stepped_run = sys.argv[1:]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.on("pageerror", lambda error: sys.exit(f"error: {error.message}"))
        check_long_run(page, browser.new_page(java_script_enabled=False), long_run)
        check_watched_run(page, watched_run)
        check_search(page, search)
        check_history(page, history, stepped_run)


if __name__ == "__main__":
    main()
