"""The socket, and uvicorn on it."""

import os
import socket

import uvicorn
from starlette.types import ASGIApp

from askdx.errors import InputError, quoted

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


def listen(host: str, port: int) -> socket.socket:
    """Bound here and not by uvicorn, so that the port is known and a failure is one line."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise InputError(f"unknown host {quoted(host)}") from None
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        advice = "Choose another --host or --port; --port 0 picks a free one"
        raise InputError(f"cannot listen on {host}, port {port}: {cause}. {advice}") from None
    # Connections inherit this. Without it each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http="h11",  # which bounds the size of the headers
        ws="none",
        lifespan="off",
        access_log=False,  # a query string may hold a patient's text
        log_level="error",
        headers=list(HEADERS.items()),
        server_header=False,
        proxy_headers=False,
    )
    return uvicorn.Server(config)
