"""The page in a headless Chromium. Every test fails on a console error, or on a request to anywhere but its server."""

import csv
from contextlib import ExitStack

import browsing
import numpy as np
import pytest
from browsing import drag, point, settle, state
from playwright.sync_api import expect

import tsindex
from tsindex import Record
from tsindex.cli.demo import plant

pytestmark = pytest.mark.skipif(not browsing.CHROMIUM, reason="the tests of the page need Chromium on PATH")

FIRST_MINUTE = np.datetime64("2025-03-03T00:00", "ms").astype(int)
SURGE = f"#id=pump-1&from={FIRST_MINUTE + 3000 * 60_000}&to={FIRST_MINUTE + 3400 * 60_000}"
REFUSED = "Failed to load resource: the server responded with a status of"


@pytest.fixture(scope="module")
def browser():
    with browsing.chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def pumps():
    with tsindex.create(":memory:") as index:
        index.add(plant()[0], meta=[{"site": site} for site in ["north", "south"] * 3])
        yield index


@pytest.fixture
def index():
    with tsindex.create(":memory:") as index:
        yield index


@pytest.fixture
def visit(browser, index):
    """Opens the page of an index. A test takes the refusals that it expects out of `page.problems`."""
    problems = []
    with ExitStack() as stack:

        def visit(index, fragment="", wait=True):
            server = stack.enter_context(browsing.serving(index))
            page = stack.enter_context(browser.new_context(timezone_id="America/Denver")).new_page()
            page.set_default_timeout(120_000)  # a first query compiles
            page.problems, own = problems, (f"{server.origin}/", f"blob:{server.origin}/")
            page.on("console", lambda message: message.type == "error" and problems.append(message.text))
            page.on("pageerror", lambda error: problems.append(error.stack))
            page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
            page.goto(server.address + fragment)
            if wait:
                settle(page)
            return page

        yield visit
    assert problems == []


def cards(page):
    """The id and the score of each match, once the answer is shown."""
    page.wait_for_selector(".card")
    settle(page)
    return list(zip(*(page.locator(f".card .{part}").all_inner_texts() for part in ("name", "score")), strict=True))


def expected_cards(matches):
    return [(str(match.id), f"{match.similarity:.3f}") for match in matches]


def find_as_asked(page, index, **options):
    asked = state(page)
    query = index.window(asked["like"], int(asked["start"]), int(asked["stop"]))
    return index.find(query, without=(query.id, int(asked["start"])), **options)


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    settle(page)


def take_refusal(page, status):
    assert page.problems.pop().startswith(f"{REFUSED} {status}")


def plotted(page, trace=0):
    return page.evaluate(f"(({{x, y}}) => ({{x, y}}))(document.getElementById('plot').data[{trace}])")


def view(page):
    settle(page)
    return page.evaluate("document.getElementById('plot').layout.xaxis.range")


def test_a_drag_finds_a_click_jumps_and_the_address_holds_both(visit, pumps):
    page = visit(pumps, SURGE)
    assert view(page) == ["2025-03-05T02:00:00.000", "2025-03-05T08:40:00.000"]
    drag(page, 0.4235, 0.1235)
    shown, matches = cards(page), find_as_asked(page, pumps)
    assert (state(page)["start"], state(page)["stop"]) == ("3050", "3170")
    assert shown == expected_cards(matches) and page.locator(".card path").count() == 20

    page.locator(".card").nth(1).click()
    settle(page)
    mark, area = page.locator("#marks .current").bounding_box(), page.locator("#plot-area").bounding_box()
    assert page.inner_text("#sequence-name") == matches[1].id
    assert np.datetime64(view(page)[0]) == matches[1].start - np.timedelta64(119 * 90, "s")
    assert (mark["x"] - area["x"], mark["width"]) == pytest.approx((area["width"] * 3 / 8, area["width"] / 4), abs=2)

    page.reload()
    assert cards(page) == shown and page.inner_text("#marks .current") == "2"
    page.go_back()
    expect(page.locator("#marks .query")).to_be_visible()
    page.go_back()
    expect(page.locator("#matches")).to_contain_text("Drag over a shape")


def test_the_options_ask_again_and_the_answer_downloads(visit, pumps):
    page = visit(pumps, SURGE + "&ask=find&like=pump-1&start=3050&stop=3170")
    for label, text in ("Matches", "2"), ("Stretch", "0.9, 1.1"), ("Since", "2025-03-09"), ("Filter", "site=south"):
        enter(page, label, text)
    matches = find_as_asked(page, pumps, k=2, stretch=(0.9, 1.1), since="2025-03-09", where={"site": "south"})
    assert cards(page) == expected_cards(matches)
    with page.expect_download() as download:
        page.click("#download")
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert [int(row["offset"]) for row in rows] == matches.offsets.tolist()

    enter(page, "Filter", "site=west")
    assert "No sequence passes the filter" in page.inner_text("#matches")
    enter(page, "Filter", "site")
    assert "is not a condition" in page.inner_text("#matches")
    take_refusal(page, 400)
    page.go_back()
    expect(page.get_by_label("Filter", exact=True)).to_have_value("site=west")


def test_the_mouse_zooms_and_pans_over_spikes_and_holes(visit, index):
    values = np.sin(np.arange(1_000_001) / 5000)
    values[250_000], values[600_000:700_000] = 9, np.nan
    index.add({"long": values})
    page = visit(index)
    line = plotted(page)
    assert len(line["y"]) < 3000 and 9 in line["y"] and line["y"].count(None) == 1
    assert page.inner_text("#axis-note").endswith("missing")

    page.mouse.move(*point(page, 0.25))
    page.mouse.wheel(0, -1000)
    expect(page.locator("#overview-view")).not_to_have_attribute("style", "left: 0%; width: 100%;")
    left, right = view(page)
    assert right - left < 60_000 and left + (right - left) / 4 == pytest.approx(250_000, abs=1500)
    page.keyboard.down("Shift")
    drag(page, 0.75, 0.25)
    page.keyboard.up("Shift")
    assert view(page)[0] == pytest.approx((left + right) / 2, abs=100) and "ask" not in state(page)
    page.click("#overview")
    assert sum(view(page)) / 2 == pytest.approx(500_000, abs=2000)
    page.dblclick("#plot-area")
    assert view(page) == [0, 1_000_000]

    drag(page, 0.1, 0.11)
    cards(page)
    assert "Left out" in page.inner_text("#note")


def test_an_outage_at_the_edge_of_the_view_is_marked(visit, index):
    times = np.r_[0:5000, 20_000:25_000]
    index.add([Record("r", np.sin(times / 50), times)])
    page = visit(index, "#id=r&from=18000&to=25000")
    assert plotted(page, 1)["x"] == [4999, 20_000, 20_000]
    assert len(plotted(page)["x"]) > 1.2 * page.locator("#plot-area").bounding_box()["width"]


def test_it_works_by_keyboard(visit, pumps):
    page = visit(pumps)
    page.keyboard.type("/P-4")
    expect(page.locator(".row")).to_have_count(1)
    for key in "ArrowDown", "Enter", "t", *"+++++", "ArrowLeft", "Enter":
        page.keyboard.press(key)
        settle(page)
    shown = cards(page)
    assert (state(page)["like"], state(page)["start"], state(page)["stop"]) == ("pump-4", "9702", "10332")
    for key in "m", "ArrowRight", "ArrowRight", "Enter":
        page.keyboard.press(key)
    settle(page)
    assert state(page)["match"] == "3" and page.inner_text("#sequence-name") == shown[2][0]


def test_a_dropped_file_is_found_and_a_bad_one_explained(visit, pumps):
    page, snippet = visit(pumps), plant()[1]
    text = "time,pressure\n" + "".join(
        f"{time},{value}\n" for time, value in zip(snippet.times, snippet.values, strict=True)
    )
    script = "(text) => { const data = new DataTransfer(); data.items.add(new File([text], 'q.csv')); return data; }"
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(script, text)})
    assert cards(page) == expected_cards(pumps.find(snippet))
    page.set_input_files("#file", {"name": "empty.csv", "mimeType": "text/csv", "buffer": b""})
    expect(page.locator("#matches .error")).to_contain_text("empty.csv")
    take_refusal(page, 400)


def test_rows_are_paged_filtered_and_searched_for_and_their_text_stays_text(visit, index):
    markup = "<img src=x onerror=alert(1)>"
    rows = np.random.default_rng(0).normal(size=(120, 40, 2)).cumsum(axis=1)
    index.add(
        Record(f"{markup}{number}", row, meta={markup: markup, "odd": number % 2}, channels=["a", markup])
        for number, row in enumerate(rows)
    )
    page = visit(index)
    assert page.locator("#channel-names span").all_inner_texts() == ["a", markup]
    page.fill("[name=filter]", "odd=1")
    expect(page.locator("#list-count")).to_have_text("1–50 of 60")
    page.click("#list-next")
    expect(page.locator("#list-count")).to_have_text("51–60 of 60")
    page.locator(".row").first.click()
    page.click("#search-whole")
    assert cards(page) == expected_cards(index.search(rows[101], k=11)[1:])
    page.get_by_label(markup, exact=True).uncheck()
    assert cards(page) == expected_cards(index.search(Record(None, rows[101, :, :1], channels=["a"]), k=11)[1:])
    assert page.locator("img").count() == 1


def test_symbols_are_selected_or_typed_and_shown_aligned(visit, index):
    index.add({"one": "AAAAAAAAAAGATTACAGATCCCCCCCCCC", "two": "T" * 5000 + "GATTCCAGAT" + "T" * 50})
    page = visit(index)
    block = page.locator("#symbols .block").nth(1).bounding_box()
    page.mouse.move(block["x"] + 1, block["y"] + block["height"] - 5)
    page.mouse.down()
    page.mouse.move(block["x"] + block["width"] - 1, block["y"] + block["height"] - 5)
    page.mouse.up()
    assert cards(page)[0] == ("two", "0.1")
    columns = page.locator(".card").first.locator(".alignment > span").all_inner_texts()
    assert ["".join(column[side] for column in columns).replace("-", "") for side in (0, 2)] == [
        "GATTACAGAT",
        "GATTCCAGAT",
    ]
    page.locator(".card").first.click()
    expect(page.locator("#symbols .current")).to_have_text(list("GATTCCAGAT"))
    enter(page, "Query", "ACAGATCC")
    assert cards(page)[0] == ("one", "0")


def test_motifs_and_discords_take_one_click_and_can_be_cancelled(visit, pumps, monkeypatch):
    page, where = visit(pumps, "#id=pump-4&only=pump-4&length=2h"), {"$id": "pump-4"}
    page.click("#motifs")
    motifs = pumps.motifs("2h", where=where)
    assert cards(page) == expected_cards(motifs[0].matches)
    page.get_by_role("button", name="Motif 2").click()
    assert cards(page) == expected_cards(motifs[1].matches)
    page.click("#discords")
    assert cards(page) == [("pump-4", f"{match.distance:.4g}") for match in pumps.discords("2h", where=where)]
    assert page.locator("#marks .match").count() == 10

    ended = browsing.stall_discords(pumps, monkeypatch)
    page.get_by_label("Matches", exact=True).fill("3")
    page.keyboard.press("Enter")
    expect(page.locator("#progress progress")).to_have_attribute("value", "0.25")
    page.click("#cancel")
    expect(page.locator("#progress")).to_be_hidden()
    assert ended.wait(10)


def test_an_empty_index_fills_and_a_wrong_address_is_explained(visit, index):
    page = visit(index, wait=False)
    expect(page.locator("#blocked")).to_contain_text("The index is empty")
    index.add({"new": [1.0, 3.0, 2.0]})
    settle(page)
    assert plotted(page)["y"] == [1, 1, 3, 3, 2, 2]
    page.evaluate("location.hash = 'id=old'")
    expect(page.locator("#viewer-error")).to_contain_text("pick one from the list")
    page.goto(page.url.partition("?")[0])
    expect(page.locator("#blocked")).to_contain_text("whole address")
    take_refusal(page, 401)
