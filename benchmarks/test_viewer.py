"""Time the viewer from opening the leaderboard to reading a trace, with 1,000 and with 100,000 records in one run."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.commands import bench
from tests.support.paths import ROOT

SEEDS = 5


@pytest.mark.parametrize("records", [1000, 100_000])
def test_from_the_board_to_a_trace(benchmark, tmp_path, monkeypatch, records):
    monkeypatch.chdir(tmp_path)
    run = Path(shutil.copytree(next((ROOT / "results" / "estimate-check").rglob("cot-*")), "results/run"))
    record = json.loads((run / "records.jsonl").read_text().splitlines()[0])
    items = [f"item-{number}" for number in range(records // SEEDS)]
    lines = (json.dumps(record | {"item": item, "seed": seed}) + "\n" for item in items for seed in range(SEEDS))
    (run / "records.jsonl").write_text("".join(lines))
    manifest = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(manifest | {"scope": {"seeds": SEEDS, "items": items}}))
    assert bench("leaderboard", "--format", "html").exit_code == 0

    def browse():
        page.goto("about:blank")
        page.goto(Path("leaderboards/index.html").resolve().as_uri())
        page.locator("td a").first.click()
        page.get_by_role("button", name="Item").click()
        page.locator("#detail").get_by_label("Filter").fill(items[-1])
        page.get_by_role("link", name=items[-1]).click()
        return page.locator("#detail pre").first.text_content()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, benchmark.group = browser.new_page(), "viewer"
        assert benchmark.pedantic(browse, rounds=3, warmup_rounds=1) == (record["answer"] or "(none)")
