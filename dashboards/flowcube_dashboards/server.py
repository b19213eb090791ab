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
def serving(installation: Installation, host: str | None = None, port: int | None = None) -> Iterator[str]:
    """Answer requests until the block ends, and give the address at which this machine reaches the server."""
    settings = installation.settings.server
    with _listen(host or settings.host, settings.port if port is None else port) as listener:
        address = ipaddress.ip_address(listener.getsockname()[0])
        near = ("127.0.0.1" if address.version == 4 else "::1") if address.is_unspecified else str(address)
        authority = f"[{near}]" if address.version == 6 else near
        url = f"{'https' if settings.tls else 'http'}://{authority}:{listener.getsockname()[1]}"
        server = uvicorn.Server(_configure(installation, loopback_only=address.is_loopback))
        thread = threading.Thread(target=server.run, args=([listener],), name="http")
        thread.start()
        try:
            with presence.announce(installation.private, url):
                yield url
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConflictError(f"cannot listen on {host} port {port}: {error.strerror}; try another --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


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
