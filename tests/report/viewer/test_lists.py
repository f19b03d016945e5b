"""The viewer's lists of items, its comparisons and its addresses, in real Chromium."""

import json
import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from playwright.sync_api import expect

from swarmboard.harness.contracts import System
from tests.report.viewer.browsing import first_cells, from_disk, open_run, site
from tests.support.commands import only, read_json
from tests.support.planted import ManyRiddles


def with_scores(system, by_item):
    """Overwrite a run's scores with these lists by seed."""
    path = only(f"{system}-*/records.jsonl")
    records = map(json.loads, path.read_text().splitlines())
    path.write_text("".join(json.dumps(r | {"score": by_item(int(r["item"]))[r["seed"]]}) + "\n" for r in records))


async def twice(problem, model):
    await model.ask("Think")
    return await model.ask(problem.prompt)


def test_the_address_holds_the_order_filter_page_and_open_call_and_back_returns_to_the_row(run, page):
    run(system=System("twice", twice), task=ManyRiddles, limit=400)
    with_scores("twice", lambda item: [item % 10 / 8 if item % 10 < 8 else 1])
    from_disk(page)
    open_run(page, "twice")
    page.get_by_role("button", name="Score").click()
    page.get_by_label("Show").select_option("wrong")
    page.locator("#detail").get_by_label("Filter").fill("ok")
    page.get_by_role("button", name="Next").click()
    shown, scores = first_cells(page).all_inner_texts(), page.locator("#detail td:nth-child(2)").all_inner_texts()
    assert scores == sorted(scores, key=float, reverse=True) and float(scores[0]) < 1
    first_cells(page).nth(69).get_by_role("link").click()
    page.locator("summary").last.click()
    expect(page.locator("details[open] pre")).to_have_count(1)

    elsewhere = page.context.new_page()
    elsewhere.goto(page.url)
    expect(elsewhere.locator("details").last).to_have_attribute("open", "")
    expect(elsewhere.locator("details[open]")).to_have_count(1)
    elsewhere.get_by_role("link", name="All items").click()
    page.reload()
    page.go_back()
    for each in (page, elsewhere):
        expect(first_cells(each)).to_have_text(shown)
        expect(each.locator("#detail").get_by_label("Filter")).to_have_value("ok")
        expect(first_cells(each).nth(69).get_by_role("link")).to_be_focused()
        expect(first_cells(each).nth(69)).to_be_in_viewport()


def test_a_differing_item_opens_on_seeds_that_differ_and_the_box_follows_the_list(run, page):
    run(system=["io", "cot"], limit=2, seeds=3)
    run(system="self-consistency", limit=2, seeds=2)
    with_scores("io", lambda item: [0, 1, 1] if item == 40 else [1, 0, 0])
    with_scores("self-consistency", lambda item: [0, 1])
    from_disk(page)
    open_run(page, "io")
    for other in ("self-consistency", "cot"):
        page.get_by_label("Compare with").select_option(label=f"{other} on scripted")
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("#detail")).to_contain_text(f"B: {other}")
    page.go_back()
    expect(page.locator("#detail form option:checked")).to_have_text("self-consistency on scripted")
    for item, tabs in {"40": ["Seed 1: 1", "Seed 0: 0"], "41": ["Seed 1: 0", "Seed 1: 1"]}.items():
        page.get_by_role("link", name=item).click()
        expect(page.locator(".sides [aria-current]")).to_have_text(tabs)
        page.go_back()


def test_an_item_without_an_answer_opens_on_the_seed_that_has_none(run, server, page):
    replies = iter(["Answer: 1", "Hm."])
    server.script = lambda body: next(replies)
    for seeds in (1, 2):
        run(system="self-consistency", set={"samples": 1}, limit=1, seeds=seeds)
    from_disk(page)
    open_run(page, "self-consistency")
    page.get_by_label("Show").select_option("unanswered")
    expect(page.locator("#detail td").last).to_have_text("seed 1:")
    first_cells(page).get_by_role("link").click()
    expect(page.locator("dl")).to_contain_text("unparsed")


def test_runs_of_two_graders_are_refused_as_bench_compare_refuses_them(run, page):
    run(system=["io", "cot"], limit=2)
    only("cot-*/run.json").write_text(json.dumps(read_json("cot-*/run.json") | {"grader_version": 99}))
    from_disk(page)
    open_run(page, "io")
    page.get_by_label("Compare with").select_option(index=1)
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be compared: their graders' versions differ")
    expect(page.locator("#detail table")).to_have_count(0)


def test_a_bookmark_outlives_more_seeds_and_items_and_a_static_host_shows_todays_data(run, page):
    class CachesForever(SimpleHTTPRequestHandler):
        def end_headers(self):
            self.send_header("Cache-Control", "max-age=100000")
            super().end_headers()

    run(limit=1)
    site()
    for file in Path("leaderboards").rglob("*"):
        os.utime(file, (0, 1e9))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(CachesForever, directory="leaderboards")) as host:
        Thread(target=host.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{host.server_port}/")
        open_run(page, "io")
        expect(first_cells(page)).to_have_count(1)
        for items in (1, 3):
            run(limit=items, seeds=2)
            site()
            for file in Path("leaderboards").rglob("*"):
                os.utime(file, (0, 1e9 + items))
            page.reload()
            expect(page.locator("#detail tbody a")).to_have_count(3 * items)
        host.shutdown()


def test_on_a_phone_no_score_is_cut_off_and_the_names_stay(run, page):
    run(limit=1, seeds=5)
    records, name = only("records.jsonl"), "high_school_government_and_politics/1234"
    records.write_text(records.read_text().replace('"item": "40"', f'"item": "{name}"'))
    only("run.json").write_text(json.dumps(read_json("run.json") | {"scope": {"seeds": 5, "items": [name]}}))
    page.set_viewport_size({"width": 360, "height": 640})
    from_disk(page, "page=tasks/riddles")
    costs = page.locator(".scroll:visible", has_text="Latency")
    assert costs.evaluate("box => { box.scrollLeft = 1000; return box.scrollLeft }") > 100
    assert costs.locator("td").first.bounding_box()["x"] >= 0
    first_cells(page).get_by_role("link").click()
    expect(page.locator("#detail td").first).to_have_text(name)
    boxes = [cell.bounding_box() for cell in page.locator("#detail td").all()]
    assert max(box["x"] + box["width"] for box in boxes) <= 360
