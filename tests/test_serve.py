"""The JSON API of `tsindex serve`, over a real socket, and the command."""

import csv
import gzip
import io
import json
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from browsing import serving, stall_discords
from commandline import answer, refusal, succeed
from hypothesis import given
from hypothesis import strategies as st

import tsindex
from tsindex import Record
from tsindex.cli.demo import plant
from tsindex.records import Tokens
from tsindex.ui import limits

CUT = {"id": "pump-1", "start": 3050, "stop": 3170}


@contextmanager
def client_of(index):
    with serving(index) as server:
        headers = {"authorization": f"Bearer {server.token}"}
        with httpx.Client(base_url=f"{server.origin}/api/", headers=headers, timeout=300, trust_env=False) as client:
            yield client


@contextmanager
def client_with(data, **options):
    with tsindex.create(":memory:") as index:
        index.add(data, **options)
        with client_of(index) as client:
            yield client


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with tsindex.create(tmp_path_factory.mktemp("serve") / "plant.db") as index:
        index.add(plant()[0], meta=[{"site": site, "note": "=1+1"} for site in ["north", "south"] * 3])
        yield index


@pytest.fixture(scope="module")
def client(index):
    with client_of(index) as client:
        yield client


def ok(response):
    assert response.status_code == 200, response.text
    return json.loads(response.text, parse_constant=pytest.fail)


def places(matches):
    return [(match["id"], match["offset"], match["distance"]) for match in matches]


def expected_places(matches):
    return [(str(match.id), match.offset, match.distance) for match in matches]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"authorization": ""}, 401),
        ({"authorization": "Bearer wrong"}, 401),
        ({"authorization": "Bearer é".encode()}, 401),
        ({"host": "other.test"}, 403),
        ({"host": "localhost.other.test"}, 403),
        ({"origin": "http://other.test"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
    ],
)
def test_data_needs_the_token_and_the_own_host_and_origin(client, headers, status):
    for response in client.get("info", headers=headers), client.post("find", json={"query": CUT}, headers=headers):
        assert response.status_code == status
        assert ("error" in response.json()) == (status != 200)


def test_only_the_files_of_the_page_are_served(client):
    root = client.base_url.copy_with(path="/")
    assert "default-src 'self'" in client.get(root).headers["content-security-policy"]
    assert "plotly.js" in client.get(root.join("plotly.js")).text[:200]
    for path in "server.py", "..%2Fserver.py", "static/main.js", "%2E%2E/%2E%2E/pyproject.toml", "docs", "openapi.json":
        assert client.get(f"{root}{path}").status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("trend", None, 400, "id: Field required"),
        ("trend?id=nobody", None, 404, "nobody"),
        ("trend?id=pump-1&start=9&stop=3", None, 400, "9 to 3"),
        ("trend?id=pump-1&width=99999", None, 400, "20,000"),
        ("trend?id=pump-1&channel=1", None, 400, "from 0 to 0"),
        ("locate?id=pump-1&first=nan&last=1", None, 400, "finite"),
        ("locate?id=pump-1&first=0&last=1e300", None, 400, "out of range"),
        ("symbols?id=pump-1&start=0&stop=5", None, 400, "trend"),
        ("sequences?limit=5000", None, 400, "1000"),
        ("sequences?offset=-1", None, 400, "offset"),
        ("sequences?where=site", None, 400, "the filter 'site' is not a condition"),
        ("find", [], 400, "the body"),
        ("find", {"query": {}}, 400, "one of id, upload and values"),
        ("find", {"query": CUT, "k": 1001}, 400, "1000"),
        ("find", {"query": CUT, "colour": 1}, 400, "colour"),
        ("find", {"query": CUT, "metric": "near"}, 400, "unknown metric"),
        ("find", {"query": CUT, "stretch": [2, 1]}, 400, "stretch"),
        ("find", {"query": CUT, "since": "soon"}, 400, "soon"),
        ("find", {"query": CUT | {"stop": 3050}}, 400, "no sample"),
        ("find", {"query": CUT | {"stop": 10**7}}, 400, "1,000,000"),
        ("find", {"query": {"values": [[1, 2], [3]]}}, 400, "query"),
        ("find", {"query": {"values": [0] * 600_000}}, 413, "1,000,000"),
        ("find", {"query": {"upload": "gone"}}, 404, "upload it again"),
        ("symbols?id=pump-1&start=0&stop=100001", None, 400, "100,000"),
        ("trend?id=pump-1" + "&channel=0" * 17, None, 400, "16"),
        ("motifs", {"length": 50, "k": 21}, 400, "20"),
        ("motifs", {"length": "long"}, 400, "length"),
    ],
)
def test_a_bad_request_gets_its_cause(client, path, body, status, words):
    response = client.get(path) if body is None else client.post(path, json=body)
    assert response.status_code == status and words in response.json()["error"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)
NAMES = "k where only channels since until max_missing max_gap min_std normalize metric by stretch amplitude".split()  # noqa: SIM905


@given(
    options=st.dictionaries(st.sampled_from(NAMES), JSON, max_size=1),
    source=st.just(CUT) | st.builds(dict, values=JSON) | st.builds(dict, id=JSON) | st.builds(dict, upload=JSON),
)
def test_no_body_makes_the_server_fail(client, options, source):
    body = json.dumps(options | {"query": source})
    response = client.post("find", content=body, headers={"content-type": "application/json"})
    assert response.status_code in (200, 400, 404), response.text


def test_the_manual_states_every_limit():
    text = (Path(__file__).parents[1] / "docs/serve.md").read_text(encoding="utf-8")
    stated = {name: int(most.replace(",", "")) for most, name in re.findall(r"\| ([0-9,]+) \| `(\w+)` \|", text)}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


def test_a_body_needs_its_length(client):
    assert client.post("find", content=iter([b"{}"])).status_code == 411


def test_the_list_is_searched_filtered_and_paged(client):
    page = ok(client.get("sequences", params={"text": "PUMP", "where": "site=south", "limit": 1, "offset": 1}))
    assert page["count"] == 3
    assert page["sequences"] == [
        {
            "id": "pump-4", "length": 20_160, "start": "2025-03-03T00:00:00", "end": "2025-03-16T23:59:00", "step": 60,
            "sampling": "regular", "missing": 0, "meta": {"site": "south", "note": "=1+1"},
        }
    ]  # fmt: skip


def test_ids_are_text_and_the_search_takes_them_literally():
    ids = [2**60 + 1, "a*b", "a[x]b", "axb", "Straße"]
    metas = [{"id": 1, "meta.x": [1, None]}, {}, {}, {}, {"id": "one"}]
    with client_with(np.random.default_rng(0).normal(size=(5, 20)), ids=ids, meta=metas) as client:
        for text, found in ("*", ["a*b"]), ("[x]", ["a[x]b"]), ("STRAß", ["Straße"]), ("2921", [str(ids[0])]):
            assert [row["id"] for row in ok(client.get("sequences", params={"text": text}))["sequences"]] == found
        assert [row["meta"] for row in ok(client.get("sequences"))["sequences"]] == metas
        nearest = ok(client.post("search", json={"query": {"id": str(ids[0])}}))["matches"]
        assert sorted(match["id"] for match in nearest) == sorted(ids[1:])


STEPS = np.r_[0:100, 200:300]
CLOCKS = {
    "date": (np.datetime64("1970-01-01T00:00:00") + STEPS, 1000),
    "zoned": (pd.to_datetime(STEPS, unit="s", utc=True).tz_convert("Asia/Tokyo"), 1000),
    "duration": (STEPS.astype("m8[s]"), 1),
    "number": (STEPS, 1),
    "newest first": (STEPS[::-1] * 0.5, 0.5),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_locate_takes_the_times_of_a_trend(clock):
    times, unit = CLOCKS[clock]
    with client_with([Record("r", np.sin(STEPS), times)]) as client:
        trend = ok(client.get("trend?id=r"))
        order = -1 if clock == "newest first" else 1
        assert trend["start"] == (STEPS[::order] * unit).tolist()
        assert trend.get("utc_offset") == (9 * 3_600_000 if clock == "zoned" else None)
        assert np.flatnonzero(trend["channels"][0]["after_hole"]).tolist() == [100]
        for first, last, start, stop in (9.5, 20, 10, 21), (120, 180, 100, 100), (150, 210, 100, 111):
            found = ok(client.get("locate", params={"id": "r", "first": first * unit, "last": last * unit}))
            assert (found["start"], found["stop"]) == ((start, stop) if order > 0 else (200 - stop, 200 - start))


def test_trends_and_pictures_keep_a_spike():
    values = np.sin(np.arange(9000) / 300)
    values[[2001, 7001]], values[8500] = 50, np.nan
    with client_with({"r": values}) as client:
        assert max(ok(client.get("trend?id=r&width=100"))["channels"][0]["high"]) == 50
        assert ok(client.get("trend?id=r&start=8500&stop=8501"))["channels"][0]["low"] == [None]
        best = ok(client.post("find", json={"query": {"id": "r", "start": 1000, "stop": 3000}}))["matches"][0]
        window = values[6000:8000]
        assert best["offset"] == 6000 and len(best["shape"][0]) == 400
        assert max(best["shape"][0]) == pytest.approx((50 - window.mean()) / window.std())


def test_find_answers_as_the_command_does(client, index):
    options = {"k": 4, "where": ["site=south"], "stretch": [0.9, 1.1], "amplitude": [0.5, 2], "since": "2025-03-05"}
    found = ok(client.post("find", json={"query": CUT} | options))
    line = "find --like pump-1 --from 3050 --to 3170 -k 4 --where site=south --stretch 0.9,1.1 --amplitude 0.5,2"
    line += " --since 2025-03-05"
    assert len(found["matches"]) >= 3 and places(found["matches"]) == places(answer(line, index.path))
    assert found["csv"] == succeed(line, index.path, "--format", "csv").out
    assert next(csv.DictReader(io.StringIO(found["csv"])))["note"] == "'=1+1"


@pytest.mark.parametrize("tokens", [["start", "warm up", "run", "stop"], [5, 70, -2, 9]])
def test_typed_tokens_are_split_at_commas(tokens):
    with client_with({"log": Tokens(tokens)}) as client:
        best = ok(client.post("find", json={"query": {"values": f"{tokens[1]}, {tokens[2]}"}}))["matches"][0]
        assert best["offset"] == 1 and best["alignment"] == [[str(token), "|", str(token)] for token in tokens[1:3]]


def test_an_empty_answer_says_why(client):
    for call in "find", "search":
        found = ok(client.post(call, json={"query": CUT, "where": ["site=west"]}))
        assert found["matches"] == [] and found["note"] == "no sequence passes the filter"


def test_twenty_clients_at_once_get_their_own_answers(client, index):
    def ask(start):
        return places(ok(client.post("find", json={"query": CUT | {"start": start}}))["matches"])

    starts = range(3000, 3100, 5)
    with ThreadPoolExecutor(20) as pool:
        for start, found in zip(starts, pool.map(ask, starts), strict=True):
            assert found == expected_places(index.find(index.window("pump-1", start, 3170), without=("pump-1", start)))


def test_an_upload_is_a_query(client, index):
    columns = {name: index.window(id, 500, 560).values for name, id in (("a", "pump-2"), ("b", "pump-3"))}
    content = pd.DataFrame(columns, pd.date_range("2026", periods=60, freq="min", name="time")).to_csv()
    sent = ok(client.post("uploads", params={"name": "../../two.csv"}, content=content))
    found = ok(client.post("find", json={"query": {"upload": sent["upload"], "item": 1}}))
    assert sent["count"] == 2 and places(found["matches"])[0] == ("pump-3", 500, 0)


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [
        (b"", 400, "q.csv"),
        (bytes(range(256)), 400, "q.csv"),
        (gzip.compress(b"1\n2\n"), 400, "gzip"),
        (bytes(512) + b"\x89HDF\r\n\x1a\n", 400, "HDF5"),
        (b"1\n2\n" * 500_001, 400, "1,000,000 values"),
        (bytes(limits.UPLOAD_BYTES + 1), 413, "20,000,000"),
    ],
    ids=range(6),
)
def test_a_bad_upload_is_refused(client, content, status, words):
    response = client.post("uploads?name=q.csv", content=content)
    assert response.status_code == status and words in response.json()["error"] and "/" not in response.json()["error"]


def test_motifs_and_discords_answer_as_the_index_does(client, index):
    body, options = {"length": "2h", "k": 2, "only": "pump-4"}, {"k": 2, "where": {"$id": "pump-4"}}
    found, expected = ok(client.post("discords", json=body))["matches"], index.discords("2h", **options)
    assert places(found) == expected_places(expected)
    assert [match["neighbor_offset"] for match in found] == [match.neighbor.offset for match in expected]
    assert np.linalg.norm(np.subtract(found[1]["shape"], found[1]["query_shape"])) == pytest.approx(
        found[1]["distance"]
    )
    found, expected = ok(client.post("motifs", json=body))["motifs"], index.motifs("2h", **options)
    assert [places(motif["matches"]) for motif in found] == [expected_places(motif.matches) for motif in expected]


def test_a_long_call_reports_progress_and_ends_when_its_client_leaves(client, index, monkeypatch):
    ended = stall_discords(index, monkeypatch)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(client.post, "discords", json={"length": 50, "job": "j"}, timeout=1.5)
        while not (progress := ok(client.get("progress?job=j"))) and not asking.done():
            time.sleep(0.01)
        assert progress == {"share": 0.25, "words": "joining"}
        assert isinstance(asking.exception(), httpx.ReadTimeout) and ended.wait(10)


def test_a_folder_of_shards_answers_alike(client, tmp_path):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.Client(
            processes=False, protocol="tcp", n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as dask,
        tsindex.cluster.create(tmp_path / "shards", shards=2, client=dask) as sharded,
    ):
        sharded.add(plant()[0])
        with client_of(sharded) as theirs:
            assert ok(theirs.get("info"))["samples"] == ok(client.get("info"))["samples"]
            assert ok(theirs.get("trend?id=pump-2")) == ok(client.get("trend?id=pump-2"))
            found = [places(ok(each.post("find", json={"query": CUT}))["matches"]) for each in (client, theirs)]
            assert found[0] == found[1]


def test_the_command_prints_its_address_follows_commits_and_ends_on_ctrl_c(tmp_path):
    with tsindex.create(tmp_path / "a.db") as writer:
        command = [sys.executable, "-m", "tsindex", "serve", writer.path, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                address = httpx.URL(process.stdout.readline().strip())
                options = {"headers": {"authorization": f"Bearer {address.params['token']}"}, "trust_env": False}
                assert address.host == "127.0.0.1"
                assert ok(httpx.get(address.join("api/info"), timeout=60, **options))["sequences"] == 0
                writer.add({"new": [1.0, 2.0, 4.0]})
                assert ok(httpx.get(address.join("api/info"), timeout=60, **options))["sequences"] == 1
            finally:
                process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0 and "Traceback" not in process.stderr.read()


def test_the_command_refuses_a_taken_port_and_names_the_missing_extra(index, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another" in refusal("serve --no-browser --port", taken.getsockname()[1], index.path)
    monkeypatch.setitem(sys.modules, "tsindex.ui.server", None)
    assert 'pip install ".[ui]"' in refusal("serve --no-browser", index.path)
