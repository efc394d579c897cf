"""The server behind the local page."""

from collections.abc import Callable

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.inference.opening import ModelSource, name_of

NEEDS_EXTRA = "the page needs its extra: in the gaeor_mm checkout, run pip install '.[serve]'"


def serve(
    model: ModelSource,
    host: str = "127.0.0.1",
    port: int = 7860,
    device: str | None = None,
    ready: Callable[[str], None] = print,
) -> None:
    """Serve until interrupted.

    Args:
        model: A model file, an ONNX export, or a model from ``load_model``.
        host: The address to listen on. By default only this computer can reach the page.
        port: The port to listen on; 0 takes any free one.
        device: By default, a GPU if there is one.
        ready: Called with the page's address once it listens.
    """
    try:
        from waitress import create_server

        from gaeor_mm.web.page import MOST_BYTES, make_app
    except ImportError as error:
        raise InputError(NEEDS_EXTRA) from error
    app = make_app(apis.open_model(model, device), name_of(model), host)
    try:
        # The page words the refusal of a large upload; the server only stops an absurd one.
        server = create_server(app, host=host, port=port, max_request_body_size=4 * MOST_BYTES)
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from error
    ready(
        f"http://{f'[{host}]' if ':' in host else host}:{getattr(server, 'effective_port', port)}/"
    )
    server.run()
