"""Picture the demo's report for the README: python benchmarks/report_picture.py docs/report.png"""

import shutil
from io import BytesIO

from harness import inputs, run
from PIL import Image
from playwright.sync_api import sync_playwright

from unshift import AutoAdapter
from unshift.datasets import load_demo
from unshift.report import render_report


def main(output):
    task = load_demo()
    data = inputs(task)
    html = render_report(AutoAdapter().adapt(*data), *data, y_target=task.y_target)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1120, "height": 800}, device_scale_factor=1.5)
        page.set_content(html)
        last = page.locator("#shares").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1120, "height": last["y"] + last["height"] + 11}
        picture = Image.open(BytesIO(page.screenshot(full_page=True, clip=clip)))
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3).save(output, optimize=True)


if __name__ == "__main__":
    run(main)
