"""Finds a report's charts in the browser, and points at them."""

from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page

from support import linerate


def open_run(page: Page, folder: Path) -> Any:
    """Returns its result."""
    page.goto((folder / "report.html").as_uri())
    return linerate.result_in(folder)


def section(page: Page, title: str) -> Locator:
    return page.locator("section").filter(has=page.get_by_role("heading", name=title, exact=True))


def seconds_of(chart: Locator) -> float:
    return float(chart.locator(".chart").get_attribute("data-seconds"))


def slowest_interval(result: Any) -> Any:
    return max(result["consume"]["series"], key=lambda point: point["p99_us"] or 0)


def point_at(page: Page, chart: Locator, share: float, pixels_off: int = 0) -> None:
    area = chart.locator(".hovers")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + share * box["width"] + pixels_off, box["y"] + box["height"] / 2)


def drag(page: Page, chart: Locator, from_share: float, to_share: float) -> None:
    point_at(page, chart, from_share)
    page.mouse.down()
    point_at(page, chart, to_share)
    page.mouse.up()
