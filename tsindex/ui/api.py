"""The routes under /api, which docs/serve.md describes. FastAPI runs each plain function on a thread."""

import asyncio
import threading
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import FiniteFloat
from pydantic_core import to_json

from tsindex import metrics
from tsindex.errors import InputError
from tsindex.index import Index
from tsindex.ui import answers, browse, limits, requests
from tsindex.ui.queries import Queries


def _json(value: Any) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), media_type="application/json")


def routes(index: Index, is_warm: threading.Event, is_stopping: threading.Event) -> APIRouter:
    api, queries = APIRouter(prefix="/api"), Queries(index)
    jobs: dict[str, dict[str, Any]] = {}  # the progress of the running calls, by their names

    @api.get("/info")
    def info() -> Response:
        return _json(index.info() | {"metrics": list(metrics.NAMED), "warm": is_warm.is_set()})

    @api.get("/sequences")
    def sequences(
        where: Annotated[list[str], Query(default_factory=list)],
        text: Annotated[str, Query(max_length=1000)] = "",
        limit: Annotated[int, Query(le=limits.ROWS)] = 50,
        offset: int = 0,
    ) -> Response:
        return _json(browse.sequences(index, text, where, limit, offset))

    @api.get("/trend")
    def trend(
        id: str,
        channel: Annotated[list[int], Query(default_factory=list, max_length=limits.CHANNELS)],
        start: int = 0,
        stop: int | None = None,
        width: int = 1000,
    ) -> Response:
        return _json(browse.trend(index, id, start, stop, width, channel))

    @api.get("/locate")
    def locate(id: str, first: FiniteFloat, last: FiniteFloat) -> Response:
        return _json(browse.locate(index, id, first, last))

    @api.get("/symbols")
    def symbols(id: str, start: int, stop: int) -> Response:
        return _json(browse.symbols(index, id, start, stop))

    @api.post("/uploads")
    async def upload(name: str, request: Request) -> Response:
        return _json(await run_in_threadpool(queries.upload, name, await request.body()))

    @api.post("/find")
    def find(asked: requests.Find) -> Response:
        return _json(answers.find(index, queries.record(asked.query, asked.channels), asked))

    @api.post("/search")
    def search(asked: requests.Search) -> Response:
        return _json(answers.search(index, queries.record(asked.query, asked.channels), asked))

    async def while_connected(request: Request, call: Callable[..., Any], asked: requests.Discords) -> Response:
        """Run a long call on a thread, and cancel it when the client leaves or the server stops."""
        is_cancelled = threading.Event()

        def report(share: float, words: str) -> None:
            if is_cancelled.is_set() or is_stopping.is_set():
                raise InputError("the call was cancelled")
            jobs[asked.job] = {"share": share, "words": words}

        def run() -> Response:
            try:
                return _json(call(index, asked, report))
            finally:
                jobs.pop(asked.job, None)

        running = asyncio.get_running_loop().run_in_executor(None, run)
        while not running.done() and not await request.is_disconnected():
            await asyncio.wait([running], timeout=0.1)
        is_cancelled.set()
        return await running

    @api.post("/motifs")
    async def motifs(asked: requests.Motifs, request: Request) -> Response:
        return await while_connected(request, answers.motifs, asked)

    @api.post("/discords")
    async def discords(asked: requests.Discords, request: Request) -> Response:
        return await while_connected(request, answers.discords, asked)

    @api.get("/progress")
    async def progress(job: str) -> Response:
        return _json(jobs.get(job))

    return api
