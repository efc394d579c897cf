"""One page that takes photos and answers with their leaves. It has no other address."""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Literal

from flask import Flask, Response, request
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import RequestEntityTooLarge

from gaeor_mm import apis
from gaeor_mm.inference.predictions import Prediction, limits_of
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.pages.picture_sheet import render_sheet

MOST_BYTES, MOST_PHOTOS = 200 * 2**20, 100
_LOOPBACK = ["127.0.0.1", "localhost", "[::1]"]
_NOTHING_FROM_ELSEWHERE = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
    "form-action 'self'; frame-ancestors 'none'"
)


def _predict(
    predictor: Predictor, photos: Sequence[FileStorage], folder: str
) -> Iterator[Prediction]:
    """Answer under the photos' own names, which never become paths here."""
    names = {}
    for number, photo in enumerate(photos):
        path = str(Path(folder, str(number)))
        photo.save(path)
        names[path] = PureWindowsPath(photo.filename or "").name
    by: Literal["leaf", "image"] = "leaf" if predictor.card.preprocess.leaves else "image"
    for item in apis.predict(predictor, names, by=by):
        error = item.error and item.error.removeprefix(f"{item.path}: ")
        yield item._replace(path=names[item.path], error=error)


def make_app(predictor: Predictor, title: str, host: str) -> Flask:
    app, turn = Flask(__name__, static_folder=None), threading.Lock()
    app.config.update(MAX_CONTENT_LENGTH=MOST_BYTES, MAX_FORM_PARTS=MOST_PHOTOS)
    if host in (*_LOOPBACK, "::1"):  # or a web site could reach it under a name of its own
        app.config["TRUSTED_HOSTS"] = _LOOPBACK

    def page(items: Iterator[Prediction], notes: Sequence[str] = (), status: int = 200) -> Response:
        values = {"classes": len(predictor.card.classes), "most": MOST_BYTES // 2**20}
        notes = [*notes, *limits_of(predictor.card)]
        text = render_sheet("upload.html", title, items, notes=notes, **values)
        headers = {"Content-Security-Policy": _NOTHING_FROM_ELSEWHERE, "Cache-Control": "no-store"}
        return Response(text.encode(errors="replace"), status, headers, mimetype="text/html")

    @app.route("/", methods=["GET", "POST"])
    def home() -> Response:
        if not (photos := [photo for photo in request.files.getlist("photos") if photo.filename]):
            return page(iter([]))
        with turn, tempfile.TemporaryDirectory() as folder:
            return page(_predict(predictor, photos, folder))

    @app.errorhandler(RequestEntityTooLarge)
    def too_much(_: Exception) -> Response:
        limit = f"{MOST_PHOTOS} photos and {MOST_BYTES // 2**20} MB"
        return page(iter([]), [f"That was too much at once: send up to {limit}."], 413)

    return app
