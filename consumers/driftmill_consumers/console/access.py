"""Who may use the server. It is decided by headers alone, before any route sees a request."""

import hmac
import ipaddress
import re
from collections.abc import Iterable, Mapping

from driftmill.errors import UserError

_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{16,512}")
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
_GIVE_A_TOKEN = "set DRIFTMILL_CONSOLE_TOKEN, or give --token-file or --new-token"


class Access:
    def __init__(self, host: str = "127.0.0.1", token: str | None = None, names: Iterable[str] = ()) -> None:
        """`host` is the address to listen on, and `names` are others under which it is reached."""
        self._names = {name.lower() for name in names}
        if token is None and not _is_loopback(host):
            raise UserError(
                f"others could reach {host or 'every address'}, so it needs a token: {_GIVE_A_TOKEN}"
            )
        if token is None and self._names:
            raise UserError(f"--allow-host lets others in, so it needs a token: {_GIVE_A_TOKEN}")
        if token is not None and not _TOKEN.fullmatch(token):
            raise UserError("a token has 16 to 512 letters, digits or signs of ._~+/=- and no spaces")
        for name in (name for name in self._names if _host_of(name) != name):
            raise UserError(f"--allow-host takes a bare host name, with no scheme or port, not {name!r}")
        self._token, self._host = token, host.lower()

    def refusal(self, path: str, headers: Mapping[bytes, bytes]) -> tuple[int, str] | None:
        """A status and its reason, if the request may not go on."""
        authority = headers.get(b"host", b"").decode("latin-1").lower()
        if not self._is_own(_host_of(authority)):
            return 403, "this server is not known by that host name; start it with --allow-host NAME"
        if (origin := headers.get(b"origin")) is not None:
            sender = origin.decode("latin-1").lower().partition("://")[2]
            # A proxy may put the server's own address in Host.
            if sender != authority and not (_is_loopback(_host_of(authority)) and sender in self._names):
                return 403, "requests from another site's pages are refused"
        # The pages themselves hold no data, and a browser needs them to ask for the token.
        if self._token is not None and path.startswith("/api"):
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if not (hmac.compare_digest(given.strip(), self._token.encode()) and scheme.lower() == b"bearer"):
                return 401, "send the console's token in the header `Authorization: Bearer TOKEN`"
        return None

    def _is_own(self, name: str) -> bool:
        """Another site can point a name of its own at this server, but not a bare address."""
        if _is_loopback(name):
            return True
        return self._token is not None and (name in (self._host, *self._names) or _address(name) is not None)


def _host_of(authority: str) -> str:
    return found[1] or found[2] if (found := _AUTHORITY.fullmatch(authority)) else "?"


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    return name in ("127.0.0.1", "localhost") or bool((address := _address(name)) and address.is_loopback)
