"""The names by which hosts are granted."""

import ipaddress
import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from urllib.parse import urlsplit

_LOCAL = re.compile(r"localhost|(::ffff:)?(127\.\d+\.\d+\.\d+|0\.0\.0\.0)|::1?")
_URL = re.compile(r"\b(?:https?|ftp|ssh|git|wss?)://[^\s/?#'\"]+", re.IGNORECASE)
_WITHOUT_SCHEME = re.compile(r"((?:[^\s/@]+@)?(?:\w[\w.-]*|\[[\da-f:]+\])(?::\d+)?)(?:[/?#].*)?")
_AS_FOR_SCP = re.compile(r"[\w.-]+@([\w.-]+):\S*")
# Programs that take an address without a scheme, and their options whose value is none.
_FETCHERS = {
    "curl": re.compile(
        r"-[fgGiIjJkLnNOqRsSv46#]*[AbcCdDeEFHKmoPQrtTuUwXyYz]"
        r"|--(data.*|form.*|json|header|request|user.*|cookie.*"
        r"|output.*|upload-file|dump-header|write-out|config|referer|cacert|cert|key|unix-socket)"
    ),
    "wget": re.compile(
        r"-[bcdkmNpqrSvx]*[aABDeiIloOPQRtTUwX]|--(output.*|(post|body)-.*|header|method|user.*|password"
        r"|input-file|directory-prefix|(load|save)-cookies)"
    ),
}


def is_local(host: str) -> bool:
    return _LOCAL.fullmatch(host) is not None or host.startswith("localhost:")


def is_private(address: str) -> bool:
    """Whether it is an IP address that is not on the public internet. A name is not."""
    try:
        ip = ipaddress.ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ip in ipaddress.ip_network("64:ff9b::/96")
        if inner := ipaddress.IPv4Address(ip.packed[12:]) if translated else ip.ipv4_mapped:
            return is_private(str(inner))
        if ip.is_site_local or (ip.sixtofour and is_private(str(ip.sixtofour))):
            return True
    return not ip.is_global or ip.is_multicast or ip.is_reserved


def names_private(host: str) -> bool:
    """The same for what `host_name` returns."""
    address = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return is_local(host) or is_private(address)


def host_name(host: str, port: int | None) -> str:
    """`example.com` for the web's ports, else with the port; this machine is `localhost:PORT`."""
    host = host.lower().rstrip(".")
    if is_local(host):
        return f"localhost:{port or 80}"
    host = f"[{host}]" if ":" in host else host
    return host if port in (None, 80, 443) else f"{host}:{port}"


def named_in(words: Sequence[str]) -> list[str]:
    """The hosts of the addresses in a command's words."""
    names = []
    for url in [*_URL.findall(" ".join(words)), *(f"//{each}" for each in _bare_addresses(words))]:
        try:
            parts = urlsplit(url)
            names.append(host_name(parts.hostname or url, parts.port))
        except ValueError:
            names.append(url)
    return list(dict.fromkeys(names))


def _bare_addresses(words: Sequence[str]) -> Iterator[str]:
    program = os.path.basename(words[0])
    for before, word in pairwise(words):
        found = None
        is_number = word.replace(".", "", 1).isdigit()
        if program in _FETCHERS and not (is_number or _FETCHERS[program].fullmatch(before)):
            found = _WITHOUT_SCHEME.fullmatch(re.sub(r"^--(url|proxy)=", "", word))
        elif program in ("git", "rsync", "scp"):
            found = _AS_FOR_SCP.fullmatch(word)
        if found:
            yield found[1]
