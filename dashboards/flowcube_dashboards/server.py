"""Listening for HTTP."""

import ipaddress
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from flowcube_dashboards import presence
from flowcube_dashboards.access import Access
from flowcube_dashboards.app import create_app
from flowcube_dashboards.installation import Installation
from flowcube_sketches.errors import ConflictError, InputError


@contextmanager
def listen(installation: Installation, host: str | None = None, port: int | None = None) -> Iterator[socket.socket]:
    """Take the workspace and the port. It comes before any slow work, so that a clash is told at once."""
    settings = installation.settings.server
    host, port = host or settings.host, settings.port if port is None else port
    with presence.claim(installation.private):
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise ConflictError(f"cannot listen on {host} port {port}: {error.strerror}; try another --port") from None
        with listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield listener


@contextmanager
def serving(installation: Installation, listener: socket.socket) -> Iterator[str]:
    """Answer requests until the block ends, and give the address at which this machine reaches the server."""
    host, port, *_ = listener.getsockname()
    address = ipaddress.ip_address(host)
    if address.version == 6:
        host = "[::1]" if address.is_unspecified else f"[{host}]"
    elif address.is_unspecified:
        host = "127.0.0.1"
    url = f"{'https' if installation.settings.server.tls else 'http'}://{host}:{port}"
    server = uvicorn.Server(_configure(installation, loopback_only=address.is_loopback))
    thread = threading.Thread(target=server.run, args=([listener],), name="http")
    thread.start()
    try:
        with presence.announce(installation.private, url):
            yield url
    finally:
        server.should_exit = True
        thread.join()


def _configure(installation: Installation, *, loopback_only: bool) -> uvicorn.Config:
    app = create_app()
    app.state.installation = installation
    app.state.access = Access(installation, loopback_only=loopback_only)
    tls = installation.settings.server.tls
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        # The proxy is known by the address that it connects from, which a forwarded one would hide.
        proxy_headers=False,
        timeout_graceful_shutdown=5,
        ssl_certfile=installation.directory / tls.cert_file if tls else None,
        ssl_keyfile=installation.directory / tls.key_file if tls else None,
    )
    try:
        config.load()
    except (ssl.SSLError, FileNotFoundError, PermissionError) as error:
        raise InputError(f"cannot use server.tls.cert_file and key_file: {error}") from None
    return config
