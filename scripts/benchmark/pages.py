"""How long headless Chromium takes to load the largest lecture page of some notes, and to search the course page."""

import os
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

QUERY = "the value of the function"  # typed one letter at a time; the first letters match nearly every sentence
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
# Both scripts give milliseconds. Reading offsetHeight makes the browser finish its layout first.
SINCE_NAVIGATION = "() => (document.body.offsetHeight, performance.now())"
TIME_SEARCH = """(box, query) => {
    const began = performance.now();
    box.value = query;
    box.dispatchEvent(new Event("input"));
    return (document.body.offsetHeight, performance.now() - began);
}"""


def run(notes: Path) -> None:
    lecture = max(notes.glob("*.*.html"), key=lambda path: path.stat().st_size)
    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS).new_page()
        for path in (lecture, notes / "index.html"):
            page.goto(path.resolve().as_uri())
            print(f"{path.name} is ready in {page.evaluate(SINCE_NAVIGATION):.0f} ms")
        box = page.locator("#query")
        slowest = max(box.evaluate(TIME_SEARCH, QUERY[: end + 1]) for end in range(len(QUERY)))
        print(f"the slowest of {len(QUERY)} searches takes {slowest:.0f} ms")
