"""Putting the pages together, and serving them."""

import gc
import logging
import socket
import webbrowser
from pathlib import Path
from threading import Thread

from flask import Flask, Response, render_template, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from fedomics.errors import FedomicsError
from fedomics.report.page import asset
from fedomics.storage import store
from fedomics.web import coordinator, runs, site
from fedomics.web.guard import Guard
from fedomics.web.outline import outline
from fedomics.web.workspace import Workspace

_LOOPBACK = "127.0.0.1"
_MOST_FORM_PARTS = 50_000  # a file per sample


def create_app(folder: Path) -> Guard:
    app = Flask(__package__)
    app.config.update(MAX_FORM_PARTS=_MOST_FORM_PARTS)
    app.extensions["workspace"] = Workspace(folder)
    app.jinja_env.trim_blocks = True
    app.add_template_filter(outline)
    for module in (runs, coordinator, site):
        app.register_blueprint(module.pages)
    app.add_url_rule("/report.css", "style", lambda: Response(asset("style.css"), mimetype="text/css"))
    for kind in (FedomicsError, OSError, HTTPException):
        app.register_error_handler(kind, _explain)
    return Guard(app)


def serve(folder: Path, port: int, browser: bool) -> None:
    gc.set_threshold(20_000)  # commands put off collecting, and this one runs for days
    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)  # each request's path holds the token
    app = create_app(folder)
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise FedomicsError(f"cannot listen on port {port}: {error.strerror}. Leave out --port.") from None
    port = listener.getsockname()[1]
    server = make_server(_LOOPBACK, port, app, threaded=True, fd=listener.fileno())
    address = f"http://{_LOOPBACK}:{port}/{app.token}/"
    print(f"Open {address}\nKeep this address to yourself. Your work is kept in {folder}. Ctrl-C ends it.", flush=True)
    if browser:
        # By way of a private file, because other users can read a browser's command line.
        store(
            door := folder.absolute() / "open.html", f'<meta http-equiv="refresh" content="0;url={address}">'.encode()
        )
        Thread(target=webbrowser.open, args=[door.as_uri()], daemon=True).start()
    server.serve_forever()


def _explain(error: Exception) -> Response:
    """The page's script shows the answer to a form beside that form."""
    status = (error.code or 500) if isinstance(error, HTTPException) else 422
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
    if request.method == "POST":
        return Response(text, status, mimetype="text/plain")
    return Response(render_template("problem.html", problem=text), status)
