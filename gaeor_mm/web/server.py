"""The server behind the local page."""

import ipaddress
import secrets
import socket
import sys
from collections.abc import Callable

import psutil
from typing_extensions import Unpack

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.inference.opening import ModelSource, name_of
from gaeor_mm.scans.catalog import Choices
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.files import PathLike

NEEDS_EXTRA = "the page needs its extra: in the gaeor_mm checkout, run pip install '.[serve]'"
_VIRTUAL = ("docker", "br-", "veth", "virbr", "vmnet", "vboxnet", "vEthernet")


def reachable_hosts(listening: str) -> list[str]:
    """Return the addresses at which another device finds a server that listens on this one."""
    address = ipaddress.ip_address(listening)
    if not address.is_unspecified:
        return [listening]
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    running = [name for name, status in psutil.net_if_stats().items() if status.isup]
    real: list[str] = []
    virtual: list[str] = []
    for name, owns in psutil.net_if_addrs().items():
        for own in (ipaddress.ip_address(own.address) for own in owns if own.family == family):
            if name in running and not (own.is_loopback or own.is_link_local):
                (virtual if name.startswith(_VIRTUAL) else real).append(str(own))
    return real or virtual or ["127.0.0.1" if address.version == 4 else "::1"]


def serve(
    model: ModelSource,
    host: str = "127.0.0.1",
    port: int = 7860,
    device: str | None = None,
    ready: Callable[[str], None] = print,
    examples: PathLike | None = None,
    **choices: Unpack[Choices],
) -> None:
    """Serve until interrupted.

    Args:
        model: A model file, an ONNX export, or a model from ``load_model``.
        host: The address to listen on. By default only this computer can reach the page; for any
            other, the page's address holds a secret, and nobody is answered without it.
        port: The port to listen on; 0 takes any free one.
        device: By default, a GPU if there is one.
        ready: Called with each of the page's addresses once it listens.
        examples: Class folders or a table, whose images are shown beside the user's.
        **choices: How to read the examples, where they leave a doubt.
    """
    try:
        from waitress import create_server

        from gaeor_mm.web.app import is_loopback, make_app
        from gaeor_mm.web.known import Known
        from gaeor_mm.web.photos import PIECE
    except ImportError as error:
        raise InputError(NEEDS_EXTRA) from error
    catalog = None if examples is None else read_catalog(examples, choices)
    predictor = apis.open_model(model, device)
    known = None if catalog is None else Known(catalog, predictor.card)
    secret = None if is_loopback(host) else secrets.token_urlsafe(16)
    app = make_app(predictor, name_of(model), known, secret)
    # Waitress would write a large request or response, and so a photo, to a temporary file.
    in_memory = {"inbuf_overflow": sys.maxsize, "outbuf_overflow": sys.maxsize}
    try:
        server = create_server(
            app, host=host, port=port, threads=16, max_request_body_size=PIECE + 1, **in_memory
        )
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from error
    sockets = getattr(server, "effective_listen", None)
    for listening, number in sockets or [(server.effective_host, server.effective_port)]:
        for own in reachable_hosts(listening):
            place = f"[{own}]" if ":" in own else own
            ready(f"http://{place}:{number}/{f'{secret}/' if secret else ''}")
    server.run()
