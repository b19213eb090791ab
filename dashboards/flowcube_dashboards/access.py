"""Who is asking, and whether they may."""

import hmac
import ipaddress
from dataclasses import dataclass
from typing import get_args
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import Role
from flowcube_dashboards.tokens import token

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


@dataclass(frozen=True)
class Caller:
    role: Role | None
    user: str = ""
    """The name that a trusted proxy vouched for."""


class Access:
    """An admin may do anything. A reader only reads; an agent only fetches jobs and sends reports."""

    def __init__(self, installation: Installation, *, loopback_only: bool) -> None:
        settings = installation.settings.server
        self._tokens: dict[Role, bytes] = {role: token(installation, role).encode() for role in get_args(Role)}
        self._names = {name.lower() for name in settings.names}
        self._proxy = settings.proxy
        # A public name or a proxy means that requests from elsewhere arrive over loopback.
        self._open_to_readers = loopback_only and not settings.names and not settings.proxy

    def caller(self, request: Request) -> Caller:
        self._check_site(request)
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            for role, known in self._tokens.items():
                if hmac.compare_digest(offered.strip().encode(), known):
                    return Caller(role)
        if self._proxy and (user := request.headers.get(self._proxy.header)):
            peer = _address(request.client.host if request.client else "")
            if peer and any(peer in network for network in self._proxy.addresses):
                return Caller("admin" if user in self._proxy.admins else "reader", user)
        return Caller("reader" if self._open_to_readers else None)

    def require(self, request: Request, role: Role) -> Caller:
        caller = self.caller(request)
        if caller.role in (role, "admin"):
            return caller
        signed_in = caller.role and (caller.user or "authorization" in request.headers)
        raise HTTPException(
            403 if signed_in else 401,
            f"this needs the {role} role; send `Authorization: Bearer TOKEN`, with what `flowcube token {role}` prints",
            {"WWW-Authenticate": "Bearer"},
        )

    def _check_site(self, request: Request) -> None:
        """Refuse a name that someone else may have pointed at this server, and a page from another site."""
        host = request.headers.get("host", "").lower()
        name = _host_name(f"//{host}")
        if name != "localhost" and name not in self._names and not _address(name):
            raise HTTPException(403, f"the Host {name[:100]!r} is not known; add it to server.names in flowcube.yaml")
        origin = request.headers.get("origin", f"//{host}").lower()
        if origin.partition("//")[2] != host and _host_name(origin) not in self._names:
            raise HTTPException(403, f"the Origin {origin[:100]!r} is another site")


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _address(text: str) -> Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
