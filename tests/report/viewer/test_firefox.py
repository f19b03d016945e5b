"""The static site, opened from disk in a stock Firefox."""

import shutil

import pytest
from marionette_driver import By, Wait, errors
from marionette_driver.marionette import Marionette

import swarmboard as sb
from tests.report.viewer.browsing import site
from tests.support.planted import SMALL_SWARM, planted_model

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
OFFLINE = {"network.proxy.type": 1, "network.proxy.socks": "127.0.0.1", "network.proxy.socks_port": 1}
"""Whatever Firefox would fetch for itself goes to a closed port of this machine."""

pytestmark = pytest.mark.skipif(not FIREFOX, reason="needs Firefox on the PATH")


@pytest.fixture
def firefox(tmp_path):
    browser = Marionette(bin=FIREFOX, headless=True, port=0, prefs=OFFLINE, gecko_log=str(tmp_path / "firefox.log"))
    try:
        browser.start_session()
        yield browser
    finally:
        browser.cleanup()


def test_from_the_findings_to_a_call_a_graph_and_an_episode(run, server, firefox):
    def shown(selector, text=""):
        def found(_):
            elements = firefox.find_elements(By.CSS_SELECTOR, selector)
            return next((each for each in elements if each.is_displayed() and text in each.text), None)

        return Wait(firefox, 30, ignored_exceptions=errors.StaleElementException).until(found, message=selector)

    server.script = planted_model
    run(system=["io", "gptswarm"], limit=3, set=SMALL_SWARM | {"steps": 1, "train_items": 2, "dev_items": 2})
    sb.run(system="scheduler", task="thor-bathroom", seeds=1, limit=1)
    firefox.navigate(site())
    shown("h2", "Findings")
    shown("#contents a", "riddles").click()
    shown("button.help").click()
    shown("#help", "median over seeds")
    shown(".point text", "gptswarm").click()
    shown("#detail th button", "Item").click()
    shown("#detail th button", "Item").click()
    firefox.refresh()
    assert shown("#detail tbody a").text == "42"
    shown("#detail tbody a", "41").click()
    shown(".graph .node", "OUT")
    shown("summary").click()
    shown("details[open] h4", "Reply")
    firefox.refresh()
    shown("details[open] h4", "Reply")
    firefox.go_back()
    assert shown("#detail tbody a:focus").text == "41"

    shown("#contents a", "thor-bathroom").click()
    shown("td a", "scheduler").click()
    shown("#detail tbody a").click()
    shown("button", "Play").click()
    shown(".plan .done")
    assert 5 < shown(".agent .number").rect["height"] < 40
