"""python tools/draw_view.py FILE PICTURE: takes a screenshot of the page that `evalue view` writes."""

import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

html = subprocess.check_output([sys.executable, "-m", "evalue_codec", "view", sys.argv[1], "-o", "-"])
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(offline=True, viewport={"width": 1000, "height": 915})
    page.set_content(html.decode())
    page.locator("canvas[width]").first.wait_for()
    page.screenshot(path=sys.argv[2])
