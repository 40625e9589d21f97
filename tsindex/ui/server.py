"""The web server: the page's files, the API, its errors, and the socket on loopback."""

import secrets
import socket
import threading
from contextlib import suppress
from importlib import resources
from pathlib import PurePath
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from tsindex.errors import Error, InputError, NotFound
from tsindex.index import Index
from tsindex.ui import api
from tsindex.ui.guard import Guard

WARM_UP_LENGTH = 256  # of the first query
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


def _application(index: Index, is_warm: threading.Event) -> FastAPI:
    failures: dict[Any, Any] = dict.fromkeys((Error, RequestValidationError, HTTPException), _error_response)
    app = FastAPI(openapi_url=None, exception_handlers=failures)
    app.include_router(api.routes(index, is_warm))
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


class Server(uvicorn.Server):
    """Listens from the moment it is made. `serve_forever` ends on Ctrl-C, or once `should_exit` is set."""

    def __init__(self, index: Index, port: int = 0) -> None:
        self._index, self.is_warm = index, threading.Event()
        self.token = secrets.token_urlsafe(24)
        app = Guard(_application(index, self.is_warm), self.token)
        config = uvicorn.Config(
            app, lifespan="off", ws="none", log_level="error", proxy_headers=False, timeout_graceful_shutdown=2
        )
        super().__init__(config)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InputError(f"port {port} cannot be used; choose another ({error.strerror})") from None
        # Connections inherit this. Without it a small response waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.origin = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.address = f"{self.origin}/?token={self.token}"

    def _warm_up(self) -> None:
        """Load the kernels and fill the cache with the query that the index is likeliest to get."""
        try:
            with suppress(Error):
                for id, length in self._index.describe(limit=1)[["id", "length"]].to_numpy(object):
                    if length <= WARM_UP_LENGTH * 4:
                        self._index.search(self._index.window(id))
                    else:
                        self._index.find(self._index.window(id, 0, WARM_UP_LENGTH))
        finally:
            self.is_warm.set()

    def serve_forever(self) -> None:
        threading.Thread(target=self._warm_up, daemon=True).start()
        self.run([self._socket])
