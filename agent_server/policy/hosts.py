"""The names by which hosts are granted."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

_LOCAL = re.compile(r"localhost|(::ffff:)?(127\.\d+\.\d+\.\d+|0\.0\.0\.0)|::1?")
_URL = re.compile(r"\b(?:https?|ftp|ssh|git|wss?)://[^\s/?#'\"]+")


def is_local(host: str) -> bool:
    return _LOCAL.fullmatch(host) is not None or host.startswith("localhost:")


def host_name(host: str, port: int | None) -> str:
    """`example.com` for the web's ports, else with the port; this machine is `localhost:PORT`."""
    host = host.lower().rstrip(".")
    if is_local(host):
        return f"localhost:{port or 80}"
    host = f"[{host}]" if ":" in host else host
    return host if port in (None, 80, 443) else f"{host}:{port}"


def named_in(words: Iterable[str]) -> list[str]:
    """The hosts of the URLs in these words."""
    names = []
    for url in _URL.findall(" ".join(words)):
        try:
            parts = urlsplit(url)
            names.append(host_name(parts.hostname or url, parts.port))
        except ValueError:
            names.append(url)
    return list(dict.fromkeys(names))
