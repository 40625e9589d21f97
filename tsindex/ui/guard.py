"""The checks that every request passes before it reaches a route."""

import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tsindex.ui import limits

# Any port passes, so that an SSH tunnel may use another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_HEADERS = {
    # Plotly writes style elements, and some versions load an inline image.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class Guard:
    """ASGI middleware that checks the host, the origin, the token and the size of the body."""

    app: ASGIApp
    token: str

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return 403, "the Host must be 127.0.0.1 or localhost"
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "requests from other origins are refused"
        has_token = secrets.compare_digest(headers.get("authorization", "").encode(), f"Bearer {self.token}".encode())
        if scope["path"].startswith("/api/") and not has_token:
            return 401, "the token is missing or wrong; use the whole address that tsindex serve printed"
        if "transfer-encoding" in headers:
            return 411, "a request with a body needs a Content-Length"
        most = limits.UPLOAD_BYTES if scope["path"] == "/api/uploads" else limits.REQUEST_BYTES
        if (size := int(headers.get("content-length", 0))) > most:
            return 413, f"that is {size:,} bytes, and the limit is {most:,}"
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope)
        app = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self.app
        await app(scope, receive, send_with_headers)
