"""The web UI, in Chromium."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support import records as r
from tests.support.browser import chromium, drawn, visit
from tests.support.scripted import Script, console_on
from tests.support.small_cluster import MARKUP
from tests.support.waiting import eventually

expect.set_options(timeout=60_000)

PAGES_WITH_MARKUP = [
    "overview",
    "queues",
    "queue?path=root.batch",
    "applications",
    f"application?{urlencode({'id': MARKUP})}",
    "nodes",
    "node?name=a",
    f"node?{urlencode({'name': MARKUP})}",
    "waiting",
    "pods",
    f"pod?{urlencode({'name': f'default/{MARKUP}'})}",
    "pod?name=default/torn",
    "moves",
    "evictions",
    f"search?{urlencode({'q': MARKUP})}",
    f"node?{urlencode({'name': f'no {MARKUP}'})}",
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a dialog or a breach of the content security policy."""
    page = browser.new_page()
    page.set_default_timeout(60_000)
    faults = []
    page.on("requestfailed", lambda request: print(request.url, request.failure))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    yield page
    page.close()
    assert [fault for fault in faults if "Failed to load resource" not in str(fault)] == []


def rows(page):
    return page.locator("tbody tr")


def test_markup_stays_text_on_every_page_and_nothing_comes_from_elsewhere(page, console):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    for address in PAGES_WITH_MARKUP:
        visit(page, console.url, address)
        text = page.inner_text("main")
        assert MARKUP in text, address
        assert not any(word in text for word in ("undefined", "NaN", "[object", "null")), address
        assert page.locator("img").count() == 1, address
    assert all(url.startswith(f"{console.url}/") for url in requested)

    visit(page, console.url, "nodes")
    page.locator(".cells a.cordoned").hover()
    expect(page.locator("#tip")).to_have_text(f"{MARKUP}\n0% requested\nCordoned")
    page.locator(".cells a.cordoned").click()
    expect(page.locator("h1")).to_have_text(MARKUP)


def test_the_overview_counts_and_says_that_the_log_is_silent(page, console):
    visit(page, console.url, "overview")
    assert page.locator(".tile strong").all_inner_texts() == ["4", "6", "4", "3", "1"]
    assert page.locator(".chart polyline").count() == 5
    expect(page.locator(".notice").first).to_contain_text("this is a recording, or the scheduler is down")


def test_the_explanation_is_one_click_from_the_reason(page, console):
    visit(page, console.url, "waiting")
    expect(page.locator(".crowd")).to_have_count(5)
    page.locator(".choice a", has_text="Quota exceeded").click()
    expect(page.locator(".crowd strong")).to_have_text(["2"])
    page.get_by_role("link", name="Explain").click()
    expect(page.locator("h1")).to_have_text("default/etl-3")
    expect(page.locator(".verdict")).to_contain_text("Would exceed the max of queue root.batch: cpu by 1")
    expect(page.locator(".remedy").first).to_have_text("Raise the max of queue root.batch to cpu 4")
    page.go_back()
    expect(page.locator(".crowd")).to_have_count(1)


def test_the_queue_tree_folds_and_its_address_restores_it(page, console):
    visit(page, console.url, "queues")
    assert rows(page).nth(1).locator("td").all_inner_texts()[2:] == ["3", "1", "3", "3", "2", "1 of 5"]
    assert rows(page).nth(1).locator(".mark").evaluate("mark => mark.style.left") == "33.33%"
    page.get_by_label("Fold or unfold root.ml").click()
    expect(rows(page).locator(".name")).to_have_text(["root", "batch", "ml", "web"])
    page.reload()
    drawn(page)
    expect(rows(page).locator(".name")).to_have_text(["root", "batch", "ml", "web"])
    page.get_by_label("Filter by path").press_sequentially("TRAIN")
    expect(rows(page).locator(".name")).to_have_text(["root", "ml", "training"])
    expect(page.get_by_label("Filter by path")).to_be_focused()


def test_gangs_and_moves(page, console):
    visit(page, console.url, "gangs")
    expect(rows(page)).to_contain_text(["0 of 3"])
    visit(page, console.url, "moves")
    assert rows(page).locator("a").all_inner_texts() == ["default/shop-1", "default/shop-2", "a", "b"]
    expect(rows(page).locator(".badge")).to_have_text(["Done"])


def test_search_from_the_keyboard_and_the_theme(page, console):
    visit(page, console.url, "overview")
    page.keyboard.press("/")
    page.keyboard.type("train")
    expect(page.locator("h1")).to_have_text("Search for “train”")
    expect(page.locator("main h2")).to_have_text(["Queues", "Applications", "Pods"])

    def ground():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = ground()
    page.locator("#theme").dblclick()
    page.reload()
    drawn(page)
    assert ground() != light


def test_it_follows_the_log_in_pages_and_says_when_the_console_is_gone(page, nats, tmp_path):
    script = Script([r.node("a", 200, pods=200)])
    script.publish(nats.url)
    with console_on(nats.url, tmp_path) as console:
        console.wait_for(script.engine.position)
        visit(page, console.url, "pods")
        expect(page.locator(".empty")).to_have_text("There are no pods.")
        script.submit(r.pod(f"pod-{number}") for number in range(60)).publish(nats.url)
        expect(page.locator("h1")).to_have_text("60 pods")
        page.get_by_role("link", name="Next").click()
        expect(rows(page)).to_have_count(10)
    expect(page.locator("#live")).to_have_text("Offline")
    expect(rows(page)).to_have_count(10)


def test_a_page_on_another_port_can_link_to_the_console_but_not_read_it(browser, console, tmp_path):
    (tmp_path / "index.html").write_text(f'<a href="{console.url}/#/queues">Queues</a>')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, args=(0.05,), daemon=True).start()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        read = "([url, mode]) => fetch(url, {mode}).then(() => true, () => false)"
        eventually(lambda: page.evaluate(read, [page.url, "cors"]))
        assert not any(page.evaluate(read, [f"{console.url}/ws/v1/partitions", mode]) for mode in ("cors", "no-cors"))
        page.click("a")
        page.wait_for_url(f"{console.url}/**")
        drawn(page)
        expect(page.locator("h1")).to_have_text("Queues")
        page.close()
        other.shutdown()
