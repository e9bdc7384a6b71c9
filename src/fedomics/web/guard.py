"""Who may talk to the page: a browser on this computer that was given the launch's token."""

import secrets
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import shift_path_info

from werkzeug import Request, Response

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """The token starts every path. A cookie would also be sent to any other program that listens on loopback."""

    def __init__(self, app: WSGIApplication) -> None:
        self._app, self.token = app, secrets.token_urlsafe(24)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            own = {name for name, _ in headers}
            return start_response(
                status, [*headers, *(pair for pair in _HEADERS.items() if pair[0] not in own)], *error
            )

        refusal = self._refusal(Request(environ, populate_request=False), shift_path_info(environ) or "")
        return (Response(refusal, 403) if refusal else self._app)(environ, start)

    def _refusal(self, request: Request, token: str) -> str:
        host, port = request.headers.get("Host"), request.environ["SERVER_PORT"]
        if host not in (f"127.0.0.1:{port}", f"localhost:{port}"):
            return "This page answers only to 127.0.0.1 and localhost."
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return "Open the address that `fedomics ui` printed. It is new at each launch."
        is_reading, origin = request.method in ("GET", "HEAD"), request.headers.get("Origin")
        is_link = is_reading and request.headers.get("Sec-Fetch-Dest") == "document"
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none") and not is_link
        if is_foreign or (origin != f"http://{host}" and not (is_reading and origin is None)):
            return "This page takes no requests from other pages."
        return ""
