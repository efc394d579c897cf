"""The page of ``gaeor serve``, and the addresses that it calls."""

import hashlib
import ipaddress
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

from flask import Blueprint, Flask, Response, abort, jsonify, request

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.inference.predictions import limits_of
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.pages.html import Row, Table, Words, render, source
from gaeor_mm.web.asking import Asker
from gaeor_mm.web.cards import render_card
from gaeor_mm.web.known import Known
from gaeor_mm.web.photos import AT_ONCE, MOST_BYTES, MOST_PHOTOS, PIECE, TOO_LARGE, TOO_MANY, Photos

_NOTHING_FROM_ELSEWHERE = (
    "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'; connect-src 'self'; "
    "script-src 'nonce-{}'; worker-src 'self' blob:; form-action 'none'; frame-ancestors 'none'"
)
_REFUSAL = "Open the whole address that `gaeor serve` printed. It changes at each start.\n"


def is_loopback(host: str) -> bool:
    """Return whether only this computer can reach an address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _home(predictor: Predictor, name: str, known: Known | None, nonce: str, version: str) -> str:
    card = predictor.card
    info = apis.info(predictor)
    words = Words.of(card.preprocess.leaves, card.classes)
    rows = []
    for own in info.classes:
        top1 = None if own.top1 is None else round(own.top1)
        tone = "care" if top1 is not None and top1 < 50 else ""
        rows.append(Row([own.name, own.images, top1], tone=tone))
    return render(
        "serve",
        "serve.html",
        nonce=nonce,
        words=words,
        model=name,
        info=info,
        limits=limits_of(card),
        can_verify=card.calibration is not None,
        within_sheets=card.within_sheets,
        lacking=known.lacking if known else [],
        by_class=Table(
            {words.kind.capitalize(): "name", "Photos learned": "number", "Right (%)": "number"},
            rows,
        ),
        settings={
            "model": version,
            "modelName": f"{name} ({version[:6]})",
            "atOnce": AT_ONCE,
            "piece": PIECE,
            "mostBytes": MOST_BYTES,
            "tooLarge": TOO_LARGE,
            "mostPhotos": MOST_PHOTOS,
            "tooMany": TOO_MANY,
        },
    )


def _picture(pictures: Sequence[bytes], place: int) -> Response:
    if place >= len(pictures):
        abort(404)
    return Response(pictures[place], mimetype="image/jpeg")


def _routes(predictor: Predictor, name: str, known: Known | None) -> Blueprint:
    routes = Blueprint("page", __name__)
    photos = Photos()
    asker = Asker(predictor)
    classes = predictor.card.classes
    # A browser tells the answers of models apart that have shared a port.
    version = hashlib.sha256(f"{name!a} {predictor.card.to_json()}".encode()).hexdigest()[:16]

    @routes.before_request
    def require_same_model() -> tuple[Response, int] | None:
        if request.headers.get("Gaeor-Model", version) != version:
            return jsonify(error="Another model runs here now. Reload the page to use it."), 409
        return None

    @routes.get("/")
    def home() -> Response:
        nonce = secrets.token_urlsafe()
        page = Response(_home(predictor, name, known, nonce, version).encode(errors="replace"))
        page.headers["Content-Security-Policy"] = _NOTHING_FROM_ELSEWHERE.format(nonce)
        # It holds no photo, and Back and Forward must find it while the server is stopped.
        page.headers["Cache-Control"] = "private, no-cache"
        return page

    @routes.get("/offline.js")
    def offline() -> Response:
        return Response(source("templates/offline.js"), mimetype="text/javascript")

    @routes.get("/ready")
    def ready() -> Response:
        return jsonify({})

    @routes.put("/uploads/<upload>/<int:start>/<int:size>")
    def receive(upload: str, start: int, size: int) -> Response | tuple[Response, int]:
        try:
            photo = photos.receive(upload, start, size, request.get_data())
        except KeyError:
            return jsonify(error="The upload was broken off, and starts again."), 409
        return jsonify(key=photo and photo.key)

    @routes.post("/answers")
    def answer() -> Response:
        match request.json:
            case {"plant": str(plant), "claim": str(claim), "photos": [_, *_] as listed} if all(
                isinstance(own, list) and list(map(type, own)) == [str, str] for own in listed
            ):
                keys = dict.fromkeys(key for key, _ in listed)
            case _:
                abort(400)
        if len(keys) > MOST_PHOTOS:
            raise InputError(TOO_MANY)
        held = {key: photo for key in keys if (photo := photos.get(key))}
        if missing := [key for key in keys if key not in held]:
            return jsonify(missing=missing)
        found = asker.answer([(given, held[key]) for key, given in listed], claim)
        for photo in held.values():
            photos.keep(photo)
        return jsonify(html=render_card(found, plant, claim, predictor.card, known))

    @routes.get("/photos/<key>/<int:place>")
    def picture(key: str, place: int) -> Response:
        photo = photos.get(key)
        return _picture(photo.shown.pictures if photo and photo.shown else [], place)

    @routes.delete("/photos/<key>")
    def forget(key: str) -> Response:
        photos.forget(key)
        return jsonify({})

    @routes.get("/known/<int:label>/<int:place>")
    def example(label: int, place: int) -> Response:
        if known is None or label >= len(classes):
            abort(404)
        return _picture(known.pictures(classes[label]), place)

    return routes


def make_app(
    predictor: Predictor, name: str, known: Known | None = None, secret: str | None = None
) -> Flask:
    """Return the page's application.

    Args:
        predictor: The model.
        name: What the page calls it.
        known: Examples of its classes.
        secret: The folder that every address starts with. Without one, the page answers only to
            this computer's own names, or a web site could reach it under a name of its own.
    """
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = PIECE
    app.register_blueprint(_routes(predictor, name, known), url_prefix=secret and f"/{secret}")

    @app.before_request
    def admit() -> Response | None:
        if secret:
            folder = request.path.removeprefix("/").partition("/")[0]
            is_welcome = secrets.compare_digest(folder.encode(errors="replace"), secret.encode())
        else:
            is_welcome = is_loopback(urlsplit(request.host_url).hostname or "")
        return None if is_welcome else Response(_REFUSAL, 403, mimetype="text/plain")

    @app.after_request
    def keep_private(response: Response) -> Response:
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.errorhandler(InputError)
    def refuse(error: InputError) -> tuple[Response, int]:
        return jsonify(error=str(error)), 422

    return app
