"""Make the README's picture from the demo's report: python docs/make_picture.py RESULTS_FOLDER"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

MARGIN = 24
COLUMNS = (
    (
        "#findings .finding:has-text('Better-side motor score from DTBZ activity ratio in the caudate')",
        "details:has(> summary :text-is('pc_lasso-DTBZ-caudate-better-lms_better')) img",
    ),
    ("#findings .finding:has-text('sides joined')", ".player"),
)


def main(results: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 880, "height": 1400}, device_scale_factor=1.25)
        page.goto((results.absolute() / "report.html").as_uri())
        page.evaluate("document.querySelector('nav').remove()")
        page.evaluate("document.querySelectorAll('#prediction details').forEach(one => one.open = true)")
        page.locator(".player input").first.fill("1")
        page.evaluate("document.activeElement.blur()")
        columns = [
            [Image.open(io.BytesIO(page.locator(part).first.screenshot())) for part in parts]
            for parts in COLUMNS
        ]
    width = max(part.width for parts in columns for part in parts) + MARGIN
    height = max(sum(part.height + MARGIN for part in parts) for parts in columns)
    picture = Image.new("RGB", (width * len(columns) + MARGIN, height + MARGIN), "white")
    for index, parts in enumerate(columns):
        y = MARGIN
        for part in parts:
            picture.paste(part, (MARGIN + index * width, y))
            y += part.height + MARGIN
    palette = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    palette.save(Path(__file__).with_name("report.png"), optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
