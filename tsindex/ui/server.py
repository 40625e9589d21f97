"""The web server: the page's files, the API, its errors, and the socket on loopback."""

import secrets
import socket
import threading
from contextlib import suppress
from importlib import resources
from pathlib import PurePath
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from tsindex.errors import Error, InputError, NotFound
from tsindex.index import Index
from tsindex.ui import api
from tsindex.ui.guard import Guard

SHORT_SEQUENCE = 1024  # an index that begins with one is warmed up for `search`, and any other for `find`
WARM_UP_LENGTH = 256
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, text = 400, f"{'.'.join(map(str, first['loc'][1:])) or 'the body'}: {first['msg']}"
    elif isinstance(error, HTTPException):
        status, text = error.status_code, error.detail
    else:
        status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, InputError) else 500
        text = str(error)
    return JSONResponse({"error": text.encode(errors="backslashreplace").decode()}, status)


def _application(routes: APIRouter) -> FastAPI:
    failures: dict[Any, Any] = dict.fromkeys((Error, RequestValidationError, HTTPException), _error_response)
    app = FastAPI(openapi_url=None, exception_handlers=failures)
    app.include_router(routes)
    files = {file.name: file for file in (resources.files("tsindex.ui") / "static").iterdir()}
    files["plotly.js"] = resources.files("plotly") / "package_data" / "plotly.min.js"

    @app.get("/")
    @app.get("/{name}")
    def page_file(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in files:
            raise HTTPException(404)
        return Response(files[name].read_bytes(), media_type=_MEDIA_TYPES.get(PurePath(name).suffix))

    return app


def _warm_up(index: Index, is_warm: threading.Event) -> None:
    """Load the kernels and fill the cache with the query that the index is likeliest to get."""
    try:
        with suppress(Error):
            for id, length in index.describe(limit=1)[["id", "length"]].to_numpy(object):
                if length <= SHORT_SEQUENCE:
                    index.search(index.window(id))
                else:
                    index.find(index.window(id, 0, WARM_UP_LENGTH))
    finally:
        is_warm.set()


class Server:
    """Serves an index on threads of its own, within a `with` block. Port 0 is any free one."""

    def __init__(self, index: Index, port: int = 0) -> None:
        self.token = secrets.token_urlsafe(24)
        self.is_warm, self._is_stopping = threading.Event(), threading.Event()
        app = Guard(_application(api.routes(index, self.is_warm, self._is_stopping)), self.token)
        config = uvicorn.Config(app, lifespan="off", ws="none", log_level="error", proxy_headers=False)
        self._server = uvicorn.Server(config)
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InputError(f"port {port} cannot be used; choose another ({error.strerror})") from None
        # Connections inherit this. Without it a small response waits for the client's delayed acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.address = f"{self.origin}/?token={self.token}"
        self._threads = [
            threading.Thread(target=self._server.run, args=[[listener]], daemon=True),
            threading.Thread(target=_warm_up, args=[index, self.is_warm], daemon=True),
        ]

    def __enter__(self) -> "Server":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        """Cancels motifs and discords, and waits for the other calls."""
        self._is_stopping.set()
        self._server.should_exit = True
        for thread in self._threads:
            thread.join()
