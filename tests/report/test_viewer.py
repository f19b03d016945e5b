"""The HTML board, in real Chromium."""

import http.client
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from swarmboard.harness.contracts import System
from tests.support.commands import bench, only, read_json
from tests.support.odd_names import ODD_NAMES, knows
from tests.support.planted import SMALL_SWARM, planted_model

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'> Answer: 1"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """No page may raise, complain, or ask anything of another machine."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        expect.set_options(timeout=30_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda request: urlsplit(request.url).hostname in (None, "127.0.0.1") or faults.append(request)
        )
        yield page
        assert (faults, page.evaluate("window.ran")) == ([], None)


def from_disk(page):
    assert bench("leaderboard", "--format", "html").exit_code == 0
    page.goto(Path("leaderboards/index.html").resolve().as_uri())


def first_cells(page):
    """Of the first table but the leaderboard's overview."""
    return page.locator("table:visible", has_not_text="Token cost").first.locator("tbody tr:visible td:first-child")


def test_the_board_sorts_and_filters_and_odd_names_stay_text(run, page):
    for name, below in zip(ODD_NAMES, (50, 60, 45), strict=True):
        run(system=System(name, knows).variant(name, below=below))
    from_disk(page)
    expect(first_cells(page)).to_have_text([ODD_NAMES[n] for n in (1, 0, 2)])
    for order in ((1, 0, 2), (2, 0, 1)):
        page.get_by_role("button", name="Median").click()
        expect(first_cells(page)).to_have_text([ODD_NAMES[n] for n in order])
    page.get_by_label("Filter").fill("5%")
    expect(first_cells(page)).to_have_text([ODD_NAMES[1]])
    page.get_by_label("Filter").fill("RIDDLES")
    expect(first_cells(page)).to_have_count(3)


def test_from_a_cell_to_a_trace_by_keyboard_on_a_narrow_screen(run, server, page):
    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent").startswith(text):
                assert page.evaluate("document.documentElement.scrollWidth") <= 360
                return page.keyboard.press("Enter")
        pytest.fail(f"{text} cannot be reached")

    server.script = lambda body: HOSTILE + "x" * 300
    run(system="self-consistency", limit=3)
    page.set_viewport_size({"width": 360, "height": 640})
    from_disk(page)
    tab_to("1.000")
    expect(first_cells(page)).to_have_text(["40", "41", "42"])
    tab_to("41")
    expect(page.locator("details")).to_have_count(5)
    tab_to("2 ")
    expect(page.locator("details[open] pre")).to_contain_text([HOSTILE])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not any(b"riddle number" in file.read_bytes() for file in Path("leaderboards").rglob("*.js"))
    page.go_back()
    expect(first_cells(page)).to_have_count(3)


def test_two_systems_side_by_side_on_the_items_where_they_differ(run, server, page):
    server.script = planted_model
    search = {"steps": 1, "batch": 2, "train_items": 2, "dev_items": 2, "theta": 0.5}
    run(system=["gptswarm", System("knows", knows)], limit=4, set=search | SMALL_SWARM | {"below": 0})
    right = [json.loads(line) for line in only("gptswarm-*/records.jsonl").read_text().splitlines()]
    from_disk(page)
    page.get_by_role("link", name="knows", exact=True).click()
    page.get_by_label("Compare with").select_option(index=1)
    page.get_by_role("button", name="Show").click()
    expect(first_cells(page)).to_have_text(sorted(record["item"] for record in right if record["score"]))
    first_cells(page).first.get_by_role("link").click()
    expect(page.locator(".sides h2")).to_contain_text(["knows", "gptswarm"])
    [edge, *_] = read_json("seed-0-fold-0.json")["artifact"]["candidates"][0]["graph"]
    expect(page.locator(".sides section").last).to_contain_text(" → ".join(edge))
    page.evaluate("location.hash = 'run=constructor'")
    expect(page.get_by_role("alert")).to_contain_text("no such run")


def test_of_many_records_only_a_page_is_shown_and_only_a_part_loaded(run, page):
    run(limit=1)
    record, items = json.loads(only("records.jsonl").read_text()), [f"item {n}" for n in range(5000)]
    only("records.jsonl").write_text("".join(json.dumps(record | {"item": item}) + "\n" for item in items))
    only("run.json").write_text(json.dumps(read_json("run.json") | {"scope": {"seeds": 1, "items": items}}))
    from_disk(page)
    page.get_by_role("link", name="io").click()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("status")).to_have_text("101 to 200 of 5000")
    page.locator("#detail").get_by_label("Filter").fill("item 4999")
    page.get_by_role("link", name="item 4999").click()
    expect(page.locator("#detail h1")).to_have_text("riddles, item item 4999")
    assert page.evaluate("Object.keys(swarmboard).length") == 3 < len(list(Path("leaderboards/data").iterdir()))


def test_view_shows_a_failed_gate_s_traces_with_prompts_on_loopback_alone(run, server, page):
    run(limit=1, out="old")
    server.script = lambda body: "Answer: 7"
    run(limit=1, no_cache=True)
    _, *command = bench("check", "--baseline", "old").stderr.rpartition(": ")[2].split()
    with subprocess.Popen(
        [sys.executable, "-m", "swarmboard", *command, "--no-browser"], stdout=subprocess.PIPE
    ) as view:
        try:
            url = view.stdout.readline().decode().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", url)
            page.goto(url)
            page.get_by_role("link", name="io").click()
            page.get_by_label("Compare with").select_option(label="baseline: io on scripted")
            page.get_by_role("button", name="Show").click()
            expect(page.locator("#detail")).to_contain_text("B is better on 1")
            page.get_by_role("link", name="40").click()
            expect(page.locator("details pre")).to_contain_text(["riddle number 40", "7", "riddle number 40", "1"])
            connection = http.client.HTTPConnection(urlsplit(url).netloc)
            connection.request("GET", "/", headers={"Host": "another.example"})
            assert connection.getresponse().status == 403
        finally:
            view.terminate()
    assert view.returncode == 0


def test_a_trace_shows_estimates_reasoning_dropped_fields_and_refusals(canned, page):
    async def asks_all(problem, model):
        for prompt in ("think", "guess", "drop", "refuse"):
            await model.ask(prompt)

    canned(system=System("asks-all", asks_all), limit=1)
    from_disk(page)
    page.get_by_role("link", name="asks-all").click()
    expect(page.locator("#detail tbody td")).to_have_text(["40", "0", "≈1330", "refused", ""])
    page.get_by_role("link", name="40").click()
    expect(page.locator("dl")).to_contain_text("≈300 prompt (64 cached) + ≈1030 completion (1000 reasoning), estimated")
    expect(page.locator("dl")).to_contain_text("an enforced schema, temperature")
    calls = ["1010 completion (1000 reasoning)", "≈10 completion tokens, estimated", "sent without an", "refused by"]
    expect(page.locator("summary")).to_contain_text(calls)
    page.locator("summary").last.click()
    expect(page.locator("details").last).to_contain_text("The server's reasonThe prompt was flagged.")
