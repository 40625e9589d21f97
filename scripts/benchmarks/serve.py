"""The page in a headless Chromium, from a gesture to the frame that shows its result, and twenty clients at once."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import harness
import httpx
import numpy as np

import tsindex

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import browsing

GESTURES, CLIENTS = 20, 20

# Sets window.shown to a promise of the milliseconds from the next such event until the panel's work has been painted.
STOPWATCH = """([type, id]) => {
    window.shown = new Promise((resolve) => addEventListener(type, (event) => {
        const panel = document.getElementById(id);
        const observer = new MutationObserver(() => {
            if (panel.ariaBusy === "true") return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - event.timeStamp)));
        });
        observer.observe(panel, { attributeFilter: ["aria-busy"] });
    }, { once: true, capture: true }));
}"""


def _row(work: str, times: list[float]) -> dict:
    return {"work": work, "ours_ms": float(np.median(times)), "note": f"median of {len(times)}; most {max(times):.0f}"}


def _zooms(page: Any, steps: int) -> list[float]:
    """Each step shows a third as much."""
    times = []
    page.mouse.move(*browsing.point(page, 0.4))
    for pixels in [-366] * steps + [366] * steps:
        page.evaluate(STOPWATCH, ["wheel", "viewer"])
        page.mouse.wheel(0, pixels)
        times.append(page.evaluate("window.shown"))
    return times


def _drags(page: Any, index: tsindex.Index) -> list[float]:
    """Each is over 100 to 700 samples at a new place."""
    times, random, first = [], np.random.default_rng(1), index.describe(limit=1).iloc[0]
    for start in random.integers(0, first["length"] - 2000, GESTURES).tolist():
        page.evaluate(f"location.hash = 'id={first['id']}&from={start}&to={start + 2000}'")
        browsing.settle(page)
        page.evaluate(STOPWATCH, ["pointerup", "answer"])
        browsing.drag(page, 0.3, random.uniform(0.35, 0.65))
        times.append(page.evaluate("window.shown"))
        asked = browsing.state(page)
        query = index.window(asked["like"], int(asked["start"]), int(asked["stop"]))
        expected = index.find(query, without=(query.id, int(asked["start"])))
        assert page.locator(".card .facts").all_inner_texts() == [f"offset {at:,}" for at in expected.offsets]
    return times


def _crowd(server: Any, index: tsindex.Index) -> dict:
    ids = index.ids()
    cuts = [(ids[client % len(ids)], 1000 + 100 * client, 1300 + 110 * client) for client in range(CLIENTS)]
    with httpx.Client(headers={"authorization": f"Bearer {server.token}"}, timeout=None, trust_env=False) as client:

        def ask(cut: tuple) -> list[tuple]:
            body = {"query": dict(zip(("id", "start", "stop"), cut, strict=True))}
            matches = client.post(f"{server.origin}/api/find", json=body).json()["matches"]
            return [(match["id"], match["offset"], match["distance"]) for match in matches]

        with ThreadPoolExecutor(CLIENTS) as pool:
            elapsed, answers = harness.once(lambda: list(pool.map(ask, cuts)))
    for cut, answer in zip(cuts, answers, strict=True):
        expected = index.find(index.window(*cut), without=cut[:2])
        assert answer == [(match.id, match.offset, match.distance) for match in expected]
    return {"work": f"{CLIENTS} clients' finds at once", "ours_ms": elapsed, "note": "until the last answer"}


def run(scale: float = 1.0, data: Path | None = None) -> Iterator[dict]:
    if not browsing.CHROMIUM:
        yield {"work": "the page", "note": "skipped: there is no Chromium on PATH"}
        return
    if data:
        with np.load(data / "long" / "ecg_mitdb.npz") as file:
            recordings = {name: file[name] for name in file.files}
    else:
        recordings = {f"walk-{seed}": np.random.default_rng(seed).normal(size=650_000).cumsum() for seed in range(30)}
    recordings = {name: values[: int(len(values) * scale)] for name, values in recordings.items()}
    joined = np.concatenate(list(recordings.values()))
    times = np.datetime64("2024-01-01", "us") + np.arange(len(joined)) * 2778  # 360 Hz
    what = f"{len(joined):,} {'ECG' if data else 'generated'} samples"
    with browsing.chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        with harness.indexed([tsindex.Record("joined", joined, times)]) as index, browsing.serving(index) as server:
            page.goto(server.address)
            browsing.settle(page)
            yield _row(f"zoom in one dated recording of {what}", _zooms(page, GESTURES // 2))
        with harness.indexed(recordings) as index, browsing.serving(index) as server:
            page.goto(server.address)
            browsing.settle(page)
            yield _row(f"drag to matches in {what}", _drags(page, index))
            yield _crowd(server, index)
