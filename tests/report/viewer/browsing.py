"""Opening the viewer, and finding one's way in it."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.commands import bench


def site():
    assert bench("leaderboard", "--format", "html").exit_code == 0
    return Path("leaderboards/index.html").resolve().as_uri()


def from_disk(page, address=""):
    page.goto(f"{site()}#{address}")


@contextmanager
def viewing(*arguments):
    """Run `bench view`, and give its address."""
    command = [sys.executable, "-m", "swarmboard", "view", *arguments, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as view:
        try:
            url = view.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", url)
            yield url
        finally:
            view.terminate()
    assert view.returncode == 0


def first_cells(page):
    """Of the first table that is shown."""
    return page.locator("table:visible").first.locator("tbody tr:visible td:first-child")


def open_run(page, system):
    """Open a system's items from the front page."""
    row = page.locator("tr:visible", has=page.get_by_role("cell", name=system, exact=True))
    row.get_by_role("link").first.click()
