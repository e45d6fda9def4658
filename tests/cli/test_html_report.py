"""The page, as a browser builds it."""

import html
import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

HOSTILE = "<img src=x onerror=alert(1)></table><script>document.title='taken'</script>&amp;"
# Short enough for a box of a drawing.
DRAWN = "<img src=x>&lt;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.mark.toolchain
def test_the_page_shows_the_run_and_names_stay_text(grapnel, write, test_plugins, tmp_path):
    write(
        "in.graph",
        f'x = Placeholder() {{dtype: float, shape: <64>}}\n"{DRAWN}" = Neg(x)\nb = Neg("{DRAWN}")\n'
        f'"{HOSTILE}" = Neg(x)',
    )
    flags = ["--passes", "probe.double_negation", "--plugins", test_plugins / "probes"]
    grapnel("optimize", "in.graph", "-o", "out.pb", "--report", "report.html", *flags)
    quiet = [
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    browser = [shutil.which("chromium"), "--headless", f"--user-data-dir={tmp_path / 'profile'}", *quiet]
    if os.geteuid() == 0:
        browser.append("--no-sandbox")
    shown = subprocess.run(
        [*browser, "--dump-dom", (tmp_path / "report.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=240,
    )
    page = Page(shown.stdout)
    assert {"polygon", "figure", "rect"} <= page.tags and not page.tags & {"img", "script", "link"}
    assert f">{html.escape(DRAWN, quote=False)}</text>" in shown.stdout
    assert {
        HOSTILE,
        f"{HOSTILE}: its input is no negation",
        "1 pairs removed; 1 edit checked",
        "Peak memory",
    } <= set(page.texts)
